//! The child process that runs shaderc and NVRTC.

use std::cell::RefCell;
use std::io::{BufRead, Write};

use serde::{Deserialize, Serialize};
use shaderc::{CompileOptions, EnvVersion, ResolvedInclude, ShaderKind, TargetEnv};

use super::Stage;
use super::cuda::nvrtc;
use super::validate::validate;

/// The first argument of a process that is to be the worker.
pub const WORKER_ARGUMENT: &str = "--shader-compiler";

/// Each message is one line of JSON.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Job {
    Compile(Unit),
    CompileHlsl(Unit),
    Preprocess(Unit),
    Validate(Vec<u32>),
    Cuda(nvrtc::Unit),
}

#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Unit {
    pub name: String,
    pub text: String,
    pub stage: Stage,
    pub defines: Vec<(String, String)>,
    pub debug: bool,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct IncludeRequest {
    pub name: String,
    pub from: String,
    pub depth: usize,
}

/// The included file's name and text, or why it cannot be had.
pub type Included = Result<(String, String), String>;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum Answer {
    /// The worker reads no files: it asks, and waits for an `Included`.
    Include(IncludeRequest),
    Words {
        words: Vec<u32>,
        warnings: String,
    },
    Text(String),
    Cuda(nvrtc::Output),
    Failed(String),
    /// A compiler is not installed. That can change, so this answer is not kept.
    Unavailable(String),
}

/// Works until the parent closes standard input.
pub fn serve() {
    let (sender, lines) = std::sync::mpsc::channel();
    // Reading on this thread lets the process end with its parent even while a compile hangs.
    let worker = std::thread::Builder::new().stack_size(64 << 20).spawn(move || work(&lines));
    for line in std::io::stdin().lock().lines().map_while(Result::ok) {
        if worker.is_err() || sender.send(line).is_err() {
            return;
        }
    }
}

fn work(lines: &std::sync::mpsc::Receiver<String>) {
    let reply = |answer: &Answer| {
        let line = serde_json::to_string(answer).unwrap_or_default();
        // A failed write means that the parent has gone. Standard input then closes too, which ends the process.
        let _ = writeln!(std::io::stdout().lock(), "{line}");
    };
    let mut ask = |request: IncludeRequest| -> Included {
        reply(&Answer::Include(request));
        let line = lines.recv().map_err(|error| error.to_string())?;
        serde_json::from_str(&line).map_err(|error| error.to_string())?
    };
    let Ok(compiler) = shaderc::Compiler::new() else { std::process::exit(1) };
    // The first compile builds glslang's tables, so do it while the parent starts its device.
    let text = "#version 450\nvoid main() {}".into();
    let warm_up = Unit { name: "warm-up".into(), text, stage: Stage::Fragment, defines: Vec::new(), debug: false };
    run(&compiler, &Job::Compile(warm_up), &mut ask);
    while let Some(job) = lines.recv().ok().and_then(|line| serde_json::from_str(&line).ok()) {
        reply(&run(&compiler, &job, &mut ask));
    }
}

pub fn run(compiler: &shaderc::Compiler, job: &Job, include: &mut dyn FnMut(IncludeRequest) -> Included) -> Answer {
    let unit = match job {
        Job::Validate(words) => return validate(words).map_or_else(Answer::Failed, |()| Answer::Text(String::new())),
        Job::Cuda(unit) => return nvrtc::compile(unit),
        Job::Compile(unit) | Job::CompileHlsl(unit) | Job::Preprocess(unit) => unit,
    };
    let include = RefCell::new(include);
    let answer = options(unit).and_then(|mut options| {
        options.set_include_callback(|name, _, from, depth| {
            let (resolved_name, content) =
                include.borrow_mut()(IncludeRequest { name: name.into(), from: from.into(), depth })?;
            Ok(ResolvedInclude { resolved_name, content })
        });
        if let Job::CompileHlsl(_) = job {
            options.set_source_language(shaderc::SourceLanguage::HLSL);
        }
        if let Job::Preprocess(_) = job {
            return Ok(Answer::Text(compiler.preprocess(&unit.text, &unit.name, "main", Some(&options))?.as_text()));
        }
        let output = compiler.compile_into_spirv(&unit.text, kind(unit.stage), &unit.name, "main", Some(&options))?;
        Ok(Answer::Words { words: with_needed_version(output.as_binary()), warnings: output.get_warning_messages() })
    });
    answer.unwrap_or_else(|error| match error {
        shaderc::Error::CompilationError(_, log) => Answer::Failed(log),
        other => Answer::Failed(other.to_string()),
    })
}

/// Cooperative vectors need SPIR-V 1.6. Only the header is changed, because compiling for 1.6 would change other code.
fn with_needed_version(words: &[u32]) -> Vec<u32> {
    use rspirv::spirv::{Capability, Op};
    const DECLARATION: u32 = 2 << 16 | Op::Capability as u32;
    let mut words = words.to_vec();
    let instructions = words.get(5..).unwrap_or_default().as_chunks::<2>().0;
    let mut capabilities = instructions.iter().take_while(|[opcode, _]| *opcode == DECLARATION);
    if capabilities.any(|[_, capability]| *capability == Capability::CooperativeVectorNV as u32) {
        words[1] = 0x0001_0600;
    }
    words
}

fn options<'a>(unit: &Unit) -> shaderc::Result<CompileOptions<'a>> {
    let mut options = CompileOptions::new()?;
    // Vulkan 1.3 would make `discard` and group sizes depend on further device features.
    let needs_newer = unit.text.contains("#extension GL_NV_cooperative_matrix2");
    let version = if needs_newer { EnvVersion::Vulkan1_3 } else { EnvVersion::Vulkan1_2 };
    options.set_target_env(TargetEnv::Vulkan, version as u32);
    options.set_auto_bind_uniforms(true);
    options.set_auto_map_locations(true);
    if unit.debug {
        options.set_generate_debug_info();
    }
    // The device's own limits are checked later, with an error at the script's line.
    for limit in [
        shaderc::Limit::MaxComputeWorkGroupSizeX,
        shaderc::Limit::MaxComputeWorkGroupSizeY,
        shaderc::Limit::MaxComputeWorkGroupSizeZ,
    ] {
        options.set_limit(limit, i32::MAX);
    }
    for (name, value) in &unit.defines {
        options.add_macro_definition(name, Some(value));
    }
    Ok(options)
}

fn kind(stage: Stage) -> ShaderKind {
    match stage {
        Stage::Vertex => ShaderKind::Vertex,
        Stage::Fragment => ShaderKind::Fragment,
        Stage::Compute => ShaderKind::Compute,
        Stage::RayGeneration => ShaderKind::RayGeneration,
        Stage::Miss => ShaderKind::Miss,
        Stage::ClosestHit => ShaderKind::ClosestHit,
    }
}
