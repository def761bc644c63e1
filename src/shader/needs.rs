//! What a module asks of a device, by the names that Vulkan gives its features and extensions.

use std::collections::HashMap;

use rspirv::dr::{self, Instruction, Operand};
use rspirv::spirv::{Capability, Op, Scope, StorageClass};

use super::index::Index;
use super::operands::{id_at, literal_at, text_at};

#[derive(Debug, PartialEq, Eq)]
pub struct Need {
    /// What the shader uses.
    pub what: String,
    /// `None` for what Pupil enables on no device.
    pub feature: Option<String>,
}

/// What every device of Vulkan 1.3 has.
const UNIVERSAL: [Capability; 15] = {
    use Capability::*;
    [
        Matrix,
        Shader,
        InputAttachment,
        Sampled1D,
        Image1D,
        SampledBuffer,
        ImageBuffer,
        ImageQuery,
        DerivativeControl,
        StorageImageExtendedFormats,
        StorageImageReadWithoutFormat,
        StorageImageWriteWithoutFormat,
        DeviceGroup,
        GroupNonUniform,
        ShaderNonUniform,
    ]
};

fn feature_of(capability: Capability) -> Option<&'static str> {
    use Capability::*;
    Some(match capability {
        Float64 => "shaderFloat64",
        Int64 => "shaderInt64",
        Int16 => "shaderInt16",
        Geometry => "geometryShader",
        Tessellation => "tessellationShader",
        ClipDistance => "shaderClipDistance",
        CullDistance => "shaderCullDistance",
        SampleRateShading | InterpolationFunction => "sampleRateShading",
        SparseResidency => "shaderResourceResidency",
        MinLod => "shaderResourceMinLod",
        ImageGatherExtended => "shaderImageGatherExtended",
        ImageCubeArray | SampledCubeArray => "imageCubeArray",
        MultiViewport => "multiViewport",
        StorageBuffer16BitAccess => "storageBuffer16BitAccess",
        UniformAndStorageBuffer16BitAccess => "uniformAndStorageBuffer16BitAccess",
        StoragePushConstant16 => "storagePushConstant16",
        StorageInputOutput16 => "storageInputOutput16",
        DrawParameters => "shaderDrawParameters",
        MultiView => "multiview",
        VariablePointers => "variablePointers",
        VariablePointersStorageBuffer => "variablePointersStorageBuffer",
        Float16 => "shaderFloat16",
        Int8 => "shaderInt8",
        StorageBuffer8BitAccess => "storageBuffer8BitAccess",
        UniformAndStorageBuffer8BitAccess => "uniformAndStorageBuffer8BitAccess",
        StoragePushConstant8 => "storagePushConstant8",
        ShaderLayer => "shaderOutputLayer",
        ShaderViewportIndex => "shaderOutputViewportIndex",
        RuntimeDescriptorArray => "runtimeDescriptorArray",
        PhysicalStorageBufferAddresses => "bufferDeviceAddress",
        VulkanMemoryModel => "vulkanMemoryModel",
        VulkanMemoryModelDeviceScope => "vulkanMemoryModelDeviceScope",
        DemoteToHelperInvocation => "shaderDemoteToHelperInvocation",
        DotProduct | DotProductInputAll | DotProductInput4x8Bit | DotProductInput4x8BitPacked => {
            "shaderIntegerDotProduct"
        }
        RayTracingKHR => "rayTracingPipeline",
        RayTraversalPrimitiveCullingKHR => "rayTraversalPrimitiveCulling",
        RayQueryKHR => "rayQuery",
        CooperativeMatrixKHR => "cooperativeMatrix",
        CooperativeMatrixReductionsNV => "cooperativeMatrixReductions",
        CooperativeMatrixConversionsNV => "cooperativeMatrixConversions",
        CooperativeMatrixPerElementOperationsNV => "cooperativeMatrixPerElementOperations",
        CooperativeMatrixTensorAddressingNV | TensorAddressingNV => "cooperativeMatrixTensorAddressing",
        CooperativeMatrixBlockLoadsNV => "cooperativeMatrixBlockLoads",
        CooperativeVectorNV => "cooperativeVector",
        CooperativeVectorTrainingNV => "cooperativeVectorTraining",
        ReplicatedCompositesEXT => "shaderReplicatedComposites",
        GroupNonUniformVote => "VK_SUBGROUP_FEATURE_VOTE_BIT",
        GroupNonUniformArithmetic => "VK_SUBGROUP_FEATURE_ARITHMETIC_BIT",
        GroupNonUniformBallot => "VK_SUBGROUP_FEATURE_BALLOT_BIT",
        GroupNonUniformShuffle => "VK_SUBGROUP_FEATURE_SHUFFLE_BIT",
        GroupNonUniformShuffleRelative => "VK_SUBGROUP_FEATURE_SHUFFLE_RELATIVE_BIT",
        GroupNonUniformClustered => "VK_SUBGROUP_FEATURE_CLUSTERED_BIT",
        GroupNonUniformQuad => "VK_SUBGROUP_FEATURE_QUAD_BIT",
        GroupNonUniformRotateKHR => "shaderSubgroupRotate",
        GroupNonUniformPartitionedEXT => "VK_NV_shader_subgroup_partitioned",
        Groups => "VK_AMD_shader_ballot",
        SubgroupBallotKHR => "VK_EXT_shader_subgroup_ballot",
        SubgroupVoteKHR => "VK_EXT_shader_subgroup_vote",
        DenormPreserve => "shaderDenormPreserve",
        DenormFlushToZero => "shaderDenormFlushToZero",
        SignedZeroInfNanPreserve => "shaderSignedZeroInfNanPreserve",
        RoundingModeRTE => "shaderRoundingModeRTE",
        RoundingModeRTZ => "shaderRoundingModeRTZ",
        FloatControls2 => "shaderFloatControls2",
        AtomicFloat32AddEXT | AtomicFloat64AddEXT => "VK_EXT_shader_atomic_float",
        AtomicFloat16AddEXT | AtomicFloat16MinMaxEXT | AtomicFloat32MinMaxEXT | AtomicFloat64MinMaxEXT => {
            "VK_EXT_shader_atomic_float2"
        }
        Int64Atomics => "shaderBufferInt64Atomics",
        ShaderClockKHR => "VK_KHR_shader_clock",
        FragmentBarycentricKHR => "fragmentShaderBarycentric",
        FragmentShaderSampleInterlockEXT => "fragmentShaderSampleInterlock",
        FragmentShaderPixelInterlockEXT => "fragmentShaderPixelInterlock",
        ComputeDerivativeGroupQuadsKHR => "computeDerivativeGroupQuads",
        ComputeDerivativeGroupLinearKHR => "computeDerivativeGroupLinear",
        ShaderSMBuiltinsNV => "shaderSMBuiltins",
        QuadControlKHR => "shaderQuadControl",
        ExpectAssumeKHR => "shaderExpectAssume",
        WorkgroupMemoryExplicitLayoutKHR => "workgroupMemoryExplicitLayout",
        WorkgroupMemoryExplicitLayout8BitAccessKHR => "workgroupMemoryExplicitLayout8BitAccess",
        WorkgroupMemoryExplicitLayout16BitAccessKHR => "workgroupMemoryExplicitLayout16BitAccess",
        SampleMaskPostDepthCoverage => "VK_EXT_post_depth_coverage",
        StencilExportEXT => "VK_EXT_shader_stencil_export",
        _ => return None,
    })
}

/// Some extensions of SPIR-V bring no capability.
fn of_extension(name: &str) -> Option<Need> {
    let feature = match name {
        "SPV_KHR_maximal_reconvergence" => "shaderMaximalReconvergence".into(),
        "SPV_KHR_subgroup_uniform_control_flow" => "shaderSubgroupUniformControlFlow".into(),
        "SPV_AMD_gpu_shader_half_float" | "SPV_AMD_gpu_shader_int16" => return None,
        _ => format!("VK_AMD_{}", name.strip_prefix("SPV_AMD_")?),
    };
    Some(Need { what: name.into(), feature: Some(feature) })
}

/// One capability covers atomics on buffers, shared memory and images, and both clocks, but a device may have only some.
fn of_instruction(line: &Instruction, index: &Index, types: &HashMap<u32, u32>) -> Option<Need> {
    let operation = match line.class.opcode {
        Op::ReadClockKHR => {
            let is_device = index.constant(id_at(line, 0)) == Scope::Device as u32;
            let feature = if is_device { "shaderDeviceClock" } else { "shaderSubgroupClock" };
            return Some(Need { what: "a clock".into(), feature: Some(feature.into()) });
        }
        Op::AtomicFAddEXT => "AtomicAdd",
        Op::AtomicFMinEXT | Op::AtomicFMaxEXT => "AtomicMinMax",
        _ if line.class.opname.starts_with("Atomic") => "Atomics",
        _ => return None,
    };
    let pointer = index.definition(*types.get(&id_at(line, 0))?)?;
    let place = match pointer.operands.first()? {
        Operand::StorageClass(StorageClass::Workgroup) => "Shared",
        Operand::StorageClass(StorageClass::Image) => "Image",
        _ => "Buffer",
    };
    let value = index.definition(id_at(pointer, 1))?;
    let ty = match (value.class.opcode, literal_at(value, 0)) {
        (Op::TypeFloat, bits) => format!("Float{bits}"),
        (Op::TypeInt, 64) => "Int64".into(),
        _ => return None,
    };
    Some(Need { what: format!("atomics on {ty}"), feature: Some(format!("shader{place}{ty}{operation}")) })
}

/// The most exact needs come first.
pub fn needs(spirv: &dr::Module) -> Vec<Need> {
    let index = Index::new(spirv);
    let types = super::index::value_types(spirv);
    let mut needs: Vec<Need> = spirv.all_inst_iter().filter_map(|line| of_instruction(line, &index, &types)).collect();
    for operand in spirv.capabilities.iter().flat_map(|line| &line.operands) {
        if let &Operand::Capability(capability) = operand
            && !UNIVERSAL.contains(&capability)
        {
            needs.push(Need { what: format!("{capability:?}"), feature: feature_of(capability).map(Into::into) });
        }
    }
    needs.extend(spirv.extensions.iter().filter_map(|line| of_extension(text_at(line, 0))));
    needs
}
