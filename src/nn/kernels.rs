//! The kinds of kernel that each back end has, and which of them can run a network on a device.

use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::tiled::{self, Tiling};
use super::{Layer, Model};
use crate::diagnostic::{Diagnostic, Result, bail};
use crate::gpu::{DeviceInfo, Gpu, Layout, Pipeline};
use crate::plan::{Backend, Named};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Kernel {
    /// A sample for each thread, in f32.
    PerSample,
    /// A sample for each thread, on cooperative vectors.
    Vectors,
    Tiled(Tiling),
}

/// The back ends that run on the device, `portable` first.
pub fn offered(device: &DeviceInfo) -> Vec<Backend> {
    let others = [device.matrices.map(|_| Backend::Coopmat), device.vectors.map(|_| Backend::Coopvec)];
    [Backend::Portable].into_iter().chain(others.into_iter().flatten()).collect()
}

/// Why `backend` cannot run `model` on this device.
fn unsupported_reason(device: &DeviceInfo, backend: Backend, model: &Model) -> Option<String> {
    let lacks = |extension: &str| Some(format!("{} lacks {extension}", device.name));
    let widest = model.layers.iter().map(Layer::stride).max().unwrap_or(0);
    match (backend, device.vectors) {
        (Backend::Coopmat, _) if device.matrices.is_none() => {
            lacks("VK_KHR_cooperative_matrix with f16 inputs, f32 sums and sides of 8 or 16")
        }
        (Backend::Coopvec, None) => lacks("VK_NV_cooperative_vector with training in f16"),
        (Backend::Coopvec, Some(vectors)) if widest > vectors.most_components as usize => Some(format!(
            "a layer has {widest} inputs, and the vectors of {} hold {}",
            device.name, vectors.most_components
        )),
        _ => None,
    }
}

impl Kernel {
    pub fn backend(self) -> Backend {
        match self {
            Self::Vectors => Backend::Coopvec,
            Self::Tiled(tiling) if tiling.cooperative => Backend::Coopmat,
            Self::PerSample | Self::Tiled(_) => Backend::Portable,
        }
    }

    pub fn is_resident(self) -> bool {
        matches!(self, Self::Tiled(tiling) if tiling.resident)
    }

    /// The kernels of a device back end that can train `model`, best guess first. There is at least one.
    pub fn for_training(device: &DeviceInfo, backend: Backend, model: &Model, batch: u32) -> Result<Vec<Self>> {
        let tiled =
            |cooperative| tiled::training_tilings(device, model, cooperative, batch).into_iter().map(Self::Tiled);
        Self::checked(device, backend, model, || match backend {
            Backend::Coopvec => vec![Self::Vectors],
            Backend::Coopmat => tiled(true).collect(),
            _ if device.tuning.gpu_kernels => {
                let kernels: Vec<Self> = tiled(false).collect();
                if kernels.is_empty() { vec![Self::PerSample] } else { kernels }
            }
            _ => vec![Self::PerSample],
        })
    }

    /// The kernels of a device back end that can run inference on `model`, best guess first.
    pub fn for_inference(device: &DeviceInfo, backend: Backend, model: &Model) -> Result<Vec<Self>> {
        let tiled = |cooperative| tiled::inference_tilings(device, model, cooperative).into_iter().map(Self::Tiled);
        Self::checked(device, backend, model, || match backend {
            Backend::Coopvec => vec![Self::Vectors],
            Backend::Coopmat => tiled(true).collect(),
            _ if device.tuning.gpu_kernels => tiled(false).chain([Self::PerSample]).collect(),
            _ => vec![Self::PerSample],
        })
    }

    fn checked(
        device: &DeviceInfo,
        backend: Backend,
        model: &Model,
        list: impl Fn() -> Vec<Self>,
    ) -> Result<Vec<Self>> {
        let why = match unsupported_reason(device, backend, model) {
            Some(why) => why,
            None => {
                let kernels = list();
                if !kernels.is_empty() {
                    return Ok(kernels);
                }
                format!("no kernel for this network fits the workgroups of {}", device.name)
            }
        };
        bail!("the `{}` back end cannot run: {why}; use `auto` or `portable`", backend.name())
    }

    pub(super) fn unsupported_error(self) -> Diagnostic {
        Diagnostic::error(format!("the kernel ({self}) does not fit this network and device"))
    }

    pub(super) fn pipeline(self, gpu: &Gpu, words: &[u32], layout: &Layout) -> Result<Arc<Pipeline>> {
        match self.backend() {
            Backend::Coopmat => gpu.compute_pipeline_on_full_subgroups(words, layout),
            _ => gpu.compute_pipeline(words, layout),
        }
    }
}

impl std::fmt::Display for Kernel {
    fn fmt(&self, out: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match self {
            Self::Tiled(tiling) => write!(out, "{}, {tiling}", self.backend().name()),
            _ => write!(out, "{}", self.backend().name()),
        }
    }
}
