//! Second compiles of a running sketch's passes, which give the value of an expression at a line in the place of colours.

use std::sync::Arc;

use super::dialect::Translator;
use super::loaded::Sketch;
use crate::diagnostic::{Diagnostic, Result, SourceFile, bail, shown};
use crate::files::extension;
use crate::passes::{self, LoadContext, LoadedPass};
use crate::plan::{Bound, PassKind, Plan, Resource, Sampling, Size, Sizes, Watched};
use crate::shader::watch::{self, Layout, Tap};
use crate::shader::{Compiler, compiler_name};

/// Each may cost a compile of its own.
const MOST_TAPS: usize = 12;
/// The least width of the rows in which the threads over a buffer are shown.
const ROW_WIDTH: u32 = 256;

/// What the user asks to see.
#[derive(Clone)]
pub struct WatchPoint {
    pub source: Arc<SourceFile>,
    pub line: u32,
    pub expression: String,
}

impl std::fmt::Display for WatchPoint {
    fn fmt(&self, out: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let name = self.source.path.file_name().unwrap_or_default().to_string_lossy();
        write!(out, "{} at {name}:{}", self.expression, self.line)
    }
}

/// The double of one of the sketch's passes.
pub struct WatchedPass {
    pub index: usize,
    /// The sketch's, with that pass changed.
    pub plan: Plan,
    pub loaded: Box<dyn LoadedPass>,
    ty: Watched,
}

pub struct Watch {
    pub point: WatchPoint,
    pub ty: Watched,
    /// One launch, or all draws into one target that come to the line; in the sketch's order.
    pub passes: Vec<WatchedPass>,
    /// What the first of them writes or runs over.
    domain: Option<Resource>,
}

impl Watch {
    /// Where passes into several targets have the line, it takes the last that the picture `viewed` comes from.
    pub fn compile(sketch: &Sketch, compiler: &Compiler, point: WatchPoint, viewed: &[Resource]) -> Result<Self> {
        let WatchPoint { source, line, .. } = &point;
        let name = shown(&source.path);
        if ["rhai", "slang", "cu", "cuh", "ptx"].contains(&extension(&source.path).as_str()) {
            bail!("only GLSL can be watched, and {name} is not");
        }
        let lines = source.text.lines().count();
        if !(1..=lines).contains(&(*line as usize)) {
            bail!("{name} has {lines} lines");
        }
        let mut taps = watch::taps_at(&source.text, *line);
        if taps.is_empty() {
            bail!("{name}:{line} is no line of a function");
        }
        taps.drain(..taps.len().saturating_sub(MOST_TAPS));
        let builder = Builder { sketch, compiler, point: &point };
        let mut passes: Vec<WatchedPass> = Vec::new();
        let mut failure = None;
        for index in candidates(sketch, source, viewed) {
            if passes.first().is_some_and(|first| !share_a_target(&sketch.plan, first.index, index)) {
                continue;
            }
            match builder.with_any_taps(index, &taps) {
                Ok(found) => passes.extend(found.filter(|found| passes.iter().all(|known| known.ty == found.ty))),
                Err(error) => failure = failure.or(Some(error)),
            }
        }
        passes.sort_by_key(|pass| pass.index);
        let Some(first) = passes.first() else {
            let unreached =
                "no fragment, compute or ray shader comes to it; is its function called, and outside any `#if`?";
            return Err(Diagnostic::error(format!(
                "`{}` at {name}:{line}: {}",
                point.expression,
                failure.map_or(unreached.into(), explain)
            )));
        };
        Ok(Self { ty: first.ty, domain: sketch.domain_of(first.index), point, passes })
    }

    /// Of its picture.
    pub fn size(&self, plan: &Plan, sizes: &Sizes) -> Size {
        match self.domain {
            Some(Resource::Buffer(id)) => {
                let width = sizes.lens[id].isqrt().max(ROW_WIDTH).min(sizes.lens[id]);
                [width, sizes.lens[id].div_ceil(width)]
            }
            domain => domain.map_or(sizes.window, |domain| sizes.of(plan, domain)),
        }
    }
}

/// The passes with code from `source`, the likeliest first.
fn candidates(sketch: &Sketch, source: &SourceFile, viewed: &[Resource]) -> Vec<usize> {
    let name = compiler_name(source);
    let has_source = |&index: &usize| {
        let pass = &sketch.plan.passes[index];
        let has_picture =
            pass.inputs.harness.as_ref().is_none_or(|harness| !harness.writes_rows) && pass.shaders().next().is_some();
        has_picture && sketch.passes[index].code().is_some_and(|code| code.files.contains(&name))
    };
    let in_view: Vec<usize> =
        viewed.iter().flat_map(|&picture| sketch.flow.upstream(picture, sketch.passes.len())).collect();
    let mut found: Vec<usize> = (0..sketch.passes.len()).rev().filter(has_source).collect();
    found.sort_by_key(|index| !in_view.contains(index));
    found
}

fn share_a_target(plan: &Plan, one: usize, other: usize) -> bool {
    match (&plan.passes[one].kind, &plan.passes[other].kind) {
        (PassKind::Draw(one), PassKind::Draw(other)) => one.target() == other.target(),
        _ => false,
    }
}

/// The compiler's place and words are about code that the user has not seen.
fn explain(error: Diagnostic) -> String {
    if error.message.contains("pupil_watch") {
        "only a float, int, uint or bool, or a vector of them, can be shown; pick a part, or convert it".into()
    } else {
        error.message
    }
}

struct Builder<'a> {
    sketch: &'a Sketch,
    compiler: &'a Compiler,
    point: &'a WatchPoint,
}

impl Builder<'_> {
    /// With as many of `taps` as have the expression in scope, with the type that it has at the last of those.
    fn with_any_taps(&self, index: usize, taps: &[Tap]) -> Result<Option<WatchedPass>> {
        let whole = self.with_taps(index, taps);
        if whole.is_ok() || taps.len() == 1 {
            return whole;
        }
        let alone = |tap: &Tap| Some((tap.clone(), self.with_taps(index, std::slice::from_ref(tap)).ok()??.ty));
        let good: Vec<(Tap, Watched)> = taps.iter().filter_map(alone).collect();
        let Some(&(_, ty)) = good.last() else { return whole };
        self.with_taps(index, &good.into_iter().filter(|(_, own)| *own == ty).map(|(tap, _)| tap).collect::<Vec<_>>())
    }

    /// `None` where the pass never comes to them.
    fn with_taps(&self, index: usize, taps: &[Tap]) -> Result<Option<WatchedPass>> {
        let Self { sketch, compiler, point } = *self;
        let edited = watch::with_taps(&point.source.text, taps, &point.expression);
        let files = &sketch.files.with_edit(SourceFile::new(point.source.path.clone(), edited));
        let mut plan = sketch.plan.clone();
        let pass = &mut plan.passes[index];
        pass.inputs.replace.clear();
        let layout = match (&pass.kind, sketch.domain_of(index)) {
            (PassKind::Draw(draw), _) if draw.mesh.is_none() && draw.vertex.is_none() => Layout::FullScreen,
            (PassKind::Draw(_), _) => Layout::Geometry,
            (_, Some(Resource::Buffer(_))) => Layout::InRows,
            _ => Layout::Threads,
        };
        if matches!(layout, Layout::Threads | Layout::InRows) {
            pass.inputs
                .bind
                .insert(watch::OUTPUT.into(), Bound { resource: Resource::Watch, sampling: Sampling::EXACT });
        }
        let script = &sketch.script;
        // The sketch's own load has given all warnings that are the user's.
        let warnings = &mut Vec::new();
        let translation =
            Translator { compiler, files, script, is_lone: false, warnings }.translate_again(&mut plan, index)?;
        let loaded = passes::load(&mut LoadContext {
            compiler,
            files,
            script,
            plan: &plan,
            target: sketch.target,
            pass: &plan.passes[index],
            earlier: &sketch.passes[..index],
            translation: translation.as_ref(),
            fits_in_f32: false,
            is_replacing: false,
            earlier_loops: 0,
            watch: Some(layout),
            warnings,
        })?;
        match loaded.code().map_or(&[][..], |code| &code.watched) {
            [] => Ok(None),
            &[ty, ref others @ ..] if others.iter().all(|other| *other == ty) => {
                Ok(Some(WatchedPass { index, plan, loaded, ty }))
            }
            _ => bail!("it has several types there"),
        }
    }
}
