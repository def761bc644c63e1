//! Slang shaders, through the `slangc` program.

mod staged;

use std::path::Path;
use std::process::{Command, Stdio};

use super::compiler::large_compiler_limits;
use super::{Compiler, Module, Stage};
use crate::diagnostic::{Diagnostic, Result};
use crate::files::Files;

use staged::Staged;

const HOW_TO_GET: &str = "get it from https://shader-slang.org or the Vulkan SDK, \
    then put it on PATH or set PUPIL_SLANGC to its path";

pub fn compile_slang(
    compiler: &Compiler,
    files: &Files,
    path: &Path,
    stage: Stage,
    entry: Option<&str>,
    defines: &[(String, String)],
) -> Result<Module> {
    let folder =
        tempfile::tempdir().map_err(|why| Diagnostic::error(format!("cannot make a temporary folder: {why}")))?;
    let mut staged = Staged { files, folder: folder.path(), sources: Vec::new() };
    let main = staged.add(path)?;
    let program = std::env::var_os("PUPIL_SLANGC").filter(|path| !path.is_empty()).unwrap_or_else(|| "slangc".into());
    let program = if Path::new(&program).components().count() > 1 {
        crate::files::absolute(program.as_ref()).into()
    } else {
        program
    };
    let mut command = Command::new(&program);
    command.current_dir(folder.path()).arg(format!("{main}.slang"));
    command.args(["-target", "spirv", "-profile", "spirv_1_5", "-O0", "-fvk-use-entrypoint-name", "-o", "out.spv"]);
    command.args(["-depfile", "read.d"]);
    // Pupil's matrices are column-major, and a target has the format that its script gives it.
    command.args(["-matrix-layout-column-major", "-default-image-format-unknown"]);
    command.args(defines.iter().map(|(name, value)| format!("-D{name}={value}")));
    let marks_entry_points = staged.sources[0].text.contains("[shader(");
    if let Some(entry) = entry.or((!marks_entry_points).then_some("main")) {
        command.args(["-entry", entry, "-stage", stage_name(stage)]);
    }
    let log = folder.path().join("log");
    let started = std::fs::File::create(&log)
        .and_then(|log| command.stdin(Stdio::null()).stdout(Stdio::null()).stderr(log).spawn());
    let process = started.map_err(|why| match why.kind() {
        std::io::ErrorKind::NotFound => {
            Diagnostic::error(format!("`{}` was not found; {HOW_TO_GET}", program.display()))
        }
        _ => Diagnostic::error(format!("`{}` failed: {why}", program.display())),
    })?;
    let status = large_compiler_limits().wait(process, |_| {});
    let status = status.map_err(|why| Diagnostic::in_file(path, format!("slangc {why}; look for runaway macros")))?;
    staged.check_nothing_else_was_read()?;
    if !status.success() {
        return Err(staged.failure(&String::from_utf8_lossy(&std::fs::read(&log).unwrap_or_default())));
    }
    Module::from_bytes(compiler, &std::fs::read(folder.path().join("out.spv")).unwrap_or_default(), stage, entry)
}

fn stage_name(stage: Stage) -> &'static str {
    match stage {
        Stage::Vertex => "vertex",
        Stage::Fragment => "fragment",
        Stage::Compute => "compute",
        Stage::RayGeneration => "raygeneration",
        Stage::Miss => "miss",
        Stage::ClosestHit => "closesthit",
    }
}
