//! Drawing into an image or a window.

use std::ops::Range;
use std::sync::Arc;

use ash::vk;

use super::watchdog::ITEMS_PER_GROUP;
use super::{Bindings, Buffer, Commands, Image, ImageFormat, Pipeline};
use crate::diagnostic::{Result, bail};
use crate::plan::Size;
use crate::plan::interface::Scalar;

/// The side of the square of pixels that counts as one workgroup.
const GROUP_SIDE: u32 = ITEMS_PER_GROUP.isqrt() as u32;

/// In pixels, from the top left.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Rect {
    pub corner: [u32; 2],
    pub size: Size,
}

impl Rect {
    /// Whether it is not empty, and lies in a picture of the size `outer`.
    pub(super) fn lies_in(self, outer: Size) -> bool {
        (0..2).all(|axis| self.size[axis] > 0 && self.corner[axis].saturating_add(self.size[axis]) <= outer[axis])
    }
}

/// Something to draw into.
pub struct Attachment {
    pub(super) view: vk::ImageView,
    pub(super) owner: AttachmentOwner,
    pub(super) size: Size,
    pub(super) format: ImageFormat,
}

pub(super) enum AttachmentOwner {
    Image(Arc<Image>),
    /// The swapchain keeps its image alive only for the commands with this `id`.
    Swapchain {
        commands: u64,
    },
}

impl Attachment {
    pub fn size(&self) -> Size {
        self.size
    }
}

impl From<&Arc<Image>> for Attachment {
    fn from(image: &Arc<Image>) -> Self {
        Self {
            view: image.views[1],
            owner: AttachmentOwner::Image(image.clone()),
            size: image.size,
            format: image.format,
        }
    }
}

pub enum Vertices<'a> {
    /// The vertex shader makes them up.
    Count(u32),
    Indexed {
        vertices: &'a Arc<Buffer>,
        indices: &'a Arc<Buffer>,
    },
}

/// A render pass in progress, in which only draws can be recorded.
pub struct RenderPass<'a> {
    commands: &'a mut Commands,
    size: Size,
    /// The rows that draws can reach.
    band: Range<u32>,
    /// As in `Pipeline`.
    attachments: (Vec<ImageFormat>, bool),
}

/// What a render pass will draw, which decides how it is kept from the watchdog.
pub struct DrawWork<'a> {
    pub pipeline: &'a Pipeline,
    /// The part of the attachments, from the top left, that is drawn.
    pub extent: Size,
    /// Whether the vertices cost nothing and write nothing, so that they may be drawn again for each band of rows.
    pub is_divisible: bool,
}

impl Commands {
    /// As `render`, for work that may take long. `record` is called for each band.
    pub fn render_in_bands(
        &mut self,
        colors: &[(&Attachment, Option<[f32; 4]>)],
        mut depth: Option<(&Arc<Image>, bool)>,
        work: DrawWork,
        mut record: impl FnMut(&mut RenderPass) -> Result<()>,
    ) -> Result<()> {
        let [across, down] = work.extent.map(|side| side.div_ceil(GROUP_SIDE));
        let whole = 0..down;
        let bands = if work.is_divisible { self.bands(work.pipeline, across, down).collect() } else { vec![whole] };
        let mut colors = colors.to_vec();
        for band in bands {
            self.make_room(work.pipeline, u64::from(across) * band.len() as u64);
            self.render_band(&colors, depth, band.start * GROUP_SIDE..band.end * GROUP_SIDE, &mut record)?;
            // The first band has cleared all of each attachment.
            colors.iter_mut().for_each(|(_, clear)| *clear = None);
            depth = depth.map(|(image, _)| (image, false));
        }
        self.update_attachment_mipmaps(&colors);
        Ok(())
    }

    /// Each of `colors` comes with the colour to clear it to, and `depth` with whether to clear it.
    pub fn render(
        &mut self,
        colors: &[(&Attachment, Option<[f32; 4]>)],
        depth: Option<(&Arc<Image>, bool)>,
        record: impl FnOnce(&mut RenderPass) -> Result<()>,
    ) -> Result<()> {
        self.render_band(colors, depth, 0..u32::MAX, record)?;
        self.update_attachment_mipmaps(colors);
        Ok(())
    }

    fn update_attachment_mipmaps(&mut self, colors: &[(&Attachment, Option<[f32; 4]>)]) {
        for (color, _) in colors {
            if let AttachmentOwner::Image(image) = &color.owner {
                self.update_mipmaps(image);
            }
        }
    }

    fn render_band(
        &mut self,
        colors: &[(&Attachment, Option<[f32; 4]>)],
        depth: Option<(&Arc<Image>, bool)>,
        band: Range<u32>,
        record: impl FnOnce(&mut RenderPass) -> Result<()>,
    ) -> Result<()> {
        let size = colors[0].0.size;
        for (color, _) in colors {
            assert_eq!(color.size, size, "attachments must have one size");
            match &color.owner {
                AttachmentOwner::Image(image) if !image.is_attachment() => {
                    bail!("the device cannot draw to an image of this format")
                }
                AttachmentOwner::Image(image) => drop(self.keep(image)),
                AttachmentOwner::Swapchain { commands } => {
                    assert_eq!(*commands, self.id, "a window is drawn by its own commands")
                }
            }
        }
        self.gpu.check_attachments(colors.len())?;
        let is_like_color = |image: &Image| image.format == ImageFormat::Depth && image.size == size;
        assert!(depth.is_none_or(|(image, _)| is_like_color(image)), "a depth image must match its target");
        let attachment = |view, clear: Option<vk::ClearValue>| {
            let info = vk::RenderingAttachmentInfo::default().image_view(view).image_layout(vk::ImageLayout::GENERAL);
            let load = if clear.is_some() { vk::AttachmentLoadOp::CLEAR } else { vk::AttachmentLoadOp::LOAD };
            info.load_op(load).store_op(vk::AttachmentStoreOp::STORE).clear_value(clear.unwrap_or_default())
        };
        let color_info = |&(color, clear): &(&Attachment, Option<[f32; 4]>)| {
            let clear = clear.map(|float32| match color.format.layout().scalar() {
                Scalar::U32 => vk::ClearColorValue { uint32: float32.map(|channel| channel as u32) },
                Scalar::I32 => vk::ClearColorValue { int32: float32.map(|channel| channel as i32) },
                _ => vk::ClearColorValue { float32 },
            });
            attachment(color.view, clear.map(|color| vk::ClearValue { color }))
        };
        let color_infos: Vec<_> = colors.iter().map(color_info).collect();
        let far = vk::ClearValue { depth_stencil: vk::ClearDepthStencilValue { depth: 1.0, stencil: 0 } };
        let depth = depth.map(|(image, clears)| attachment(self.keep(image).views[1], clears.then_some(far)));
        let mut info = vk::RenderingInfo::default().render_area(raw_rect(Rect { corner: [0, 0], size }));
        info = info.layer_count(1).color_attachments(&color_infos);
        if let Some(depth) = &depth {
            info = info.depth_attachment(depth);
        }
        // SAFETY: the attachments are kept, of one size, and in the general layout.
        unsafe { self.device().cmd_begin_rendering(self.raw, &info) };
        let formats = colors.iter().map(|(color, _)| color.format).collect();
        let mut render_pass = RenderPass { commands: self, size, band, attachments: (formats, depth.is_some()) };
        render_pass.restrict(Rect { corner: [0, 0], size });
        render_pass.mirror(false);
        let recorded = record(&mut render_pass);
        // SAFETY: the render pass was begun above, and `record` cannot end it.
        unsafe { self.device().cmd_end_rendering(self.raw) };
        self.barrier();
        recorded
    }
}

fn raw_rect(Rect { corner: [x, y], size: [width, height] }: Rect) -> vk::Rect2D {
    vk::Rect2D { offset: vk::Offset2D { x: x as i32, y: y as i32 }, extent: vk::Extent2D { width, height } }
}

impl RenderPass<'_> {
    pub fn bind(&mut self, pipeline: &Arc<Pipeline>, bindings: &[super::Binding]) -> Result<Bindings> {
        self.commands.bind(pipeline, bindings)
    }

    /// Later draws fill `rect`, which is not empty and lies in the attachment.
    pub fn restrict(&mut self, rect: Rect) {
        assert!(rect.lies_in(self.size), "a viewport must lie in its attachment");
        let [x, y] = rect.corner.map(|n| n as f32);
        let [width, height] = rect.size.map(|n| n as f32);
        let top = rect.corner[1].max(self.band.start);
        let bottom = (rect.corner[1] + rect.size[1]).min(self.band.end);
        let scissor = Rect { corner: [rect.corner[0], top], size: [rect.size[0], bottom.saturating_sub(top)] };
        // SAFETY: every graphics pipeline has both as dynamic state.
        unsafe {
            self.commands.device().cmd_set_viewport(
                self.commands.raw,
                0,
                &[vk::Viewport { x, y, width, height, min_depth: 0.0, max_depth: 1.0 }],
            );
            self.commands.device().cmd_set_scissor(self.commands.raw, 0, &[raw_rect(scissor)]);
        }
    }

    /// Whether later draws are of a mirror image, whose front faces run clockwise.
    pub fn mirror(&mut self, is_mirrored: bool) {
        let front = if is_mirrored { vk::FrontFace::CLOCKWISE } else { vk::FrontFace::COUNTER_CLOCKWISE };
        // SAFETY: every graphics pipeline has this as dynamic state.
        unsafe { self.commands.device().cmd_set_front_face(self.commands.raw, front) };
    }

    pub fn draw(&mut self, bindings: &Bindings, push: &[u8], vertices: Vertices, instances: u32) {
        let pipeline = &bindings.pipeline;
        assert_eq!(pipeline.attachments.as_ref(), Some(&self.attachments), "a pipeline must match what it draws to");
        assert!(!pipeline.reads_vertices || matches!(vertices, Vertices::Indexed { .. }), "the pipeline needs a mesh");
        self.commands.use_pipeline(bindings, vk::PipelineBindPoint::GRAPHICS, push);
        let raw = self.commands.raw;
        match vertices {
            // SAFETY: a graphics pipeline with no vertex inputs is bound, inside a render pass.
            Vertices::Count(count) => unsafe { self.commands.device().cmd_draw(raw, count, instances, 0, 0) },
            Vertices::Indexed { vertices, indices } => {
                let vertex_buffer = self.commands.keep(vertices).raw;
                let index_buffer = self.commands.keep(indices).raw;
                // SAFETY: both buffers are kept, and robust buffer access covers an index past the vertices.
                unsafe {
                    self.commands.device().cmd_bind_vertex_buffers(raw, 0, &[vertex_buffer], &[0]);
                    self.commands.device().cmd_bind_index_buffer(raw, index_buffer, 0, vk::IndexType::UINT32);
                    self.commands.device().cmd_draw_indexed(raw, (indices.bytes / 4) as u32, instances, 0, 0, 0);
                }
            }
        }
    }
}
