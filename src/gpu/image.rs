//! Images and their views.

use std::sync::Arc;

use ash::vk;

use super::device::Device;
use super::external::{MEMORY_HANDLE, SharedMemory};
use super::memory::{Block, Memory};
use super::transfer::PendingUpload;
use super::{Doing, Gpu, ImageFormat, Rect};
use crate::diagnostic::{Diagnostic, Result, bail};
use crate::files::lock;
use crate::plan::{Filter, Named, Sampling, Shape, Size, Stack, limits};

pub struct Image {
    pub(super) raw: vk::Image,
    /// All levels, for sampling; then the first alone, for drawing and storing.
    pub(super) views: [vk::ImageView; 2],
    /// Whether it can be filtered linearly.
    pub(super) is_filterable: bool,
    pub(super) usage: vk::ImageUsageFlags,
    pub(super) device: Arc<Device>,
    block: Option<Block>,
    pub(super) shared: Option<Arc<SharedMemory>>,
    pub size: Size,
    pub format: ImageFormat,
    pub levels: u32,
    pub shape: Shape,
    /// The faces of a cube, or the slices of a volume, each of `size`.
    pub slices: u32,
}

pub(super) fn level_range(format: ImageFormat, levels: u32) -> vk::ImageSubresourceRange {
    let aspect = if format == ImageFormat::Depth { vk::ImageAspectFlags::DEPTH } else { vk::ImageAspectFlags::COLOR };
    vk::ImageSubresourceRange::default().aspect_mask(aspect).level_count(levels).layer_count(vk::REMAINING_ARRAY_LAYERS)
}

pub(super) fn create_view(
    device: &Device,
    image: vk::Image,
    format: ImageFormat,
    levels: u32,
) -> Result<vk::ImageView> {
    shaped_view(device, image, format, levels, Shape::Flat)
}

fn shaped_view(
    device: &Device,
    image: vk::Image,
    format: ImageFormat,
    levels: u32,
    shape: Shape,
) -> Result<vk::ImageView> {
    let info = vk::ImageViewCreateInfo::default().image(image).format(format.raw()).view_type(match shape {
        Shape::Flat => vk::ImageViewType::TYPE_2D,
        Shape::Cube => vk::ImageViewType::CUBE,
        Shape::Volume => vk::ImageViewType::TYPE_3D,
    });
    // SAFETY: the image is live and bound, with this shape and format and at least these levels.
    unsafe { device.raw.create_image_view(&info.subresource_range(level_range(format, levels)), None) }
        .doing("create an image view")
}

impl Image {
    /// `size` is that of all its slices, one under another.
    fn new(
        device: &Arc<Device>,
        size: Size,
        format: ImageFormat,
        mipmaps: bool,
        stack: Stack,
        memory: Memory,
    ) -> Result<Arc<Self>> {
        use vk::{FormatFeatureFlags as Feature, ImageUsageFlags as Usage};
        limits::check_image(size).map_err(Diagnostic::error)?;
        let [width, height] = size;
        let most = device.info.limits.image_side;
        if width.max(height) > most || width.min(height) == 0 {
            bail!("an image of {width}×{height} is past the device's limit of {most} a side");
        }
        let Stack { shape, slices } = stack;
        assert!(slices > 0 && height.is_multiple_of(slices), "the slices must fill their image");
        stack.check(size).map_err(Diagnostic::error)?;
        let [width, height, depth] = stack.extent(size);
        let size = [width, height];
        let features = format.features(device);
        let usages = [
            (Feature::SAMPLED_IMAGE, Usage::SAMPLED),
            (Feature::STORAGE_IMAGE, Usage::STORAGE),
            (Feature::COLOR_ATTACHMENT, Usage::COLOR_ATTACHMENT),
            (Feature::DEPTH_STENCIL_ATTACHMENT, Usage::DEPTH_STENCIL_ATTACHMENT),
        ];
        let usage = usages
            .into_iter()
            .filter(|(feature, usage)| {
                features.contains(*feature) && (shape == Shape::Flat || *usage == Usage::SAMPLED)
            })
            .fold(Usage::empty(), |all, (_, one)| all | one);
        if usage.is_empty() {
            bail!("the device does not have the format {}", format.layout().name());
        }
        let levels = if mipmaps { width.max(height).ilog2() + 1 } else { 1 };
        let mut info = vk::ImageCreateInfo::default()
            .flags(if shape == Shape::Cube { vk::ImageCreateFlags::CUBE_COMPATIBLE } else { Default::default() })
            .image_type(if shape == Shape::Volume { vk::ImageType::TYPE_3D } else { vk::ImageType::TYPE_2D })
            .format(format.raw())
            .extent(vk::Extent3D { width, height, depth })
            .mip_levels(levels)
            .array_layers(slices / depth)
            .samples(vk::SampleCountFlags::TYPE_1)
            .usage(usage | Usage::TRANSFER_SRC | Usage::TRANSFER_DST);
        let mut external = vk::ExternalMemoryImageCreateInfo::default().handle_types(MEMORY_HANDLE);
        if memory == Memory::Shared {
            device.info.check_cuda()?;
            info = info.push_next(&mut external);
        }
        let is_filterable =
            features.contains(Feature::SAMPLED_IMAGE_FILTER_LINEAR) && !format.layout().scalar().is_integer();
        // SAFETY: size and usage were checked against the device, and the memory meets the image's requirements.
        let mut image = unsafe {
            let raw = device.raw.create_image(&info, None).doing("create an image")?;
            let mut image = Self {
                raw,
                views: Default::default(),
                is_filterable,
                usage,
                device: device.clone(),
                block: None,
                shared: None,
                size,
                format,
                levels,
                shape,
                slices,
            };
            let requirements = device.raw.get_image_memory_requirements(raw);
            let (place, offset) = if memory == Memory::Shared {
                let owner = vk::MemoryDedicatedAllocateInfo::default().image(raw);
                (image.shared.insert(SharedMemory::new(device, requirements, owner)?).raw, 0)
            } else {
                image.block.insert(Block::new(device, requirements, Memory::Device, false)?).place()
            };
            device.raw.bind_image_memory(raw, place, offset).doing("bind an image's memory")?;
            image
        };
        image.views[0] = shaped_view(device, image.raw, format, levels, shape)?;
        image.views[1] = shaped_view(device, image.raw, format, 1, shape)?;
        Ok(Arc::new(image))
    }

    /// The bytes of a rectangle of its texels, tightly packed.
    pub(super) fn bytes_of(&self, [width, height]: Size) -> u64 {
        u64::from(width) * u64::from(height) * self.format.layout().texel_bytes() as u64
    }

    /// Whether it is flat, and the rectangle is not empty and lies in it.
    pub(super) fn contains(&self, corner: [u32; 2], size: Size) -> bool {
        self.shape == Shape::Flat && Rect { corner, size }.lies_in(self.size)
    }

    /// What the allocator gave it.
    pub fn allocated_bytes(&self) -> u64 {
        self.block.as_ref().map(Block::bytes).or(self.shared.as_ref().map(|shared| shared.bytes)).unwrap_or(0)
    }

    pub fn memory(&self) -> Memory {
        if self.shared.is_some() { Memory::Shared } else { Memory::Device }
    }

    /// Whether draws can go to it, which changes how a driver lays it out.
    pub fn is_attachment(&self) -> bool {
        self.usage.contains(vk::ImageUsageFlags::COLOR_ATTACHMENT)
    }

    /// `wanted`, but with the nearest texel where the format cannot be filtered.
    pub fn possible_sampling(&self, wanted: Sampling) -> Sampling {
        if self.is_filterable { wanted } else { wanted.filtered(Filter::Nearest) }
    }
}

impl Drop for Image {
    fn drop(&mut self) {
        // SAFETY: submissions hold the images that they use, so this one is idle. Null views are allowed.
        unsafe {
            self.views.iter().for_each(|&view| self.device.raw.destroy_image_view(view, None));
            self.device.raw.destroy_image(self.raw, None);
        }
    }
}

impl Gpu {
    /// An image of zeros, or of `texels`, top row first.
    pub fn image(&self, size: Size, format: ImageFormat, mipmaps: bool, texels: Option<&[u8]>) -> Result<Arc<Image>> {
        self.image_in(Memory::Device, size, format, mipmaps, texels)
    }

    pub fn image_in(
        &self,
        memory: Memory,
        size: Size,
        format: ImageFormat,
        mipmaps: bool,
        texels: Option<&[u8]>,
    ) -> Result<Arc<Image>> {
        let image = Image::new(self.device(), size, format, mipmaps, Stack::FLAT, memory)?;
        assert!(
            texels.is_none_or(|texels| texels.len() as u64 == image.bytes_of(size)),
            "texels must fill their image"
        );
        let contents = texels.map(|texels| self.staged(texels)).transpose()?;
        lock(&self.0.pending_uploads).push(PendingUpload::Image(Arc::downgrade(&image), contents));
        Ok(image)
    }

    /// An image for `Commands::arrange_image` to fill from `source`.
    pub fn image_to_arrange(&self, source: &Image, stack: Stack) -> Result<Arc<Image>> {
        let image = Image::new(self.device(), source.size, source.format, source.levels > 1, stack, source.memory())?;
        lock(&self.0.pending_uploads).push(PendingUpload::Image(Arc::downgrade(&image), None));
        Ok(image)
    }
}
