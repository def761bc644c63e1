//! numpy's `.npy` format, version 1.0.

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
    let parts = bytes.strip_prefix(b"\x93NUMPY\x01\x00").and_then(|rest| {
        let (len, rest) = rest.split_first_chunk()?;
        rest.split_at_checked(u16::from_le_bytes(*len).into())
    });
    let (text, data) = parts.ok_or("it is not a numpy array")?;
    let text = String::from_utf8_lossy(text).replace(' ', "").replace(",)", ")");
    let sides: Vec<String> = shape.iter().map(usize::to_string).collect();
    let described = ["'descr':'<f4'".into(), "'fortran_order':False".into(), format!("'shape':({})", sides.join(","))];
    let len = shape.iter().try_fold(4_usize, |len, &side| len.checked_mul(side));
    if !described.iter().all(|part: &String| text.contains(part)) || len != Some(data.len()) {
        return Err(format!("it must be a whole float32 array of shape {shape:?}"));
    }
    Ok(data.as_chunks().0.iter().map(|&bytes| f32::from_le_bytes(bytes)).collect())
}
