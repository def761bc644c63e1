//! A fit for use outside Pupil: as a function in three languages, a Shadertoy shader, a web page or bare weights.
//!
//! `function` describes the fit once, as a `code::Program`, and each format spells that. `verdict` runs the result.

mod atlas;
mod code;
mod destination;
mod filtering;
mod function;
mod grid;
mod heading;
mod layers;
mod options;
mod page;
mod probes;
mod quantized;
mod rounding;
mod shipment;
mod storage;
#[cfg(test)]
mod tests;
mod verdict;
mod view;

use std::path::Path;

use serde_json::{Map, Value, json};

use crate::diagnostic::{Diagnostic, Result, shown};
use crate::files::{absolute, output};
use crate::fit::{Fit, tensors};
use crate::kernel::KernelContext;
use crate::plan::Named;
use destination::Destination;
pub use options::{Format, Options};
use shipment::Shipment;
use verdict::Verdict;

/// A difference past this share of the outputs' range gets a warning, unless `--error` sets the limit.
const NOTABLE_SHARE: f32 = 0.01;

/// For people, and as the fields that replies and events carry.
#[derive(Default)]
pub struct Report {
    pub lines: Vec<String>,
    pub fields: Map<String, Value>,
    pub warnings: Vec<Diagnostic>,
}

impl Report {
    fn add(&mut self, line: String, fields: Value) {
        self.lines.push(line);
        if let Value::Object(fields) = fields {
            self.fields.extend(fields);
        }
    }

    fn warn(&mut self, text: impl Into<String>) {
        self.warnings.push(Diagnostic::warning(text));
    }
}

/// Writes the export, and then runs it on the device that `open_device` gives. If that fails, the files still stand.
pub fn export(
    fit: &Fit,
    options: &Options,
    path: &Path,
    open_device: impl FnOnce() -> Result<KernelContext>,
) -> Result<Report> {
    let format = options.checked_format(path)?;
    let mut report = Report::default();
    let Some(language) = format.language() else {
        destination::check_replaceable(path)?;
        let bytes = tensors::encode(fit)?;
        output::write_file(path, &bytes)?;
        let fields = json!({ "format": format.name(), "path": absolute(path).to_string_lossy(), "bytes": bytes.len() });
        report.add(format!("wrote {}, {} bytes", shown(path), bytes.len()), fields);
        return Ok(report);
    };
    let shipment = Shipment::new(fit, options, format, language)?;
    let destination = Destination::new(path, &shipment);
    let text = shipment.text()?;
    destination.write(&text, shipment.png.as_deref())?;
    describe_files(&mut report, &shipment, &destination, &text);
    shipment.remarks.iter().for_each(|remark| report.warn(remark));

    if shipment.is_oversized {
        return Ok(report);
    }
    match open_device().and_then(|kernels| Verdict::of(&shipment, &kernels)) {
        Ok(verdict) => describe_verdict(&mut report, &shipment, &verdict),
        Err(error) if error.is_device_lost() => return Err(error),
        Err(error) => report.warn(format!("the export is written, but could not be run: {}", error.message)),
    }
    Ok(report)
}

fn describe_files(report: &mut Report, shipment: &Shipment, destination: &Destination, text: &str) {
    let declaration = shipment.declaration();
    let characters = text.chars().count();
    let fields = json!({
        "format": shipment.format.name(),
        "name": shipment.program.name,
        "declaration": declaration,
        "path": absolute(&destination.code).to_string_lossy(),
        "characters": characters,
        "bytes": text.len(),
    });
    report.add(format!("wrote {}, {characters} characters: `{declaration}`", shown(&destination.code)), fields);
    if let Some((path, (png, [width, height]))) =
        destination.texture.as_ref().zip(shipment.png.as_ref().zip(shipment.texture_size))
    {
        let on_device = 4 * width as usize * height as usize;
        let fields = json!({
            "texture": absolute(path).to_string_lossy(),
            "texture_device_bytes": on_device,
            "bytes": text.len() + png.len(),
        });
        let line = format!("wrote {}, {} bytes: {width}×{height}, {on_device} bytes on a GPU", shown(path), png.len());
        report.add(line, fields);
    }
}

fn describe_verdict(report: &mut Report, shipment: &Shipment, verdict: &Verdict) {
    let Verdict { difference, seconds, compile_seconds, device } = verdict;
    let points = probes::Probes::COUNT;
    let percent = 100.0 * difference.share;
    report.add(
        format!(
            "its largest difference from the fit, at {points} points, is {:.2e}: {percent:.3}% of the outputs' range",
            difference.largest
        ),
        json!({ "points": points, "max_difference": difference.largest, "max_difference_share": difference.share }),
    );
    let milliseconds = 1e3 * seconds;
    report.add(
        format!("on {device}, it compiles in {compile_seconds:.1} s, and 1920×1080 calls take {milliseconds:.3} ms"),
        json!({ "device": device, "compile_seconds": compile_seconds, "ms": milliseconds }),
    );
    if difference.share > shipment.options.error.unwrap_or(NOTABLE_SHARE) {
        let advice = if shipment.options.half { "; this fit needs full precision, so leave out --half" } else { "" };
        report.warn(format!("the export is up to {percent:.2}% of the outputs' range away from the fit{advice}"));
    }
}
