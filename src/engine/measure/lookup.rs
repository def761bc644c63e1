//! What a plain lookup texture would give in the bytes of a fit, since that is sometimes the better choice.

use std::f32::consts::TAU;

use serde_json::json;

use super::function::{FRESH_KEY, fresh_slices};
use super::lookup_table::{Depth, LookupTable, size_within};
use super::tally::Tally;
use super::{Report, psnr};
use crate::diagnostic::Result;
use crate::engine::frames::Engine;
use crate::engine::learner::Learner;
use crate::engine::renderer::Renderer;
use crate::engine::sampler::read_rows;
use crate::files::Pixels;
use crate::gpu::Commands;
use crate::plan::{Coordinates, FrameInputs, Kind, Placement, Range, RowRequest, Signature, Size};
use crate::samples::picture::unseen_coordinates;
use crate::samples::rows::is_usable;

/// The numbers of slices that a picture's table may have along the parameter. Each divides the range as the last does.
const DEPTHS: [u32; 5] = [1, 2, 3, 5, 9];
/// About so many pixels of a picture are looked at, unless the table has too many texels for that.
const PIXELS: usize = 1 << 15;
/// The longest side that every device's textures may have.
const LONGEST_SIDE: u32 = 4096;

/// Adds a line to a fit's `report`, where a texture can have the teacher's inputs.
pub fn add_lookup(report: &mut Report, engine: &mut Engine, index: usize, inputs: &FrameInputs) -> Result<()> {
    let found = engine.with_commands(|engine, commands| {
        let learner = &engine.learners[index];
        let bytes = learner.fit(commands)?.weights_bytes();
        let mut rival = Rival { commands, renderer: &mut engine.renderer, learner, inputs, bytes };
        match learner.learn.rows.as_ref().map(|rows| &rows.signature) {
            None => rival.of_picture(),
            Some(signature) => match signature.kind {
                Kind::Textures { size, .. } => rival.of_images(signature, size).map(Some),
                Kind::Function | Kind::Distance => rival.of_function(signature),
                Kind::Samples => Ok(None),
            },
        }
    })?;
    let Some(found) = found else { return Ok(()) };
    let fits = report.fields[found.judged_by].as_f64().unwrap_or(f64::INFINITY);
    let is_better = found.surface_error.unwrap_or(found.mse) < fits;
    let error = match found.surface_error {
        Some(surface) => format!("a mean error of {surface:.2e} on the surface"),
        None => format!("MSE {:.2e} ({:.1} dB)", found.mse, psnr(found.mse)),
    };
    let winner = if is_better { "the texture" } else { "the fit" };
    report.text += &format!("\na lookup texture of the same bytes, {}, gives {error}: {winner} is closer", found.text);
    report.fields["lookup"] = json!({
        "size": found.size,
        "bits": 8 * found.depth.bytes(),
        "mse": found.mse,
        "psnr": psnr(found.mse),
        "surface_error": found.surface_error,
        "is_closer": is_better,
    });
    Ok(())
}

struct Findings {
    text: String,
    size: Vec<u32>,
    depth: Depth,
    mse: f64,
    surface_error: Option<f64>,
    /// The field of the fit's report that was measured in the same way.
    judged_by: &'static str,
}

impl Findings {
    fn new(table: &LookupTable, dimensions: usize, depth: Depth, mse: f64, judged_by: &'static str) -> Self {
        let text = table.describe(dimensions, depth);
        Self { text, size: table.size[..dimensions].into(), depth, mse, surface_error: None, judged_by }
    }
}

struct Rival<'a> {
    commands: &'a mut Commands,
    renderer: &'a mut Renderer,
    learner: &'a Learner,
    inputs: &'a FrameInputs,
    bytes: usize,
}

impl Rival<'_> {
    fn rows(&mut self, key: u32, placement: Placement) -> Result<Vec<f32>> {
        let teacher = (self.learner.pass, self.learner.learn.feed());
        read_rows(self.commands, self.renderer, teacher, self.inputs, RowRequest { key, placement })
    }

    /// On the same points as the fit.
    fn tally(
        &mut self,
        signature: &Signature,
        table: &LookupTable,
        placement: Placement,
        slices: u32,
    ) -> Result<Tally> {
        let mut tally = Tally::default();
        for key in FRESH_KEY..FRESH_KEY + slices {
            tally.add_rows(signature, &self.rows(key, placement)?, |points| {
                let mut found = Vec::new();
                points.chunks(signature.inputs()).for_each(|point| table.read(place_of(signature, point), &mut found));
                Ok(found)
            })?;
        }
        Ok(tally)
    }

    /// The teacher's own values at the texels, in 16 bits.
    fn of_function(&mut self, signature: &Signature) -> Result<Option<Findings>> {
        let arguments = signature.arguments();
        let dimensions = signature.inputs() - arguments.iter().filter(|argument| argument.range.is_unit()).count();
        if dimensions > 3 {
            return Ok(None);
        }
        let allowed = self.bytes / (Depth::Half.bytes() * signature.outputs());
        let fitting = (2..=LONGEST_SIDE).take_while(|&side| (side as usize).pow(dimensions as u32) <= allowed);
        let side = fitting.last().unwrap_or(2);
        let size = std::array::from_fn(|axis| if axis < dimensions { side } else { 1 });
        let mut table = LookupTable::new(size, [true; 3], signature.outputs());
        let mut first = 0;
        while first < side.pow(dimensions as u32) {
            let rows = self.rows(first, Placement::Lattice(side))?;
            for row in rows.chunks(signature.inputs() + signature.outputs() + 1) {
                if is_usable(row) {
                    table.add_to(first as usize, &row[signature.inputs()..][..signature.outputs()]);
                }
                first += 1;
            }
        }
        table.finish(Depth::Half);
        let tally = self.tally(signature, &table, Placement::Even, fresh_slices(signature))?;
        let mut findings = Findings::new(&table, dimensions, Depth::Half, tally.mean(tally.squared), "mse");
        if signature.kind == Kind::Distance {
            let on_surface = self.tally(signature, &table, Placement::OnSurface, 1)?;
            findings.surface_error = Some(on_surface.mean(on_surface.absolute));
            findings.judged_by = "surface_error";
        }
        Ok(Some(findings))
    }

    /// The same images, scaled down. Mip levels take a quarter of the bytes.
    fn of_images(&mut self, signature: &Signature, size: Size) -> Result<Findings> {
        let [inputs, outputs] = [signature.inputs(), signature.outputs()];
        let slices = fresh_slices(signature);
        let some = self.rows(FRESH_KEY, Placement::Even)?;
        let depth =
            Depth::for_values(some.chunks(inputs + outputs + 1).flat_map(|row| &row[inputs..][..outputs]).copied());
        let bytes = if inputs == 3 { self.bytes * 3 / 4 } else { self.bytes };
        let [width, height] = size_within(bytes / (depth.bytes() * outputs), size);
        let mut table = LookupTable::new([width, height, 1], [false; 3], outputs);
        for key in FRESH_KEY..FRESH_KEY + slices {
            for row in self.rows(key, Placement::Even)?.chunks(inputs + outputs + 1).filter(|row| is_usable(row)) {
                table.add(place_of(signature, row), &row[inputs..][..outputs]);
            }
        }
        table.finish(depth);
        let tally = self.tally(signature, &table, Placement::Even, slices)?;
        Ok(Findings::new(&table, 2, depth, tally.mean(tally.squared), "mse"))
    }

    /// The teacher's picture at these coordinates.
    fn picture(&mut self, coordinates: Coordinates) -> Result<Slice> {
        let learner = self.learner;
        let plan =
            self.renderer.plan_teacher(learner.pass, &learner.learn.domain.inputs_at(coordinates, self.inputs))?;
        let image = self.renderer.replay(self.commands, &plan, learner.teacher())?.image()?.clone();
        let copy = self.commands.read_image(&image, [0, 0], image.size)?;
        self.commands.flush()?;
        let pixels = Pixels::image(image.size, image.format.layout(), copy.read(), false);
        Ok(Slice { pixels, size: image.size, depth: 0.5 + 0.5 * coordinates[0] })
    }

    /// The best of several shapes, from a flat picture to one with many slices, at parameters that the fit never saw.
    fn of_picture(&mut self) -> Result<Option<Findings>> {
        if !self.learner.learn.domain.inputs.is_empty() {
            return Ok(None);
        }
        let channels = self.learner.channels.min(3);
        let middle = self.picture([0.0; 5])?;
        let size = middle.size;
        let depth = Depth::for_values(middle.samples(PIXELS).into_iter().flat_map(|(_, colour)| colour));
        let mut tables = DEPTHS.map(|slices| {
            let [width, height] = size_within(self.bytes / (depth.bytes() * channels * slices as usize), size);
            LookupTable::new([width, height, slices], [false, false, true], channels)
        });
        let gaps = DEPTHS[DEPTHS.len() - 1] - 1;
        for slice in 0..=gaps {
            let picture = self.picture([2.0 * slice as f32 / gaps as f32 - 1.0, 0.0, 0.0, 0.0, 0.0])?;
            let has_slice = |table: &&mut LookupTable| match table.size[2] - 1 {
                0 => 2 * slice == gaps,
                own_gaps => (slice * own_gaps).is_multiple_of(gaps),
            };
            for table in tables.iter_mut().filter(has_slice) {
                let samples = picture.samples(PIXELS.max(4 * (table.size[0] * table.size[1]) as usize));
                samples.iter().for_each(|(place, colour)| table.add(*place, &colour[..channels]));
            }
        }
        tables.iter_mut().for_each(|table| table.finish(depth));
        let unseen = unseen_coordinates(&self.learner.desc.training, 0);
        let mut errors = [0.0; DEPTHS.len()];
        for &coordinates in &unseen {
            let samples = self.picture(coordinates)?.samples(PIXELS);
            for (error, table) in errors.iter_mut().zip(&tables) {
                *error += mse_of(table, &samples, channels) / unseen.len() as f64;
            }
        }
        let best = errors.into_iter().zip(&tables).min_by(|one, other| one.0.total_cmp(&other.0));
        Ok(best
            .map(|(mse, table)| Findings::new(table, if table.size[2] == 1 { 2 } else { 3 }, depth, mse, "unseen_mse")))
    }
}

/// A place in a table, and the colour there.
type Sample = ([f32; 3], [f32; 3]);

/// A teacher's picture at one parameter.
struct Slice {
    pixels: Pixels,
    size: Size,
    /// Its place along a table's third axis.
    depth: f32,
}

impl Slice {
    /// The finite ones of at least `count` pixels that are spread evenly, or of all.
    fn samples(&self, count: usize) -> Vec<Sample> {
        let [width, height] = self.size.map(|side| side as usize);
        let stride = (width * height / count).isqrt().max(1);
        let along = |side: usize| (stride.min(side) / 2..side).step_by(stride);
        let centre = |at: usize, side: usize| (at as f32 + 0.5) / side as f32;
        let sample = |(x, y): (usize, usize)| {
            let mut colour = [0.0; 3];
            colour.iter_mut().zip(self.pixels.value(y * width + x)).for_each(|(to, from)| *to = from as f32);
            ([centre(x, width), centre(y, height), self.depth], colour)
        };
        let places = along(height).flat_map(|y| along(width).map(move |x| (x, y)));
        places.map(sample).filter(|(_, colour)| colour.iter().all(|channel| channel.is_finite())).collect()
    }
}

fn mse_of(table: &LookupTable, samples: &[Sample], channels: usize) -> f64 {
    let mut found = Vec::new();
    samples.iter().for_each(|(place, _)| table.read(*place, &mut found));
    let wanted = samples.iter().flat_map(|(_, colour)| &colour[..channels]);
    found.iter().zip(wanted).map(|(found, wanted)| f64::from(found - wanted).powi(2)).sum::<f64>()
        / found.len().max(1) as f64
}

/// Where a point is in a table. A direction is its height and its angle about y, as `pupil_direction_above` draws it.
fn place_of(signature: &Signature, point: &[f32]) -> [f32; 3] {
    let mut place = [0.0; 3];
    let mut axes = place.iter_mut();
    let mut put = |along: f32| axes.next().map(|axis| *axis = along);
    for argument in signature.arguments() {
        let value = &point[argument.inputs()];
        if let Range::Box { low, high } = argument.range {
            for (value, (low, high)) in value.iter().zip(low.iter().zip(high)) {
                put((value - low) / (high - low));
            }
        } else if let &[x, y, z] = value {
            put(if *argument.range == Range::Hemisphere { y } else { 0.5 + 0.5 * y });
            put((z.atan2(x) / TAU).rem_euclid(1.0));
        }
    }
    place
}
