//! A learner's `custom` file: its own loss or optimizer.

use std::sync::Arc;

use super::Loading;
use crate::diagnostic::{Diagnostic, Place, Result, SourceFile, listed};
use crate::nn::glsl::Custom;
use crate::plan::{Pass, fingerprint};
use crate::shader::{ADDED, Flag, Glsl, LoopLine, Stage, compiler_name};

/// Each function that `custom` may define, and a call that checks its signature and tries it.
const HOOKS: [(&str, &str, &str); 3] = [
    ("loss", "float loss(vec3 predicted, vec3 wanted)", "sum += loss(predicted, wanted);"),
    ("loss_gradient", "vec3 loss_gradient(vec3 predicted, vec3 wanted)", "sum += loss_gradient(predicted, wanted).b;"),
    (
        "optimize",
        "float optimize(float weight, float gradient, inout vec2 moments, float rate, float step)",
        "vec2 moments = vec2(0); sum += optimize(predicted.r - 0.5, wanted.g - 0.5, moments, 0.01, 1.0);",
    ),
];

pub struct Hooks {
    pub custom: Custom,
    /// The loops that are counted, in the order of their numbers, and where each is.
    pub lines: Vec<LoopLine>,
    pub places: Vec<Option<Place>>,
    pub loop_budget: u32,
    /// A kernel of one group that calls each function with likely values. It binds `TRIAL_BYTES`, then the loop flags.
    pub trial: Vec<u32>,
    /// As of a `Program`.
    pub is_unusual: bool,
    pub fingerprint: u64,
}

impl Hooks {
    pub const TRIAL_BYTES: u64 = 4 * 64;
}

fn trial_main(calls: &str) -> String {
    format!(
        "layout(local_size_x = 64) in; layout(binding = 0) buffer PupilSums {{ float pupil_sums[]; }};
        void main() {{
            uint n = gl_LocalInvocationIndex;
            vec3 predicted = fract(float(n) * vec3(0.618, 0.414, 0.732)) * 0.9 + 0.05, wanted = predicted.gbr;
            float sum = 0.0; {calls} pupil_sums[n] = sum;
        }}"
    )
}

impl Loading<'_> {
    pub(super) fn hooks(&mut self, pass: &Pass, source: Arc<SourceFile>) -> Result<Hooks> {
        let mut glsl = Glsl::new(source.clone(), Stage::Compute, Some(self.files));
        let (code, refusal) =
            (code_of(&glsl.preprocess(self.compiler)?, &source), |why: String| Diagnostic::in_file(&source.path, why));
        glsl.epilogue = "void main() {}".into();
        if !self.compile(&glsl)?.interface().slots.is_empty() {
            return Err(refusal("this file may declare no uniforms or buffers".into()));
        }
        let words: Vec<&str> =
            code.split(|c: char| c.is_whitespace() || c == '(').filter(|word| !word.is_empty()).collect();
        let (mut defined, mut calls, mut trial) = ([false; 3], String::new(), None);
        for ((name, signature, call), defined) in HOOKS.iter().zip(&mut defined) {
            *defined =
                words.windows(3).any(|three| three[1] == *name && three[2] != "=" && signature.starts_with(three[0]));
            if *defined {
                calls += call;
                glsl.epilogue = trial_main(&calls);
                let compiled = glsl.compile(self.compiler);
                trial = Some(compiled.map_err(|_| refusal(format!("`{name}` must be `{signature}`")))?.0);
            }
        }
        let Some(mut trial) = trial else {
            return Err(refusal(format!(
                "define at least one of {}",
                listed(HOOKS.map(|(_, signature, _)| signature))
            )));
        };
        let (weight, mut lines, loop_budget) = (trial.weight(), trial.counted_loops(), self.loop_budget(pass));
        weight.check().map_err(refusal)?;
        let is_unusual = !weight.is_ordinary() || loop_budget == 0 && !lines.is_empty();
        if loop_budget == 0 {
            lines.clear();
        } else {
            trial.guard_loops(loop_budget, Flag { binding: 1, word: self.passes.len() as u32 }, |at, _| at);
        }
        let [loss, loss_gradient, optimize] = defined;
        Ok(Hooks {
            custom: Custom { code, loss, loss_gradient, optimize },
            places: self.places_of(&lines),
            lines,
            loop_budget,
            trial: trial.words(),
            is_unusual,
            fingerprint: fingerprint(trial.stripped_words()),
        })
    }
}

/// Preprocessed text, to go in front of a training kernel. Its `#line`s stay, so that its loops are known there.
fn code_of(expanded: &str, source: &SourceFile) -> String {
    let own = format!("#line 1 \"{}\"", compiler_name(source));
    let is_kept = |line: &str| !line.trim_start().starts_with('#') || line.trim_start().starts_with("#line");
    let lines = expanded.lines().map(|line| if is_kept(line) { line } else { "" });
    let code: String = [&*own].into_iter().chain(lines).flat_map(|line| [line, "\n"]).collect();
    format!("{code}#line 1 \"{ADDED}\"\n")
}
