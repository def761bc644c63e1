//! Buffers and images.

use std::sync::atomic::Ordering;
use std::sync::{Arc, Mutex};

use ash::vk;
use gpu_allocator::MemoryLocation;
use gpu_allocator::vulkan::{Allocation, AllocationCreateDesc, AllocationScheme};

use super::device::Device;
use super::transfer::Arrival;
use super::{Doing, Gpu};
use crate::diagnostic::{Diagnostic, Result, bail};
use crate::files::lock;
use crate::plan::{Format, Named, Shape, Size, limits};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Memory {
    Device,
    Upload,
    Readback,
}

/// A piece of device memory that frees itself.
struct Block {
    device: Arc<Device>,
    allocation: Mutex<Allocation>,
}

impl Block {
    fn new(device: &Arc<Device>, requirements: vk::MemoryRequirements, memory: Memory, linear: bool) -> Result<Self> {
        let mebibytes = requirements.size.div_ceil(1 << 20);
        if device.allocated.load(Ordering::Relaxed) + requirements.size > limits::DEVICE_BYTES {
            bail!("{mebibytes} MiB more would pass the limit of {} MiB of device memory", limits::DEVICE_BYTES >> 20);
        }
        let location = match memory {
            Memory::Device => MemoryLocation::GpuOnly,
            Memory::Upload => MemoryLocation::CpuToGpu,
            Memory::Readback => MemoryLocation::GpuToCpu,
        };
        let wanted = AllocationCreateDesc {
            name: "",
            requirements,
            location,
            linear,
            allocation_scheme: AllocationScheme::GpuAllocatorManaged,
        };
        let allocation = match linear || !super::faults::strikes("out-of-memory") {
            true => lock(&device.allocator).allocate(&wanted),
            false => Err(gpu_allocator::AllocationError::OutOfMemory),
        };
        let allocation = allocation
            .map_err(|why| Diagnostic::error(format!("the device has no room for {mebibytes} MiB more: {why}")))?;
        device.allocated.fetch_add(allocation.size(), Ordering::Relaxed);
        Ok(Self { device: device.clone(), allocation: Mutex::new(allocation) })
    }

    fn bytes(&self) -> u64 {
        lock(&self.allocation).size()
    }
}

impl Drop for Block {
    fn drop(&mut self) {
        let allocation = std::mem::take(&mut *lock(&self.allocation));
        self.device.allocated.fetch_sub(allocation.size(), Ordering::Relaxed);
        let _ = lock(&self.device.allocator).free(allocation);
    }
}

pub struct Buffer {
    pub(super) raw: vk::Buffer,
    pub(super) device: Arc<Device>,
    block: Option<Block>,
    pub bytes: u64,
}

impl Buffer {
    pub(super) fn new(device: &Arc<Device>, bytes: u64, memory: Memory) -> Result<Arc<Self>> {
        use vk::BufferUsageFlags as Usage;
        let mut usage = Usage::TRANSFER_SRC | Usage::TRANSFER_DST | Usage::STORAGE_BUFFER | Usage::UNIFORM_BUFFER;
        usage |= Usage::VERTEX_BUFFER | Usage::INDEX_BUFFER;
        if device.rays.is_some() {
            usage |= Usage::SHADER_DEVICE_ADDRESS | Usage::SHADER_BINDING_TABLE_KHR;
            usage |=
                Usage::ACCELERATION_STRUCTURE_STORAGE_KHR | Usage::ACCELERATION_STRUCTURE_BUILD_INPUT_READ_ONLY_KHR;
        }
        // Fills work in whole words.
        let info = vk::BufferCreateInfo::default().size(bytes.max(1).next_multiple_of(4)).usage(usage);
        // SAFETY: the size is not zero, and the memory that is bound meets the buffer's requirements.
        unsafe {
            let raw = device.raw.create_buffer(&info, None).doing("create a buffer")?;
            let mut buffer = Self { raw, device: device.clone(), block: None, bytes };
            let mut requirements = device.raw.get_buffer_memory_requirements(raw);
            // Enough for any use of its address.
            requirements.alignment = requirements.alignment.max(256);
            let allocation = lock(&buffer.block.insert(Block::new(device, requirements, memory, true)?).allocation);
            device
                .raw
                .bind_buffer_memory(raw, allocation.memory(), allocation.offset())
                .doing("bind a buffer's memory")?;
            drop(allocation);
            Ok(Arc::new(buffer))
        }
    }

    /// What the allocator gave it.
    pub fn allocated_bytes(&self) -> u64 {
        self.block.as_ref().map_or(0, Block::bytes)
    }

    /// Gives the bytes of an upload or readback buffer that no running submission uses.
    fn mapped<T>(&self, with: impl FnOnce(&mut [u8]) -> T) -> T {
        let mut allocation = self.block.as_ref().map(|block| lock(&block.allocation));
        with(allocation.as_mut().and_then(|allocation| allocation.mapped_slice_mut()).unwrap_or_default())
    }

    pub(super) fn write(&self, offset: u64, bytes: &[u8]) {
        self.mapped(|mapped| mapped[offset as usize..][..bytes.len()].copy_from_slice(bytes));
    }

    /// Sets every bit at once, if the host can reach the buffer. Running work may or may not see it.
    pub fn overwrite_with_ones(&self) {
        self.mapped(|mapped| mapped.fill(u8::MAX));
    }

    /// The contents of a readback buffer, once the submission that fills it is done.
    pub fn read<T: bytemuck::Pod>(&self) -> Vec<T> {
        self.mapped(|mapped| bytemuck::pod_collect_to_vec(&mapped[..self.bytes as usize]))
    }
}

impl Drop for Buffer {
    fn drop(&mut self) {
        // SAFETY: submissions hold the buffers that they use, so this one is idle.
        unsafe { self.device.raw.destroy_buffer(self.raw, None) };
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum ImageFormat {
    Color(Format),
    /// 8-bit colour that is decoded to linear when sampled.
    Srgb,
    Depth,
    /// A swapchain's format, by its number in Vulkan.
    Window(i32),
}

impl ImageFormat {
    pub(super) fn raw(self) -> vk::Format {
        match self {
            Self::Srgb => vk::Format::R8G8B8A8_SRGB,
            Self::Depth => vk::Format::D32_SFLOAT,
            Self::Window(number) => vk::Format::from_raw(number),
            Self::Color(Format::Rgba8) => vk::Format::R8G8B8A8_UNORM,
            Self::Color(Format::Rgba16f) => vk::Format::R16G16B16A16_SFLOAT,
            Self::Color(Format::Rgba32f) => vk::Format::R32G32B32A32_SFLOAT,
            Self::Color(Format::R8) => vk::Format::R8_UNORM,
            Self::Color(Format::R16f) => vk::Format::R16_SFLOAT,
            Self::Color(Format::R32f) => vk::Format::R32_SFLOAT,
            Self::Color(Format::Rg16f) => vk::Format::R16G16_SFLOAT,
            Self::Color(Format::Rg32f) => vk::Format::R32G32_SFLOAT,
            Self::Color(Format::R32u) => vk::Format::R32_UINT,
            Self::Color(Format::Rg32u) => vk::Format::R32G32_UINT,
            Self::Color(Format::Rgba32u) => vk::Format::R32G32B32A32_UINT,
            Self::Color(Format::R32i) => vk::Format::R32_SINT,
            Self::Color(Format::Rgba32i) => vk::Format::R32G32B32A32_SINT,
        }
    }

    /// How its texels lie in memory.
    pub fn layout(self) -> Format {
        match self {
            Self::Color(format) => format,
            Self::Depth => Format::R32f,
            Self::Srgb | Self::Window(_) => Format::Rgba8,
        }
    }

    pub(super) fn features(self, device: &Device) -> vk::FormatFeatureFlags {
        // SAFETY: a query on a live device.
        unsafe { device.instance.raw.get_physical_device_format_properties(device.info.physical, self.raw()) }
            .optimal_tiling_features
    }
}

/// The side that every device allows.
const LARGEST_VOLUME: u32 = 256;

pub struct Image {
    pub(super) raw: vk::Image,
    /// All levels, for sampling; then the first alone, for drawing and storing.
    pub(super) views: [vk::ImageView; 2],
    /// Whether it can be filtered linearly.
    pub(super) smooth: bool,
    device: Arc<Device>,
    block: Option<Block>,
    pub size: Size,
    pub format: ImageFormat,
    pub levels: u32,
    pub(super) shape: Shape,
    /// The faces of a cube, or the slices of a volume, each of `size`.
    pub(super) slices: u32,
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
    fn new(device: &Arc<Device>, size: Size, format: ImageFormat, mipmaps: bool, shape: Shape) -> Result<Arc<Self>> {
        use vk::{FormatFeatureFlags as Feature, ImageUsageFlags as Usage};
        limits::check_image(size).map_err(Diagnostic::error)?;
        let ([width, height], most) = (size, device.info.limits.image_side);
        if width.max(height) > most || width.min(height) == 0 {
            bail!("an image of {width}×{height} is past the device's limit of {most} a side");
        }
        let [width, height, depth] = shape.extent(size);
        let (slices, size) = (size[1] / height, [width, height]);
        if shape == Shape::Volume && width > LARGEST_VOLUME {
            bail!("a volume may be at most {LARGEST_VOLUME} wide, not {width}");
        }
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
        let info = vk::ImageCreateInfo::default()
            .flags(if shape == Shape::Cube { vk::ImageCreateFlags::CUBE_COMPATIBLE } else { Default::default() })
            .image_type(if shape == Shape::Volume { vk::ImageType::TYPE_3D } else { vk::ImageType::TYPE_2D })
            .format(format.raw())
            .extent(vk::Extent3D { width, height, depth })
            .mip_levels(levels)
            .array_layers(slices / depth)
            .samples(vk::SampleCountFlags::TYPE_1)
            .usage(usage | Usage::TRANSFER_SRC | Usage::TRANSFER_DST);
        let smooth = features.contains(Feature::SAMPLED_IMAGE_FILTER_LINEAR) && !format.layout().scalar().is_integer();
        // SAFETY: size and usage were checked against the device, and the memory meets the image's requirements.
        let mut image = unsafe {
            let raw = device.raw.create_image(&info, None).doing("create an image")?;
            let mut image = Self {
                raw,
                views: Default::default(),
                smooth,
                device: device.clone(),
                block: None,
                size,
                format,
                levels,
                shape,
                slices,
            };
            let block = Block::new(device, device.raw.get_image_memory_requirements(raw), Memory::Device, false)?;
            let allocation = lock(&image.block.insert(block).allocation);
            device
                .raw
                .bind_image_memory(raw, allocation.memory(), allocation.offset())
                .doing("bind an image's memory")?;
            drop(allocation);
            image
        };
        image.views[0] = shaped_view(device, image.raw, format, levels, shape)?;
        image.views[1] = shaped_view(device, image.raw, format, 1, shape)?;
        Ok(Arc::new(image))
    }

    /// What the allocator gave it.
    pub fn allocated_bytes(&self) -> u64 {
        self.block.as_ref().map_or(0, Block::bytes)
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
    /// A buffer of zeros on the device.
    pub fn buffer(&self, bytes: u64) -> Result<Arc<Buffer>> {
        self.new_buffer(bytes, None)
    }

    pub fn buffer_with(&self, contents: &[u8]) -> Result<Arc<Buffer>> {
        self.new_buffer(contents.len() as u64, Some(self.staged(contents)?))
    }

    fn new_buffer(&self, bytes: u64, contents: Option<Arc<Buffer>>) -> Result<Arc<Buffer>> {
        let buffer = Buffer::new(self.device(), bytes, Memory::Device)?;
        lock(&self.0.arrivals).push(Arrival::Buffer(Arc::downgrade(&buffer), contents));
        Ok(buffer)
    }

    /// An image of zeros, or of `texels`, top row first.
    pub fn image(&self, size: Size, format: ImageFormat, mipmaps: bool, texels: Option<&[u8]>) -> Result<Arc<Image>> {
        let image = Image::new(self.device(), size, format, mipmaps, Shape::Flat)?;
        let contents = texels.map(|texels| self.staged(texels)).transpose()?;
        lock(&self.0.arrivals).push(Arrival::Image(Arc::downgrade(&image), contents));
        Ok(image)
    }

    /// An image for `Commands::arrange_image` to fill from `source`.
    pub fn image_to_arrange(&self, source: &Image, shape: Shape) -> Result<Arc<Image>> {
        let image = Image::new(self.device(), source.size, source.format, source.levels > 1, shape)?;
        lock(&self.0.arrivals).push(Arrival::Image(Arc::downgrade(&image), None));
        Ok(image)
    }

    pub(super) fn staged(&self, contents: &[u8]) -> Result<Arc<Buffer>> {
        Buffer::new(self.device(), contents.len() as u64, Memory::Upload).inspect(|buffer| buffer.write(0, contents))
    }

    pub fn can_blend(&self, format: Format) -> bool {
        ImageFormat::Color(format).features(self.device()).contains(vk::FormatFeatureFlags::COLOR_ATTACHMENT_BLEND)
    }
}
