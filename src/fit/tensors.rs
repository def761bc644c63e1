//! A fit as a safetensors file.

use half::f16;
use safetensors::tensor::{Dtype, TensorView};

use super::Fit;
use crate::diagnostic::{Diagnostic, Result};

/// The entry of the metadata that holds the manifest.
const METADATA_KEY: &str = "pupil";

/// Whether `bytes` are those of a file that `encode` made.
pub fn is_encoded(bytes: &[u8]) -> bool {
    let header = safetensors::SafeTensors::read_metadata(bytes).map(|(_, header)| header);
    header.is_ok_and(|header| header.metadata().as_ref().is_some_and(|entries| entries.contains_key(METADATA_KEY)))
}

pub fn encode(fit: &Fit) -> Result<Vec<u8>> {
    let failed = |error: safetensors::SafeTensorError| Diagnostic::error(format!("cannot write safetensors: {error}"));
    let sections = fit.model.sections();
    let f16_bytes =
        |indices: &[usize]| indices.iter().flat_map(|&at| f16::from_f32(fit.weights[at]).to_le_bytes()).collect();
    let data: Vec<Vec<u8>> = sections.iter().map(|section| f16_bytes(&section.indices)).collect();
    let tensors = sections.iter().zip(&data).map(|(section, bytes)| {
        TensorView::new(Dtype::F16, section.shape.clone(), bytes).map(|view| (section.name.clone(), view))
    });
    let tensors: Vec<_> = tensors.collect::<Result<_, _>>().map_err(failed)?;
    safetensors::serialize(tensors, Some([(METADATA_KEY.to_owned(), fit.encode()?.0)].into())).map_err(failed)
}
