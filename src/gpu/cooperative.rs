//! What a device offers of cooperative matrices and vectors.

use ash::{khr, vk};

use super::Instance;

/// Products of f16 matrices with f32 sums, within a subgroup.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Matrices {
    /// M×K times K×N gives M×N: `[M, N, K]`, each 8 or 16.
    pub shape: [u32; 3],
    pub subgroup: u32,
    /// Whether a product can become an operand in registers, with `VK_NV_cooperative_matrix2`.
    pub converts: bool,
}

/// Products of a matrix and an f16 vector, with what training needs.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Vectors {
    pub most_components: u32,
    pub in_fragments: bool,
    /// The device lacks the extension, and plain GLSL plays its part.
    pub stand_in: bool,
}

impl Vectors {
    pub const STAND_IN: Self = Self { most_components: 1024, in_fragments: true, stand_in: true };
}

impl Matrices {
    /// The device has the extension and its feature.
    pub(super) fn query(instance: &Instance, physical: vk::PhysicalDevice) -> Option<Self> {
        let mut subgroups = vk::PhysicalDeviceSubgroupProperties::default();
        let mut matrices = vk::PhysicalDeviceCooperativeMatrixPropertiesKHR::default();
        let mut chain = vk::PhysicalDeviceProperties2::default().push_next(&mut subgroups).push_next(&mut matrices);
        let functions = khr::cooperative_matrix::Instance::new(&instance.entry, &instance.raw);
        // SAFETY: queries on a device of this instance that has the extension.
        let offers = unsafe {
            instance.raw.get_physical_device_properties2(physical, &mut chain);
            functions.get_physical_device_cooperative_matrix_properties(physical).ok()?
        };
        let computes = matrices.cooperative_matrix_supported_stages.contains(vk::ShaderStageFlags::COMPUTE);
        Self::best(&offers, subgroups.subgroup_size).filter(|_| computes)
    }

    /// The largest shape that the kernels can use. They keep results as f16 sums, so a shape must have those too.
    fn best(offers: &[vk::CooperativeMatrixPropertiesKHR], subgroup: u32) -> Option<Self> {
        use vk::ComponentTypeKHR as Type;
        let shapes = |sums: Type| {
            let usable = offers.iter().filter(move |offer| {
                [offer.a_type, offer.b_type] == [Type::FLOAT16; 2]
                    && [offer.c_type, offer.result_type] == [sums; 2]
                    && offer.scope == vk::ScopeKHR::SUBGROUP
                    && offer.saturating_accumulation == vk::FALSE
            });
            usable.map(|offer| [offer.m_size, offer.n_size, offer.k_size])
        };
        shapes(Type::FLOAT32)
            .filter(|shape| shapes(Type::FLOAT16).any(|other| other[..2] == shape[..2]))
            .filter(|shape| shape.iter().all(|side| [8, 16].contains(side)) && shape[0] <= subgroup)
            .max_by_key(|shape| shape.iter().product::<u32>())
            .map(|shape| Self { shape, subgroup, converts: false })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_largest_shape_with_f32_sums_is_taken() {
        use vk::ComponentTypeKHR as Type;
        let offer = |[m, n, k]: [u32; 3], inputs, sums| {
            let sized = vk::CooperativeMatrixPropertiesKHR::default().m_size(m).n_size(n).k_size(k);
            sized.a_type(inputs).b_type(inputs).c_type(sums).result_type(sums).scope(vk::ScopeKHR::SUBGROUP)
        };
        let offers = [
            offer([16, 16, 16], Type::FLOAT16, Type::FLOAT16),
            offer([16, 16, 16], Type::SINT8, Type::SINT32),
            offer([16, 16, 16], Type::FLOAT16, Type::FLOAT32).scope(vk::ScopeKHR::WORKGROUP),
            offer([64, 64, 16], Type::FLOAT16, Type::FLOAT32),
            offer([16, 8, 16], Type::FLOAT16, Type::FLOAT32),
            offer([16, 8, 8], Type::FLOAT16, Type::FLOAT32),
            offer([16, 8, 8], Type::FLOAT16, Type::FLOAT16),
        ];
        assert_eq!(Matrices::best(&offers, 32), Some(Matrices { shape: [16, 8, 16], subgroup: 32, converts: false }));
        assert_eq!(Matrices::best(&offers[..6], 32), None);
    }
}
