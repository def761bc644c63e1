//! `pupil eval --points`.

use std::path::Path;

use crate::diagnostic::{Diagnostic, Result};
use crate::files::{self, extension, npy, output};
use crate::fit::Fit;
use crate::kernel::KernelContext;
use crate::nn::{Evaluator, Kernel, WeightSource, cpu};
use crate::plan::{Backend, limits};

/// With no `kernels`, the CPU evaluates.
pub fn evaluate(fit: &Fit, points: &Path, out: &Path, kernels: Option<KernelContext>, backend: Backend) -> Result<()> {
    if extension(out) != "npy" {
        return Err(Diagnostic::in_file(out, "with --points, the name must end in .npy"));
    }
    let inputs = read(fit, points)?;
    let outputs = values(fit, &inputs, kernels, backend)?;
    let shape = [inputs.len() / fit.model.desc.inputs, fit.model.desc.outputs];
    output::write_file(out, &[&npy::header("<f4", &shape), bytemuck::cast_slice(&outputs)].concat())
}

pub fn values(fit: &Fit, points: &[f32], kernels: Option<KernelContext>, backend: Backend) -> Result<Vec<f32>> {
    fit.evaluate(points, |scaled| match &kernels {
        Some(kernels) => on_device(kernels, backend, fit, scaled),
        None => Ok(cpu::evaluate(&fit.model, &fit.weights, scaled)),
    })
}

fn read(fit: &Fit, path: &Path) -> Result<Vec<f32>> {
    let refuse = |why: String| Diagnostic::in_file(path, why);
    let array = npy::Array::read(&files::read_limited(path, limits::ASSET_BYTES)?).map_err(refuse)?;
    let inputs = fit.model.desc.inputs;
    if !matches!(array.shape[..], [_, columns] if columns == inputs) && (inputs, array.shape.len()) != (1, 1) {
        let declaration = fit.signature().declaration();
        return Err(refuse(format!("`{declaration}` takes points of shape (n, {inputs}), not {:?}", array.shape)));
    }
    match array.values.iter().position(|value| !value.is_finite()) {
        Some(at) => Err(refuse(format!("point {} is not finite", at / inputs))),
        None => Ok(array.values),
    }
}

fn on_device(kernels: &KernelContext, backend: Backend, fit: &Fit, scaled: &[f32]) -> Result<Vec<f32>> {
    let kernel = Kernel::for_inference(kernels.gpu.info(), backend, &fit.model)?[0];
    let flat = kernels.gpu.buffer_with(bytemuck::cast_slice(&fit.weights))?;
    let source = WeightSource { model: &fit.model, flat: &flat, weights: &fit.weights };
    Evaluator::new(kernels, kernel, &source)?.run(&mut kernels.gpu.commands()?, scaled)
}
