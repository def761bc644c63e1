//! The sizes of targets and images.

/// `[width, height]`.
pub type Size = [u32; 2];

/// Sizes stay symbolic, so that a resize needs no new run of the script.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Extent {
    Fixed(Size),
    /// The window's size times a scale.
    Window(f64),
}

impl Extent {
    pub fn scaled(self, scale: f64) -> Self {
        match self {
            Self::Fixed(size) => Self::Fixed(Self::Window(scale).resolve(size)),
            Self::Window(own) => Self::Window(own * scale),
        }
    }

    pub fn resolve(self, window: Size) -> Size {
        match self {
            Self::Fixed(size) => size,
            Self::Window(scale) => window.map(|side| ((f64::from(side) * scale).round() as u32).max(1)),
        }
    }
}
