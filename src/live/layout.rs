//! Where the pictures go in a window of any shape.

use crate::gpu::Rect;
use crate::plan::Size;

/// Equal panels are easier to compare, so one is made larger only where that shows this much more.
const GAIN_FOR_UNEQUAL: f64 = 1.2;
/// The least room that is worth a loss curve.
const LEAST_SPARE: [f64; 2] = [240.0, 110.0];

/// The largest rectangle with the aspect of `picture`, in the middle of `window`.
pub fn one(window: Size, picture: Size) -> Option<Rect> {
    let scale = (f64::from(window[0]) / f64::from(picture[0])).min(f64::from(window[1]) / f64::from(picture[1]));
    let size = picture.map(|side| (f64::from(side) * scale).round() as u32);
    let corner = [0, 1].map(|axis| window[axis].saturating_sub(size[axis]) / 2);
    (!size.contains(&0)).then_some(Rect { corner, size })
}

/// Source, learned and error, each under its label.
#[derive(Default)]
pub struct Three {
    /// It is empty where the window is too small.
    pub panels: Vec<Rect>,
    /// The largest room that they leave, if that is of use.
    pub spare: Option<Rect>,
}

/// Left, top, width and height.
type Area = [f64; 4];

/// Three panels from the origin, and the empty cell of a grid.
struct Block {
    panels: [Area; 3],
    cell: Option<Area>,
}

impl Block {
    fn shown(&self) -> f64 {
        self.panels.iter().map(|[.., width, height]| width.max(0.0) * height).sum()
    }

    fn size(&self) -> [f64; 2] {
        [0, 1].map(|axis| self.panels.iter().map(|panel| panel[axis] + panel[2 + axis]).fold(0.0, f64::max))
    }
}

struct Room {
    size: [f64; 2],
    aspect: f64,
    label: f64,
    gap: f64,
}

impl Room {
    fn grid(&self, columns: u32) -> Block {
        let Self { size: [width, height], aspect, label, gap } = *self;
        let (across, down) = (f64::from(columns), f64::from(3_u32.div_ceil(columns)));
        let tall = (height / down - label).min(((width + gap) / across - gap) / aspect);
        let cell = |at: u32| {
            [
                f64::from(at % columns) * (tall * aspect + gap),
                f64::from(at / columns) * (tall + label) + label,
                tall * aspect,
                tall,
            ]
        };
        Block { panels: [0, 1, 2].map(cell), cell: (columns == 2).then(|| cell(3)) }
    }

    /// The learned picture, with the others beside it.
    fn large_beside(&self) -> Block {
        let Self { size: [width, height], aspect, label, gap } = *self;
        let small = (height / 2.0 - label).min(((width - gap) / aspect - label) / 3.0);
        let large = 2.0 * small + label;
        let beside = |top: f64| [large * aspect + gap, top, small * aspect, small];
        Block { panels: [beside(label), [0.0, label, large * aspect, large], beside(2.0 * label + small)], cell: None }
    }

    /// The learned picture, with the others under it.
    fn large_above(&self) -> Block {
        let Self { size: [width, height], aspect, label, gap } = *self;
        let small = ((width - gap) / 2.0).min(((height - 2.0 * label) * aspect - gap) / 3.0);
        let large = 2.0 * small + gap;
        let under = |left: f64| [left, 2.0 * label + large / aspect, small, small / aspect];
        Block { panels: [under(0.0), [0.0, label, large, large / aspect], under(small + gap)], cell: None }
    }
}

pub fn three(window: Size, picture: Size, label: u32, gap: u32) -> Three {
    let [label, gap] = [label, gap].map(f64::from);
    let size = [f64::from(window[0]) - 2.0 * gap, f64::from(window[1]) - gap];
    let room = Room { size, aspect: f64::from(picture[0]) / f64::from(picture[1]), label, gap };
    let equal = [1, 2, 3].map(|columns| (room.grid(columns), GAIN_FOR_UNEQUAL));
    let candidates = equal.into_iter().chain([(room.large_beside(), 1.0), (room.large_above(), 1.0)]);
    let is_visible =
        |(block, _): &(Block, f64)| block.panels.iter().all(|[.., width, height]| width.min(*height) >= 1.0);
    let score = |(block, weight): &(Block, f64)| block.shown() * weight;
    let Some((block, _)) = candidates.filter(is_visible).max_by(|a, b| score(a).total_cmp(&score(b))) else {
        return Three::default();
    };

    let [wide, tall] = block.size();
    let [left, top] = [(size[0] - wide) / 2.0, (size[1] - tall) / 2.0];
    // Each is a spare room, with the corner that the block then has.
    let spares = [
        block.cell.map(|[x, y, width, height]| ([left + x, top + y - label, width, height + label], [left, top])),
        Some(([wide + gap, 0.0, size[0] - wide - gap, size[1]], [0.0, top])),
        Some(([0.0, tall + gap, size[0], size[1] - tall - gap], [left, 0.0])),
    ];
    let useful = spares
        .into_iter()
        .flatten()
        .filter(|([.., width, height], _)| *width >= LEAST_SPARE[0] && *height >= LEAST_SPARE[1]);
    let best = useful.max_by(|(a, _), (b, _)| (a[2] * a[3]).total_cmp(&(b[2] * b[3])));
    let [left, top] = best.map_or([left, top], |(_, corner)| corner);
    let rect = |[x, y, width, height]: Area| Rect {
        corner: [(x + gap) as u32, y as u32],
        size: [width as u32, height as u32],
    };
    Three {
        panels: block.panels.map(|[x, y, width, height]| rect([left + x, top + y, width, height])).into(),
        spare: best.map(|(spare, _)| rect(spare)),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn all_of(window: Size, picture: Size) -> Vec<Rect> {
        let Three { panels, spare } = three(window, picture, 22, 6);
        panels.into_iter().chain(spare).collect()
    }

    #[test]
    fn windows_and_pictures_of_every_usual_shape_are_mostly_filled() {
        for window in [[1280, 720], [900, 900], [720, 1280], [2560, 1080], [1920, 540], [1024, 768], [960, 1080]] {
            for picture in [[16, 9], [1, 1], [9, 16], [4, 3], [3, 1], window] {
                let filled: u32 = all_of(window, picture).iter().map(|rect| rect.size[0] * rect.size[1]).sum();
                assert!(
                    f64::from(filled) > 0.7 * f64::from(window[0] * window[1]),
                    "{window:?}, {picture:?}: {filled}"
                );
            }
        }
    }

    proptest::proptest! {
        #[test]
        fn nothing_overlaps_or_leaves_the_window(window in [1_u32..4000, 1..4000], picture in [1_u32..5000, 1..5000]) {
            let rects = all_of(window, picture);
            let end = |rect: &Rect, axis: usize| rect.corner[axis] + rect.size[axis];
            for (at, rect) in rects.iter().enumerate() {
                proptest::prop_assert!((0..2).all(|axis| rect.size[axis] > 0 && end(rect, axis) <= window[axis]));
                let is_apart = |other: &Rect| (0..2).any(|axis| end(rect, axis) <= other.corner[axis] || end(other, axis) <= rect.corner[axis]);
                proptest::prop_assert!(rects[..at].iter().all(is_apart));
            }
        }
    }
}
