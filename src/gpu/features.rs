//! The optional features of a device. Pupil enables all that it knows, so that a sketch's shaders can use them.

use std::collections::BTreeSet;
use std::ffi::{CStr, c_void};

use ash::vk::StructureType;
use ash::{khr, vk};

use super::{DeviceInfo, Instance, nvidia};

/// An extension that only shaders use.
struct Extension {
    name: &'static CStr,
    structure: Option<StructureType>,
    /// The flags of that structure in order, between spaces.
    features: &'static str,
}

const fn plain(name: &'static CStr) -> Extension {
    Extension { name, structure: None, features: "" }
}

const fn with(name: &'static CStr, structure: StructureType, features: &'static str) -> Extension {
    Extension { name, structure: Some(structure), features }
}

static SHADER_EXTENSIONS: [Extension; 23] = [
    with(
        c"VK_EXT_shader_atomic_float",
        StructureType::PHYSICAL_DEVICE_SHADER_ATOMIC_FLOAT_FEATURES_EXT,
        "shaderBufferFloat32Atomics shaderBufferFloat32AtomicAdd shaderBufferFloat64Atomics \
         shaderBufferFloat64AtomicAdd shaderSharedFloat32Atomics shaderSharedFloat32AtomicAdd \
         shaderSharedFloat64Atomics shaderSharedFloat64AtomicAdd shaderImageFloat32Atomics shaderImageFloat32AtomicAdd",
    ),
    with(
        c"VK_EXT_shader_atomic_float2",
        StructureType::PHYSICAL_DEVICE_SHADER_ATOMIC_FLOAT_2_FEATURES_EXT,
        "shaderBufferFloat16Atomics shaderBufferFloat16AtomicAdd shaderBufferFloat16AtomicMinMax \
         shaderBufferFloat32AtomicMinMax shaderBufferFloat64AtomicMinMax shaderSharedFloat16Atomics \
         shaderSharedFloat16AtomicAdd shaderSharedFloat16AtomicMinMax shaderSharedFloat32AtomicMinMax \
         shaderSharedFloat64AtomicMinMax shaderImageFloat32AtomicMinMax",
    ),
    with(
        c"VK_KHR_shader_clock",
        StructureType::PHYSICAL_DEVICE_SHADER_CLOCK_FEATURES_KHR,
        "shaderSubgroupClock shaderDeviceClock",
    ),
    with(
        c"VK_KHR_fragment_shader_barycentric",
        StructureType::PHYSICAL_DEVICE_FRAGMENT_SHADER_BARYCENTRIC_FEATURES_KHR,
        "fragmentShaderBarycentric",
    ),
    with(
        c"VK_EXT_fragment_shader_interlock",
        StructureType::PHYSICAL_DEVICE_FRAGMENT_SHADER_INTERLOCK_FEATURES_EXT,
        "fragmentShaderSampleInterlock fragmentShaderPixelInterlock",
    ),
    with(
        c"VK_NV_compute_shader_derivatives",
        StructureType::PHYSICAL_DEVICE_COMPUTE_SHADER_DERIVATIVES_FEATURES_NV,
        "computeDerivativeGroupQuads computeDerivativeGroupLinear",
    ),
    with(
        c"VK_NV_shader_sm_builtins",
        StructureType::PHYSICAL_DEVICE_SHADER_SM_BUILTINS_FEATURES_NV,
        "shaderSMBuiltins",
    ),
    with(
        c"VK_KHR_shader_subgroup_rotate",
        StructureType::PHYSICAL_DEVICE_SHADER_SUBGROUP_ROTATE_FEATURES_KHR,
        "shaderSubgroupRotate",
    ),
    with(
        c"VK_KHR_shader_subgroup_uniform_control_flow",
        StructureType::PHYSICAL_DEVICE_SHADER_SUBGROUP_UNIFORM_CONTROL_FLOW_FEATURES_KHR,
        "shaderSubgroupUniformControlFlow",
    ),
    with(
        c"VK_KHR_shader_maximal_reconvergence",
        StructureType::PHYSICAL_DEVICE_SHADER_MAXIMAL_RECONVERGENCE_FEATURES_KHR,
        "shaderMaximalReconvergence",
    ),
    with(
        c"VK_KHR_shader_quad_control",
        StructureType::PHYSICAL_DEVICE_SHADER_QUAD_CONTROL_FEATURES_KHR,
        "shaderQuadControl",
    ),
    with(
        c"VK_KHR_shader_expect_assume",
        StructureType::PHYSICAL_DEVICE_SHADER_EXPECT_ASSUME_FEATURES_KHR,
        "shaderExpectAssume",
    ),
    with(
        c"VK_KHR_shader_float_controls2",
        StructureType::PHYSICAL_DEVICE_SHADER_FLOAT_CONTROLS_2_FEATURES_KHR,
        "shaderFloatControls2",
    ),
    with(
        c"VK_KHR_workgroup_memory_explicit_layout",
        StructureType::PHYSICAL_DEVICE_WORKGROUP_MEMORY_EXPLICIT_LAYOUT_FEATURES_KHR,
        "workgroupMemoryExplicitLayout workgroupMemoryExplicitLayoutScalarBlockLayout \
         workgroupMemoryExplicitLayout8BitAccess workgroupMemoryExplicitLayout16BitAccess",
    ),
    plain(c"VK_EXT_shader_subgroup_ballot"),
    plain(c"VK_EXT_shader_subgroup_vote"),
    plain(c"VK_EXT_post_depth_coverage"),
    plain(c"VK_EXT_shader_stencil_export"),
    plain(c"VK_NV_shader_subgroup_partitioned"),
    plain(c"VK_AMD_gcn_shader"),
    plain(c"VK_AMD_shader_ballot"),
    plain(c"VK_AMD_shader_explicit_vertex_parameter"),
    plain(c"VK_AMD_shader_trinary_minmax"),
];

/// Every structure of features is a header and then flags, so one with room for the longest serves for all.
#[repr(C)]
struct Flags {
    s_type: StructureType,
    p_next: *mut c_void,
    flags: [vk::Bool32; 12],
}

// SAFETY: it starts with the header of a Vulkan structure, and is as long as any that `s_type` names here.
unsafe impl vk::ExtendsPhysicalDeviceFeatures2 for Flags {}

impl Flags {
    fn of(extension: &Extension) -> Self {
        Self { s_type: extension.structure.unwrap_or_default(), p_next: std::ptr::null_mut(), flags: [vk::FALSE; 12] }
    }
}

/// Every feature that is asked about. Sketches get all that the device has of them.
#[derive(Default)]
pub struct Features {
    core: vk::PhysicalDeviceFeatures,
    pub v11: vk::PhysicalDeviceVulkan11Features<'static>,
    pub v12: vk::PhysicalDeviceVulkan12Features<'static>,
    pub v13: vk::PhysicalDeviceVulkan13Features<'static>,
    pub ray_pipeline: vk::PhysicalDeviceRayTracingPipelineFeaturesKHR<'static>,
    ray_scene: vk::PhysicalDeviceAccelerationStructureFeaturesKHR<'static>,
    ray_query: vk::PhysicalDeviceRayQueryFeaturesKHR<'static>,
    pub matrices: vk::PhysicalDeviceCooperativeMatrixFeaturesKHR<'static>,
    pub matrices_2: nvidia::Matrices2Features,
    pub vectors: nvidia::Features,
    pub replication: nvidia::ReplicationFeatures,
    /// What is optional on MoltenVK alone. Shadow samplers need one of these.
    portability: vk::PhysicalDevicePortabilitySubsetFeaturesKHR<'static>,
    /// For those of `SHADER_EXTENSIONS` that the device offers.
    of_shaders: Vec<(&'static Extension, Flags)>,
}

impl Features {
    /// The chain serves both to ask and to enable.
    pub fn chain(&mut self, info: &DeviceInfo) -> vk::PhysicalDeviceFeatures2<'_> {
        let links = [
            &mut self.v11.p_next,
            &mut self.v12.p_next,
            &mut self.v13.p_next,
            &mut self.ray_pipeline.p_next,
            &mut self.ray_scene.p_next,
            &mut self.ray_query.p_next,
            &mut self.matrices.p_next,
            &mut self.matrices_2.p_next,
            &mut self.vectors.p_next,
            &mut self.replication.p_next,
            &mut self.portability.p_next,
        ];
        // An earlier chain has left its pointers in the structures.
        for link in links {
            *link = std::ptr::null_mut();
        }
        let mut chain = vk::PhysicalDeviceFeatures2::default().features(self.core);
        chain = chain.push_next(&mut self.v11).push_next(&mut self.v12).push_next(&mut self.v13);
        if info.ray_tracing {
            chain = chain.push_next(&mut self.ray_pipeline).push_next(&mut self.ray_scene);
        }
        if info.ray_tracing && info.offers(khr::ray_query::NAME) {
            chain = chain.push_next(&mut self.ray_query);
        }
        if info.offers(khr::cooperative_matrix::NAME) {
            chain = chain.push_next(&mut self.matrices);
        }
        if info.offers(nvidia::MATRICES_2) {
            chain = chain.push_next(&mut self.matrices_2);
        }
        if info.offers_vectors() {
            chain = chain.push_next(&mut self.vectors).push_next(&mut self.replication);
        }
        if info.offers(khr::portability_subset::NAME) {
            chain = chain.push_next(&mut self.portability);
        }
        for (_, flags) in self.of_shaders.iter_mut().filter(|(extension, _)| extension.structure.is_some()) {
            flags.p_next = std::ptr::null_mut();
            chain = chain.push_next(flags);
        }
        chain
    }

    pub fn query(instance: &Instance, info: &DeviceInfo) -> Self {
        let offered = SHADER_EXTENSIONS.iter().filter(|extension| info.offers(extension.name));
        let of_shaders = offered.map(|extension| (extension, Flags::of(extension))).collect();
        let mut features = Self { of_shaders, ..Self::default() };
        let mut chain = features.chain(info);
        // SAFETY: the device has Vulkan 1.3 and the extensions whose structures are in the chain.
        unsafe { instance.raw.get_physical_device_features2(info.physical, &mut chain) };
        features.core = chain.features;
        // These serve only capture tools, and can slow a driver down.
        features.v12 =
            features.v12.buffer_device_address_capture_replay(false).buffer_device_address_multi_device(false);
        features.v11.protected_memory = vk::FALSE;
        features
    }

    pub fn shader_extensions(&self) -> impl Iterator<Item = &'static CStr> {
        self.of_shaders.iter().map(|(extension, _)| extension.name)
    }

    /// The names in Vulkan of the features, properties and extensions that shaders can use.
    pub fn enabled(&self, instance: &Instance, info: &DeviceInfo) -> BTreeSet<&'static str> {
        let mut enabled = BTreeSet::new();
        let mut flags = [self.of_core(), self.of_rays_and_matrices(), properties(instance, info)].concat();
        for (extension, own) in &self.of_shaders {
            enabled.extend(extension.name.to_str());
            flags.extend(extension.features.split_whitespace().zip(own.flags));
        }
        enabled.extend(flags.into_iter().filter(|&(_, flag)| flag != vk::FALSE).map(|(name, _)| name));
        enabled
    }

    fn of_core(&self) -> Vec<(&'static str, vk::Bool32)> {
        let Self { core, v11, v12, v13, .. } = self;
        vec![
            ("shaderFloat64", core.shader_float64),
            ("shaderInt64", core.shader_int64),
            ("shaderInt16", core.shader_int16),
            ("geometryShader", core.geometry_shader),
            ("tessellationShader", core.tessellation_shader),
            ("shaderClipDistance", core.shader_clip_distance),
            ("shaderCullDistance", core.shader_cull_distance),
            ("sampleRateShading", core.sample_rate_shading),
            ("shaderResourceResidency", core.shader_resource_residency),
            ("shaderResourceMinLod", core.shader_resource_min_lod),
            ("shaderImageGatherExtended", core.shader_image_gather_extended),
            ("imageCubeArray", core.image_cube_array),
            ("multiViewport", core.multi_viewport),
            ("storageBuffer16BitAccess", v11.storage_buffer16_bit_access),
            ("uniformAndStorageBuffer16BitAccess", v11.uniform_and_storage_buffer16_bit_access),
            ("storagePushConstant16", v11.storage_push_constant16),
            ("storageInputOutput16", v11.storage_input_output16),
            ("shaderDrawParameters", v11.shader_draw_parameters),
            ("multiview", v11.multiview),
            ("variablePointers", v11.variable_pointers),
            ("variablePointersStorageBuffer", v11.variable_pointers_storage_buffer),
            ("shaderFloat16", v12.shader_float16),
            ("shaderInt8", v12.shader_int8),
            ("storageBuffer8BitAccess", v12.storage_buffer8_bit_access),
            ("uniformAndStorageBuffer8BitAccess", v12.uniform_and_storage_buffer8_bit_access),
            ("storagePushConstant8", v12.storage_push_constant8),
            ("shaderBufferInt64Atomics", v12.shader_buffer_int64_atomics),
            ("shaderSharedInt64Atomics", v12.shader_shared_int64_atomics),
            ("shaderOutputLayer", v12.shader_output_layer),
            ("shaderOutputViewportIndex", v12.shader_output_viewport_index),
            ("runtimeDescriptorArray", v12.runtime_descriptor_array),
            ("bufferDeviceAddress", v12.buffer_device_address),
            ("vulkanMemoryModel", v12.vulkan_memory_model),
            ("vulkanMemoryModelDeviceScope", v12.vulkan_memory_model_device_scope),
            ("shaderDemoteToHelperInvocation", v13.shader_demote_to_helper_invocation),
            ("shaderIntegerDotProduct", v13.shader_integer_dot_product),
        ]
    }

    fn of_rays_and_matrices(&self) -> Vec<(&'static str, vk::Bool32)> {
        let [_, _, reductions] = self.matrices_2.before;
        let [per_element, tensors, block_loads] = self.matrices_2.after;
        vec![
            ("rayTracingPipeline", self.ray_pipeline.ray_tracing_pipeline),
            ("rayTraversalPrimitiveCulling", self.ray_pipeline.ray_traversal_primitive_culling),
            ("rayQuery", self.ray_query.ray_query),
            ("cooperativeMatrix", self.matrices.cooperative_matrix),
            ("cooperativeMatrixReductions", reductions),
            ("cooperativeMatrixConversions", self.matrices_2.conversions),
            ("cooperativeMatrixPerElementOperations", per_element),
            ("cooperativeMatrixTensorAddressing", tensors),
            ("cooperativeMatrixBlockLoads", block_loads),
            ("cooperativeVector", self.vectors.vectors),
            ("cooperativeVectorTraining", self.vectors.training),
            ("shaderReplicatedComposites", self.replication.replicated_composites),
        ]
    }
}

/// What a device simply has or lacks, with nothing to enable.
fn properties(instance: &Instance, info: &DeviceInfo) -> Vec<(&'static str, vk::Bool32)> {
    use vk::SubgroupFeatureFlags as Subgroup;
    let mut subgroups = vk::PhysicalDeviceSubgroupProperties::default();
    let mut floats = vk::PhysicalDeviceFloatControlsProperties::default();
    let mut chain = vk::PhysicalDeviceProperties2::default().push_next(&mut subgroups).push_next(&mut floats);
    // SAFETY: the device has Vulkan 1.3, and so both structures.
    unsafe { instance.raw.get_physical_device_properties2(info.physical, &mut chain) };
    let has = |operations: Subgroup| subgroups.supported_operations.contains(operations).into();
    vec![
        ("VK_SUBGROUP_FEATURE_VOTE_BIT", has(Subgroup::VOTE)),
        ("VK_SUBGROUP_FEATURE_ARITHMETIC_BIT", has(Subgroup::ARITHMETIC)),
        ("VK_SUBGROUP_FEATURE_BALLOT_BIT", has(Subgroup::BALLOT)),
        ("VK_SUBGROUP_FEATURE_SHUFFLE_BIT", has(Subgroup::SHUFFLE)),
        ("VK_SUBGROUP_FEATURE_SHUFFLE_RELATIVE_BIT", has(Subgroup::SHUFFLE_RELATIVE)),
        ("VK_SUBGROUP_FEATURE_CLUSTERED_BIT", has(Subgroup::CLUSTERED)),
        ("VK_SUBGROUP_FEATURE_QUAD_BIT", has(Subgroup::QUAD)),
        ("shaderDenormPreserve", floats.shader_denorm_preserve_float16 | floats.shader_denorm_preserve_float32),
        (
            "shaderDenormFlushToZero",
            floats.shader_denorm_flush_to_zero_float16 | floats.shader_denorm_flush_to_zero_float32,
        ),
        (
            "shaderSignedZeroInfNanPreserve",
            floats.shader_signed_zero_inf_nan_preserve_float16 | floats.shader_signed_zero_inf_nan_preserve_float32,
        ),
        ("shaderRoundingModeRTE", floats.shader_rounding_mode_rte_float16 | floats.shader_rounding_mode_rte_float32),
        ("shaderRoundingModeRTZ", floats.shader_rounding_mode_rtz_float16 | floats.shader_rounding_mode_rtz_float32),
    ]
}
