//! Fills, copies, mipmaps and readbacks.

use std::sync::{Arc, Weak};

use ash::vk;

use super::image::level_range;
use super::{Buffer, Commands, Image, ImageFormat};
use crate::diagnostic::Result;
use crate::plan::{Shape, Size};

const GENERAL: vk::ImageLayout = vk::ImageLayout::GENERAL;

/// A new resource, with a buffer that holds its first contents unless those are zeros.
pub(super) enum PendingUpload {
    Buffer(Weak<Buffer>, Option<Arc<Buffer>>),
    Image(Weak<Image>, Option<Arc<Buffer>>),
}

fn layer(image: &Image, level: u32) -> vk::ImageSubresourceLayers {
    let aspect = level_range(image.format, 1).aspect_mask;
    let layers = if image.shape == Shape::Cube { image.slices } else { 1 };
    vk::ImageSubresourceLayers::default().aspect_mask(aspect).mip_level(level).layer_count(layers)
}

fn level_extent(image: &Image, level: u32) -> vk::Extent3D {
    let depth = if image.shape == Shape::Volume { image.slices } else { 1 };
    let [width, height, depth] = [image.size[0], image.size[1], depth].map(|side| (side >> level).max(1));
    vk::Extent3D { width, height, depth }
}

impl Commands {
    pub(super) fn initialize(&mut self, upload: PendingUpload) {
        match upload {
            PendingUpload::Buffer(buffer, contents) => match (buffer.upgrade(), contents) {
                (Some(buffer), Some(contents)) => self.copy_buffer(&contents, &buffer),
                (Some(buffer), None) => self.fill_buffer(&buffer, 0..buffer.bytes, 0),
                (None, _) => {}
            },
            PendingUpload::Image(image, contents) => {
                let Some(image) = image.upgrade() else { return };
                self.transition(
                    image.raw,
                    level_range(image.format, image.levels),
                    vk::ImageLayout::UNDEFINED,
                    GENERAL,
                );
                match contents {
                    Some(contents) => {
                        let raw = self.keep(&contents).raw;
                        self.copy_texels(raw, 0, &image, image.size);
                    }
                    None => self.clear_image(&image, if image.format == ImageFormat::Depth { 1.0 } else { 0.0 }),
                }
            }
        }
    }

    pub(super) fn transition(
        &self,
        image: vk::Image,
        range: vk::ImageSubresourceRange,
        from: vk::ImageLayout,
        to: vk::ImageLayout,
    ) {
        let barriers = [vk::ImageMemoryBarrier2::default()
            .src_stage_mask(vk::PipelineStageFlags2::ALL_COMMANDS)
            .src_access_mask(vk::AccessFlags2::MEMORY_WRITE)
            .dst_stage_mask(vk::PipelineStageFlags2::ALL_COMMANDS)
            .dst_access_mask(vk::AccessFlags2::MEMORY_READ | vk::AccessFlags2::MEMORY_WRITE)
            .old_layout(from)
            .new_layout(to)
            .image(image)
            .subresource_range(range)];
        // SAFETY: the caller keeps the image alive and knows its layout.
        unsafe {
            self.device()
                .cmd_pipeline_barrier2(self.raw, &vk::DependencyInfo::default().image_memory_barriers(&barriers))
        };
    }

    /// `range` starts on a whole word.
    pub fn fill_buffer(&mut self, buffer: &Arc<Buffer>, range: std::ops::Range<u64>, word: u32) {
        assert!(range.start.is_multiple_of(4) && range.start < buffer.bytes.max(1), "a fill must start in its buffer");
        let raw = self.keep(buffer).raw;
        let bytes = range.end.min(buffer.bytes).saturating_sub(range.start).max(1).next_multiple_of(4);
        // SAFETY: buffers are allocated in whole words, so the range lies inside.
        unsafe { self.device().cmd_fill_buffer(self.raw, raw, range.start, bytes, word) };
        self.barrier();
    }

    /// Sets every channel of every level. An integer format gets the float's bits.
    pub fn clear_image(&mut self, image: &Arc<Image>, value: f32) {
        let raw = self.keep(image).raw;
        let range = [level_range(image.format, image.levels)];
        // SAFETY: the image is kept, in the general layout, and cleared as what it is.
        unsafe {
            if image.format == ImageFormat::Depth {
                let depth = vk::ClearDepthStencilValue { depth: value, stencil: 0 };
                self.device().cmd_clear_depth_stencil_image(self.raw, raw, GENERAL, &depth, &range);
            } else {
                self.device().cmd_clear_color_image(
                    self.raw,
                    raw,
                    GENERAL,
                    &vk::ClearColorValue { float32: [value; 4] },
                    &range,
                );
            }
        }
        self.barrier();
    }

    fn copy_bytes(&mut self, (from, src_offset): (vk::Buffer, u64), to: &Arc<Buffer>, dst_offset: u64, size: u64) {
        assert!(dst_offset.saturating_add(size) <= to.bytes, "a copy must fit its buffer");
        assert_ne!(from, to.raw, "a copy needs two buffers");
        let to = self.keep(to).raw;
        if size > 0 {
            // SAFETY: both buffers are kept, and the range lies inside each.
            unsafe {
                self.device().cmd_copy_buffer(self.raw, from, to, &[vk::BufferCopy { src_offset, dst_offset, size }])
            };
            self.barrier();
        }
    }

    /// Copies as much as fits.
    pub fn copy_buffer(&mut self, from: &Arc<Buffer>, to: &Arc<Buffer>) {
        self.copy_buffer_into(from, to, 0);
    }

    /// Copies as much as fits from `offset` on.
    pub fn copy_buffer_into(&mut self, from: &Arc<Buffer>, to: &Arc<Buffer>, offset: u64) {
        let source = (self.keep(from).raw, 0);
        self.copy_bytes(source, to, offset, from.bytes.min(to.bytes.saturating_sub(offset)));
    }

    pub fn write_buffer(&mut self, to: &Arc<Buffer>, offset: u64, bytes: &[u8]) -> Result<()> {
        let source = self.stage(bytes)?;
        self.copy_bytes(source, to, offset, bytes.len() as u64);
        Ok(())
    }

    /// A buffer that holds `range` of `from` once the submission is done.
    pub fn read_buffer(&mut self, from: &Arc<Buffer>, range: std::ops::Range<u64>) -> Result<Arc<Buffer>> {
        assert!(range.start <= range.end && range.end <= from.bytes, "a readback must lie in its buffer");
        let to = self.gpu.readback_buffer(range.end - range.start)?;
        let source = (self.keep(from).raw, range.start);
        self.copy_bytes(source, &to, 0, to.bytes);
        Ok(to)
    }

    /// Between images of one size and format.
    pub fn copy_image(&mut self, from: &Arc<Image>, to: &Arc<Image>) {
        let shape_of = |image: &Image| (image.size, image.format, image.shape, image.slices);
        assert!(shape_of(from) == shape_of(to) && !Arc::ptr_eq(from, to), "a copy needs two like images");
        self.copy_region(from, to, Default::default(), level_extent(to, 0));
    }

    /// Copies what two flat images of one format have in common, counted from their bottom left corners.
    pub fn copy_bottom_left(&mut self, from: &Arc<Image>, to: &Arc<Image>) {
        let size @ [width, height] = [0, 1].map(|axis| from.size[axis].min(to.size[axis]));
        let are_alike = from.format == to.format && from.contains([0, 0], size) && to.contains([0, 0], size);
        assert!(are_alike && !Arc::ptr_eq(from, to), "a copy needs two flat images of one format");
        let top = |image: &Image| vk::Offset3D { x: 0, y: (image.size[1] - height) as i32, z: 0 };
        self.copy_region(from, to, [top(from), top(to)], vk::Extent3D { width, height, depth: 1 });
    }

    /// The caller has checked that the region lies in both images.
    fn copy_region(&mut self, from: &Arc<Image>, to: &Arc<Image>, corners: [vk::Offset3D; 2], extent: vk::Extent3D) {
        let source = self.keep(from).raw;
        let destination = self.keep(to).raw;
        let region = vk::ImageCopy {
            src_subresource: layer(from, 0),
            src_offset: corners[0],
            dst_subresource: layer(to, 0),
            dst_offset: corners[1],
            extent,
        };
        // SAFETY: both images are kept, of one format, and in the general layout, and the region lies in both.
        unsafe { self.device().cmd_copy_image(self.raw, source, GENERAL, destination, GENERAL, &[region]) };
        self.barrier();
        self.update_mipmaps(to);
    }

    /// Fills what `Gpu::image_to_arrange` made for `from`: slice by slice, or if it is flat, upside down.
    pub fn arrange_image(&mut self, from: &Arc<Image>, to: &Arc<Image>) {
        let [width, height] = to.size;
        assert_eq!((from.size, from.format), ([width, height * to.slices], to.format), "the images must match");
        assert!(from.shape == Shape::Flat && !Arc::ptr_eq(from, to), "the source must be another, flat image");
        let source = self.keep(from).raw;
        let destination = self.keep(to).raw;
        let at = |x: u32, y: u32, z: u32| vk::Offset3D { x: x as i32, y: y as i32, z: z as i32 };
        if to.format == ImageFormat::Depth {
            // Not every device can blit to a depth image.
            let row = |y: u32| vk::ImageCopy {
                src_subresource: layer(from, 0),
                src_offset: at(0, height - 1 - y, 0),
                dst_subresource: layer(to, 0),
                dst_offset: at(0, y, 0),
                extent: vk::Extent3D { width, height: 1, depth: 1 },
            };
            let rows: Vec<_> = (0..height).map(row).collect();
            // SAFETY: both images are kept, alike, and in the general layout, and each row lies in both.
            unsafe { self.device().cmd_copy_image(self.raw, source, GENERAL, destination, GENERAL, &rows) };
        } else if to.shape == Shape::Flat {
            let blit = vk::ImageBlit::default().src_subresource(layer(from, 0)).dst_subresource(layer(to, 0));
            let blit = [blit
                .src_offsets([at(0, height, 0), at(width, 0, 1)])
                .dst_offsets([at(0, 0, 0), at(width, height, 1)])];
            // SAFETY: both images are kept, alike, and in the general layout.
            unsafe {
                self.device().cmd_blit_image(
                    self.raw,
                    source,
                    GENERAL,
                    destination,
                    GENERAL,
                    &blit,
                    vk::Filter::NEAREST,
                )
            };
        } else {
            let slice = |slice: u32| {
                let (face, z) = if to.shape == Shape::Cube { (slice, 0) } else { (0, slice) };
                vk::ImageCopy {
                    src_subresource: layer(from, 0),
                    src_offset: at(0, slice * height, 0),
                    dst_subresource: layer(to, 0).base_array_layer(face).layer_count(1),
                    dst_offset: at(0, 0, z),
                    extent: vk::Extent3D { width, height, depth: 1 },
                }
            };
            let slices: Vec<_> = (0..to.slices).map(slice).collect();
            // SAFETY: both images are kept and in the general layout, and each slice lies in both.
            unsafe { self.device().cmd_copy_image(self.raw, source, GENERAL, destination, GENERAL, &slices) };
        }
        self.barrier();
        self.update_mipmaps(to);
    }

    /// Replaces the top left `extent` of the image.
    pub fn write_image(&mut self, to: &Arc<Image>, extent: Size, texels: &[u8]) -> Result<()> {
        assert!(to.contains([0, 0], extent), "a write must lie in its image");
        assert_eq!(texels.len() as u64, to.bytes_of(extent), "texels must fill their rectangle");
        let (buffer, offset) = self.stage(texels)?;
        self.copy_texels(buffer, offset, to, extent);
        Ok(())
    }

    fn copy_texels(&mut self, from: vk::Buffer, offset: u64, to: &Arc<Image>, [width, height]: Size) {
        let region = vk::BufferImageCopy::default().buffer_offset(offset).image_subresource(layer(to, 0));
        let region = region.image_extent(vk::Extent3D { width, height, depth: 1 });
        let raw = self.keep(to).raw;
        // SAFETY: the buffer holds the texels of that extent, and both are kept.
        unsafe { self.device().cmd_copy_buffer_to_image(self.raw, from, raw, GENERAL, &[region]) };
        self.barrier();
        self.update_mipmaps(to);
    }

    /// A buffer that holds a rectangle of the image, row by row, once the submission is done.
    pub fn read_image(&mut self, from: &Arc<Image>, [x, y]: [u32; 2], [width, height]: Size) -> Result<Arc<Buffer>> {
        assert!(from.contains([x, y], [width, height]), "a readback must lie in its image");
        let to = self.gpu.readback_buffer(from.bytes_of([width, height]))?;
        let region = vk::BufferImageCopy::default()
            .image_subresource(layer(from, 0))
            .image_offset(vk::Offset3D { x: x as i32, y: y as i32, z: 0 })
            .image_extent(vk::Extent3D { width, height, depth: 1 });
        let source = self.keep(from).raw;
        let destination = self.keep(&to).raw;
        // SAFETY: the rectangle lies in the image and fits the buffer, and both are kept.
        unsafe { self.device().cmd_copy_image_to_buffer(self.raw, source, GENERAL, destination, &[region]) };
        self.barrier();
        Ok(to)
    }

    /// Rebuilds the smaller levels, if the image has any.
    pub fn update_mipmaps(&mut self, image: &Arc<Image>) {
        let raw = self.keep(image).raw;
        let filter = if image.is_filterable { vk::Filter::LINEAR } else { vk::Filter::NEAREST };
        let corners = |level: u32| {
            let extent = level_extent(image, level);
            [
                vk::Offset3D::default(),
                vk::Offset3D { x: extent.width as i32, y: extent.height as i32, z: extent.depth as i32 },
            ]
        };
        for level in 1..image.levels {
            let blit =
                vk::ImageBlit::default().src_subresource(layer(image, level - 1)).src_offsets(corners(level - 1));
            let blit = blit.dst_subresource(layer(image, level)).dst_offsets(corners(level));
            // SAFETY: two different levels of a kept image, with a filter that its format allows.
            unsafe { self.device().cmd_blit_image(self.raw, raw, GENERAL, raw, GENERAL, &[blit], filter) };
            self.barrier();
        }
    }
}
