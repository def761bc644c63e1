//! Draws a scene in the window.

use std::collections::HashMap;
use std::sync::Arc;

use image::RgbaImage;
use winit::event_loop::EventLoopProxy;
use winit::window::{Fullscreen, Window};

use super::frame_callback::FrameCallback;
use crate::diagnostic::Result;
use crate::files::text_image::{Style, TextImage};
use crate::gpu::{
    Binding, Commands, Descriptor, Gpu, Graphics, Image, ImageFormat, Instance, Layout, Pipeline, Rect, RenderPass,
    Surface, Swapchain, Vertices,
};
use crate::kernel::KernelContext;
use crate::live::{Content, Lens, Scene, Screen};
use crate::plan::interface::Scalar;
use crate::plan::{Blend, Cull, Format, Sampling, Size, Topology, Watched};
use crate::shader::{Glsl, Stage};

const BACKGROUND: [f32; 4] = [0.075, 0.08, 0.095, 1.0];

/// As in `panel.frag`.
#[derive(Clone, Copy)]
enum Mode {
    Picture,
    Error,
    Overlay,
    WatchedFloat,
    WatchedInt,
    WatchedUint,
}

impl Mode {
    fn of(content: &Content) -> Self {
        match content.watched.map(|watched| watched.scalar) {
            Some(Scalar::F32) => Self::WatchedFloat,
            Some(Scalar::I32) => Self::WatchedInt,
            Some(_) => Self::WatchedUint,
            None if content.teacher.is_some() => Self::Error,
            None => Self::Picture,
        }
    }
}

#[repr(C)]
#[derive(Clone, Copy, bytemuck::Pod, bytemuck::Zeroable)]
struct PanelPush {
    extent: Size,
    corner: [f32; 2],
    span: f32,
    gain: f32,
    mode: u32,
    channels: u32,
    channel: i32,
    srgb: u32,
    is_signed: u32,
    marks: u32,
    unreached: u32,
}

/// What other threads ask of the window's.
pub enum WindowRequest {
    Close,
    /// A new `Painter`, with a surface on this instance. Some systems make surfaces only on the window's thread.
    Connect(Arc<Instance>),
}

pub struct Painter {
    /// `None` once it has been released.
    surface: Option<Arc<Surface>>,
    requests: EventLoopProxy<WindowRequest>,
    attached: Option<(Swapchain, DrawResources)>,
    window: Arc<Window>,
    frame_callback: Arc<FrameCallback>,
}

struct DrawResources {
    gpu: Gpu,
    /// There is one pipeline for each scalar type that a sampler can return.
    pipelines: HashMap<Scalar, Arc<Pipeline>>,
    /// The texts of the last scene.
    texts: HashMap<TextImage, Arc<Image>>,
    /// The last loss curve, and its copy on the device.
    curve: Option<(Arc<RgbaImage>, Arc<Image>)>,
}

impl Painter {
    pub fn new(
        surface: Surface,
        window: Arc<Window>,
        frame_callback: Arc<FrameCallback>,
        requests: EventLoopProxy<WindowRequest>,
    ) -> Self {
        Self { surface: Some(Arc::new(surface)), requests, attached: None, window, frame_callback }
    }
}

impl Screen for Painter {
    fn set_fullscreen(&self, wanted: Option<bool>) -> bool {
        let fill = wanted.unwrap_or_else(|| self.window.fullscreen().is_none());
        self.window.set_fullscreen(fill.then_some(Fullscreen::Borderless(None)));
        fill
    }

    fn release(&mut self) {
        self.attached = None;
        self.surface = None;
    }

    fn attach(&mut self, kernels: &KernelContext) -> Result<()> {
        self.attached = None;
        let Some(surface) = self.surface.clone().filter(|surface| surface.belongs_to(&kernels.gpu)) else {
            self.release();
            // This fails only once the window has closed.
            let _ = self.requests.send_event(WindowRequest::Connect(kernels.gpu.instance().clone()));
            return Ok(());
        };
        let swapchain = Swapchain::new(&kernels.gpu, surface)?;
        let vertex =
            Glsl::built_in("full_screen.vert", include_str!("../../shaders/draw/full_screen.vert"), Stage::Vertex);
        let vertex = vertex.words(&kernels.compiler)?;
        let mut pipelines = HashMap::new();
        for scalar in [Scalar::F32, Scalar::U32, Scalar::I32] {
            let mut fragment =
                Glsl::built_in("panel.frag", include_str!("../../shaders/window/panel.frag"), Stage::Fragment);
            let scale = if scalar.is_integer() { "(1.0 / 255.0)" } else { "1.0" };
            fragment.defines =
                vec![("SAMPLER".into(), format!("{}sampler2D", scalar.glsl().1)), ("SCALE".into(), scale.into())];
            fragment.defines.extend((scalar == Scalar::U32).then(|| ("UNSIGNED".into(), "1".into())));
            let graphics = Graphics {
                vertex: &vertex,
                fragment: &fragment.words(&kernels.compiler)?,
                inputs: &[],
                vertex_stride: 0,
                formats: &[swapchain.format()],
                has_depth: false,
                tests_depth: false,
                writes_colour: true,
                topology: Topology::Triangles,
                blend: Blend::None,
                cull: Cull::None,
            };
            let layout =
                Layout { descriptors: vec![Descriptor::Sampled; 2], push_bytes: size_of::<PanelPush>() as u32 };
            pipelines.insert(scalar, kernels.gpu.graphics_pipeline(&graphics, &layout)?);
        }
        self.attached = Some((
            swapchain,
            DrawResources { gpu: kernels.gpu.clone(), pipelines, texts: HashMap::new(), curve: None },
        ));
        Ok(())
    }

    fn present(&mut self, scene: &Scene) -> Result<bool> {
        let Some((swapchain, resources)) = &mut self.attached else { return Ok(true) };
        let mut overlays = resources.text_overlays(scene)?;
        swapchain.present(scene.size, |commands, window| {
            self.frame_callback.request(&self.window);
            if let Some((rect, drawn)) = &scene.curve {
                overlays.insert(0, (*rect, overlay(resources.upload_curve(commands, drawn)?)));
            }
            commands.render(&[(window, Some(BACKGROUND))], None, |render_pass| {
                for panel in &scene.panels {
                    resources.paint(render_pass, window.size(), panel.rect, &panel.content, Some(&scene.lens))?;
                }
                overlays
                    .iter()
                    .try_for_each(|(rect, content)| resources.paint(render_pass, window.size(), *rect, content, None))
            })
        })
    }
}

fn overlay(image: Arc<Image>) -> Content {
    Content { extent: image.size, image, srgb: false, is_grey: false, teacher: None, watched: None }
}

impl DrawResources {
    fn upload_curve(&mut self, commands: &mut Commands, drawn: &Arc<RgbaImage>) -> Result<Arc<Image>> {
        let size: Size = drawn.dimensions().into();
        let image = match self.curve.take().filter(|(_, image)| image.size == size) {
            Some((known, image)) if Arc::ptr_eq(&known, drawn) => image,
            Some((_, image)) => commands.write_image(&image, size, drawn).map(|()| image)?,
            None => self.gpu.image(size, ImageFormat::Color(Format::Rgba8), false, Some(drawn))?,
        };
        self.curve = Some((drawn.clone(), image.clone()));
        Ok(image)
    }

    /// The scene's labels and banner as images, each with its place.
    fn text_overlays(&mut self, scene: &Scene) -> Result<Vec<(Rect, Content)>> {
        let large = scene.display_scale >= 1.5;
        let [width, height] = scene.size;
        let labels = scene.panels.iter().filter_map(|panel| panel.label.as_ref()).map(|(text, corner)| {
            let width = width.saturating_sub(corner[0]);
            (TextImage { text: text.clone(), style: Style::Label, large, width }, Some(*corner))
        });
        let banner = scene
            .banner
            .iter()
            .map(|text| (TextImage { text: text.clone(), style: Style::Banner, large, width }, None));
        let mut cached = std::mem::take(&mut self.texts);
        let mut overlays = Vec::new();
        for (text_image, corner) in labels.chain(banner) {
            let image = match cached.remove(&text_image) {
                Some(image) => image,
                None => {
                    let drawn = text_image.draw();
                    self.gpu.image(drawn.dimensions().into(), ImageFormat::Color(Format::Rgba8), false, Some(&drawn))?
                }
            };
            let bottom_left = [0, height.saturating_sub(image.size[1])];
            let rect = Rect { corner: corner.unwrap_or(bottom_left), size: image.size };
            self.texts.insert(text_image, image.clone());
            overlays.push((rect, overlay(image)));
        }
        Ok(overlays)
    }

    /// With no `lens`, it is an overlay, which is copied as it is.
    fn paint(
        &self,
        render_pass: &mut RenderPass,
        window: Size,
        rect: Rect,
        content: &Content,
        lens: Option<&Lens>,
    ) -> Result<()> {
        let mode = lens.map_or(Mode::Overlay, |_| Mode::of(content));
        let lens = lens.copied().unwrap_or_default();
        // During a resize the window can be smaller than the scene was laid out for.
        if (0..2).any(|axis| rect.corner[axis] + rect.size[axis] > window[axis]) {
            return Ok(());
        }
        let format = content.image.format.layout();
        // Pixels stay crisp when they are large enough to be looked at one by one.
        let sampling = if f64::from(rect.size[0]) * lens.zoom >= 4.0 * f64::from(content.extent[0])
            || rect.size == content.extent
        {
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
        let bindings = render_pass.bind(&self.pipelines[&format.shader_scalar()], &images)?;
        let channels =
            if content.is_grey { 1 } else { content.watched.map_or(format.channels(), |watched| watched.components) };
        let push = PanelPush {
            extent: content.extent,
            corner: lens.place([0.0; 2]).map(|fraction| fraction as f32),
            span: lens.zoom.recip() as f32,
            gain: lens.exposure.exp2() as f32,
            mode: mode as u32,
            channels: channels as u32,
            channel: lens.channel.map_or(-1, |channel| channel as i32),
            srgb: content.srgb.into(),
            is_signed: lens.is_signed.into(),
            marks: lens.marks_nan.into(),
            unreached: Watched::UNREACHED,
        };
        render_pass.restrict(rect);
        render_pass.draw(&bindings, bytemuck::bytes_of(&push), Vertices::Count(3), 1);
        Ok(())
    }
}
