//! What no driver here can run is at least compiled and validated. `train::tests` holds the rest to the twin.

use super::trainer::Sources;
use super::*;
use crate::gpu::Matrices;
use crate::network::twin::tests::case;
use crate::plan::limits::DeviceLimits;
use crate::plan::{Architecture, Choices, Loss, Recipe};
use crate::shader::Compiler;
use crate::train::{Course, words};

/// Compiles and validates both kernels, and gives their words.
fn kernels(backend: Backend, architecture: &Architecture, design: impl Fn(&Network, Job) -> Design) -> [Vec<u32>; 2] {
    let (compiler, (network, training)) = (Compiler::start(), case(architecture.clone(), Loss::L2));
    let course = Course::plain(&network, &training);
    let gradients = Sources::new(backend, &design(&network, Job::Training), course).gradients;
    [gradients, design(&network, Job::Picture).picture_source(&network, Format::Rgba16f)].map(|source| {
        let words = words(&compiler, "kernel.comp", &[&source]).unwrap();
        compiler.validate(&words).unwrap();
        words
    })
}

/// The operands of each instruction with this opcode.
fn instructions(words: &[u32], opcode: rspirv::spirv::Op) -> Vec<&[u32]> {
    let (mut rest, mut found) = (&words[5..], Vec::new());
    while let Some(first) = rest.first() {
        let (instruction, after) = rest.split_at((first >> 16) as usize);
        found.extend((first & 0xffff == opcode as u32).then_some(&instruction[1..]));
        rest = after;
    }
    found
}

#[test]
fn coopmat_is_valid_in_the_shapes_of_real_gpus() {
    use rspirv::spirv::Op;
    let largest = Architecture {
        hidden: vec![128; 6],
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
    for (shape, subgroup, shared_bytes) in devices {
        let limits = DeviceLimits { shared_bytes, ..DeviceLimits::GENEROUS };
        let design =
            |network: &Network, job| coopmat::design(network, job, Matrices { shape, subgroup }, &limits, false);
        for words in
            [&Architecture::classic(), &largest].into_iter().flat_map(|one| kernels(Backend::Coopmat, one, design))
        {
            let constants = instructions(&words, Op::Constant);
            let value = |id: u32| constants.iter().find(|constant| constant[1] == id).unwrap()[2];
            let ([m, n, k], types) = (shape, instructions(&words, Op::TypeCooperativeMatrixKHR));
            let sides: std::collections::BTreeSet<_> =
                types.iter().map(|one| [one[5], one[3], one[4]].map(value)).collect();
            assert_eq!(Vec::from_iter(sides), [[0, m, k], [1, k, n], [2, m, n]]);
            assert_eq!(instructions(&words, Op::ExecutionMode)[0][2] % subgroup, 0);
        }
    }
}

#[test]
fn coopvec_is_valid_with_the_real_built_ins() {
    use rspirv::spirv::Op;
    let layout = |size, matrix: &[u16]| Ok(coopvec::stand_in_layout(size, matrix));
    for &(_, activation) in Activation::ALL {
        let architecture = Architecture { hidden: vec![128, 17, 32], activation, inputs: 1, ..Architecture::classic() };
        let design = |network: &Network, job| coopvec::design(network, job, false, layout).unwrap();
        let counts = kernels(Backend::Coopvec, &architecture, design).map(|words| {
            let products = [Op::CooperativeVectorMatrixMulAddNV, Op::CooperativeVectorMatrixMulNV];
            let sums = [Op::CooperativeVectorOuterProductAccumulateNV, Op::CooperativeVectorReduceSumAccumulateNV];
            [products, sums].map(|pair| pair.map(|opcode| instructions(&words, opcode).len()))
        });
        assert_eq!(counts, [[[4, 3], [4, 4]], [[4, 0], [0, 0]]]);
    }
}

#[test]
fn an_optimal_layout_that_repeats_or_loses_a_weight_is_refused() {
    let network = Network::new(Architecture::classic());
    for (first, copies) in [(0, 2), (1, 1)] {
        let spoil = |matrix: &[u16]| matrix[first..].repeat(copies);
        let refusal = coopvec::design(&network, Job::Picture, false, |_, matrix| Ok(spoil(matrix))).err().unwrap();
        assert!(refusal.message.contains("exactly once"));
    }
}
