//! Teacher samples in a file: a numpy `.npz` archive.

use std::io::{Cursor, Read, Write};
use std::path::Path;

use serde::{Deserialize, Serialize};
use zip::write::SimpleFileOptions;

use super::{Origin, check_domain, check_schema, parse_json};
use crate::diagnostic::{Diagnostic, Result, bail};
use crate::files::{self, npy, output};
use crate::plan::{Choices, Coordinates, Domain, Size, Training, limits};
use crate::samples::{HELD_OUT_PER_SLICE, PoolShape, Samples};

const MANIFEST: &str = "capture.json";
/// x, y, the colour and the weight. The file has the other inputs once for each slice.
const STORED_ROW: usize = 6;

#[derive(Clone, Debug, PartialEq)]
pub struct Capture {
    pub samples: Samples,
    pub about: About,
}

/// The manifest's fields, but for the sizes of the arrays.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct About {
    /// The teacher's size.
    pub size: Size,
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
    #[serde(flatten)]
    about: About,
}

impl Capture {
    pub fn new(samples: Samples, size: Size, learner: Choices, domain: Domain, origin: Origin) -> Self {
        Self { samples, about: About { size, learner, domain, origin } }
    }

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
        let manifest = Manifest { schema: 1, slices, per_slice, about: self.about.clone() };
        let coordinates = |slice: u32| {
            let others = &self.samples.row(slice, 0).inputs[2..];
            std::array::from_fn(|n| others.get(n).copied().unwrap_or(0.0))
        };
        let coordinates: Vec<Coordinates> = (0..slices).map(coordinates).collect();
        let mut archive = zip::ZipWriter::new(Cursor::new(Vec::new()));
        archive.start_file(MANIFEST, SimpleFileOptions::default())?;
        serde_json::to_writer_pretty(&mut archive, &manifest)?;
        archive.start_file("slices.npy", SimpleFileOptions::default())?;
        archive
            .write_all(&[&npy::header("<f4", &[coordinates.len(), 5]), bytemuck::cast_slice(&coordinates)].concat())?;
        for (name, part) in
            [("training.npy", 0..per_slice), ("held_out.npy", per_slice..per_slice + HELD_OUT_PER_SLICE)]
        {
            archive.start_file(name, SimpleFileOptions::default())?;
            archive.write_all(&npy::header("<f4", &[coordinates.len(), part.len(), STORED_ROW]))?;
            for slice in 0..slices {
                let stored = |entry: u32| {
                    let row = self.samples.row(slice, entry);
                    [row.inputs[0], row.inputs[1], row.outputs[0], row.outputs[1], row.outputs[2], row.weight]
                };
                archive.write_all(bytemuck::cast_slice(&part.clone().map(stored).collect::<Vec<_>>()))?;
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
        check_schema(MANIFEST.as_ref(), &manifest, 1)?;
        let Manifest { slices, per_slice, about, .. } = parse_json(MANIFEST.as_ref(), &manifest)?;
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
        let coordinates = array("slices.npy", &[slices, 5])?;
        let training = array("training.npy", &[slices, per_slice, 6])?;
        let held_out = array("held_out.npy", &[slices, HELD_OUT_PER_SLICE, 6])?;
        let [training, held_out] = [&training, &held_out].map(|values| values.as_chunks::<STORED_ROW>().0);
        if training.iter().chain(held_out).any(|&[.., weight]| weight < 0.0) {
            bail!("some samples have a negative weight");
        }
        let shape = PoolShape { inputs: 3 + about.domain.inputs.len(), outputs: 3, slices, per_slice };
        let mut values = Vec::with_capacity(shape.len());
        let parts = training.chunks(per_slice as usize).zip(held_out.chunks(HELD_OUT_PER_SLICE as usize));
        for ((training, held_out), others) in parts.zip(coordinates.chunks(5)) {
            for stored in training.iter().chain(held_out) {
                values.extend(stored[..2].iter().chain(&others[..shape.inputs - 2]).chain(&stored[2..]));
            }
        }
        Ok(Self { samples: Samples { shape, values }, about })
    }
}
