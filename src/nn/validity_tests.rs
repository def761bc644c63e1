//! Compiles and validates the kernels that a software driver cannot run.

use rspirv::spirv::Op;

use super::gradient_design::GradientDesign;
use super::reference::tests::case;
use super::tests::context_with;
use super::tiled::{self, Geometry};
use super::training_source::TrainingSource;
use super::vectors::{VectorLayers, stand_in_layout};
use super::*;
use crate::gpu::{DeviceInfo, Matrices, MatrixLayout, Tuning, Vectors};
use crate::kernel::KernelContext;
use crate::plan::limits::DeviceLimits;
use crate::plan::{Activation, Architecture, Backend, Choices, Loss, Named, Recipe};

fn validated(context: &KernelContext, source: &str) -> Vec<u32> {
    let words = context.compile("kernel.comp", source).unwrap();
    context.compiler.validate(&words).unwrap();
    words
}

/// The kernels that compute the layers' gradients.
fn gradient_kernels(device: &DeviceInfo, desc: &TrainerDesc, design: &GradientDesign) -> Vec<String> {
    let source = TrainingSource::new(device, desc, design, true);
    source.products().into_iter().chain([source.gradients()]).collect()
}

/// The operands of each instruction with this opcode.
fn instructions(words: &[u32], opcode: Op) -> Vec<&[u32]> {
    let mut rest = &words[5..];
    let mut found = Vec::new();
    while let Some(first) = rest.first() {
        let (instruction, after) = rest.split_at((first >> 16) as usize);
        if first & 0xffff == opcode as u32 {
            found.push(&instruction[1..]);
        }
        rest = after;
    }
    found
}

#[test]
fn coopmat_is_valid_in_the_shapes_of_real_gpus() {
    let Some(context) = context_with(|_| {}) else { return };
    let wide = Architecture {
        hidden: vec![128; 2],
        activation: Activation::Silu,
        ..Choices::of(Recipe::Fine).architecture(4)
    };
    // NVIDIA twice, AMD twice, Intel twice.
    let devices = [
        ([16, 16, 16], 32, 49_152),
        ([16, 8, 8], 32, 49_152),
        ([16, 16, 16], 64, 65_536),
        ([16, 16, 16], 64, 16_384),
        ([8, 16, 16], 16, 49_152),
        ([8, 8, 16], 32, 32_768),
    ];
    for (n, (shape, subgroup, shared_bytes)) in devices.into_iter().enumerate() {
        let mut device = context.gpu.info().clone();
        device.matrices = Some(Matrices { shape, subgroup, converts: n == 0 });
        device.limits = DeviceLimits { shared_bytes, ..DeviceLimits::GENEROUS };
        device.tuning = Tuning::GPU;
        for (architecture, batch) in
            [(&Architecture::classic(), 256), (&Architecture::classic(), 65_536), (&wide, 4096)]
        {
            let (model, training) = case(architecture, Loss::L2);
            let Kernel::Tiled(tiling) = Kernel::for_training(&device, Backend::Coopmat, &model, batch).unwrap()[0]
            else {
                panic!()
            };
            assert!(Kernel::for_inference(&device, Backend::Coopmat, &model).is_ok());
            let design = tiled::gradient_design(&Geometry::new(&device, &model, tiling).unwrap(), true);
            for source in gradient_kernels(&device, &TrainerDesc::plain(&model, &training), &design) {
                let words = validated(&context, &source);
                let constants = instructions(&words, Op::Constant);
                let value = |id: u32| constants.iter().find(|constant| constant[1] == id).unwrap()[2];
                let [m, n, k] = shape;
                let types = instructions(&words, Op::TypeCooperativeMatrixKHR);
                let sides: std::collections::BTreeSet<_> =
                    types.iter().map(|one| [one[5], one[3], one[4]].map(value)).collect();
                assert_eq!(Vec::from_iter(sides), [[0, m, k], [1, k, n], [2, m, n]]);
            }
        }
    }
}

#[test]
fn coopvec_is_valid_spirv_1_6_with_the_real_built_ins() {
    let Some(context) = context_with(|_| {}) else { return };
    let device = context.gpu.info();
    let vectors = Vectors { stand_in: false, ..Vectors::STAND_IN };
    for &(_, activation) in Activation::ALL {
        let architecture =
            Architecture { hidden: vec![128, 17, 32], activation, ..Choices::of(Recipe::Fine).architecture(1) };
        let (model, training) = case(&architecture, Loss::L2);
        let layers = VectorLayers::new(&model, vectors, MatrixLayout::Training);
        let design =
            layers.gradient_design(layers.packing_by(|size, matrix| Ok(stand_in_layout(size, matrix))).unwrap());
        let gradients = gradient_kernels(device, &TrainerDesc::plain(&model, &training), &design).remove(0);
        let function = Function::new(&model, ShaderTarget::of(device), Arithmetic::Vectors(vectors)).source(0)
            + "layout(binding = 2) buffer Io { float x[4], y[3]; }; void main() { NET_infer(x, y); }";
        let counts = [gradients, function].map(|source| {
            let words = validated(&context, &source);
            assert_eq!(words[1], 0x0001_0600);
            let products = [Op::CooperativeVectorMatrixMulAddNV, Op::CooperativeVectorMatrixMulNV];
            let sums = [Op::CooperativeVectorOuterProductAccumulateNV, Op::CooperativeVectorReduceSumAccumulateNV];
            [products, sums].map(|pair| pair.map(|opcode| instructions(&words, opcode).len()))
        });
        assert_eq!(counts, [[[4, 4], [4, 4]], [[4, 0], [0, 0]]]);
    }
}

#[test]
fn an_optimal_layout_that_repeats_or_loses_a_weight_is_refused() {
    let model = Model::of_picture(&Architecture::classic());
    let layers = VectorLayers::new(&model, Vectors::STAND_IN, MatrixLayout::Inference);
    for (first, copies) in [(0, 2), (1, 1)] {
        let refusal = layers.packing_by(|_, matrix| Ok(matrix[first..].repeat(copies))).err().unwrap();
        assert!(refusal.message.contains("exactly once"));
    }
}
