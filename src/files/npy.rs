//! numpy's `.npy` format.

/// `dtype` is numpy's name for the elements, such as `<f4`.
pub fn header(dtype: &str, shape: &[usize]) -> Vec<u8> {
    let sides: String = shape.iter().map(|side| format!("{side}, ")).collect();
    let text = format!("{{'descr': '{dtype}', 'fortran_order': False, 'shape': ({}), }}", sides.trim_end());
    // The text follows a 10-byte prefix, and is padded so that the data starts at a multiple of 64.
    let len = (10 + text.len() + 1).next_multiple_of(64) - 10;
    let padded = format!("{text:0$}\n", len - 1);
    [b"\x93NUMPY\x01\x00", &(len as u16).to_le_bytes()[..], padded.as_bytes()].concat()
}

/// The values of a float32 array that must have `shape`.
pub fn read_floats(bytes: &[u8], shape: &[usize]) -> Result<Vec<f32>, String> {
    let array = Array::read(bytes).ok().filter(|array| array.shape == shape && array.is_plain);
    array.map(|array| array.values).ok_or(format!("it must be a whole float32 array of shape {shape:?}"))
}

/// An array of floats or integers, as f32. A matrix is brought into C order.
pub struct Array {
    pub shape: Vec<usize>,
    pub values: Vec<f32>,
    /// Whether it is stored as Pupil writes it.
    is_plain: bool,
}

impl Array {
    pub fn read(bytes: &[u8]) -> Result<Self, String> {
        let (header, data) = split_header(bytes).ok_or("it is not a numpy array")?;
        let header = String::from_utf8_lossy(header).replace([' ', '"', '\''], "");
        let field = |name: &str, end: char| header.split_once(name).and_then(|(_, rest)| rest.split(end).next());
        let sides = field("shape:(", ')').ok_or("its header has no shape")?.split(',').filter(|side| !side.is_empty());
        let shape: Vec<usize> = sides.map(str::parse).collect::<Result<_, _>>().map_err(|_| "its shape is damaged")?;
        let dtype = field("descr:", ',').unwrap_or_default();
        let mut values = floats(dtype, data).ok_or(format!("it must hold real numbers, not `{dtype}`"))?;
        if shape.iter().try_fold(1_usize, |len, &side| len.checked_mul(side)) != Some(values.len()) {
            return Err(format!("it is cut short or too long for its shape, {shape:?}"));
        }
        if let (&[rows, columns], true) = (&shape[..], header.contains("fortran_order:True")) {
            values = (0..values.len()).map(|at| values[at % columns * rows + at / columns]).collect();
        }
        Ok(Self { shape, values, is_plain: dtype == "<f4" && header.contains("fortran_order:False") })
    }
}

fn split_header(bytes: &[u8]) -> Option<(&[u8], &[u8])> {
    match bytes.strip_prefix(b"\x93NUMPY")? {
        [1, _, a, b, rest @ ..] => rest.split_at_checked(u16::from_le_bytes([*a, *b]).into()),
        [2 | 3, _, a, b, c, d, rest @ ..] => rest.split_at_checked(u32::from_le_bytes([*a, *b, *c, *d]) as usize),
        _ => None,
    }
}

fn floats(dtype: &str, data: &[u8]) -> Option<Vec<f32>> {
    fn each<const N: usize>(dtype: &str, data: &[u8], value: fn([u8; N]) -> f32) -> Vec<f32> {
        let little_endian = |mut bytes: [u8; N]| {
            if dtype.starts_with('>') {
                bytes.reverse();
            }
            bytes
        };
        data.as_chunks().0.iter().copied().map(little_endian).map(value).collect()
    }
    Some(match dtype.get(1..)? {
        "f2" => each(dtype, data, |bytes| half::f16::from_le_bytes(bytes).to_f32()),
        "f4" => each(dtype, data, f32::from_le_bytes),
        "f8" => each(dtype, data, |bytes| f64::from_le_bytes(bytes) as f32),
        "i4" => each(dtype, data, |bytes| i32::from_le_bytes(bytes) as f32),
        "i8" => each(dtype, data, |bytes| i64::from_le_bytes(bytes) as f32),
        _ => return None,
    })
}
