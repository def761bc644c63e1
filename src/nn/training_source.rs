//! The whole source of each kernel of an update.

use super::gradient_design::{GradientDesign, Launch};
use super::reference::{GRID_EPSILON, LAYER_EPSILON, RELATIVE_FLOOR};
use super::{OutputActivation, TrainerDesc, glsl, soap};
use crate::gpu::DeviceInfo;
use crate::kernel::{Template, expand_loops, shader};
use crate::plan::{Activation, Loss, Optimizer};
use crate::samples::row_glsl;

pub(super) const SCATTER_THREADS: u32 = 128;

/// How `step.comp` and `scatter.comp` spread their work over threads.
#[derive(Clone, Copy)]
pub(super) struct ThreadLayout {
    /// Weights of the layers in a workgroup, and threads for each.
    pub columns: u32,
    pub parts: u32,
    /// The square root of the threads that scatter a sample.
    pub split: u32,
}

impl ThreadLayout {
    pub fn new(device: &DeviceInfo, dense_len: usize) -> Self {
        if !device.tuning.gpu_kernels {
            return Self { columns: 64, parts: 1, split: 1 };
        }
        // A small network has many partials and few weights to keep the device busy with.
        let parts = match dense_len {
            ..8192 => 16,
            8192..32_768 => 8,
            _ => 4,
        };
        let max_threads = device.limits.block_threads.min(device.limits.block[0]);
        Self { columns: 32, parts: parts.min(max_threads / 32), split: 2 }
    }
}

pub(super) struct TrainingSource<'a> {
    desc: &'a TrainerDesc,
    design: &'a GradientDesign,
    pub threads: ThreadLayout,
    unrolls: bool,
    template: Template,
}

impl<'a> TrainingSource<'a> {
    /// Code for `several_passes` takes a software driver a good deal longer to compile.
    pub fn new(device: &DeviceInfo, desc: &'a TrainerDesc, design: &'a GradientDesign, several_passes: bool) -> Self {
        let TrainerDesc { model, training, custom, .. } = desc;
        let relative_to = |size: &str| format!("2.0 * error / ({size} * {size} + {})", glsl::float(RELATIVE_FLOOR));
        let loss_gradient = match training.loss {
            Loss::L2 => "2.0 * error".into(),
            Loss::L1 => "sign(error)".into(),
            Loss::RelativeL2 => relative_to("target"),
            Loss::UnbiasedRelativeL2 => relative_to("predicted[n]"),
        };
        let output_derivative = match model.desc.output_activation {
            OutputActivation::Linear => "1.0",
            OutputActivation::Exponential => "y",
            OutputActivation::Sigmoid => "y * (1.0 - y)",
        };
        // The largest gradient that one sample may give a grid entry. The relative loss and sines make steeper ones.
        let of_loss = if training.loss.is_relative() { 1024.0 } else { 16.0 };
        let grid_clamp = if model.desc.activation == Activation::Sine { 4.0 * of_loss } else { of_loss };
        let template = glsl::sizes(model)
            .flag("HAS_F16", design.packing.has_f16())
            .flag("CUSTOM_LOSS", custom.as_ref().is_some_and(|custom| custom.loss))
            .flag("CUSTOM_GRADIENT", custom.as_ref().is_some_and(|custom| custom.loss_gradient))
            .flag("CUSTOM_OPTIMIZER", custom.as_ref().is_some_and(|custom| custom.optimize))
            .with("ADDS_TO_PARTIALS", if several_passes { "NET_run.first > 0u" } else { "false" })
            .flag("USES_SOAP", training.optimizer == Optimizer::Soap)
            .with("LOSS_GRADIENT", loss_gradient)
            .with("OUTPUT_DERIVATIVE", output_derivative)
            .with("LAYER_EPSILON", glsl::float(LAYER_EPSILON.into()))
            .with("GRID_EPSILON", glsl::float(GRID_EPSILON.into()))
            .with("GRID_CLAMP", glsl::float(grid_clamp))
            .with("GRID_SCALE", glsl::float(2_f64.powi(30) / grid_clamp));
        let threads = ThreadLayout::new(device, model.dense_len);
        Self { desc, design, threads, unrolls: device.tuning.unrolls, template }
    }

    /// The user's code comes first, where no macro can touch it.
    fn whole(&self, extensions: &str, parts: &[&str]) -> String {
        let own = self.desc.custom.as_ref().map_or("", |custom| &custom.code);
        let rows = row_glsl(self.desc.model.desc.inputs, self.desc.model.desc.outputs);
        let ours = self.template.fill(&[shader!("nn/train/schedule.glsl"), &parts.concat()].concat());
        [own, extensions, &rows, &expand_loops(&ours, self.unrolls)].concat()
    }

    pub fn gradients(&self) -> String {
        let model = &self.desc.model;
        let grid = glsl::grid_buffer(model, 1, 0);
        let helpers = glsl::helpers(model, self.design.feature_stride / 4);
        let optimizer =
            if matches!(self.design.launch, Launch::Resident) { shader!("nn/train/optimizer.glsl") } else { "" };
        let sample = [shader!("nn/train/batch.glsl"), shader!("nn/train/loss.glsl")].concat();
        self.whole(&self.design.extensions, &[&grid, &helpers, &sample, optimizer, &self.design.main])
    }

    pub fn products(&self) -> Option<String> {
        let Launch::Spilled { source, .. } = &self.design.launch else { return None };
        Some(self.whole(&self.design.extensions, &[source]))
    }

    pub fn scatter(&self) -> Option<String> {
        let model = &self.desc.model;
        if !model.has_grid() {
            return None;
        }
        let mut additions = String::new();
        let mut carries = String::new();
        for (n, level) in model.levels.iter().enumerate() {
            for feature in (0..level.features).step_by(self.threads.split as usize) {
                let place = format!("{}u, {}u, {}u", level.offset, level.features, level.first_feature);
                let target = format!("NET_target({}, {place}, {feature}u)", glsl::level_arguments(level));
                let wrapped = format!("wrapped{n}_{feature}");
                additions += &format!("uint {wrapped} = NET_add({target});\nany_wrapped |= {wrapped};\n");
                carries += &format!("if ({wrapped} != 0u) NET_carry({target}, {wrapped});\n");
            }
        }
        let main = Template::default()
            .with("THREADS", SCATTER_THREADS)
            .with("SPLIT", self.threads.split)
            .with("FEATURE_STRIDE", self.design.feature_stride)
            .with("ADDITIONS", additions)
            .with("CARRIES", carries)
            .fill(shader!("nn/train/scatter.comp"));
        let grid = glsl::grid_buffer(model, 1, 0) + glsl::grid_functions(model).as_str();
        Some(self.whole("", &[&grid, shader!("nn/train/batch.glsl"), &main]))
    }

    /// One of the three kernels of `soap.comp`.
    pub fn soap(&self, stage: u32) -> Option<String> {
        if self.desc.training.optimizer != Optimizer::Soap {
            return None;
        }
        let sides = soap::sides(&self.desc.model);
        let side = |side: &soap::Side| format!("NET_Side({}, {})", side.at, side.size);
        let layers = sides.iter().map(|(layer, left, right)| {
            format!(
                "NET_Layer({}, {}, {}, {}, {})",
                layer.matrix,
                layer.stride(),
                layer.bias(),
                side(left),
                side(right)
            )
        });
        let widest = soap::widest(&self.desc.model);
        let main = Template::default()
            .with("STAGE", stage)
            .with("LAYERS", layers.collect::<Vec<_>>().join(", "))
            .with("LAYER_COUNT", sides.len())
            .with("WIDEST", widest)
            .with("THREADS", widest.next_multiple_of(32))
            .with("DECAY", glsl::float(soap::DECAY.into()))
            .with("EPSILON", glsl::float(soap::EPSILON.into()))
            .with("SHIFT", glsl::float(soap::SHIFT.into()))
            .fill(shader!("nn/train/soap.comp"));
        let extension = if self.design.packing.has_f16() { glsl::F16 } else { "" };
        Some(self.whole(extension, &[shader!("nn/put.glsl"), &main]))
    }

    pub fn step(&self) -> Option<String> {
        let GradientDesign { launch, packing, partial_len, partials_in_f16, .. } = self.design;
        if matches!(launch, Launch::Resident) {
            return None;
        }
        let main = Template::default()
            .with("COLUMNS", self.threads.columns)
            .with("PARTS", self.threads.parts)
            .with("DENSE_GROUPS", self.desc.model.dense_len.div_ceil(self.threads.columns as usize))
            .with("PARTIAL_TYPE", if *partials_in_f16 { "float16_t" } else { "float" })
            .with("PARTIAL_LEN", partial_len)
            .flag("CLEARS_PARTIALS", *partials_in_f16)
            .fill(shader!("nn/train/step.comp"));
        let extension = if packing.has_f16() { glsl::F16 } else { "" };
        Some(self.whole(extension, &[shader!("nn/put.glsl"), shader!("nn/train/optimizer.glsl"), &main]))
    }
}
