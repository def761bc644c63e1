//! Fits and captures on disk. `docs/formats.md` describes the files.

mod capture;
mod design;
pub mod function;
pub mod tensors;
#[cfg(test)]
mod tests;
mod weights_file;

use std::path::{Path, PathBuf};

use half::f16;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value, json};

use crate::diagnostic::{Diagnostic, Result, bail};
use crate::files::{self, Files, Role, decode_text, output, sha256};
use crate::nn::Model;
use crate::plan::{Activation, Architecture, Domain, Encoding, Named, Training, limits};

use crate::nn::ModelDesc;
use crate::plan::Signature;
use crate::samples::Scaling;
pub use capture::{About, Capture};
pub use design::Design;
use weights_file::Layout;

const MANIFEST: &str = "weights.json";
const WEIGHTS: &str = "weights.f16";
/// The start of the name of a fit that outlived its session.
pub const RESCUED: &str = "rescued-";

/// What a network stands for.
#[derive(Clone, Debug, PartialEq)]
pub enum Form {
    /// A colour from x, y, the parameter and the inputs of its `Domain`.
    Picture(Architecture),
    Function(Signature),
}

impl Form {
    fn layout<'a>(&self, model: &'a Model) -> Layout<'a> {
        match self {
            Self::Picture(_) => Layout::padded(model),
            Self::Function(_) => Layout::tight(model),
        }
    }

    /// As a shader calls it.
    pub fn signature(&self, domain: &Domain) -> Signature {
        match self {
            Self::Picture(_) => domain.signature(),
            Self::Function(signature) => signature.clone(),
        }
    }

    /// The scaling before any sample has been seen.
    pub fn first_scaling(&self) -> Scaling {
        match self {
            Self::Picture(_) => Scaling::default(),
            Self::Function(signature) => Scaling::declared(signature),
        }
    }
}

/// A trained network.
#[derive(Clone, Debug, PartialEq)]
pub struct Fit {
    pub form: Form,
    pub model: Model,
    /// In the model's flat layout, each exactly an f16.
    pub weights: Vec<f32>,
    /// A function has the default one, and a picture the default scaling.
    pub domain: Domain,
    pub scaling: Scaling,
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
    #[serde(default, skip_serializing_if = "Option::is_none")]
    function: Option<Signature>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    network: Option<ModelDesc>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    scaling: Option<Scaling>,
    #[serde(flatten)]
    domain: Domain,
    #[serde(flatten)]
    notes: Map<String, Value>,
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
    /// The `notes` of a fit that has just been trained for `steps` updates.
    pub fn notes_of(form: &Form, origin: &Origin, training: &Training, steps: u64) -> Map<String, Value> {
        let mut notes = json!({
            "sourceKind": "captured-module",
            "parameterRange": [-1, 1],
            "sourceShaderDigest": origin.digest,
            "fixedState": origin.note,
            "steps": steps,
            "seed": training.seed,
            "batchSize": training.batch,
            "recipe": training.recipe.name(),
        });
        let mut notes = notes.as_object_mut().map(std::mem::take).unwrap_or_default();
        if matches!(form, Form::Function(_)) {
            notes.retain(|key, _| !["sourceKind", "parameterRange", "recipe"].contains(&key.as_str()));
        }
        notes
    }

    pub fn signature(&self) -> Signature {
        self.form.signature(&self.domain)
    }

    /// The size of its weights file.
    pub fn weights_bytes(&self) -> usize {
        self.form.layout(&self.model).len
    }

    pub fn steps(&self) -> u64 {
        self.notes.get("steps").and_then(Value::as_u64).unwrap_or(0).min(u32::MAX.into())
    }

    /// How its numbers differ in meaning from those of a learner with this form and domain.
    pub fn difference_from(&self, form: &Form, domain: &Domain) -> Option<String> {
        match (&self.form, form) {
            (Form::Picture(_), Form::Picture(_)) => self.domain.difference_from(domain),
            (Form::Function(theirs), Form::Function(ours)) => theirs.difference_from(ours),
            (Form::Picture(_), _) => Some("the fit is of a target, and the learner's teacher is none".into()),
            (Form::Function(theirs), _) => {
                Some(format!("the fit is `{}`, but the learner has a target", theirs.declaration()))
            }
        }
    }

    /// Fails unless a learner with this network and these ranges can go on from the fit.
    pub fn check_suits(&self, form: &Form, model: &Model, domain: &Domain) -> Result<()> {
        let difference = self.difference_from(form, domain).or_else(|| {
            let [theirs, ours] = [&self.model, model].map(Model::describe);
            (self.model != *model).then(|| format!("the fit's network ({theirs}) is not the learner's ({ours})"))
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
        check_schema(&manifest_path, manifest, 3)?;
        let manifest: Manifest = parse_json(&manifest_path, manifest)?;
        let (form, model) = manifest.model().map_err(|error| Diagnostic::in_file(&manifest_path, error.message))?;
        let refuse = |why: String| Err(Diagnostic::in_file(&weights_path, why));
        let layout = form.layout(&model);
        let len = layout.len;
        if bytes.len() != len {
            return refuse(format!("the file has {} bytes, and this network needs {len}", bytes.len()));
        }
        if !sha256(bytes).eq_ignore_ascii_case(&manifest.sha256) {
            return refuse(format!("its SHA-256 differs from the one in {MANIFEST}: the file was changed or damaged"));
        }
        let weights = layout.decode(bytes);
        if weights.iter().any(|weight| !weight.is_finite()) {
            return refuse("some weights are not finite".into());
        }
        let scaling = manifest.scaling.filter(|_| manifest.schema == 3).unwrap_or_default();
        Ok(Self { form, model, weights, scaling, domain: manifest.domain, notes: manifest.notes })
    }

    /// The manifest's text and the weights file.
    fn encode(&self) -> Result<(String, Vec<u8>)> {
        if self.weights.iter().any(|&weight| !f16::from_f32(weight).is_finite()) {
            bail!(
                "the fit has diverged: some weights are not finite in f16, so it is not saved; `reset`, with a lower `rate`"
            );
        }
        let layout = self.form.layout(&self.model);
        let bytes = layout.encode(&self.weights);
        let (schema, described, signature) = match &self.form {
            Form::Picture(architecture) if *architecture == Architecture::classic() => (1, None, None),
            Form::Picture(architecture) => (2, Some(architecture), None),
            Form::Function(signature) => (3, None, Some(signature)),
        };
        let manifest = Manifest {
            schema,
            shape: self.model.shape(),
            offsets: layout.offsets,
            sha256: sha256(&bytes),
            encoding: described.map(|architecture| architecture.encoding.clone()),
            activation: described.map(|architecture| architecture.activation),
            function: signature.cloned(),
            network: signature.map(|_| self.model.desc.clone()),
            scaling: signature.map(|_| self.scaling.clone()),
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
    fn model(&self) -> Result<(Form, Model)> {
        check_domain(&self.domain)?;
        let (form, model) = if self.schema == 3 { self.function_model()? } else { self.picture_model()? };
        let offsets = form.layout(&model).offsets;
        for (key, found, wanted) in [("shape", &self.shape, model.shape()), ("offsets", &self.offsets, offsets)] {
            if *found != wanted {
                bail!("`{key}` must be {wanted:?} for this network");
            }
        }
        Ok((form, model))
    }

    fn function_model(&self) -> Result<(Form, Model)> {
        let (Some(signature), Some(desc), Some(scaling)) = (&self.function, &self.network, &self.scaling) else {
            bail!("schema 3 needs `function`, `network` and `scaling`")
        };
        signature.check().and(desc.check()).and_then(|()| scaling.check(signature)).map_err(Diagnostic::error)?;
        if (desc.inputs, desc.outputs) != (signature.inputs(), signature.outputs()) || self.domain != Domain::default()
        {
            bail!("the `network` must have the inputs and outputs of the `function`, and no others");
        }
        Ok((Form::Function(signature.clone()), Model::new(desc.clone())))
    }

    fn picture_model(&self) -> Result<(Form, Model)> {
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
        Ok((Form::Picture(architecture), model))
    }
}

/// One past the highest number, so that a deleted one is not used again.
fn next_folder(fits: &Path, prefix: &str) -> PathBuf {
    let entries = std::fs::read_dir(fits).into_iter().flatten().flatten();
    let numbers = entries.filter_map(|entry| entry.file_name().to_str()?.strip_prefix(prefix)?.parse::<u32>().ok());
    fits.join(format!("{prefix}{:03}", u64::from(numbers.max().unwrap_or(0)) + 1))
}
