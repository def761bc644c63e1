//! Compiles one stage of a pass, whatever its language. Errors point at the option `key`, which names the file.

use std::path::Path;

use crate::diagnostic::{Diagnostic, Result, choices};
use crate::files::{Role, extension};
use crate::fit::Form;
use crate::nn::Function;
use crate::passes::context::LoadContext;
use crate::passes::{fits, replace};
use crate::plan::{Pass, limits};
use crate::shader::{Edit, Glsl, Module, Stage, compile_slang, watch, zero_variables};

/// No shader of a user's has this binding, and all are renumbered afterwards.
const FIT_BINDING: u32 = 1000;

pub fn load(context: &mut LoadContext, key: &str, path: &Path, stage: Stage) -> Result<Module> {
    match glsl(context, key, path, stage)? {
        Some(glsl) => compile(context, &glsl),
        None => load_other_language(context, key, path, stage, None),
    }
}

/// The source with the pass's `defines`, fits and harness. `None` for a shader that is not GLSL.
pub fn glsl<'a>(context: &LoadContext<'a>, key: &str, path: &Path, stage: Stage) -> Result<Option<Glsl<'a>>> {
    let Pass { site, inputs, .. } = context.pass;
    if ["spv", "slang"].contains(&extension(path).as_str()) {
        if !inputs.fits.is_empty() && stage != Stage::Vertex {
            return Err(site.key("fits").error("`fits` needs a GLSL shader; bind the fit's `.output` instead"));
        }
        return Ok(None);
    }
    let harness = inputs.harness.as_ref();
    let mut glsl = if harness.is_some_and(|harness| harness.callee.is_none()) {
        Glsl::built_in("teacher.glsl", "", stage)
    } else {
        let source = context.files.source(path).map_err(|error| error.or_at(&site.key(key)))?;
        Glsl::new(source, stage, Some(context.files))
    };
    glsl.defines = inputs.defines.clone().into_iter().collect();
    if let Some(harness) = harness {
        glsl.edits.extend(harness.callee.is_some().then_some(Edit::GiveUpMain));
        glsl.epilogue = harness.code.clone();
    }
    if let Some(layout) = context.watch {
        glsl.preamble += &watch::preamble(stage, layout);
    }
    for (name, index) in context.called_fits() {
        glsl.preamble += &fit_source(context, &name, index, stage).unwrap_or_default();
    }
    for (name, &index) in inputs.replace.iter().filter(|_| context.is_replacing) {
        let signature = replace::signature(context, name, index);
        glsl.edits.extend(signature.map(|function| Edit::Forward { function, to: fits::replacement(name) }));
    }
    Ok(Some(glsl))
}

/// Defines `name` as the fit of the pass with this index.
fn fit_source(context: &LoadContext, name: &str, index: usize, stage: Stage) -> Option<String> {
    let network = context.earlier[index].network()?;
    let function = Function::new(&network.model, context.target, network.arithmetic?).for_stage(stage);
    let function = if context.fits_in_f32 { function.in_f32() } else { function };
    let Form::Function(signature) = &network.form else {
        return Some(fits::of_picture(name, &function, &network.domain, FIT_BINDING));
    };
    // Not every device lets a vertex shader store.
    let can_report = stage != Stage::Vertex && context.pass.inputs.harness.is_none();
    let word = context.plan.passes.len() + context.index();
    Some(fits::of_signature(name, &function, signature, FIT_BINDING, can_report.then_some((index, word))))
}

pub fn compile(context: &mut LoadContext, glsl: &Glsl) -> Result<Module> {
    let translation = context.translation.filter(|_| glsl.stage == Stage::Fragment);
    let (mut module, warnings) = match translation {
        Some(translation) => translation.compile(context.compiler, glsl)?,
        None => glsl.compile(context.compiler)?,
    };
    // A file of functions alone does not show its dialect.
    if translation.is_none() && glsl.edits.iter().any(|edit| matches!(edit, Edit::GiveUpMain)) {
        zero_variables(&mut module);
    }
    warnings.into_iter().for_each(|warning| context.warn(warning));
    Ok(module)
}

/// Slang source, or SPIR-V that is compiled already.
pub fn load_other_language(
    context: &LoadContext,
    key: &str,
    path: &Path,
    stage: Stage,
    entry: Option<&str>,
) -> Result<Module> {
    let Pass { site, inputs, .. } = context.pass;
    let at_key = |error: Diagnostic| error.or_at(&site.key(key));
    let defines: Vec<_> = inputs.defines.clone().into_iter().collect();
    if extension(path) == "slang" {
        return compile_slang(context.compiler, context.files, path, stage, entry, &defines).map_err(at_key);
    }
    if !defines.is_empty() {
        return Err(site
            .key("defines")
            .error("a .spv file is already compiled, so it takes `constants` and not `defines`"));
    }
    let bytes = context.files.bytes(path, Role::Source, limits::TEXT_BYTES).map_err(at_key)?;
    Module::from_bytes(context.compiler, &bytes, stage, entry)
        .map_err(|error| at_key(Diagnostic::in_file(path, error.message)))
}

/// Gives each of the pass's `constants` to the stages that have it.
pub fn specialize(pass: &Pass, modules: &mut [Module]) -> Result<()> {
    for (name, value) in &pass.inputs.constants {
        let at_key = |why: String| pass.site.key(name).error(why);
        let known: Vec<String> = modules.iter().flat_map(Module::constants).map(|(name, _)| name).collect();
        if !known.contains(name) {
            return Err(at_key(format!("the shader has no constant `{name}`; {}", choices(name, known))));
        }
        modules.iter_mut().try_for_each(|module| module.specialize(name, value)).map_err(at_key)?;
    }
    Ok(())
}
