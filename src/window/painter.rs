//! Draws a scene in the window.

use std::collections::HashMap;
use std::sync::Arc;

use winit::window::{Fullscreen, Window};

use super::pulse::Pulse;
use crate::diagnostic::{Diagnostic, Result};
use crate::files::lettering::{Lettering, Style};
use crate::gpu::{
    Binding, Canvas, Descriptor, Gpu, Graphics, Image, ImageFormat, Layout, Pipeline, Rect, Surface, Swapchain,
    Vertices,
};
use crate::kernel::KernelContext;
use crate::live::{Content, Scene, Screen};
use crate::plan::interface::Scalar;
use crate::plan::{Blend, Cull, Format, Sampling, Size, Topology};
use crate::shader::{Glsl, Stage};

const BACKGROUND: [f32; 4] = [0.075, 0.08, 0.095, 1.0];
const MODE_PICTURE: u32 = 0;
const MODE_ERROR: u32 = 1;
const MODE_OVERLAY: u32 = 2;

pub struct Painter {
    surface: Arc<Surface>,
    attached: Option<(Swapchain, Brushes)>,
    window: Arc<Window>,
    pulse: Arc<Pulse>,
}

struct Brushes {
    gpu: Gpu,
    /// By the type that the picture's sampler gives.
    pipelines: HashMap<Scalar, Arc<Pipeline>>,
    /// The texts of the last scene.
    texts: HashMap<Lettering, Arc<Image>>,
}

impl Painter {
    pub fn new(surface: Surface, window: Arc<Window>, pulse: Arc<Pulse>) -> Self {
        Self { surface: Arc::new(surface), attached: None, window, pulse }
    }
}

impl Screen for Painter {
    fn fill_display(&self, wanted: Option<bool>) -> bool {
        let fill = wanted.unwrap_or_else(|| self.window.fullscreen().is_none());
        self.window.set_fullscreen(fill.then_some(Fullscreen::Borderless(None)));
        fill
    }

    fn attach(&mut self, kernels: &KernelContext) -> Result<()> {
        self.attached = None;
        let swapchain = Swapchain::new(&kernels.gpu, self.surface.clone())?;
        let vertex =
            Glsl::built_in("full_screen.vert", include_str!("../../shaders/draw/full_screen.vert"), Stage::Vertex);
        let (vertex, mut pipelines) = (vertex.words(&kernels.compiler)?, HashMap::new());
        for scalar in [Scalar::F32, Scalar::U32, Scalar::I32] {
            let mut fragment =
                Glsl::built_in("panel.frag", include_str!("../../shaders/window/panel.frag"), Stage::Fragment);
            let scale = if scalar.is_integer() { "(1.0 / 255.0)" } else { "1.0" };
            fragment.defines =
                vec![("SAMPLER".into(), format!("{}sampler2D", scalar.glsl().1)), ("SCALE".into(), scale.into())];
            let graphics = Graphics {
                vertex: &vertex,
                fragment: &fragment.words(&kernels.compiler)?,
                inputs: &[],
                format: swapchain.format(),
                has_depth: false,
                tests_depth: false,
                topology: Topology::Triangles,
                blend: Blend::None,
                cull: Cull::None,
            };
            pipelines.insert(
                scalar,
                kernels.gpu.graphics_pipeline(
                    &graphics,
                    &Layout { descriptors: vec![Descriptor::Sampled; 2], push_bytes: 20 },
                )?,
            );
        }
        self.attached = Some((swapchain, Brushes { gpu: kernels.gpu.clone(), pipelines, texts: HashMap::new() }));
        Ok(())
    }

    fn present(&mut self, scene: &Scene) -> Result<bool> {
        let (swapchain, brushes) =
            self.attached.as_mut().ok_or_else(|| Diagnostic::error("the window has no device"))?;
        let texts = brushes.letter(scene)?;
        swapchain.present(scene.size, |commands, window| {
            self.pulse.ask(&self.window);
            commands.render(window, None, Some(BACKGROUND), |canvas| {
                for panel in &scene.panels {
                    let mode = if panel.content.teacher.is_some() { MODE_ERROR } else { MODE_PICTURE };
                    brushes.paint(canvas, window.size, panel.rect, &panel.content, mode)?;
                }
                texts
                    .iter()
                    .try_for_each(|(rect, content)| brushes.paint(canvas, window.size, *rect, content, MODE_OVERLAY))
            })
        })
    }
}

impl Brushes {
    /// The scene's labels and banner as images, each with its place.
    fn letter(&mut self, scene: &Scene) -> Result<Vec<(Rect, Content)>> {
        let (large, mut earlier) = (scene.display_scale >= 1.5, std::mem::take(&mut self.texts));
        let labels = scene.panels.iter().filter_map(|panel| panel.label.as_ref()).map(|(text, corner)| {
            (
                Lettering {
                    text: text.clone(),
                    style: Style::Label,
                    large,
                    width: scene.size[0].saturating_sub(corner[0]),
                },
                Some(*corner),
            )
        });
        let banner = scene
            .banner
            .iter()
            .map(|text| (Lettering { text: text.clone(), style: Style::Banner, large, width: scene.size[0] }, None));
        let place = |(lettering, corner): (Lettering, Option<[u32; 2]>)| {
            let image = earlier.remove(&lettering).map(Ok).unwrap_or_else(|| {
                let drawn = lettering.draw();
                self.gpu.image(drawn.dimensions().into(), ImageFormat::Color(Format::Rgba8), false, Some(&drawn))
            })?;
            let rect =
                Rect { corner: corner.unwrap_or([0, scene.size[1].saturating_sub(image.size[1])]), size: image.size };
            self.texts.insert(lettering, image.clone());
            Ok((rect, Content { extent: image.size, image, srgb: false, teacher: None }))
        };
        labels.chain(banner).map(place).collect()
    }

    fn paint(&self, canvas: &mut Canvas, window: Size, rect: Rect, content: &Content, mode: u32) -> Result<()> {
        // During a resize the window can be smaller than the scene was laid out for.
        if (0..2).any(|axis| rect.corner[axis] + rect.size[axis] > window[axis]) {
            return Ok(());
        }
        let format = content.image.format.layout();
        // Pixels stay crisp when they are large enough to be looked at one by one.
        let sampling = if rect.size[0] >= 4 * content.extent[0] || rect.size == content.extent {
            Sampling::EXACT
        } else {
            Sampling::TARGET
        };
        let blank;
        let teacher = match &content.teacher {
            Some(teacher) => teacher,
            None if !format.scalar().is_integer() => &content.image,
            None => {
                blank = self.gpu.image([1, 1], ImageFormat::Color(Format::Rgba8), false, None)?;
                &blank
            }
        };
        let images = [Binding::Image(&content.image, sampling), Binding::Image(teacher, Sampling::EXACT)];
        let bindings = canvas.bind(&self.pipelines[&format.shader_scalar()], &images)?;
        let push = [content.extent[0], content.extent[1], mode, format.channels() as u32, content.srgb.into()];
        canvas.restrict(rect);
        canvas.draw(&bindings, bytemuck::bytes_of(&push), Vertices::Count(3), 1);
        Ok(())
    }
}
