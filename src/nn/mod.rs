//! Small neural networks of any inputs and outputs: their layout, GLSL, reference, back ends and autotuning.
//! Nothing here knows a teacher.

pub mod autotune;
pub mod cpu;
mod device_state;
mod encoding;
mod function;
pub mod glsl;
mod gradient_design;
mod host;
mod inference;
mod kernels;
mod losses;
mod model;
mod packer;
mod packing;
mod per_sample;
mod precision;
pub mod quantization;
pub mod reference;
mod schedule;
pub mod soap;
#[cfg(test)]
mod tests;
mod tiled;
mod trainer;
mod trainer_desc;
mod training_kernels;
mod training_source;
#[cfg(test)]
mod validity_tests;
mod vectors;

pub use device_state::CheckpointRead;
pub use encoding::{Chord, Encoding, Feature, GridDesc, Level};
pub use function::{Arithmetic, Function, ShaderTarget};
pub use inference::{Evaluator, Painter, Scorer, WeightSource};
pub use kernels::{Kernel, offered};
pub use losses::Losses;
pub use model::{Layer, Model, ModelDesc, OutputActivation, Section, published};
pub use packer::PackedWeights;
pub use precision::survives_f16;
pub use schedule::{Checkpoint, Progress, Run, Update};
pub use trainer::Trainer;
pub use trainer_desc::{LoopBudget, TrainerDesc};
pub use training_kernels::{TrainingKernels, TrainingPlan};
