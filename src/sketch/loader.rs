//! The steps of a load, in order.

use std::collections::BTreeMap;
use std::sync::Arc;

use super::{Flow, Loaded, Loading, Request, Sketch, dialect, fits, lone};
use crate::diagnostic::{Diagnostic, Result, bail};
use crate::files::{self, Decoded, Files, Record};
use crate::fit::Fit;
use crate::nn::ShaderTarget;
use crate::plan::{PassKind, Plan, Resource};
use crate::script::{self, Script};
use crate::shader::Compiler;

/// Keeps between loads what need not be done again.
pub struct Loader {
    pub compiler: Arc<Compiler>,
    decoded: Decoded,
}

impl Loader {
    pub fn new(compiler: Arc<Compiler>) -> Self {
        Self { compiler, decoded: Decoded::default() }
    }

    /// Also gives the files that were read or missed, which matter most when the load fails.
    pub fn load(&mut self, request: &Request, target: ShaderTarget) -> (Result<Sketch>, Record) {
        let files =
            Arc::new(Files::new(&request.folder(), &request.include_folders, std::mem::take(&mut self.decoded)));
        let sketch = self.load_from(&files, request, target).map_err(lone::blame_shader);
        self.decoded = files.take_decoded();
        (sketch, files.record())
    }

    fn load_from(&self, files: &Arc<Files>, request: &Request, target: ShaderTarget) -> Result<Sketch> {
        let entry = request.entry();
        let (main, is_lone) = (files.source(&entry)?, files::extension(&entry) != "rhai");
        let main = if is_lone { lone::script_for(&self.compiler, files, &main)? } else { main };
        let (script, mut plan) = Script::run(files, main)?;
        apply(request, &mut plan)?;
        let mut adopting =
            dialect::Adopting { compiler: &self.compiler, files, script: &script, is_lone, warnings: Vec::new() };
        let translations = adopting.adopt(&mut plan)?;
        let mut loading = Loading {
            compiler: &self.compiler,
            files,
            script: &script,
            plan: &plan,
            limits: &target.limits,
            target,
            arithmetic: BTreeMap::new(),
            fits_in_f32: false,
            translations,
            passes: Vec::new(),
            warnings: adopting.warnings,
        };
        for (index, pass) in plan.passes.iter().enumerate() {
            let loaded = match &pass.kind {
                PassKind::Learn(learn) => Loaded::Learn(Box::new(loading.teaching(pass, learn)?)),
                PassKind::Frozen(frozen) => Loaded::Frozen(Arc::new(
                    Fit::open_in_sketch(files, &frozen.folder).map_err(|error| error.or_at(&pass.site))?,
                )),
                _ => Loaded::Program(Box::new(loading.program_with_fits(pass)?)),
            };
            if let Some(backend) = pass.backend().filter(|_| plan.is_called(index)) {
                loading.arithmetic.insert(index, fits::arithmetic(&target, backend, &loaded));
            }
            loading.passes.push(loaded);
        }
        let Loading { passes, arithmetic, mut warnings, .. } = loading;
        let flow = Flow::new(&plan, &passes)?;
        warnings.extend(dialect::feedback_warnings(&plan, &flow));
        let warnings = warnings.into_iter().map(lone::blame_shader).collect();
        if plan.targets.is_empty() && plan.buffers.is_empty() && plan.show.is_none() {
            return Err(Diagnostic::in_file(
                &entry,
                "the sketch declares no target; start with `let out = target(\"out\");`",
            ));
        }
        let (record, limits) = (files.record(), target.limits);
        let mut sketch = Sketch { plan, passes, flow, warnings, record, limits, target, arithmetic, script };
        sketch.digest_teachers();
        Ok(sketch)
    }
}

fn apply(request: &Request, plan: &mut Plan) -> Result<()> {
    if request.learn && plan.learners().next().is_none() {
        let drawn = plan
            .passes
            .iter()
            .rev()
            .find_map(|pass| if let PassKind::Draw(draw) = &pass.kind { Some(draw.target) } else { None });
        let teacher = match plan.show {
            Some(Resource::Target(shown)) => Some(shown),
            _ => drawn.or(plan.targets.len().checked_sub(1)),
        };
        let Some(teacher) = teacher else { bail!("the sketch has no target to learn") };
        script::default_learner(plan, teacher)?;
    }
    for pass in &mut plan.passes {
        if let PassKind::Learn(learn) = &mut pass.kind {
            request.overrides.apply(&mut learn.choices);
            learn.backend = request.overrides.backend.unwrap_or(learn.backend);
            learn.domain.time = request.loop_seconds.map(|seconds| [0.0, seconds]).or(learn.domain.time);
        }
    }
    Ok(())
}
