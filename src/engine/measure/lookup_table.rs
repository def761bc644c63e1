//! A plain texture of up to three dimensions, read with linear filtering: what a fit has to beat.

use half::f16;

pub struct LookupTable {
    /// Texels along each axis. An axis that the teacher lacks has 1.
    pub size: [u32; 3],
    /// Along each axis, whether the first and last texels lie on the domain's ends, or half a texel inside them.
    reaches_ends: [bool; 3],
    channels: usize,
    /// The sum of each texel's values and their number, until `finish` leaves the means.
    sums: Vec<f32>,
    counts: Vec<f32>,
}

/// How a channel is stored.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Depth {
    /// For values from 0 to 1.
    Byte,
    Half,
}

impl Depth {
    pub fn for_values(mut values: impl Iterator<Item = f32>) -> Self {
        if values.all(|value| !value.is_finite() || (0.0..=1.0).contains(&value)) { Self::Byte } else { Self::Half }
    }

    pub fn bytes(self) -> usize {
        if self == Self::Byte { 1 } else { 2 }
    }
}

/// The size of this shape that has about as many texels as allowed, and no more than the shape itself.
pub fn size_within(texels: usize, [width, height]: [u32; 2]) -> [u32; 2] {
    let scale = (texels as f64 / (f64::from(width) * f64::from(height))).sqrt();
    let across = ((f64::from(width) * scale).round() as usize).clamp(1, texels.clamp(1, width as usize));
    [across as u32, (texels / across).clamp(1, height as usize) as u32]
}

impl LookupTable {
    pub fn new(size: [u32; 3], reaches_ends: [bool; 3], channels: usize) -> Self {
        let texels = size.iter().map(|&side| side as usize).product();
        Self { size, reaches_ends, channels, sums: vec![0.0; texels * channels], counts: vec![0.0; texels] }
    }

    /// `place` runs from 0 to 1 along each axis. The result has a texel's centre at each whole number.
    fn in_texels(&self, place: [f32; 3]) -> [f32; 3] {
        std::array::from_fn(|axis| {
            let last = self.size[axis] as f32 - 1.0;
            let along = if self.reaches_ends[axis] { place[axis] * last } else { place[axis] * (last + 1.0) - 0.5 };
            along.clamp(0.0, last)
        })
    }

    fn index(&self, [x, y, z]: [u32; 3]) -> usize {
        x as usize + self.size[0] as usize * (y as usize + self.size[1] as usize * z as usize)
    }

    /// Counts the values towards the nearest texel.
    pub fn add(&mut self, place: [f32; 3], values: &[f32]) {
        self.add_to(self.index(self.in_texels(place).map(|along| along.round() as u32)), values);
    }

    /// The same for a texel by its index, with x running fastest. One past the end is left out.
    pub fn add_to(&mut self, texel: usize, values: &[f32]) {
        let Some(count) = self.counts.get_mut(texel) else { return };
        *count += 1.0;
        self.sums[texel * self.channels..].iter_mut().zip(values).for_each(|(sum, value)| *sum += value);
    }

    pub fn finish(&mut self, depth: Depth) {
        for (at, sum) in self.sums.iter_mut().enumerate() {
            let mean = *sum / self.counts[at / self.channels].max(1.0);
            *sum = match depth {
                Depth::Byte => (255.0 * mean).round() / 255.0,
                Depth::Half => f16::from_f32(mean).clamp(f16::MIN, f16::MAX).to_f32(),
            };
        }
    }

    /// Appends a value for each channel.
    pub fn read(&self, place: [f32; 3], values: &mut Vec<f32>) {
        let along = self.in_texels(place);
        let first = values.len();
        values.resize(first + self.channels, 0.0);
        for corner in 0..8 {
            let is_high = [0, 1, 2].map(|axis| corner >> axis & 1 == 1);
            let share = |axis: usize| if is_high[axis] { along[axis].fract() } else { 1.0 - along[axis].fract() };
            let share = share(0) * share(1) * share(2);
            if share > 0.0 {
                let texel = self.index([0, 1, 2].map(|axis| along[axis] as u32 + u32::from(is_high[axis])));
                let stored = &self.sums[texel * self.channels..];
                values[first..].iter_mut().zip(stored).for_each(|(value, stored)| *value += share * stored);
            }
        }
    }

    /// As in "32×18 texels of 8 bits".
    pub fn describe(&self, dimensions: usize, depth: Depth) -> String {
        let sides: Vec<String> = self.size[..dimensions].iter().map(u32::to_string).collect();
        format!("{} texels with {} bits a channel", sides.join("×"), 8 * depth.bytes())
    }
}
