//! Fits and captures on disk, and exports. `docs/formats.md` describes the files.

mod capture;
pub mod export;
pub mod function;
#[cfg(test)]
mod tests;

use std::path::{Path, PathBuf};

use half::f16;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value, json};

use crate::diagnostic::{Diagnostic, Result, bail};
use crate::files::{self, Files, Role, decode_text, output, sha256};
use crate::nn::Model;
use crate::plan::{Activation, Architecture, Domain, Encoding, Named, Training, limits};

pub use capture::Capture;

const MANIFEST: &str = "weights.json";
const WEIGHTS: &str = "weights.f16";
/// The start of the name of a fit that outlived its session.
pub const RESCUED: &str = "rescued-";
const ALIGNMENT: usize = 64;

/// A trained network.
#[derive(Clone, Debug, PartialEq)]
pub struct Fit {
    pub architecture: Architecture,
    pub model: Model,
    /// In the model's flat layout, each exactly an f16.
    pub weights: Vec<f32>,
    pub domain: Domain,
    /// The manifest's other fields: where the fit came from, and how good it is.
    pub notes: Map<String, Value>,
}

/// What a fit or capture records of its teacher.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Origin {
    #[serde(rename = "sourceShaderDigest")]
    pub digest: String,
    #[serde(rename = "fixedState")]
    pub note: String,
}

#[derive(Serialize, Deserialize)]
struct Manifest {
    schema: u64,
    shape: Vec<usize>,
    offsets: Vec<usize>,
    sha256: String,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    encoding: Option<Vec<Encoding>>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    activation: Option<Activation>,
    #[serde(flatten)]
    domain: Domain,
    #[serde(flatten)]
    notes: Map<String, Value>,
}

/// Where each section starts in the weights file, and the file's length.
fn offsets(model: &Model) -> (Vec<usize>, usize) {
    let mut end = 0;
    let start = |section: crate::nn::Section| {
        let start = end;
        end = (start + 2 * section.indices.len()).next_multiple_of(ALIGNMENT);
        start
    };
    (model.sections().into_iter().map(start).collect(), end)
}

fn parse_json<T: serde::de::DeserializeOwned>(path: &Path, bytes: &[u8]) -> Result<T> {
    files::stored::from_json(&crate::diagnostic::SourceFile::new(path.to_owned(), decode_text(bytes)))
}

/// Refuses a format from a later release before its fields are looked at.
fn check_schema(path: &Path, bytes: &[u8], newest: u64) -> Result<()> {
    match parse_json::<Value>(path, bytes)?.get("schema").and_then(Value::as_u64) {
        Some(schema) if (1..=newest).contains(&schema) => Ok(()),
        Some(schema) => {
            Err(Diagnostic::in_file(path, format!("schema {schema} is unknown; this Pupil reads up to {newest}")))
        }
        None => Err(Diagnostic::in_file(path, "`schema` is missing or is not a whole number")),
    }
}

fn check_domain(domain: &Domain) -> Result<()> {
    let mut spans = domain.inputs.iter().map(|input| [input.min, input.max]).chain(domain.time);
    let is_rising =
        |[start, end]: [f64; 2]| start < end && ((end - start) as f32).is_normal() && (start as f32).is_finite();
    if !spans.all(is_rising) {
        bail!("each input's range, and `time`, must run from a lower number to a higher one");
    }
    let is_name = |name: &str| !name.is_empty() && name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_');
    if domain.inputs.len() > 4
        || !domain.inputs.iter().all(|input| is_name(&input.name) && (input.default as f32).is_finite())
    {
        bail!("there may be four inputs at most, each named with letters, digits and `_`, with a finite default");
    }
    Ok(())
}

impl Fit {
    /// A fit that has just been trained for `steps` updates.
    pub fn trained(
        architecture: Architecture,
        weights: &[f32],
        domain: Domain,
        origin: &Origin,
        training: &Training,
        steps: u64,
    ) -> Self {
        let notes = json!({
            "sourceKind": "captured-module",
            "parameterRange": [-1, 1],
            "sourceShaderDigest": origin.digest,
            "fixedState": origin.note,
            "steps": steps,
            "seed": training.seed,
            "batchSize": training.batch,
            "recipe": training.recipe.name(),
        });
        Self {
            model: Model::of_picture(&architecture),
            architecture,
            weights: crate::nn::published(weights),
            domain,
            notes: notes.as_object().cloned().unwrap_or_default(),
        }
    }

    pub fn steps(&self) -> u64 {
        self.notes.get("steps").and_then(Value::as_u64).unwrap_or(0).min(u32::MAX.into())
    }

    /// Fails unless a learner with this network and these ranges can go on from the fit.
    pub fn check_suits(&self, architecture: &Architecture, domain: &Domain) -> Result<()> {
        let model = Model::of_picture(architecture);
        let difference = self.domain.difference_from(domain).or_else(|| {
            let [theirs, ours] = [&self.model, &model].map(Model::describe);
            (self.model != model).then(|| format!("the fit's network ({theirs}) is not the learner's ({ours})"))
        });
        match difference {
            Some(difference) => bail!("{difference}; match them in `learn`, or use `frozen`"),
            None => Ok(()),
        }
    }

    /// The two files that a fit in `folder` has.
    pub fn files_in(folder: &Path) -> [PathBuf; 2] {
        [MANIFEST, WEIGHTS].map(|name| folder.join(name))
    }

    /// Reads a fit that the user named, by its folder or by one of its files.
    pub fn open(path: &Path) -> Result<Self> {
        let inside = path.is_file() && path.file_name().is_some_and(|name| name == MANIFEST || name == WEIGHTS);
        Self::read(if inside { path.parent().unwrap_or(path) } else { path }, files::read_limited)
    }

    /// Reads a fit that a sketch names.
    pub fn open_in_sketch(files: &Files, folder: &Path) -> Result<Self> {
        Self::read(folder, |path, limit| files.bytes(path, Role::Source, limit))
    }

    fn read(folder: &Path, read: impl Fn(&Path, u64) -> Result<Vec<u8>>) -> Result<Self> {
        let manifest = read(&folder.join(MANIFEST), limits::TEXT_BYTES);
        let weights = read(&folder.join(WEIGHTS), limits::ASSET_BYTES);
        Self::decode(folder, &manifest?, &weights?)
    }

    fn decode(folder: &Path, manifest: &[u8], bytes: &[u8]) -> Result<Self> {
        let [manifest_path, weights_path] = Self::files_in(folder);
        check_schema(&manifest_path, manifest, 2)?;
        let manifest: Manifest = parse_json(&manifest_path, manifest)?;
        let (architecture, model) =
            manifest.model().map_err(|error| Diagnostic::in_file(&manifest_path, error.message))?;
        let refuse = |why: String| Err(Diagnostic::in_file(&weights_path, why));
        let (_, len) = offsets(&model);
        if bytes.len() != len {
            return refuse(format!("the file has {} bytes, and this network needs {len}", bytes.len()));
        }
        if !sha256(bytes).eq_ignore_ascii_case(&manifest.sha256) {
            return refuse(format!("its SHA-256 differs from the one in {MANIFEST}: the file was changed or damaged"));
        }
        let mut weights = vec![0.0; model.len];
        for (section, &offset) in model.sections().iter().zip(&manifest.offsets) {
            for (&index, &half) in section.indices.iter().zip(bytes[offset..].as_chunks().0) {
                weights[index] = f16::from_le_bytes(half).to_f32();
            }
        }
        if weights.iter().any(|weight| !weight.is_finite()) {
            return refuse("some weights are not finite".into());
        }
        Ok(Self { architecture, model, weights, domain: manifest.domain, notes: manifest.notes })
    }

    /// The manifest's text and the weights file.
    fn encode(&self) -> Result<(String, Vec<u8>)> {
        if self.weights.iter().any(|&weight| !f16::from_f32(weight).is_finite()) {
            bail!(
                "the fit has diverged: some weights are not finite in f16, so it is not saved; `reset`, with a lower `rate`"
            );
        }
        let (offsets, len) = offsets(&self.model);
        let mut bytes = vec![0; len];
        for (section, &offset) in self.model.sections().iter().zip(&offsets) {
            for (&index, half) in section.indices.iter().zip(bytes[offset..].as_chunks_mut().0) {
                *half = f16::from_f32(self.weights[index]).to_le_bytes();
            }
        }
        let described = Some(&self.architecture).filter(|&architecture| *architecture != Architecture::classic());
        let manifest = Manifest {
            schema: if described.is_some() { 2 } else { 1 },
            shape: self.model.shape(),
            offsets,
            sha256: sha256(&bytes),
            encoding: described.map(|architecture| architecture.encoding.clone()),
            activation: described.map(|architecture| architecture.activation),
            domain: self.domain.clone(),
            notes: self.notes.clone(),
        };
        let text = serde_json::to_string_pretty(&manifest).map_err(|error| Diagnostic::error(error.to_string()))?;
        Ok((text + "\n", bytes))
    }

    /// Writes a new folder, whole or not at all.
    pub fn save(&self, folder: &Path) -> Result<()> {
        let (manifest, weights) = self.encode()?;
        output::write_folder(folder, &[(MANIFEST.as_ref(), manifest.as_bytes()), (WEIGHTS.as_ref(), &weights)])
    }

    /// Saves it in `fits` under `prefix` and the next number, and gives its folder.
    pub fn save_numbered(&self, fits: &Path, prefix: &str) -> Result<PathBuf> {
        loop {
            let folder = next_folder(fits, prefix);
            match self.save(&folder) {
                // Another session has just taken the number.
                Err(_) if next_folder(fits, prefix) != folder => {}
                saved => return saved.map(|()| folder),
            }
        }
    }
}

impl Manifest {
    fn model(&self) -> Result<(Architecture, Model)> {
        check_domain(&self.domain)?;
        let inputs = self.domain.inputs.len();
        let architecture = match (self.schema, &self.encoding, self.activation, &self.shape[..]) {
            (1, ..) => Architecture { inputs, ..Architecture::classic() },
            (_, Some(encoding), Some(activation), [_, hidden @ .., _]) => {
                let hidden = hidden.iter().map(|&width| u32::try_from(width).unwrap_or(u32::MAX)).collect();
                Architecture { encoding: encoding.clone(), hidden, activation, inputs }
            }
            _ => bail!("schema 2 needs `encoding`, `activation` and a `shape` of three or more sizes"),
        };
        architecture.check().map_err(|(_, why)| Diagnostic::error(why))?;
        let model = Model::of_picture(&architecture);
        for (key, found, wanted) in
            [("shape", &self.shape, model.shape()), ("offsets", &self.offsets, offsets(&model).0)]
        {
            if *found != wanted {
                bail!("`{key}` must be {wanted:?} for this network");
            }
        }
        Ok((architecture, model))
    }
}

/// One past the highest number, so that a deleted one is not used again.
fn next_folder(fits: &Path, prefix: &str) -> PathBuf {
    let entries = std::fs::read_dir(fits).into_iter().flatten().flatten();
    let numbers = entries.filter_map(|entry| entry.file_name().to_str()?.strip_prefix(prefix)?.parse::<u32>().ok());
    fits.join(format!("{prefix}{:03}", u64::from(numbers.max().unwrap_or(0)) + 1))
}
