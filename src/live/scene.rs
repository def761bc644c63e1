//! What the session gives a window to draw.

use std::sync::Arc;

use crate::diagnostic::Result;
use crate::gpu::{Image, Rect};
use crate::kernel::KernelContext;
use crate::plan::Size;

/// A front end that can show a scene.
pub trait Screen: Send {
    /// Prepares to draw with this device. Where that needs a new surface, the front end sends a new screen instead.
    fn attach(&mut self, kernels: &KernelContext) -> Result<()>;

    /// Lets go of the device and of its instance.
    fn release(&mut self);

    /// It never waits. Gives false if the scene could not be shown yet.
    fn present(&mut self, scene: &Scene) -> Result<bool>;

    /// Enters or leaves fullscreen, or with `None` switches. Gives the new state.
    fn set_fullscreen(&self, wanted: Option<bool>) -> bool;
}

#[derive(Default)]
pub struct Scene {
    pub size: Size,
    pub display_scale: f64,
    pub panels: Vec<Panel>,
    /// The error of a failed load.
    pub banner: Option<String>,
}

pub struct Panel {
    pub rect: Rect,
    /// The text, and its top left corner.
    pub label: Option<(String, [u32; 2])>,
    pub content: Content,
}

pub struct Content {
    pub image: Arc<Image>,
    /// The part of the image that is filled.
    pub extent: Size,
    pub srgb: bool,
    /// Whether only the first channel counts, whatever the image has.
    pub is_grey: bool,
    /// With a teacher, the panel shows the error against it.
    pub teacher: Option<Arc<Image>>,
}

/// The largest equal rectangles with the aspect of `picture` that fit `window`, in centred rows, each under its label.
pub fn arrange(window: Size, picture: Size, count: u32, label: u32, gap: u32) -> Vec<Rect> {
    let size_with = |columns: u32| {
        let rows = count.div_ceil(columns);
        let room = [
            window[0].saturating_sub((columns + 1) * gap) / columns,
            window[1].saturating_sub(rows * label + gap) / rows,
        ];
        let scale = (f64::from(room[0]) / f64::from(picture[0])).min(f64::from(room[1]) / f64::from(picture[1]));
        picture.map(|side| (f64::from(side) * scale).round() as u32)
    };
    let columns = (1..=count).max_by_key(|&columns| size_with(columns)).unwrap_or(1);
    let size = size_with(columns);
    let top = window[1].saturating_sub(count.div_ceil(columns) * (size[1] + label) + gap) / 2;
    let place = |index: u32| {
        let row = index / columns;
        let column = index % columns;
        let left = (window[0] + gap).saturating_sub(columns.min(count - row * columns) * (size[0] + gap)) / 2;
        Rect { corner: [left + column * (size[0] + gap), top + row * (size[1] + label) + label], size }
    };
    (0..count).map(place).filter(|_| !size.contains(&0)).collect()
}

#[cfg(test)]
mod tests {
    use super::*;
    use proptest::prelude::*;

    #[test]
    fn panels_take_the_arrangement_that_makes_them_largest() {
        let rows = |window| arrange(window, [16, 9], 3, 22, 6).chunk_by(|a, b| a.corner[1] == b.corner[1]).count();
        assert_eq!([[1900, 400], [1280, 720], [500, 1000]].map(rows), [1, 2, 3]);
        assert_eq!(arrange([1280, 720], [1280, 720], 1, 0, 0), [Rect { corner: [0, 0], size: [1280, 720] }]);
    }

    proptest! {
        #![proptest_config(crate::properties::seeded())]

        #[test]
        fn panels_stay_inside_and_keep_their_aspect(window in [1..3000_u32, 1..3000_u32], picture in [1..4000_u32, 1..4000_u32]) {
            for Rect { corner, size } in arrange(window, picture, 3, 22, 6) {
                prop_assert!(corner[0] + size[0] <= window[0] && corner[1] + size[1] <= window[1]);
                prop_assert!((size[0] * picture[1]).abs_diff(size[1] * picture[0]) <= picture[0] + picture[1]);
            }
        }
    }
}
