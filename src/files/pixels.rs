//! The contents of a target or buffer on the host, and the files that they are saved as.

use std::io::Cursor;
use std::path::Path;

use image::{DynamicImage, ImageFormat, Rgba32FImage, RgbaImage};

use super::{extension, npy, output};
use crate::diagnostic::{Diagnostic, Result};
use crate::plan::interface::Scalar;
use crate::plan::{Element, Format, Size, unpack_scalar};

pub struct Pixels {
    /// `None` for a buffer.
    pub size: Option<Size>,
    pub element: Element,
    pub bytes: Vec<u8>,
    /// Whether 8-bit files get sRGB encoding.
    pub srgb: bool,
}

impl Pixels {
    pub fn image(size: Size, format: Format, bytes: Vec<u8>, srgb: bool) -> Self {
        let element = Element {
            scalar: format.scalar(),
            components: format.channels(),
            stride: format.texel_bytes(),
            typed: true,
        };
        Self { size: Some(size), element, bytes, srgb }
    }

    /// Fails now if `save` would fail later for this path.
    pub fn check_path(path: &Path) -> Result<()> {
        if !["png", "exr", "npy"].contains(&extension(path).as_str()) {
            return Err(Diagnostic::in_file(path, "the name must end in .png, .exr or .npy"));
        }
        output::check_writable(path)
    }

    /// Each element's components.
    pub fn values(&self) -> impl Iterator<Item = impl Iterator<Item = f64>> {
        (0..self.bytes.len() / self.element.stride).map(|index| self.value(index))
    }

    /// The components of one element.
    pub fn value(&self, index: usize) -> impl Iterator<Item = f64> {
        let Element { scalar, components, stride, .. } = self.element;
        let element = &self.bytes[index * stride..][..stride];
        element.chunks(scalar.bytes()).take(components).map(move |bytes| unpack_scalar(scalar, bytes))
    }

    /// Whether any float is NaN or infinite.
    pub fn has_non_finite(&self) -> bool {
        match self.element.scalar {
            Scalar::F16 => self.bytes.as_chunks().0.iter().any(|&half| !half::f16::from_le_bytes(half).is_finite()),
            Scalar::F32 => self.bytes.as_chunks().0.iter().any(|&float| !f32::from_le_bytes(float).is_finite()),
            _ => false,
        }
    }

    /// As a shader would read them: missing colours are 0 and a missing alpha is 1.
    pub fn rgba(&self) -> impl Iterator<Item = [f64; 4]> {
        self.values().map(|mut components| [0.0, 0.0, 0.0, 1.0].map(|missing| components.next().unwrap_or(missing)))
    }

    /// As the window shows them: one channel is grey, and integers count to 255.
    pub fn rgba8(&self) -> Vec<u8> {
        let scale = if self.element.scalar.is_integer() { 1.0 / 255.0 } else { 1.0 };
        let shown = |[r, g, b, a]: [f64; 4]| {
            let colour = if self.element.components == 1 { [r; 3] } else { [r, g, b] };
            let [r, g, b] =
                colour.map(|channel| if self.srgb { encode_srgb(channel * scale) } else { channel * scale });
            let alpha = if self.element.components == 4 { a * scale } else { 1.0 };
            [r, g, b, alpha].map(|channel| (channel * 255.0).round() as u8)
        };
        self.rgba().flat_map(shown).collect()
    }

    /// The path's extension chooses the format.
    pub fn save(&self, path: &Path) -> Result<()> {
        Self::check_path(path)?;
        let (image, format): (Option<DynamicImage>, _) = match (extension(path).as_str(), self.size) {
            ("npy", _) => return output::write_file(path, &self.npy()),
            (_, None) => return Err(Diagnostic::in_file(path, "a buffer can only be saved as .npy")),
            ("exr", Some([width, height])) => {
                let floats = self.rgba().flatten().map(|channel| channel as f32).collect();
                (Rgba32FImage::from_raw(width, height, floats).map(Into::into), ImageFormat::OpenExr)
            }
            (_, Some([width, height])) => {
                (RgbaImage::from_raw(width, height, self.rgba8()).map(Into::into), ImageFormat::Png)
            }
        };
        let mut file = Cursor::new(Vec::new());
        let image = image.ok_or_else(|| Diagnostic::in_file(path, "the pixels do not fill the image"))?;
        image.write_to(&mut file, format).map_err(|why| Diagnostic::in_file(path, why))?;
        output::write_file(path, file.get_ref())
    }

    fn npy(&self) -> Vec<u8> {
        let len = self.bytes.len() / self.element.stride;
        let components = self.element.components;
        let shape = match self.size {
            Some([width, height]) => vec![height as usize, width as usize, components],
            None if components == 1 => vec![len],
            None => vec![len, components],
        };
        let (dtype, encode): (_, fn(f64) -> [u8; 4]) = match self.element.scalar {
            Scalar::U32 => ("<u4", |value| (value as u32).to_le_bytes()),
            Scalar::I32 => ("<i4", |value| (value as i32).to_le_bytes()),
            _ => ("<f4", |value| (value as f32).to_le_bytes()),
        };
        let mut file = npy::header(dtype, &shape);
        file.extend(self.values().flatten().flat_map(encode));
        file
    }
}

fn encode_srgb(linear: f64) -> f64 {
    if linear > 0.003_130_8 { 1.055 * linear.powf(1.0 / 2.4) - 0.055 } else { 12.92 * linear }
}
