//! Teacher samples in a file: a numpy `.npz` archive.

use std::io::{Cursor, Read, Write};
use std::path::Path;

use serde::{Deserialize, Serialize};
use zip::write::SimpleFileOptions;

use super::{Origin, check_domain, check_schema, parse_json};
use crate::diagnostic::{Diagnostic, Result, bail};
use crate::files::{self, npy, output};
use crate::plan::{Choices, Coordinates, Domain, Signature, Size, Training, limits};
use crate::samples::{HELD_OUT_PER_SLICE, PoolShape, Samples, Scaling};

const MANIFEST: &str = "capture.json";

#[derive(Clone, Debug, PartialEq)]
pub struct Capture {
    pub samples: Samples,
    pub about: About,
}

/// The manifest's fields, but for the sizes of the arrays.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct About {
    /// The size of a teacher that is a target.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub size: Option<Size>,
    /// For any other teacher, in schema 2.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub function: Option<Signature>,
    /// What the sketch's learner chose, which training from the file follows by default.
    pub learner: Choices,
    #[serde(flatten)]
    pub domain: Domain,
    #[serde(flatten)]
    pub origin: Origin,
}

#[derive(Serialize, Deserialize)]
struct Manifest {
    schema: u64,
    slices: u32,
    #[serde(rename = "perSlice")]
    per_slice: u32,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    scaling: Option<Scaling>,
    #[serde(flatten)]
    about: About,
}

impl Capture {
    /// Whether `path` is a file that starts like a capture, or is named like one.
    pub fn is_at(path: &Path) -> bool {
        let mut start = [0; 2];
        let read = path.is_file() && std::fs::File::open(path).and_then(|mut file| file.read_exact(&mut start)).is_ok();
        read && &start == b"PK" || files::extension(path) == "npz"
    }

    pub fn save(&self, path: &Path) -> Result<()> {
        output::write_file(path, &self.encode().map_err(|why| Diagnostic::in_file(path, why))?)
    }

    pub(super) fn encode(&self) -> std::io::Result<Vec<u8>> {
        let PoolShape { slices, per_slice, .. } = self.samples.shape;
        let is_picture = self.about.function.is_none();
        let scaling = (!is_picture).then(|| self.samples.scaling.clone());
        let manifest =
            Manifest { schema: if is_picture { 1 } else { 2 }, slices, per_slice, scaling, about: self.about.clone() };
        let mut archive = zip::ZipWriter::new(Cursor::new(Vec::new()));
        archive.start_file(MANIFEST, SimpleFileOptions::default())?;
        serde_json::to_writer_pretty(&mut archive, &manifest)?;
        if is_picture {
            let coordinates = |slice: u32| {
                let others = &self.samples.row(slice, 0).inputs[2..];
                std::array::from_fn(|n| others.get(n).copied().unwrap_or(0.0))
            };
            let coordinates: Vec<Coordinates> = (0..slices).map(coordinates).collect();
            archive.start_file("slices.npy", SimpleFileOptions::default())?;
            archive.write_all(&npy::header("<f4", &[coordinates.len(), 5]))?;
            archive.write_all(bytemuck::cast_slice(&coordinates))?;
        }
        let inputs = if is_picture { 2 } else { self.samples.shape.inputs };
        let row_len = inputs + self.samples.shape.outputs + 1;
        for (name, part) in
            [("training.npy", 0..per_slice), ("held_out.npy", per_slice..per_slice + HELD_OUT_PER_SLICE)]
        {
            archive.start_file(name, SimpleFileOptions::default())?;
            archive.write_all(&npy::header("<f4", &[slices as usize, part.len(), row_len]))?;
            for slice in 0..slices {
                let mut stored: Vec<f32> = Vec::new();
                for row in part.clone().map(|entry| self.samples.row(slice, entry)) {
                    stored.extend(row.inputs[..inputs].iter().chain(row.outputs).chain([&row.weight]));
                }
                archive.write_all(bytemuck::cast_slice(&stored))?;
            }
        }
        Ok(archive.finish()?.into_inner())
    }

    pub fn open(path: &Path) -> Result<Self> {
        let bytes = files::read_limited(path, limits::ASSET_BYTES)?;
        Self::decode(&bytes)
            .map_err(|error| Diagnostic::in_file(path, format!("not a usable capture: {}", error.message)))
    }

    pub(super) fn decode(bytes: &[u8]) -> Result<Self> {
        let damaged = |why: zip::result::ZipError| Diagnostic::error(format!("it is cut short or damaged ({why})"));
        let mut archive = zip::ZipArchive::new(Cursor::new(bytes)).map_err(damaged)?;
        let mut member = |name: &str| {
            let mut content = Vec::new();
            let read = archive.by_name(name).and_then(|mut file| Ok(file.read_to_end(&mut content)?));
            read.map(|_| content).map_err(|why| Diagnostic::error(format!("{name}: {why}")))
        };
        let manifest = member(MANIFEST)?;
        check_schema(MANIFEST.as_ref(), &manifest, 2)?;
        let Manifest { slices, per_slice, about, schema, scaling } = parse_json(MANIFEST.as_ref(), &manifest)?;
        check_domain(&about.domain)?;
        about.learner.check(about.domain.inputs.len()).map_err(Diagnostic::error)?;
        if !(1..=Training::MOST_SLICES).contains(&slices) || !(1..=1 << 24).contains(&per_slice) {
            bail!("it must have 1 to {} slices of 1 to {} samples", Training::MOST_SLICES, 1 << 24);
        }
        let mut array = |name: &str, shape: &[u32]| {
            let shape: Vec<usize> = shape.iter().map(|&side| side as usize).collect();
            match npy::read_floats(&member(name)?, &shape) {
                Ok(values) if values.iter().all(|value| value.is_finite()) => Ok(values),
                Ok(_) => bail!("{name}: some values are not finite"),
                Err(why) => bail!("{name}: {why}"),
            }
        };
        let (shape, scaling) = match (schema, &about.function, scaling) {
            (1, None, _) => {
                (PoolShape { inputs: 3 + about.domain.inputs.len(), outputs: 3, slices, per_slice }, Scaling::default())
            }
            (2, Some(function), Some(scaling)) if about.domain == Domain::default() => {
                function.check().and_then(|()| scaling.check(function)).map_err(Diagnostic::error)?;
                (PoolShape { inputs: function.inputs(), outputs: function.outputs(), slices, per_slice }, scaling)
            }
            _ => bail!("schema 2, and only that, has `function` and `scaling`"),
        };
        // A picture's inputs after x and y are stored once for each slice.
        let shared = if schema == 1 { shape.inputs - 2 } else { 0 };
        let coordinates = if schema == 1 { array("slices.npy", &[slices, 5])? } else { vec![0.0; 5 * slices as usize] };
        let row_len = shape.row_len() - shared;
        let training = array("training.npy", &[slices, per_slice, row_len as u32])?;
        let held_out = array("held_out.npy", &[slices, HELD_OUT_PER_SLICE, row_len as u32])?;
        let mut values = Vec::with_capacity(shape.len());
        let parts =
            training.chunks(row_len * per_slice as usize).zip(held_out.chunks(row_len * HELD_OUT_PER_SLICE as usize));
        for ((training, held_out), others) in parts.zip(coordinates.chunks(5)) {
            for stored in training.chunks(row_len).chain(held_out.chunks(row_len)) {
                if stored[row_len - 1] < 0.0 {
                    bail!("some samples have a negative weight");
                }
                values.extend(stored[..2].iter().chain(&others[..shared]).chain(&stored[2..]));
            }
        }
        Ok(Self { samples: Samples { shape, values, scaling }, about })
    }
}
