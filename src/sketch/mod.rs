//! Loads a folder: the script and its shaders, checked against each other. Nothing here needs a device.

mod bind;
mod dialect;
mod doubts;
mod flow;
mod hooks;
mod inputs;
mod learner;
mod lone;
mod loops;
mod memory;
mod program;
mod stages;
#[cfg(test)]
mod tests;

use std::path::{Path, PathBuf};
use std::sync::Arc;

use crate::diagnostic::{Diagnostic, Place, Result, bail, choices};
use crate::files::{self, Decoded, Files, Record, Role};
use crate::fit::Fit;
use crate::network::Network;
use crate::plan::limits::DeviceLimits;
use crate::plan::{Backend, Choices, Domain, Format, Moment, Params, PassKind, Plan, Recipe, Resource, Size, Value};
use crate::script::{self, Script};
use crate::shader::{Compiler, Translation};

pub use bind::Feed;
pub use flow::Flow;
pub use hooks::Hooks;
pub use inputs::{Packed, PassInputs, Sizes};
pub use learner::Teaching;
pub use program::Program;

pub const SCRIPT_NAME: &str = "sketch.rhai";

/// What to load, and what the command line puts in place of the script's choices.
#[derive(Clone, Debug, Default)]
pub struct Request {
    /// A folder, a script or a shader.
    pub path: PathBuf,
    pub include_folders: Vec<PathBuf>,
    /// Add a learner if there is none.
    pub learn: bool,
    pub loop_seconds: Option<f64>,
    pub overrides: Overrides,
}

#[derive(Clone, Copy, Debug, Default)]
pub struct Overrides {
    pub recipe: Option<Recipe>,
    pub batch: Option<u32>,
    pub seed: Option<u32>,
    pub backend: Option<Backend>,
}

impl Overrides {
    pub fn apply(&self, choices: &mut Choices) {
        choices.recipe = self.recipe.unwrap_or(choices.recipe);
        (choices.batch, choices.seed) = (self.batch.or(choices.batch), self.seed.or(choices.seed));
    }
}

impl Request {
    /// The script or shader that the load starts from. A folder that is missing for a moment is still a folder.
    pub fn entry(&self) -> PathBuf {
        let path = files::absolute(&self.path);
        let named_as_file = ["rhai", "frag", "glsl", "fs", "fsh"].contains(&files::extension(&path).as_str());
        if path.is_file() || named_as_file && !path.is_dir() { path } else { path.join(SCRIPT_NAME) }
    }

    pub fn folder(&self) -> PathBuf {
        self.entry().parent().map(Path::to_owned).unwrap_or_default()
    }

    /// What the sketch may read.
    pub fn files(&self) -> Files {
        Files::new(&self.folder(), &self.include_folders, Decoded::default())
    }

    /// Where fits are saved. A link there must not choose that for the user.
    pub fn fits_folder(&self) -> Result<PathBuf> {
        let fits = self.folder().join("fits");
        if fits.is_symlink() {
            let with_cure = |error: Diagnostic| format!("{}, or remove the link and save again", error.message);
            self.files().confine(&fits).map_err(|error| Diagnostic::in_file(&fits, with_cure(error)))?;
        }
        Ok(fits)
    }
}

/// What a pass needs beyond its declaration.
pub enum Loaded {
    Program(Box<Program>),
    Learn(Box<Teaching>),
    Frozen(Arc<Fit>),
}

impl Loaded {
    pub fn fingerprint(&self) -> Option<u64> {
        match self {
            Self::Program(program) => Some(program.fingerprint),
            _ => self.hooks().map(|hooks| hooks.fingerprint),
        }
    }

    pub fn hooks(&self) -> Option<&Hooks> {
        if let Self::Learn(teaching) = self { teaching.hooks.as_ref() } else { None }
    }

    /// Where each counted loop is, by its number.
    pub fn loops(&self) -> &[Option<Place>] {
        match self {
            Self::Program(program) => &program.loops,
            _ => self.hooks().map_or(&[], |hooks| &hooks.places),
        }
    }

    pub fn network(&self) -> Option<(&Network, &Domain)> {
        match self {
            Self::Program(_) => None,
            Self::Learn(teaching) => Some((&teaching.network, &teaching.domain)),
            Self::Frozen(fit) => Some((&fit.network, &fit.domain)),
        }
    }
}

pub struct Sketch {
    pub plan: Plan,
    /// One for each of the plan's passes.
    pub passes: Vec<Loaded>,
    pub flow: Flow,
    pub warnings: Vec<Diagnostic>,
    pub record: Record,
    pub limits: DeviceLimits,
    script: Script,
}

/// Keeps between loads what need not be done again.
pub struct Loader {
    pub compiler: Arc<Compiler>,
    decoded: Decoded,
}

/// What the steps of one load share.
struct Loading<'a> {
    compiler: &'a Compiler,
    files: &'a Files,
    script: &'a Script,
    plan: &'a Plan,
    limits: &'a DeviceLimits,
    /// Of the passes in other dialects, by index.
    translations: std::collections::BTreeMap<usize, Translation>,
    passes: Vec<Loaded>,
    warnings: Vec<Diagnostic>,
}

impl Loader {
    pub fn new(compiler: Arc<Compiler>) -> Self {
        Self { compiler, decoded: Decoded::default() }
    }

    /// Also gives the files that were read or missed, which matter most when the load fails.
    pub fn load(&mut self, request: &Request, limits: DeviceLimits) -> (Result<Sketch>, Record) {
        let files =
            Arc::new(Files::new(&request.folder(), &request.include_folders, std::mem::take(&mut self.decoded)));
        let sketch = self.load_from(&files, request, limits).map_err(lone::blame_shader);
        self.decoded = files.take_decoded();
        (sketch, files.record())
    }

    fn load_from(&self, files: &Arc<Files>, request: &Request, limits: DeviceLimits) -> Result<Sketch> {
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
            limits: &limits,
            translations,
            passes: Vec::new(),
            warnings: adopting.warnings,
        };
        for pass in &plan.passes {
            let loaded = match &pass.kind {
                PassKind::Learn(learn) => Loaded::Learn(Box::new(loading.teaching(pass, learn)?)),
                PassKind::Frozen(frozen) => Loaded::Frozen(Arc::new(
                    Fit::open_in_sketch(files, &frozen.folder).map_err(|error| error.or_at(&pass.site))?,
                )),
                _ => Loaded::Program(Box::new(loading.program(pass)?)),
            };
            loading.passes.push(loaded);
        }
        let Loading { passes, mut warnings, .. } = loading;
        let flow = Flow::new(&plan, &passes)?;
        warnings.extend(dialect::feedback_warnings(&plan, &flow));
        let warnings = warnings.into_iter().map(lone::blame_shader).collect();
        if plan.targets.is_empty() && plan.buffers.is_empty() && plan.show.is_none() {
            return Err(Diagnostic::in_file(
                &entry,
                "the sketch declares no target; start with `let out = target(\"out\");`",
            ));
        }
        let mut sketch = Sketch { plan, passes, flow, warnings, record: files.record(), limits, script };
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

impl Sketch {
    /// What the window shows unless told otherwise.
    pub fn shown(&self) -> Option<Resource> {
        let learner = self.plan.learners().next().map(|(_, learn)| Resource::Target(learn.output));
        let written = self
            .flow
            .passes
            .iter()
            .rev()
            .flat_map(|usage| &usage.writes)
            .find(|out| matches!(out, Resource::Target(_)));
        self.plan.show.or(learner).or(written.copied()).or(self.plan.targets.len().checked_sub(1).map(Resource::Target))
    }

    /// The pass of the learner whose output is `resource`.
    pub fn learner_of(&self, resource: Resource) -> Option<usize> {
        self.plan.learners().find(|(_, learn)| Resource::Target(learn.output) == resource).map(|(pass, _)| pass)
    }

    /// The learner that commands mean: the one shown, or else the first.
    pub fn main_learner(&self) -> Option<usize> {
        self.shown().and_then(|shown| self.learner_of(shown)).or(self.plan.learners().next().map(|(pass, _)| pass))
    }

    /// False only where training cannot change `resource`.
    pub fn depends_on_a_learner(&self, resource: Resource) -> bool {
        let read = |(pass, learn): (usize, &crate::plan::Learn)| {
            let elsewhere = self
                .flow
                .passes
                .iter()
                .enumerate()
                .any(|(other, usage)| other != pass && usage.reads.contains(&Resource::Weights(pass)));
            elsewhere
                || [Resource::Target(learn.output), Resource::Previous(learn.output)]
                    .iter()
                    .any(|&output| output == resource || self.flow.is_read(output))
        };
        self.plan.learners().any(read)
    }

    pub fn is_srgb(&self, resource: Resource) -> bool {
        match resource {
            Resource::Target(id) | Resource::Previous(id) => self.plan.targets[id].srgb,
            Resource::Image(id) => self.plan.images[id].srgb,
            _ => false,
        }
    }

    /// Checks a value for the param `name`.
    pub fn accept(&self, name: &str, value: &Value) -> Result<Value, String> {
        let names = self.plan.params.iter().map(|param| &param.name);
        let param = self.plan.params.iter().find(|param| param.name == name);
        param.ok_or_else(|| format!("the sketch has no param `{name}`; {}", choices(name, names)))?.accept(value)
    }

    /// Every param's value: what was set, where that still suits it, or else its default.
    pub fn params(&self, set: &Params) -> Params {
        let value = |param: &crate::plan::Param| set.get(&param.name).and_then(|value| param.accept(value).ok());
        self.plan
            .params
            .iter()
            .map(|param| (param.name.clone(), value(param).unwrap_or_else(|| param.default.clone())))
            .collect()
    }

    /// Runs every callback once, and gives the warnings that their results call for.
    pub fn rehearse(&self, moment: &Moment, window: Size) -> Result<Vec<Diagnostic>> {
        let (mut sizes, mut warnings) = (Sizes::new(&self.plan, window), Vec::new());
        for (id, target) in self.plan.targets.iter().enumerate() {
            let ([width, height], most) = (sizes.of_target(&self.plan, id), self.limits.image_side);
            if width.max(height) > most {
                return Err(target
                    .site
                    .key("size")
                    .error(format!("`size`: {width}×{height} is past the device's limit of {most} a side")));
            }
        }
        self.check_memory(window)?;
        for id in 0..self.plan.buffers.len() {
            self.buffer_data(id, moment, &mut sizes)?;
            let (buffer, most) = (&self.plan.buffers[id], self.limits.storage_bytes);
            if u64::from(sizes.lens[id]) * buffer.element.stride as u64 > most.into() {
                return Err(buffer.site.error(format!("the buffer is past the device's limit of {most} bytes")));
            }
        }
        for index in 0..self.passes.len() {
            self.iterations(index, moment, &sizes)?;
            let inputs = self.pass_inputs(index, moment, &sizes).map_err(lone::blame_shader)?;
            warnings.extend(self.grid_warning(index, &inputs, &sizes));
        }
        Ok(warnings)
    }

    /// Whether texture files, and nothing else, were saved since `earlier` was loaded.
    pub fn differs_only_in_textures(&self, earlier: &Sketch) -> bool {
        let mut changed =
            self.record.iter().filter(|(path, entry)| earlier.record.get(*path) != Some(entry)).peekable();
        changed.peek().is_some() && changed.all(|(_, seen)| seen.role == Role::Texture)
    }

    /// Points an error at the declaration of a pass.
    pub fn blame(&self, pass: usize, error: Diagnostic) -> Diagnostic {
        lone::blame_shader(error.or_at(&self.plan.passes[pass].site))
    }

    pub fn take_printed(&self) -> Vec<String> {
        self.script.take_printed()
    }
}

/// The format that a shader sees when it reads `resource`.
fn format_of(plan: &Plan, resource: Resource) -> Option<Format> {
    match resource {
        Resource::Target(id) | Resource::Previous(id) => Some(plan.targets[id].format),
        Resource::Image(_) => Some(Format::Rgba32f),
        _ => None,
    }
}
