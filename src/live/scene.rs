//! What the session gives a window to draw.

use std::sync::Arc;

use image::RgbaImage;

use super::lens::Lens;
use crate::diagnostic::Result;
use crate::gpu::{Image, Rect};
use crate::kernel::KernelContext;
use crate::plan::{Size, Watched};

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
    pub lens: Lens,
    /// The loss curve, which is the same `Arc` for as long as it does not change.
    pub curve: Option<(Rect, Arc<RgbaImage>)>,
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
    /// For the picture of a watch.
    pub watched: Option<Watched>,
}
