//! Compute shaders in the languages that Pupil writes and sketches do not use. The entry point is `main`.

use super::worker::{Answer, Job, Unit};
use super::{Compiler, Stage};
use crate::diagnostic::{Diagnostic, Result, bail};

pub fn compile_hlsl(compiler: &Compiler, text: String) -> Result<Vec<u32>> {
    let unit = Unit { name: "hlsl".into(), text, stage: Stage::Compute, defines: Vec::new(), debug: false };
    match compiler.run(&Job::CompileHlsl(unit), &mut |_| Err("there are no includes".into()))? {
        Answer::Words { words, .. } => Ok(words),
        Answer::Failed(log) => bail!("{log}"),
        _ => bail!("the compiler gave no SPIR-V"),
    }
}

pub fn compile_wgsl(compiler: &Compiler, text: &str) -> Result<Vec<u32>> {
    use naga::back::spv;
    use naga::valid::{Capabilities, ValidationFlags, Validator};
    let module = naga::front::wgsl::parse_str(text).map_err(|error| Diagnostic::error(error.message()))?;
    let mut validator = Validator::new(ValidationFlags::all(), Capabilities::SHADER_FLOAT16);
    let info = validator.validate(&module).map_err(|error| Diagnostic::error(error.emit_to_string(text)))?;
    // All loops are counted ones of Pupil's own.
    let options = spv::Options {
        lang_version: (1, 3),
        force_loop_bounding: false,
        use_storage_input_output_16: false,
        ..spv::Options::default()
    };
    let words = spv::write_vec(&module, &info, &options, None).map_err(|error| Diagnostic::error(error.to_string()))?;
    compiler.validate(&words).map(|()| words)
}
