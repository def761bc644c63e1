//! Drawing into an image or a window.

use std::sync::Arc;

use ash::vk;

use super::{Bindings, Buffer, Commands, Image, ImageFormat};
use crate::diagnostic::Result;
use crate::plan::Size;
use crate::plan::interface::Scalar;

/// In pixels, from the top left.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Rect {
    pub corner: [u32; 2],
    pub size: Size,
}

/// Something to draw into.
pub struct Attachment {
    pub(super) view: vk::ImageView,
    /// `None` for a swapchain's image, which the swapchain keeps.
    pub(super) image: Option<Arc<Image>>,
    pub size: Size,
    pub format: ImageFormat,
}

impl From<&Arc<Image>> for Attachment {
    fn from(image: &Arc<Image>) -> Self {
        Self { view: image.views[1], image: Some(image.clone()), size: image.size, format: image.format }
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
pub struct Canvas<'a>(&'a mut Commands);

impl Commands {
    /// `depth` comes with whether to clear it.
    pub fn render(
        &mut self,
        color: &Attachment,
        depth: Option<(&Arc<Image>, bool)>,
        clear: Option<[f32; 4]>,
        record: impl FnOnce(&mut Canvas) -> Result<()>,
    ) -> Result<()> {
        let attachment = |view, clear: Option<vk::ClearValue>| {
            let info = vk::RenderingAttachmentInfo::default().image_view(view).image_layout(vk::ImageLayout::GENERAL);
            let load = if clear.is_some() { vk::AttachmentLoadOp::CLEAR } else { vk::AttachmentLoadOp::LOAD };
            info.load_op(load).store_op(vk::AttachmentStoreOp::STORE).clear_value(clear.unwrap_or_default())
        };
        let clear = clear.map(|float32| match color.format.layout().scalar() {
            Scalar::U32 => vk::ClearColorValue { uint32: float32.map(|channel| channel as u32) },
            Scalar::I32 => vk::ClearColorValue { int32: float32.map(|channel| channel as i32) },
            _ => vk::ClearColorValue { float32 },
        });
        let colors = [attachment(color.view, clear.map(|color| vk::ClearValue { color }))];
        let far = vk::ClearValue { depth_stencil: vk::ClearDepthStencilValue { depth: 1.0, stencil: 0 } };
        let depth = depth.map(|(image, clears)| attachment(self.keep(image).views[1], clears.then_some(far)));
        let mut info = vk::RenderingInfo::default().render_area(raw_rect(Rect { corner: [0, 0], size: color.size }));
        info = info.layer_count(1).color_attachments(&colors);
        if let Some(depth) = &depth {
            info = info.depth_attachment(depth);
        }
        // SAFETY: the attachments are kept, of one size, and in the general layout.
        unsafe { self.device().cmd_begin_rendering(self.raw, &info) };
        let mut canvas = Canvas(self);
        canvas.restrict(Rect { corner: [0, 0], size: color.size });
        let recorded = record(&mut canvas);
        // SAFETY: the render pass was begun above, and a canvas cannot end it.
        unsafe { self.device().cmd_end_rendering(self.raw) };
        self.barrier();
        color.image.iter().for_each(|image| self.update_mipmaps(image));
        recorded
    }
}

fn raw_rect(Rect { corner: [x, y], size: [width, height] }: Rect) -> vk::Rect2D {
    vk::Rect2D { offset: vk::Offset2D { x: x as i32, y: y as i32 }, extent: vk::Extent2D { width, height } }
}

impl Canvas<'_> {
    pub fn bind(&mut self, pipeline: &Arc<super::Pipeline>, bindings: &[super::Binding]) -> Result<Bindings> {
        self.0.bind(pipeline, bindings)
    }

    /// Later draws fill `rect`, which is not empty and lies in the attachment.
    pub fn restrict(&mut self, rect: Rect) {
        let ([x, y], [width, height]) = (rect.corner.map(|n| n as f32), rect.size.map(|n| n as f32));
        // SAFETY: every graphics pipeline has both as dynamic state.
        unsafe {
            self.0.device().cmd_set_viewport(
                self.0.raw,
                0,
                &[vk::Viewport { x, y, width, height, min_depth: 0.0, max_depth: 1.0 }],
            );
            self.0.device().cmd_set_scissor(self.0.raw, 0, &[raw_rect(rect)]);
        }
    }

    pub fn draw(&mut self, bindings: &Bindings, push: &[u8], vertices: Vertices, instances: u32) {
        self.0.use_pipeline(bindings, push);
        let raw = self.0.raw;
        match vertices {
            // SAFETY: a graphics pipeline with no vertex inputs is bound, inside a render pass.
            Vertices::Count(count) => unsafe { self.0.device().cmd_draw(raw, count, instances, 0, 0) },
            Vertices::Indexed { vertices, indices } => {
                let (vertex_buffer, index_buffer) = (self.0.keep(vertices).raw, self.0.keep(indices).raw);
                // SAFETY: both buffers are kept, and a mesh's indices were checked against its vertices.
                unsafe {
                    self.0.device().cmd_bind_vertex_buffers(raw, 0, &[vertex_buffer], &[0]);
                    self.0.device().cmd_bind_index_buffer(raw, index_buffer, 0, vk::IndexType::UINT32);
                    self.0.device().cmd_draw_indexed(raw, (indices.bytes / 4) as u32, instances, 0, 0, 0);
                }
            }
        }
    }
}
