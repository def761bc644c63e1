//! Loads a learner's `custom` file: its own loss or optimizer.

use std::path::Path;

use super::context::LoadContext;
use super::interface::Code;
use super::network::Hooks;
use super::program::{loops, stages};
use crate::diagnostic::{Diagnostic, Result, SourceFile, listed};
use crate::nn::glsl::Custom;
use crate::plan::fingerprint;
use crate::shader::{ADDED, Flag, Glsl, Stage, compiler_name, guard_loops};

/// A function that `custom` may define.
struct Hook {
    name: &'static str,
    signature: &'static str,
    /// Statements that check the signature and try the function.
    call: &'static str,
}

const HOOKS: [Hook; 3] = [
    Hook {
        name: "loss",
        signature: "float loss(vec3 predicted, vec3 wanted)",
        call: "sum += loss(predicted, wanted);",
    },
    Hook {
        name: "loss_gradient",
        signature: "vec3 loss_gradient(vec3 predicted, vec3 wanted)",
        call: "sum += loss_gradient(predicted, wanted).b;",
    },
    Hook {
        name: "optimize",
        signature: "float optimize(float weight, float gradient, inout vec2 moments, float rate, float step)",
        call: "vec2 moments = vec2(0); sum += optimize(predicted.r - 0.5, wanted.g - 0.5, moments, 0.01, 1.0);",
    },
];

impl Hook {
    /// Looks for its return type and name, where they do not declare a variable.
    fn is_defined_in(&self, code: &str) -> bool {
        let words: Vec<&str> =
            code.split(|c: char| c.is_whitespace() || c == '(').filter(|word| !word.is_empty()).collect();
        words.windows(3).any(|words| self.signature.starts_with(words[0]) && words[1] == self.name && words[2] != "=")
    }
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

pub fn load(context: &mut LoadContext, path: &Path) -> Result<(Hooks, Code)> {
    let source = context.files.source(path)?;
    let refusal = |why: String| Diagnostic::in_file(&source.path, why);
    let mut glsl = Glsl::new(source.clone(), Stage::Compute, Some(context.files));
    let code = code_of(&glsl.preprocess(context.compiler)?, &source);
    glsl.epilogue = "void main() {}".into();
    if !stages::compile(context, &glsl)?.interface().slots.is_empty() {
        return Err(refusal("this file may declare no uniforms or buffers".into()));
    }

    // Calls are added one at a time, so that a wrong signature is blamed on its own function.
    let mut calls = String::new();
    let mut trial = None;
    for hook in HOOKS.iter().filter(|hook| hook.is_defined_in(&code)) {
        calls += hook.call;
        glsl.epilogue = trial_main(&calls);
        let compiled = glsl.compile(context.compiler);
        trial = Some(compiled.map_err(|_| refusal(format!("`{}` must be `{}`", hook.name, hook.signature)))?.0);
    }
    let Some(mut trial) = trial else {
        return Err(refusal(format!("define at least one of {}", listed(HOOKS.map(|hook| hook.signature)))));
    };

    let complexity = trial.complexity();
    complexity.check().map_err(refusal)?;
    let loop_budget = context.loop_budget();
    let mut counted_loops = trial.counted_loops();
    let is_risky = !complexity.is_ordinary() || loop_budget == 0 && !counted_loops.is_empty();
    if loop_budget == 0 {
        counted_loops.clear();
    } else {
        guard_loops(&mut trial, loop_budget, Flag { binding: 1, word: context.index() as u32 }, |at, _| at);
    }
    let loops = loops::places_of(context.files, &counted_loops);
    let summary =
        Code { fingerprint: fingerprint(trial.stripped_words()), loops, is_risky, is_heavy: false, ..Code::default() };
    let [loss, loss_gradient, optimize] = HOOKS.map(|hook| hook.is_defined_in(&code));
    let custom = Custom { code, loss, loss_gradient, optimize };
    Ok((Hooks { custom, counted_loops, loop_budget, trial_kernel: trial.words() }, summary))
}

/// Preprocessed text, to go in front of a training kernel. Its `#line`s stay, so that its loops are known there.
fn code_of(expanded: &str, source: &SourceFile) -> String {
    let mut code = format!("#line 1 \"{}\"\n", compiler_name(source));
    for line in expanded.lines() {
        let start = line.trim_start();
        if !start.starts_with('#') || start.starts_with("#line") {
            code += line;
        }
        code.push('\n');
    }
    format!("{code}#line 1 \"{ADDED}\"\n")
}
