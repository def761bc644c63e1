//! Checks a pass's `replace` against its shaders and its fits.

use super::context::LoadContext;
use crate::diagnostic::Result;
use crate::files::extension;
use crate::plan::{Dialect, PassKind, Signature};
use crate::shader::{Glsl, Outline, Stage};

/// The signature that the function `name` must have to go to the network at `pass`.
pub fn signature(context: &LoadContext, name: &str, pass: usize) -> Option<Signature> {
    let network = context.earlier[pass].network()?;
    Some(Signature { name: name.into(), ..network.form.signature(&network.domain) })
}

pub fn check(context: &mut LoadContext) -> Result<()> {
    let pass = context.pass;
    let outlines = outlines(context)?;
    for (name, &network) in &pass.inputs.replace {
        let site = pass.site.key("replace");
        let Some(signature) = signature(context, name, network) else { continue };
        let found: Vec<_> = outlines.iter().flat_map(|outline| outline.named(name)).collect();
        let Some(first) = found.first() else {
            let Some(outline) = outlines.last() else { return Err(site.error("`replace` needs a GLSL shader")) };
            let hint = outline.suggestions(name);
            return Err(site.error(format!("`replace`: the shader has no function `{name}`; {hint}")));
        };
        if !found.iter().any(|definition| definition.has_types_of(&signature)) {
            let wanted = signature.declaration();
            return Err(site.error(format!("`replace`: the shader has `{first}`, but the fit is `{wanted}`")));
        }
        let mut roots = vec!["main", "mainImage", "mainCubemap"];
        if let PassKind::Dispatch(dispatch) = &pass.kind {
            roots.extend(dispatch.entry.as_deref());
        }
        if !outlines.iter().any(|outline| outline.mentioned_by(&roots).contains(name)) {
            context.warn(site.warning(format!("`replace`: the shader never calls `{name}`")));
        }
    }
    Ok(())
}

fn outlines(context: &LoadContext) -> Result<Vec<Outline>> {
    let pass = context.pass;
    let read = |path: &std::path::PathBuf| {
        let mut glsl = Glsl::new(context.files.source(path)?, Stage::Fragment, Some(context.files));
        glsl.defines = pass.inputs.defines.clone().into_iter().collect();
        let is_fragment = matches!(&pass.kind, PassKind::Draw(draw) if draw.fragment == *path);
        let translation = context.translation.filter(|_| is_fragment);
        Outline::read(
            context.compiler,
            &glsl,
            Some(translation.map_or(Dialect::Vulkan, |translation| translation.dialect)),
        )
    };
    pass.shaders().filter(|path| !["spv", "slang"].contains(&extension(path).as_str())).map(read).collect()
}
