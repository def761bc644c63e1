//! Image formats, and what a device can do with them.

use ash::vk;

use super::Gpu;
use super::device::Device;
use crate::plan::Format;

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
        unsafe { device.info.instance.raw.get_physical_device_format_properties(device.info.physical, self.raw()) }
            .optimal_tiling_features
    }
}

impl Gpu {
    pub fn can_blend(&self, format: Format) -> bool {
        ImageFormat::Color(format).features(self.device()).contains(vk::FormatFeatureFlags::COLOR_ATTACHMENT_BLEND)
    }
}
