//! Compiles one stage of a pass, whatever its language.

use std::collections::HashSet;
use std::path::Path;

use super::{Loading, fits};
use crate::diagnostic::{Diagnostic, Result};
use crate::files::{Role, extension};
use crate::nn::Function;
use crate::plan::launch::{Triple, show};
use crate::plan::{Dispatch, Pass, limits};
use crate::shader::{Glsl, Module, Stage, compile_slang};

impl<'a> Loading<'a> {
    /// `None` for a shader that is not GLSL. Errors point at the option `key`.
    pub(super) fn glsl(&self, pass: &Pass, key: &str, path: &Path, stage: Stage) -> Result<Option<Glsl<'a>>> {
        if ["spv", "slang"].contains(&extension(path).as_str()) {
            if !pass.inputs.fits.is_empty() && stage != Stage::Vertex {
                return Err(pass
                    .site
                    .key("fits")
                    .error("`fits` needs a GLSL shader; bind the fit's `.output` instead"));
            }
            return Ok(None);
        }
        let source = self.files.source(path).map_err(|error| error.or_at(&pass.site.key(key)))?;
        let mut glsl = Glsl::new(source, stage, Some(self.files));
        glsl.defines = pass.inputs.defines.clone().into_iter().collect();
        for (name, &index) in &pass.inputs.fits {
            let Some((model, domain)) = self.passes[index].network() else { continue };
            let function = Function::new(model, self.target, self.arithmetic[&index]).for_stage(stage);
            let function = if self.fits_in_f32 { function.in_f32() } else { function };
            glsl.preamble += &fits::source(name, &function, domain, 1000);
        }
        Ok(Some(glsl))
    }

    pub(super) fn compile(&mut self, glsl: &Glsl) -> Result<Module> {
        let (module, warnings) = match self.translations.get(&self.passes.len()) {
            Some(translation) if glsl.stage == Stage::Fragment => translation.compile(self.compiler, glsl)?,
            _ => glsl.compile(self.compiler)?,
        };
        for warning in warnings {
            if !self.warnings.contains(&warning) {
                self.warnings.push(warning);
            }
        }
        Ok(module)
    }

    pub(super) fn stage(&mut self, pass: &Pass, key: &str, path: &Path, stage: Stage) -> Result<Module> {
        match self.glsl(pass, key, path, stage)? {
            Some(glsl) => self.compile(&glsl),
            None => self.foreign(pass, key, path, stage, None),
        }
    }

    fn foreign(&self, pass: &Pass, key: &str, path: &Path, stage: Stage, entry: Option<&str>) -> Result<Module> {
        let defines: Vec<_> = pass.inputs.defines.clone().into_iter().collect();
        let module = if extension(path) == "slang" {
            compile_slang(self.compiler, self.files, path, stage, entry, &defines)
        } else if defines.is_empty() {
            self.files.bytes(path, Role::Source, limits::TEXT_BYTES).and_then(|bytes| {
                Module::from_bytes(self.compiler, &bytes, stage, entry)
                    .map_err(|error| Diagnostic::in_file(path, error.message))
            })
        } else {
            Err(pass
                .site
                .key("defines")
                .error("a .spv file is already compiled, so it takes `constants` and not `defines`"))
        };
        module.map_err(|error| error.or_at(&pass.site.key(key)))
    }

    /// A compute shader with its constants set. Where it leaves its group size open, it gets `block`.
    pub(super) fn compute_stage(&mut self, pass: &Pass, dispatch: &Dispatch, block: Triple) -> Result<Module> {
        let mut module = match self.glsl(pass, "shader", &dispatch.shader, Stage::Compute)? {
            Some(mut glsl) => {
                if let Some(entry) = dispatch.entry.as_ref().filter(|entry| *entry != "main") {
                    glsl.defines.push(("main".into(), "pupil_other_main".into()));
                    glsl.epilogue = format!("#undef main\nvoid main() {{ {entry}(); }}\n");
                }
                // In SPIR-V a missing size looks like a size of 1, so ask the source.
                if !glsl.preprocess(self.compiler)?.contains("local_size_") {
                    let [x, y, z] = block;
                    glsl.preamble +=
                        &format!("layout(local_size_x = {x}, local_size_y = {y}, local_size_z = {z}) in;\n");
                }
                self.compile(&glsl)?
            }
            None => self.foreign(pass, "shader", &dispatch.shader, Stage::Compute, dispatch.entry.as_deref())?,
        };
        specialize(pass, std::slice::from_mut(&mut module))?;
        let given: HashSet<u32> = module
            .constants()
            .into_iter()
            .filter(|(name, _)| pass.inputs.constants.contains_key(name))
            .map(|(_, id)| id)
            .collect();
        module.set_block(block, &given);
        Ok(module)
    }

    pub(super) fn warn_of_ignored_block(&mut self, pass: &Pass, asked: Option<Triple>, actual: Triple) {
        if let Some(asked) = asked.filter(|&asked| asked != actual) {
            let message = format!("`block` is {}, but the shader's own group size {} wins", show(asked), show(actual));
            self.warnings.push(pass.site.key("block").warning(message));
        }
    }
}

/// Gives each of the pass's `constants` to the stages that have it.
pub fn specialize(pass: &Pass, modules: &mut [Module]) -> Result<()> {
    for (name, value) in &pass.inputs.constants {
        let at_key = |why: String| pass.site.key(name).error(why);
        let known: Vec<String> = modules.iter().flat_map(Module::constants).map(|(name, _)| name).collect();
        if !known.contains(name) {
            return Err(at_key(format!(
                "the shader has no constant `{name}`; {}",
                crate::diagnostic::choices(name, known)
            )));
        }
        modules.iter_mut().try_for_each(|module| module.specialize(name, value)).map_err(at_key)?;
    }
    Ok(())
}
