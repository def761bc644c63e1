//! The teacher of `function`: its signature, read from the user's GLSL.

use super::harness::{Subject, call_of, random};
use crate::diagnostic::{Diagnostic, Result, Site, shown};
use crate::files::{Files, extension};
use crate::plan::{Callee, GlslFunction, Kind, Parameter, Rows, Signature, Teacher, vector_type};
use crate::shader::{Compiler, Definition, Glsl, Outline, Stage};

/// How the words begin that a function must not use, since they are about a pixel of a scene.
const PER_PIXEL: [&str; 5] = ["gl_Fr", "gl_Point", "gl_Sample", "dFd", "fwidth"];

fn components(ty: &str) -> Option<usize> {
    (0..=4).find(|&components| vector_type(components) == ty)
}

/// `site` is that of `learn`.
pub fn subject(
    compiler: &Compiler,
    files: &Files,
    function: &GlslFunction,
    rows: &Rows,
    site: &Site,
    warnings: &mut Vec<Diagnostic>,
) -> Result<Subject> {
    let GlslFunction { file, name, inputs, dialect, site: own_site } = function;
    if ["spv", "slang"].contains(&extension(file).as_str()) {
        return Err(own_site.error("`function` needs a GLSL file"));
    }
    let mut glsl = Glsl::new(files.source(file).map_err(|error| error.or_at(own_site))?, Stage::Fragment, Some(files));
    glsl.defines = inputs.defines.clone().into_iter().collect();
    let outline = Outline::read(compiler, &glsl, *dialect)?;
    let definition = outline.only(name).map_err(|why| {
        // A missing brace hides the functions after it, and the compiler's message says more about that.
        outline.syntax_error(compiler, &glsl).unwrap_or_else(|| own_site.error(format!("{}: {why}", shown(file))))
    })?;
    let mut signature = signature(definition, rows, site, own_site)?;
    if matches!(rows.teacher, Teacher::DistanceFunction(_)) {
        if signature.distance_box().is_none() {
            let why = format!("`sdf` needs a `float {name}(vec3)` with a `domain` of [low, high], not `{definition}`");
            return Err(own_site.error(why));
        }
        signature.kind = Kind::Distance;
    }
    let at_sample = |why: String| site.key("sample").error(format!("`sample`: {why}"));
    let sample = rows.sample.as_ref().map(|sample| draw_with(outline.only(sample)?, &signature));
    let sample = sample.transpose().map_err(at_sample)?;
    let roots: Vec<&str> = std::iter::once(name).chain(&rows.sample).map(String::as_str).collect();
    let mentioned = outline.mentioned_by(&roots);
    if let Some(word) =
        mentioned.iter().find(|word| *word == "discard" || PER_PIXEL.iter().any(|start| word.starts_with(start)))
    {
        return Err(own_site.error(format!("`{name}` uses `{word}`, but a teacher can depend only on its arguments")));
    }
    if let Some((global, writer)) = outline.global_set_elsewhere(&mentioned) {
        warnings.push(own_site.warning(format!(
            "`{name}` reads the global `{global}`, which `{writer}` sets, but a teacher runs by itself; make it an argument"
        )));
    }
    Ok(Subject {
        callee: Some(Callee { file: file.clone(), dialect: *dialect, mentioned }),
        inputs: inputs.clone(),
        code: call_of(name, &signature),
        sample,
        ..Subject::new(signature, own_site)
    })
}

fn signature(definition: &Definition, rows: &Rows, site: &Site, own_site: &Site) -> Result<Signature> {
    let refuse = |what: String| {
        let cure = if what.contains("sampler") { "; make it a uniform, and give it in `bind`" } else { "" };
        own_site.error(format!("`{definition}` {what}, but a teacher has only floats and their vectors{cure}"))
    };
    let returns = components(&definition.returns).ok_or_else(|| refuse(format!("returns {}", definition.returns)))?;
    let mut parameters = Vec::new();
    let mut missing = Vec::new();
    for (at, parameter) in definition.parameters.iter().enumerate() {
        let name = if parameter.name.is_empty() { format!("argument{}", at + 1) } else { parameter.name.clone() };
        let components =
            components(&parameter.ty).ok_or_else(|| refuse(format!("takes `{name}` as {}", parameter.ty)))?;
        let range = rows.range_of(&name, components, site)?.filter(|_| parameter.is_input);
        if parameter.is_input && range.is_none() {
            missing.push(format!("{name}: [0, 1]"));
        }
        parameters.push(Parameter { name, components, range, is_output: parameter.is_output });
    }
    if missing.is_empty() {
        return Ok(Signature { kind: Kind::Function, name: definition.name.clone(), returns, parameters });
    }
    rows.check_domain_keys(parameters.iter().map(|parameter| parameter.name.as_str()), site)?;
    Err(site.key("domain").error(format!(
        "`{definition}` needs a range for each argument; write `domain: #{{ {} }}` with its own numbers, \
         or \"direction\" or \"hemisphere\" for a unit vector",
        missing.join(", ")
    )))
}

/// Statements that have the function `sample` set the arguments, which are the locals `pupil_N`.
fn draw_with(sample: &Definition, signature: &Signature) -> Result<String, String> {
    let mut arguments = signature.arguments().into_iter();
    let wrong = || {
        let types: Vec<String> =
            signature.arguments().iter().map(|one| format!("out {}", vector_type(one.components))).collect();
        format!(
            "`{sample}` must give each argument in turn, as in `void {}(vec4 random, {})`",
            sample.name,
            types.join(", ")
        )
    };
    let mut next = |ty: &str| {
        let argument = arguments.next().filter(|argument| vector_type(argument.components) == ty);
        argument.map(|argument| format!("pupil_{}", argument.position)).ok_or_else(wrong)
    };
    let assignment = if sample.returns == "void" { String::new() } else { next(&sample.returns)? + " = " };
    let mut given = Vec::new();
    for parameter in &sample.parameters {
        given.push(match (parameter.ty.as_str(), components(&parameter.ty)) {
            ("uint", _) => "pupil_seed".into(),
            (ty, _) if parameter.is_output => next(ty)?,
            (_, Some(components)) => random(components),
            _ => return Err(wrong()),
        });
    }
    if arguments.next().is_some() {
        return Err(wrong());
    }
    Ok(format!("    uint pupil_seed = pupil_bits();\n    {assignment}{}({});\n", sample.name, given.join(", ")))
}
