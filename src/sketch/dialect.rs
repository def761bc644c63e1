//! Adapts the plan to shaders in other dialects: their loose uniforms become params, and they get their host's values.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use crate::diagnostic::{Diagnostic, Result, Site};
use crate::files::{Files, extension};
use crate::graph::Flow;
use crate::passes::{UNBOUND, with_host};
use crate::plan::{
    Blend, Bound, Camera, Dialect, Draw, FrameInputs, Image, MapKind, Material, Param, Pass, PassKind, Picture, Plan,
    Resource, Sampling, Shape, Signal, Sizes, Stack, Supplied, Texels, Value,
};
use crate::script::{Script, add_keyboard};
use crate::shader::{
    Compiler, DialectShader, Directives, Glsl, Stage, Texture, TranslateOptions, Translation, Varyings,
};

pub struct Translator<'a> {
    pub compiler: &'a Compiler,
    pub files: &'a Files,
    pub script: &'a Script,
    /// Whether the script was made up for a lone shader.
    pub is_lone: bool,
    pub warnings: &'a mut Vec<Diagnostic>,
}

impl Translator<'_> {
    /// The translation of each pass that needs one.
    pub fn translate_all(mut self, plan: &mut Plan) -> Result<BTreeMap<usize, Translation>> {
        let mut translations = BTreeMap::new();
        let shared = self.shared_params(plan)?;
        for index in 0..plan.passes.len() {
            let mut pass = plan.passes[index].clone();
            if let Some(translation) = self.translate(plan, &mut pass, &shared)? {
                plan.passes[index] = pass;
                translations.insert(index, translation);
            }
        }
        Ok(translations)
    }

    /// Again, for one pass of a plan that has been through `translate_all`.
    pub fn translate_again(mut self, plan: &mut Plan, index: usize) -> Result<Option<Translation>> {
        let mut pass = plan.passes[index].clone();
        if !pass.is_bottom_up() {
            return Ok(None);
        }
        let shared = plan.params.clone();
        self.translate(plan, &mut pass, &shared)
    }

    /// In VS Code, the `#iUniform` lines of a shader and of its channels' shaders hold for all of them.
    fn shared_params(&mut self, plan: &Plan) -> Result<Vec<Param>> {
        let fragments = plan.passes.iter().filter_map(|pass| match &pass.kind {
            PassKind::Draw(draw) if self.is_lone && extension(&draw.fragment) != "spv" => Some(&draw.fragment),
            _ => None,
        });
        let sources: Vec<_> = fragments.filter_map(|path| self.files.source(path).ok()).collect();
        let directives = Directives::read(sources.iter())?;
        directives.warnings.into_iter().for_each(|warning| self.warn(warning));
        Ok(directives.params)
    }

    fn translate(&mut self, plan: &mut Plan, pass: &mut Pass, shared: &[Param]) -> Result<Option<Translation>> {
        let PassKind::Draw(mut draw) = pass.kind.clone() else { return Ok(None) };
        let harness = pass.inputs.harness.clone();
        if harness.as_ref().is_some_and(|harness| harness.callee.is_none()) {
            return Ok(None);
        }
        if ["spv", "slang"].contains(&extension(&draw.fragment).as_str()) {
            return match draw.dialect {
                None | Some(Dialect::Vulkan) => Ok(None),
                Some(_) => Err(pass.site.key("dialect").error("`dialect` is for GLSL source")),
            };
        }
        let source = self.files.source(&draw.fragment).map_err(|error| error.or_at(&pass.site.key("fragment")))?;
        let mut glsl = Glsl::new(source.clone(), Stage::Fragment, Some(self.files));
        glsl.defines = pass.inputs.defines.clone().into_iter().collect();
        let mut varyings = match (&harness, &draw.vertex, draw.mesh) {
            (None, None, None) => Varyings::FullScreen,
            (None, None, Some(_)) => Varyings::Mesh,
            _ => Varyings::Other,
        };
        let Some(shader) = DialectShader::read(self.compiler, &glsl, draw.dialect, varyings)? else { return Ok(None) };
        let site_of = |name: &str| shader.site_of(name).unwrap_or(Site { source: source.clone(), line: 1, column: 1 });
        if let Some(name) = shader.deciding_uniform.as_ref().filter(|_| harness.is_none()) {
            self.warn_of_dialect(name, &site_of(name));
        }
        if self.follow_directives(plan, pass, &mut draw, &shader.directives, varyings) {
            varyings = Varyings::Other;
        }
        for texture in &mut shader.textures() {
            texture.used &= harness.as_ref().is_none_or(|harness| harness.may_read(&texture.name));
            let has_material = draw.mesh.is_some() && MapKind::of_sampler(&texture.name).is_some();
            if !pass.inputs.bind.contains_key(&texture.name) && !has_material {
                self.bind_nothing(plan, pass, texture, &site_of(&texture.name));
            }
        }
        if shader.dialect == Dialect::WebGl {
            let own = pass.inputs.bind.iter_mut().filter(|(name, _)| name.starts_with("u_tex"));
            own.for_each(|(_, bound)| lay_sound_in_one_row(plan, bound));
        }
        let is_picture = harness.is_none() && is_only_shown(plan, &draw) && shader.dialect == Dialect::Shadertoy;
        let opaque = *draw.opaque.get_or_insert(is_picture);
        let inputs = FrameInputs::default();
        let sizes = Sizes::new(plan, [1, 1]);
        let directed: Vec<String> = shader.directives.params.iter().map(|param| param.name.clone()).collect();
        let is_filled = |name: &str| {
            with_host(plan, pass, &inputs, &sizes, |host| host.uniform(name).is_some())
                && directed.iter().all(|own| own != name)
                || pass.inputs.camera.is_some() && Camera::MEMBERS.contains(&name)
                || draw.mesh.is_some() && Material::BASE_MEMBERS.contains(&name)
        };
        let options = TranslateOptions {
            target: plan.shape_of(Resource::Target(draw.target())),
            varyings,
            // Colours far outside 0…1 are common, never seen, and would take over the loss.
            clamps: opaque && plan.learners().any(|(_, learn)| learn.feed() == Resource::Target(draw.target())),
            is_library: harness.is_some(),
            is_sound: plan.is_sound_shader(&draw),
            shape_of: &|name| pass.inputs.bind.get(name).map_or(Shape::Flat, |bound| plan.shape_of(bound.resource)),
            is_filled: &is_filled,
            shared,
        };
        let translation = shader.translate(&options).map_err(|why| Diagnostic::error(why).at(source.place(1, 1)))?;
        let is_open = |name: &str| !is_filled(name) && harness.as_ref().is_none_or(|harness| harness.may_read(name));
        let mut params = translation.params.clone();
        params.retain(|param| is_open(&param.name));
        let mut uninitialized = translation.uninitialized.clone();
        // These names are also common for a shader's own uniforms, so they stay params, and a material is their default.
        uninitialized.retain(|(name, _)| is_open(name) && !(draw.mesh.is_some() && Material::has_member(name)));
        self.add_params(plan, pass, params, uninitialized);
        draw.dialect = Some(translation.dialect);
        pass.kind = PassKind::Draw(draw);
        Ok(Some(translation))
    }

    fn warn(&mut self, warning: Diagnostic) {
        if !self.warnings.contains(&warning) {
            self.warnings.push(warning);
        }
    }

    fn warn_of_dialect(&mut self, uniform: &str, site: &Site) {
        let keep = if self.is_lone {
            "write `#version 330`, or in a sketch `dialect: \"webgl\"`"
        } else {
            "add `dialect: \"webgl\"`"
        };
        self.warn(site.warning(format!(
            "the uniform `{uniform}` is outside a block, so this shader is read in the dialect `webgl`, where y runs \
             up from the bottom; for Vulkan's GLSL move it into a block, and to keep this {keep}"
        )));
    }

    /// Gives whether the draw has got a vertex shader from them.
    fn follow_directives(
        &mut self,
        plan: &mut Plan,
        pass: &mut Pass,
        draw: &mut Draw,
        directives: &Directives,
        varyings: Varyings,
    ) -> bool {
        directives.warnings.iter().for_each(|warning| self.warn(warning.clone()));
        if let Some(site) = &directives.keyboard {
            pass.inputs.bind.entry("iKeyboard".into()).or_insert_with(|| add_keyboard(plan, site, 4));
        }
        let Some((name, site)) = &directives.vertex else { return false };
        if varyings != Varyings::FullScreen {
            self.warn(site.warning("`#iVertex` is left out, since the sketch gives this shader its vertices"));
            return false;
        }
        draw.vertex = Some(self.files.locate(&site.source.path, name));
        draw.has_webgl_vertex = true;
        draw.vertices = Some(Supplied::Fixed(Value::Number(6.0)));
        true
    }

    /// Adds those of a pass's `params` that nothing else fills, and notes the uniforms that will be zero.
    fn add_params(&self, plan: &mut Plan, pass: &Pass, mut params: Vec<Param>, mut uninitialized: Vec<(String, Site)>) {
        let inputs = FrameInputs::default();
        if !params.is_empty() || !uninitialized.is_empty() {
            // A callback that fails is reported when the sketch is validated.
            let pushed = pass.inputs.push.as_ref().map(|push| self.script.supply(push, &inputs, [1280, 720]));
            let is_pushed = |name: &String| matches!(&pushed, Some(Ok(Value::Map(map))) if map.contains_key(name));
            params.retain(|param| !is_pushed(&param.name));
            uninitialized.retain(|(name, _)| !is_pushed(name));
        }
        let sizes = Sizes::new(plan, [1280, 720]);
        let of_host = |name: &str| with_host(plan, pass, &inputs, &sizes, |host| host.adjustable(name));
        let is_param = |name: &String| params.iter().any(|param| param.name == *name);
        uninitialized.retain(|(name, _)| is_param(name) || of_host(name).is_none());
        for param in params.iter_mut().filter(|param| !param.is_stated) {
            if let Some(value) = of_host(&param.name).and_then(|value| param.accept(&value).ok()) {
                param.default = value;
                uninitialized.retain(|(name, _)| *name != param.name);
            }
        }
        params.retain(|param| plan.params.iter().all(|known| known.name != param.name));
        plan.params.extend(params);
        for (name, site) in uninitialized {
            plan.unfilled.entry(name).or_insert(site);
        }
    }

    /// As in OpenGL, such a texture is black.
    fn bind_nothing(&mut self, plan: &mut Plan, pass: &mut Pass, texture: &Texture, site: &Site) {
        let Texture { name, shape, used } = texture;
        let known = |id: &usize| plan.images[*id].name == UNBOUND && plan.shape_of(Resource::Image(*id)) == *shape;
        let id = (0..plan.images.len()).find(known).unwrap_or(plan.images.len());
        if id == plan.images.len() {
            let rows = if *shape == Shape::Cube { 6 } else { 1 };
            let picture = Arc::new(Picture::new([1, rows], Texels::Bytes([0, 0, 0, 255].repeat(rows as usize))));
            plan.images.push(Image {
                name: UNBOUND.into(),
                picture,
                signal: None,
                frames: None,
                srgb: false,
                site: site.clone(),
            });
            plan.stacks.insert(Resource::Image(id), Stack { shape: *shape, slices: rows });
        }
        pass.inputs.bind.insert(name.clone(), Bound { resource: Resource::Image(id), sampling: Sampling::EXACT });
        let cure = match name.starts_with("iChannel") {
            _ if !self.is_lone => format!("add `bind: #{{ {name}: … }}`"),
            _ if ["u_pyramid", "u_flood", "u_scene"].iter().any(|kind| name.starts_with(kind)) => {
                "glslViewer's pyramids, floods and scenes are not supported".into()
            }
            true => format!("add a line such as `#{name} \"picture.png\"`"),
            false => "name a file after its declaration, as in `// picture.png`".into(),
        };
        if *used {
            self.warn(site.warning(format!("nothing is bound to `{name}`, so it is black; {cure}")));
        }
    }
}

/// A sound as glslViewer has it: the spectrum in red, and the waveform in green.
#[derive(Debug)]
struct OneRow(Arc<dyn Signal>);

impl Signal for OneRow {
    fn bytes_at(&self, inputs: &FrameInputs) -> Vec<u8> {
        let rows = self.0.bytes_at(inputs);
        let (spectrum, wave) = rows.split_at(rows.len() / 2);
        spectrum.chunks(4).zip(wave.chunks(4)).flat_map(|(level, height)| [level[0], height[0], 0, 255]).collect()
    }
}

fn lay_sound_in_one_row(plan: &mut Plan, bound: &mut Bound) {
    let Resource::Image(id) = bound.resource else { return };
    let image = plan.images[id].clone();
    if let (Some(signal), [width, 2]) = (image.signal.clone(), image.picture.size) {
        let picture = Arc::new(Picture::new([width, 1], Texels::Bytes(vec![0; 4 * width as usize])));
        bound.resource = Resource::Image(plan.images.len());
        plan.images.push(Image { picture, signal: Some(Arc::new(OneRow(signal))), ..image });
    }
}

/// Whether this is what Shadertoy calls the image pass: nothing reads its alpha.
fn is_only_shown(plan: &Plan, draw: &Draw) -> bool {
    let own = [Resource::Target(draw.target()), Resource::Previous(draw.target())];
    let mut bound = plan.passes.iter().flat_map(|pass| pass.inputs.bind.values());
    draw.blend == Blend::None && !bound.any(|bound| own.contains(&bound.resource))
}

/// A network sees only a position and the parameter, so it cannot learn a picture that depends on its own past.
pub fn feedback_warning(plan: &Plan, flow: &Flow, teacher_passes: &BTreeSet<usize>) -> Option<Diagnostic> {
    teacher_passes.iter().filter(|&&pass| plan.passes[pass].is_bottom_up()).find_map(|&pass| {
        let is_feedback = |read: &&Resource| matches!(read, Resource::Previous(_)) || flow.carried.contains(read);
        let earlier = flow.passes[pass].reads.iter().find(is_feedback)?;
        Some(plan.passes[pass].site.warning(format!(
            "this pass reads `{}` from the last frame, and a fit cannot follow feedback; it learns one frame at best",
            plan.name_of(*earlier).trim_end_matches(".previous")
        )))
    })
}
