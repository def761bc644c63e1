//! Decoded images.

use std::sync::Arc;

use super::{Format, Size, Stack, fingerprint_of_bytes};

#[derive(Clone, Debug)]
pub enum Texels {
    Bytes(Vec<u8>),
    Floats(Vec<f32>),
}

/// RGBA pixels, top row first.
#[derive(Clone, Debug)]
pub struct Picture {
    pub size: Size,
    pub texels: Texels,
    /// As its file has them: 1 for grey, 3 for colour, and 4 for either with alpha.
    pub channels: usize,
    /// Whether its file holds plain numbers, such as floats, which are never sRGB.
    pub is_linear: bool,
    /// What its file says it is.
    pub stack: Stack,
    pub fingerprint: u64,
}

/// Mirrors each slice of `size` in x, in y, or in both.
fn mirror<T>(values: &mut [T], [width, height]: Size, [in_x, in_y]: [bool; 2]) {
    for slice in values.as_chunks_mut::<4>().0.chunks_mut(width as usize * height as usize) {
        if in_y {
            slice.reverse();
        }
        if in_x != in_y {
            slice.chunks_mut(width as usize).for_each(<[_]>::reverse);
        }
    }
}

impl Picture {
    pub fn new(size: Size, texels: Texels) -> Self {
        Self { size, texels, channels: 4, is_linear: false, stack: Stack::FLAT, fingerprint: 0 }.fingerprinted()
    }

    pub fn format(&self) -> Format {
        if matches!(self.texels, Texels::Bytes(_)) { Format::Rgba8 } else { Format::Rgba32f }
    }

    fn fingerprinted(self) -> Self {
        Self { fingerprint: fingerprint_of_bytes(self.size, self.bytes()), ..self }
    }

    /// The pictures one under another, each upside down with `flip`. `None` unless all have one size and type.
    pub fn stacked(pictures: &[Arc<Self>], flip: bool) -> Option<Self> {
        let first = pictures.first()?;
        let mut bytes = Vec::new();
        for picture in pictures {
            if (picture.size, picture.bytes().len()) != (first.size, first.bytes().len()) {
                return None;
            }
            bytes.extend_from_slice(Self::clone(picture).mirrored([false, flip]).bytes());
        }
        let texels = match first.texels {
            Texels::Bytes(_) => Texels::Bytes(bytes),
            Texels::Floats(_) => Texels::Floats(bytemuck::pod_collect_to_vec(&bytes)),
        };
        let channels = pictures.iter().map(|picture| picture.channels).max()?;
        let stack = if pictures.len() == 1 { first.stack } else { Stack::FLAT };
        let size = [first.size[0], first.size[1] * pictures.len() as u32];
        Some(Self { channels, is_linear: first.is_linear, stack, ..Self::new(size, texels) })
    }

    /// With each face or slice mirrored along the `axes` that are set.
    pub fn mirrored(mut self, axes: [bool; 2]) -> Self {
        let [width, height, _] = self.stack.extent(self.size);
        match &mut self.texels {
            _ if axes == [false; 2] => return self,
            Texels::Bytes(bytes) => mirror(bytes, [width, height], axes),
            Texels::Floats(floats) => mirror(floats, [width, height], axes),
        }
        self.fingerprinted()
    }

    /// With an alpha of 1 everywhere.
    pub fn opaque(mut self) -> Self {
        match &mut self.texels {
            Texels::Bytes(bytes) => bytes.as_chunks_mut::<4>().0.iter_mut().for_each(|texel| texel[3] = u8::MAX),
            Texels::Floats(floats) => floats.as_chunks_mut::<4>().0.iter_mut().for_each(|texel| texel[3] = 1.0),
        }
        self.fingerprinted()
    }

    pub fn bytes(&self) -> &[u8] {
        match &self.texels {
            Texels::Bytes(bytes) => bytes,
            Texels::Floats(floats) => bytemuck::cast_slice(floats),
        }
    }
}
