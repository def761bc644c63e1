//! Measures the fit of a teacher that writes its own rows: on fresh points, and in the pass that calls it.

use serde_json::{Map, Value, json};

use super::tally::Tally;
use super::{Report, best_seconds, psnr, verdict};
use crate::diagnostic::{Result, bail};
use crate::engine::frames::Engine;
use crate::engine::learner::Learner;
use crate::engine::renderer::Renderer;
use crate::engine::sampler::read_rows;
use crate::fit::Fit;
use crate::gpu::{Commands, Span};
use crate::kernel::KernelContext;
use crate::nn::cpu;
use crate::plan::{FrameInputs, Kind, Placement, Resource, RowRequest, Rows, Signature, Teacher};
use crate::samples::Comparer;

/// Slices of fresh points, and the first of their keys, which training does not reach.
const SLICES: u32 = 4;
pub const FRESH_KEY: u32 = 1 << 31;

/// How many slices are measured. Images take as many as have every texel.
pub fn fresh_slices(signature: &Signature) -> u32 {
    signature.texel_rounds().unwrap_or(SLICES)
}

pub fn measure(engine: &mut Engine, index: usize, inputs: &FrameInputs) -> Result<Report> {
    engine.with_commands(|engine, commands| {
        let learner = &engine.learners[index];
        let Some(rows) = &learner.learn.rows else { bail!("`{}` learns a picture", learner.name) };
        let fit = learner.fit(commands)?;
        let kernels = &engine.context.kernels;
        let mut meter = Meter {
            kernels,
            renderer: &mut engine.renderer,
            learner,
            rows,
            fit,
            inputs,
            lines: Vec::new(),
            fields: Map::new(),
        };
        meter.errors(commands)?;
        meter.times(commands)?;
        Ok(Report { text: meter.lines.join("\n"), fields: meter.fields.into() })
    })
}

struct Meter<'a> {
    kernels: &'a KernelContext,
    renderer: &'a mut Renderer,
    learner: &'a Learner,
    rows: &'a Rows,
    fit: Fit,
    inputs: &'a FrameInputs,
    lines: Vec<String>,
    fields: Map<String, Value>,
}

impl Meter<'_> {
    fn report(&mut self, line: String, fields: Value) {
        self.lines.push(line);
        if let Value::Object(fields) = fields {
            self.fields.extend(fields);
        }
    }

    fn tally(&mut self, commands: &mut Commands, placement: Placement, slices: u32) -> Result<Tally> {
        let signature = &self.rows.signature;
        let teacher = (self.learner.pass, self.learner.learn.feed());
        let fit = &self.fit;
        let mut tally = Tally::default();
        for key in FRESH_KEY..FRESH_KEY + slices {
            let values = read_rows(commands, self.renderer, teacher, self.inputs, RowRequest { key, placement })?;
            tally.add_rows(signature, &values, |points| {
                fit.evaluate(points, |scaled| Ok(cpu::evaluate(&fit.model, &fit.weights, scaled)))
            })?;
        }
        if tally.points == 0 {
            bail!("the teacher gives no finite samples, so there is nothing to measure");
        }
        Ok(tally)
    }

    fn errors(&mut self, commands: &mut Commands) -> Result<()> {
        let signature = &self.rows.signature;
        let network = self.fit.model.describe();
        let bytes = self.fit.weights_bytes();
        let declaration = signature.declaration();
        self.report(
            format!("`{declaration}` as {network}, {bytes} bytes"),
            json!({ "network": network, "bytes": bytes, "signature": declaration }),
        );

        let tally = self.tally(commands, Placement::Even, fresh_slices(signature))?;
        let count = tally.points;
        let [mse, mean, relative] = [tally.squared, tally.absolute, tally.relative].map(|sum| tally.mean(sum));
        let place = match signature.kind {
            Kind::Textures { .. } => format!("all {count} texels: PSNR {:.1} dB,", psnr(mse)),
            Kind::Samples => format!("{count} samples:"),
            Kind::Function | Kind::Distance => format!("{count} fresh points:"),
        };
        self.report(
            format!("on {place} MSE {mse:.2e}, mean error {mean:.2e}, relative {:.2}%", 100.0 * relative),
            json!({ "points": count, "mse": mse, "psnr": psnr(mse), "mean_error": mean, "relative_error": relative }),
        );
        self.worst(&tally);
        if signature.kind == Kind::Distance {
            let on_surface = self.tally(commands, Placement::OnSurface, 1)?;
            let surface = on_surface.mean(on_surface.absolute);
            let iou = tally.iou();
            let inside = iou.map_or("no point lies inside".into(), |iou| format!("IoU of the insides {iou:.4}"));
            self.report(
                format!("on the surface: mean error {surface:.2e}; {inside}"),
                json!({ "surface_error": surface, "iou": iou }),
            );
        }
        Ok(())
    }

    fn worst(&mut self, tally: &Tally) {
        let signature = &self.rows.signature;
        let Some((error, point)) = &tally.worst else { return };
        let mut texts = Vec::new();
        let mut values = Map::new();
        for argument in signature.arguments() {
            let value = &point[argument.inputs()];
            let components: Vec<String> = value.iter().map(|component| format!("{component:.4}")).collect();
            let is_scalar = value.len() == 1;
            let text = if is_scalar { components.concat() } else { format!("({})", components.join(", ")) };
            texts.push(format!("{} = {text}", argument.name));
            values.insert(argument.name.into(), if is_scalar { json!(value[0]) } else { json!(value) });
        }
        let line = format!("largest error {error:.2e}, at {}", texts.join(", "));
        self.report(line, json!({ "max_error": error, "max_error_at": values }));
    }

    /// The time of the last pass that writes `target`, by itself.
    fn seconds(
        &mut self,
        commands: &mut Commands,
        pass: usize,
        target: Resource,
        calls_originals: bool,
    ) -> Result<f64> {
        let plan = self.renderer.plan_replay(target, &FrameInputs { calls_originals, ..self.inputs.clone() })?;
        // A driver may compile the pass on its first run.
        self.renderer.time_passes(commands, &plan, target)?;
        best_seconds(commands, Span::Pass(pass), |commands| self.renderer.time_passes(commands, &plan, target))
    }

    fn times(&mut self, commands: &mut Commands) -> Result<()> {
        let sketch = self.renderer.sketch.clone();
        let panels = [self.learner.teacher(), self.learner.output()];
        let (what, runs) = match (self.rows.scene, panels.map(|panel| sketch.flow.writers(panel).last())) {
            (Some(scene), _) => (
                format!("`{}`", sketch.plan.passes[scene.pass].name),
                [(scene.pass, Resource::Target(scene.target)); 2],
            ),
            // The other teachers' views are not code that the fit would replace.
            (_, [Some(one), Some(other)])
                if matches!(self.rows.teacher, Teacher::Function(_) | Teacher::DistanceFunction(_)) =>
            {
                ("its view".into(), [(one, panels[0]), (other, panels[1])])
            }
            _ => return Ok(()),
        };
        // Feedback cannot be run twice in a frame.
        if sketch.flow.carried.contains(&runs[0].1) {
            self.lines.push(format!(
                "{what} steps feedback, so it cannot be timed apart; `swap` and the console's times compare it"
            ));
            return Ok(());
        }
        let teacher = self.seconds(commands, runs[0].0, runs[0].1, true)?;
        let fit = self.seconds(commands, runs[1].0, runs[1].1, false)?;
        let [teacher_ms, fit_ms] = [teacher, fit].map(|seconds| 1e3 * seconds);
        self.report(
            format!(
                "{what} takes {teacher_ms:.3} ms with the function and {fit_ms:.3} ms with the fit: {}",
                verdict(teacher, fit)
            ),
            json!({ "teacher_ms": teacher_ms, "fit_ms": fit_ms }),
        );
        if self.rows.scene.is_some() {
            self.compare_scene(commands, &what)?;
        }
        Ok(())
    }

    fn compare_scene(&mut self, commands: &mut Commands, what: &str) -> Result<()> {
        let panels = [self.learner.teacher(), self.learner.output()];
        self.renderer.show_scenes(commands, self.inputs, &panels)?;
        let [original, replaced] =
            panels.map(|panel| self.renderer.store.object(panel).and_then(|object| object.image().cloned()));
        let channels = self.renderer.sketch.plan.format_of(panels[0]).map_or(3, |format| format.channels());
        // It fails for a target whose alpha is data, which has no error as a picture.
        if let Ok(compared) = Comparer::new(self.kernels, 0.0, channels)?.compare(commands, &original?, &replaced?) {
            let psnr = psnr(compared.mse);
            self.report(
                format!("with the fit, {what} is at {psnr:.1} dB against the original"),
                json!({ "scene_psnr": psnr }),
            );
        }
        Ok(())
    }
}
