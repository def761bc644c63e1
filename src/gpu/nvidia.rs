//! NVIDIA's cooperative extensions, and one that their shaders need, all of which ash predates.

use std::ffi::{CStr, c_void};
use std::ptr::null_mut;

use ash::vk::{self, Bool32, ComponentTypeKHR, StructureType};

use super::{Doing, Gpu, Instance, Vectors};
use crate::diagnostic::{Result, bail};

pub const MATRICES_2: &CStr = c"VK_NV_cooperative_matrix2";
pub const VECTOR_EXTENSIONS: [&CStr; 2] = [c"VK_NV_cooperative_vector", c"VK_EXT_shader_replicated_composites"];
const ROW_MAJOR: i32 = 0;

/// The layouts that a driver keeps to itself, with their numbers in `VkCooperativeVectorMatrixLayoutNV`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum MatrixLayout {
    Inference = 2,
    Training = 3,
}

/// Defines a Vulkan structure, with its `sType` and `pNext` in front.
macro_rules! structure {
    ($(#[$doc:meta])* $name:ident = $s_type:literal { $($field:ident: $kind:ty),+ $(,)? }) => {
        $(#[$doc])*
        #[repr(C)]
        #[derive(Clone, Copy)]
        pub struct $name {
            s_type: StructureType,
            pub p_next: *mut c_void,
            $(pub $field: $kind),+
        }

        impl Default for $name {
            fn default() -> Self {
                Self { s_type: StructureType::from_raw($s_type), p_next: null_mut(), $($field: Default::default()),+ }
            }
        }
    };
}

structure!(
    /// `VkPhysicalDeviceCooperativeVectorFeaturesNV`
    Features = 1_000_491_000 { vectors: Bool32, training: Bool32 }
);
structure!(
    /// `VkPhysicalDeviceCooperativeVectorPropertiesNV`
    Properties = 1_000_491_001 { stages: vk::ShaderStageFlags, f16_sums: Bool32, f32_sums: Bool32, most_components: u32 }
);
structure!(
    /// `VkCooperativeVectorPropertiesNV`. The types are of the input, then as which the input, the matrix and the bias
    /// are read, then of the result.
    Combination = 1_000_491_002 { types: [ComponentTypeKHR; 5], transpose: Bool32 }
);
structure!(
    /// `VkConvertCooperativeVectorMatrixInfoNV`
    Conversion = 1_000_491_004 {
        source_size: usize,
        source: vk::DeviceOrHostAddressConstKHR,
        result_size: *mut usize,
        result: vk::DeviceOrHostAddressKHR,
        source_type: ComponentTypeKHR,
        result_type: ComponentTypeKHR,
        rows: u32,
        columns: u32,
        source_layout: i32,
        source_stride: usize,
        result_layout: i32,
        result_stride: usize,
    }
);
structure!(
    /// `VkPhysicalDeviceShaderReplicatedCompositesFeaturesEXT`
    ReplicationFeatures = 1_000_564_000 { replicated_composites: Bool32 }
);
structure!(
    /// `VkPhysicalDeviceCooperativeMatrix2FeaturesNV`. Only the conversions are used.
    Matrices2Features = 1_000_593_000 { before: [Bool32; 3], conversions: Bool32, after: [Bool32; 3] }
);

// SAFETY: it starts with `sType` and `pNext`, and the specification lets it extend that structure.
unsafe impl vk::ExtendsPhysicalDeviceFeatures2 for Features {}
// SAFETY: as above.
unsafe impl vk::ExtendsPhysicalDeviceFeatures2 for ReplicationFeatures {}
// SAFETY: as above.
unsafe impl vk::ExtendsPhysicalDeviceFeatures2 for Matrices2Features {}
// SAFETY: as above.
unsafe impl vk::ExtendsPhysicalDeviceProperties2 for Properties {}

type ListCombinations = unsafe extern "system" fn(vk::PhysicalDevice, *mut u32, *mut Combination) -> vk::Result;
type Convert = unsafe extern "system" fn(vk::Device, *const Conversion) -> vk::Result;

/// The device has the extensions and their features.
pub fn query(instance: &Instance, physical: vk::PhysicalDevice) -> Option<Vectors> {
    let mut properties = Properties::default();
    let mut count = 0;
    let name = c"vkGetPhysicalDeviceCooperativeVectorPropertiesNV";
    // SAFETY: the function has this signature, and gets room for as many entries as `count` says.
    let combinations = unsafe {
        let mut chain = vk::PhysicalDeviceProperties2::default().push_next(&mut properties);
        instance.raw.get_physical_device_properties2(physical, &mut chain);
        let list = instance.entry.get_instance_proc_addr(instance.raw.handle(), name.as_ptr())?;
        let list = std::mem::transmute::<unsafe extern "system" fn(), ListCombinations>(list);
        list(physical, &mut count, null_mut()).result().ok()?;
        let mut combinations = vec![Combination::default(); count as usize];
        list(physical, &mut count, combinations.as_mut_ptr()).result().ok()?;
        combinations
    };
    let suits = |one: &Combination| one.types == [ComponentTypeKHR::FLOAT16; 5] && one.transpose != vk::FALSE;
    let trains = properties.stages.contains(vk::ShaderStageFlags::COMPUTE) && properties.f16_sums != vk::FALSE;
    let in_fragments = properties.stages.contains(vk::ShaderStageFlags::FRAGMENT);
    (trains && combinations[..count as usize].iter().any(suits)).then_some(Vectors {
        most_components: properties.most_components,
        in_fragments,
        stand_in: false,
    })
}

impl Gpu {
    /// A row-major f16 matrix of `[rows, columns]`, in one of the driver's layouts.
    pub fn convert_matrix(&self, layout: MatrixLayout, size: [usize; 2], matrix: &[u16]) -> Result<Vec<u16>> {
        let device = self.device();
        let name = c"vkConvertCooperativeVectorMatrixNV";
        // SAFETY: the function has this signature and belongs to this device; without the extension there is none.
        unsafe {
            let Some(function) = device.info.instance.raw.get_device_proc_addr(device.raw.handle(), name.as_ptr())
            else {
                bail!("the driver cannot convert matrices for cooperative vectors")
            };
            let function = std::mem::transmute::<unsafe extern "system" fn(), Convert>(function);
            convert(function, device.raw.handle(), layout, size, matrix)
        }
    }
}

/// # Safety
/// `function` behaves as `vkConvertCooperativeVectorMatrixNV` does, on `device`.
unsafe fn convert(
    function: Convert,
    device: vk::Device,
    layout: MatrixLayout,
    size: [usize; 2],
    matrix: &[u16],
) -> Result<Vec<u16>> {
    let [rows, columns] = size;
    let mut bytes = 0_usize;
    assert_eq!(matrix.len(), rows * columns, "the matrix must have its size");
    let mut conversion = Conversion {
        source_size: size_of_val(matrix),
        source: vk::DeviceOrHostAddressConstKHR { host_address: matrix.as_ptr().cast() },
        result_size: &raw mut bytes,
        source_type: ComponentTypeKHR::FLOAT16,
        result_type: ComponentTypeKHR::FLOAT16,
        rows: rows as u32,
        columns: columns as u32,
        source_layout: ROW_MAJOR,
        source_stride: 2 * columns,
        result_layout: layout as i32,
        ..Conversion::default()
    };
    // SAFETY: with no result the call only gives the size, and the second call has that much room.
    unsafe {
        function(device, &conversion).result().doing("size a matrix")?;
        let mut converted = vec![0_u16; conversion.result_size.read().div_ceil(2)];
        conversion.result.host_address = converted.as_mut_ptr().cast();
        function(device, &conversion).result_with_success(converted).doing("convert a matrix")
    }
}

#[cfg(test)]
mod tests {
    use std::mem::offset_of;

    use super::*;

    /// The numbers follow from the specification's C declarations.
    #[test]
    #[cfg(target_pointer_width = "64")]
    fn the_structures_lie_as_the_specification_says() {
        macro_rules! lies {
            ($name:ident, $s_type:literal, $size:literal, $($field:ident: $offset:literal),+) => {
                assert_eq!(($name::default().s_type.as_raw(), size_of::<$name>(), align_of::<$name>()), ($s_type, $size, 8));
                assert_eq!([offset_of!($name, p_next), $(offset_of!($name, $field)),+], [8, $($offset),+]);
            };
        }
        lies!(Features, 1000491000, 24, vectors: 16, training: 20);
        lies!(Properties, 1000491001, 32, stages: 16, f16_sums: 20, f32_sums: 24, most_components: 28);
        lies!(Combination, 1000491002, 40, types: 16, transpose: 36);
        lies!(Conversion, 1000491004, 96, source_size: 16, source: 24, result_size: 32, result: 40, source_type: 48,
            result_type: 52, rows: 56, columns: 60, source_layout: 64, source_stride: 72, result_layout: 80,
            result_stride: 88);
        lies!(Matrices2Features, 1000593000, 48, conversions: 28);
        lies!(ReplicationFeatures, 1000564000, 24, replicated_composites: 16);
    }

    /// A driver whose optimal layout is column-major, after one half of padding.
    unsafe extern "system" fn transposing(_: vk::Device, conversion: *const Conversion) -> vk::Result {
        // SAFETY: the caller's pointers are valid for the sizes that it gives, which are checked.
        unsafe {
            let asked = &*conversion;
            let rows = asked.rows as usize;
            let columns = asked.columns as usize;
            let needed = 2 * (rows * columns + 1);
            if asked.result.host_address.is_null() {
                *asked.result_size = needed;
                return vk::Result::SUCCESS;
            }
            let sized = *asked.result_size >= needed && asked.source_size >= rows * asked.source_stride;
            if !sized || (asked.source_layout, asked.result_layout) != (0, 3) {
                return vk::Result::INCOMPLETE;
            }
            for (row, column) in (0..rows * columns).map(|at| (at / columns, at % columns)) {
                let value = *asked.source.host_address.byte_add(row * asked.source_stride).cast::<u16>().add(column);
                *asked.result.host_address.cast::<u16>().add(1 + column * rows + row) = value;
            }
        }
        vk::Result::SUCCESS
    }

    #[test]
    fn a_conversion_asks_for_the_size_and_then_for_the_matrix() {
        // SAFETY: this driver uses no device.
        let converted =
            unsafe { convert(transposing, vk::Device::null(), MatrixLayout::Training, [2, 3], &[1, 2, 3, 4, 5, 6]) };
        assert_eq!(converted.unwrap(), [0, 1, 4, 2, 5, 3, 6]);
    }
}
