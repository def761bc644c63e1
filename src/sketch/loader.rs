//! The steps of a load, in order.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use super::depth;
use super::dialect::{self, Translator};
use super::loaded::Sketch;
use super::lone;
use super::request::Request;
use super::teachers::{self, Lowering};
use crate::diagnostic::{Diagnostic, Result, bail};
use crate::files::{self, AssetCache, Files, Record, sha256};
use crate::graph::Flow;
use crate::nn::ShaderTarget;
use crate::passes::{self, LoadContext, LoadedPass};
use crate::plan::{CudaFile, PassKind, Plan, Resource};
use crate::script::{self, Script};
use crate::shader::Compiler;

/// Keeps between loads what need not be done again.
pub struct Loader {
    pub compiler: Arc<Compiler>,
    assets: AssetCache,
}

impl Loader {
    pub fn new(compiler: Arc<Compiler>) -> Self {
        Self { compiler, assets: AssetCache::default() }
    }

    /// Also gives the files that were read or missed, which matter most when the load fails.
    pub fn load(&mut self, request: &Request, target: ShaderTarget) -> (Result<Sketch>, Record) {
        let assets = std::mem::take(&mut self.assets);
        let files = Arc::new(Files::new(&request.folder(), &request.include_folders, assets));
        let sketch = self.load_from(&files, request, target).map_err(lone::blame_shader);
        self.assets = files.asset_cache();
        (sketch, files.record())
    }

    fn load_from(&self, files: &Arc<Files>, request: &Request, target: ShaderTarget) -> Result<Sketch> {
        let compiler = &*self.compiler;
        let entry = request.entry();
        let is_lone = files::extension(&entry) != "rhai";
        if CudaFile::of(&entry).is_some() {
            let why = "a CUDA kernel needs a script that binds its parameters; `pupil new DIR --from cuda` makes one";
            return Err(Diagnostic::in_file(&entry, why));
        }
        let main = match lone::script_for_assets(files, &entry, &request.more_images)? {
            Some(script) => script,
            None if is_lone => lone::script_for(compiler, files, &lone::read_shader(files, &entry)?)?,
            None => files.source(&entry)?,
        };
        let (script, mut plan) = Script::run(files, main)?;
        check_cuda_is_allowed(request, &plan)?;
        apply_request(request, &mut plan)?;

        let builder = PassBuilder { compiler, files, script: &script, target, is_lone };
        let Built { plan, passes, flow, warnings } = builder.build(&plan)?;
        let mut warnings = [files.warnings(), warnings].concat();
        depth::check(&plan, &flow)?;
        let teacher_passes = teacher_passes(&plan, &flow)?;
        let of_pictures =
            plan.learners().filter(|(_, learn)| learn.rows.is_none()).map(|(pass, _)| &teacher_passes[&pass]);
        warnings.extend(of_pictures.filter_map(|passes| dialect::feedback_warning(&plan, &flow, passes)));
        if plan.targets.is_empty() && plan.buffers.is_empty() && plan.show.is_none() {
            let why = "the sketch declares no target; start with `let out = target(\"out\");`";
            return Err(Diagnostic::in_file(&entry, why));
        }
        let warnings = warnings.into_iter().map(lone::blame_shader).collect();
        let record = files.record();
        Ok(Sketch {
            plan,
            passes,
            flow,
            teacher_passes,
            warnings,
            digest: digest(&record),
            record,
            target,
            script,
            files: files.clone(),
        })
    }
}

struct PassBuilder<'a> {
    compiler: &'a Compiler,
    files: &'a Files,
    script: &'a Script,
    target: ShaderTarget,
    is_lone: bool,
}

/// A plan with all of Pupil's own passes added, and every pass compiled.
struct Built {
    plan: Plan,
    passes: Vec<Box<dyn LoadedPass>>,
    flow: Flow,
    warnings: Vec<Diagnostic>,
}

impl PassBuilder<'_> {
    /// Only a compiled pass tells whether it has a picture for a learner's panels. If not, the next candidate is tried.
    fn build(&self, declared: &Plan) -> Result<Built> {
        let mut no_scenes = BTreeSet::new();
        loop {
            let mut plan = declared.clone();
            let mut warnings = Vec::new();
            let lowering =
                Lowering { compiler: self.compiler, files: self.files, no_scenes: &no_scenes, warnings: &mut warnings };
            let moved = lowering.lower(&mut plan)?;
            let passes = self.load_passes(&mut plan, &mut warnings)?;
            let flow = Flow::new(passes.iter().map(|pass| pass.usage()), plan.show);
            let no_scene = teachers::match_panels_to_scenes(&mut plan, &flow);
            match moved.iter().position(|&pass| Some(pass) == no_scene) {
                Some(pass) => no_scenes.insert(pass),
                None => return Ok(Built { plan, passes, flow, warnings }),
            };
        }
    }

    fn load_passes(&self, plan: &mut Plan, warnings: &mut Vec<Diagnostic>) -> Result<Vec<Box<dyn LoadedPass>>> {
        let Self { compiler, files, script, target, is_lone } = *self;
        let translations = Translator { compiler, files, script, is_lone, warnings }.translate_all(plan)?;
        let mut passes: Vec<Box<dyn LoadedPass>> = Vec::new();
        for (index, pass) in plan.passes.iter().enumerate() {
            let loaded = passes::load(&mut LoadContext {
                compiler,
                files,
                script,
                plan,
                target,
                pass,
                earlier: &passes,
                translation: translations.get(&index),
                fits_in_f32: false,
                is_replacing: false,
                earlier_loops: 0,
                watch: None,
                warnings,
            })?;
            passes.push(loaded);
        }
        Ok(passes)
    }
}

fn check_cuda_is_allowed(request: &Request, plan: &Plan) -> Result<()> {
    let kernel = plan.passes.iter().find(|pass| matches!(pass.kind, PassKind::Cuda(_)));
    let Some(pass) = kernel.filter(|_| !request.allows_cuda) else { return Ok(()) };
    Err(pass.site.key("shader").error(format!(
        "`{}` is CUDA code, which cannot be confined as shaders are; if you trust the sketch, add `--cuda`",
        pass.name
    )))
}

/// Puts the command line's choices in the place of the script's.
fn apply_request(request: &Request, plan: &mut Plan) -> Result<()> {
    if request.learn && plan.learners().next().is_none() {
        let Some(teacher) = default_teacher(plan) else { bail!("the sketch has no target to learn") };
        script::default_learner(plan, teacher)?;
    }
    for pass in &mut plan.passes {
        if let PassKind::Learn(learn) = &mut pass.kind {
            request.overrides.apply(&mut learn.choices);
            learn.backend = request.overrides.backend.unwrap_or(learn.backend);
            if learn.rows.is_none() {
                learn.domain.time = request.loop_seconds.map(|seconds| [0.0, seconds]).or(learn.domain.time);
            }
        }
    }
    Ok(())
}

/// The target that is shown; or else the one drawn to last, or the one declared last.
fn default_teacher(plan: &Plan) -> Option<usize> {
    if let Some(Resource::Target(shown)) = plan.show {
        return Some(shown);
    }
    let last_drawn = plan.draws().filter(|(_, draw)| !plan.is_sound_shader(draw)).last();
    last_drawn.map(|(_, draw)| draw.target()).or(plan.last_target())
}

fn teacher_passes(plan: &Plan, flow: &Flow) -> Result<BTreeMap<usize, BTreeSet<usize>>> {
    let mut all = BTreeMap::new();
    for (index, learn) in plan.learners() {
        let passes = flow.upstream(learn.feed(), index);
        if passes.is_empty() {
            let name = &plan.targets[learn.teacher].name;
            return Err(plan.passes[index].site.error(format!("no pass above this one writes the teacher `{name}`")));
        }
        all.insert(index, passes);
    }
    Ok(all)
}

fn digest(record: &Record) -> String {
    let mut digests: Vec<&str> = record.values().filter_map(|file| file.digest.as_deref()).collect();
    digests.sort_unstable();
    sha256(digests.concat().as_bytes())
}
