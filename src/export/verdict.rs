//! Compiles an export's own text, runs it on the device, and compares it with the fit.

use std::sync::Arc;
use std::time::Instant;

use super::code::{Block, Expr, Function, Language, Passing, Slot, Statement, Type};
use super::probes::{Difference, Probes};
use super::shipment::Shipment;
use crate::diagnostic::{Diagnostic, Result, bail};
use crate::gpu::{Binding, Commands, Descriptor, Image, ImageFormat, Layout, Span};
use crate::kernel::{KernelContext, Template, shader};
use crate::plan::{Format, Sampling};
use crate::shader::{compile_hlsl, compile_wgsl};

/// After the points and the results, as the shaders in `shaders/export` have them.
const TEXTURE_SLOT: Slot = Slot { set: 0, binding: 2 };
const GROUP_SIZE: usize = 64;
const FULL_HD: usize = 1920 * 1080;
/// A timed run repeats the points until it takes this long, or has as many as a picture.
const TIMED_SECONDS: f64 = 0.05;
const TIMED_RUNS: usize = 3;

pub struct Verdict {
    pub difference: Difference,
    /// For as many calls as 1920×1080 has pixels.
    pub seconds: f64,
    pub compile_seconds: f64,
    pub device: String,
}

impl Verdict {
    pub fn of(shipment: &Shipment, kernels: &KernelContext) -> Result<Self> {
        let gpu = &kernels.gpu;
        let device = gpu.info().name.clone();
        if shipment.program.has_halves && !gpu.info().has_f16 {
            bail!("{device} has no 16-bit floats");
        }
        let probes = Probes::new(shipment.fit, 0)?;
        let points = gpu.buffer_with(bytemuck::cast_slice(&probes.points))?;
        let results = gpu.buffer(4 * probes.values.len() as u64)?;
        let texture = shipment.png.as_ref().map(|png| load_texture(kernels, png)).transpose()?;
        let mut resources =
            vec![(Descriptor::Storage, Binding::Buffer(&points)), (Descriptor::Storage, Binding::Buffer(&results))];
        if let Some(texture) = &texture {
            let image = Binding::Image(texture, Sampling::TARGET);
            resources.extend(match shipment.language {
                Language::Glsl => vec![(Descriptor::Sampled, image)],
                Language::Hlsl | Language::Wgsl => vec![(Descriptor::Texture, image), (Descriptor::Sampler, image)],
            });
        }
        let (descriptors, bindings): (Vec<_>, Vec<_>) = resources.into_iter().unzip();

        let began = Instant::now();
        let pipeline = gpu.compute_pipeline(&compile(shipment, kernels)?, &Layout { descriptors, push_bytes: 0 })?;
        let mut commands = gpu.commands()?;
        let run = |commands: &mut Commands, calls: usize| {
            let bound = commands.bind(&pipeline, &bindings)?;
            commands
                .timed(Span::Benchmark, |commands| commands.dispatch(&bound, &[], [(calls / GROUP_SIZE) as u32, 1, 1]));
            let began = Instant::now();
            let on_device = commands.flush()?.timings().of(Span::Benchmark);
            Ok::<f64, Diagnostic>(on_device.unwrap_or_else(|| began.elapsed().as_secs_f64()))
        };
        // A software driver compiles at the first dispatch.
        run(&mut commands, GROUP_SIZE)?;
        let compile_seconds = began.elapsed().as_secs_f64();
        let once = run(&mut commands, Probes::COUNT)?;
        let copy = commands.read_buffer(&results, 0..results.bytes)?;
        commands.flush()?;

        let calls = FULL_HD.min(Probes::COUNT * (TIMED_SECONDS / once.max(1e-9)) as usize);
        let mut per_call = once / Probes::COUNT as f64;
        for _ in (0..TIMED_RUNS).take_while(|_| calls > 0) {
            per_call = per_call.min(run(&mut commands, calls)? / calls as f64);
        }
        let difference = probes.difference(&copy.read::<f32>());
        Ok(Self { difference, seconds: per_call * FULL_HD as f64, compile_seconds, device })
    }
}

/// From the file's own bytes, so that a fault in writing them shows too.
fn load_texture(kernels: &KernelContext, png: &[u8]) -> Result<Arc<Image>> {
    let image = image::load_from_memory(png).map_err(|why| Diagnostic::error(why.to_string()))?.into_rgba8();
    kernels.gpu.image(image.dimensions().into(), ImageFormat::Color(Format::Rgba8), false, Some(&image))
}

fn compile(shipment: &Shipment, kernels: &KernelContext) -> Result<Vec<u32>> {
    let printer = shipment.printer(None);
    let Some(function) = shipment.program.function(&shipment.program.name) else { bail!("the export has no function") };
    let main = |text: &str| {
        let template = Template::default().with("COUNT", format!("{}u", Probes::COUNT));
        template.with("CALL", printer.block(&call_at_a_point(shipment, function), 1)).fill(text)
    };
    let code = shipment.code(Some(TEXTURE_SLOT)) + "\n";
    match shipment.language {
        Language::Glsl => kernels.compile("export", &(code + main(shader!("export/run.glsl")).as_str())),
        Language::Hlsl => compile_hlsl(&kernels.compiler, code + main(shader!("export/run.hlsl")).as_str()),
        Language::Wgsl => {
            let enables = if shipment.program.has_halves { "enable f16;\n" } else { "" };
            compile_wgsl(&kernels.compiler, &[enables, &code, &main(shader!("export/run.wgsl"))].concat())
        }
    }
}

/// Statements that call `function` with the point `pupil_index`, and store its results.
fn call_at_a_point(shipment: &Shipment, function: &Function) -> Block {
    let desc = &shipment.fit.model.desc;
    let index = Expr::Variable("pupil_index".into(), Type::Uint(1));
    let element = |buffer: &str, stride: usize, n: u32| Expr::Index(buffer.into(), (&index * stride as u32 + n).into());
    let mut inputs = (0..).map(|n| element("pupil_points", desc.inputs, n));
    let mut body = Block::default();
    let mut arguments = Vec::new();
    let mut results = Vec::new();
    for (n, (passing, ty, _)) in function.parameters.iter().enumerate() {
        let value = match passing {
            Passing::Out => ty.of(0.0),
            Passing::In | Passing::InOut => Expr::gather(&inputs.by_ref().take(ty.components()).collect::<Vec<_>>()),
        };
        if *passing == Passing::In {
            arguments.push(value);
            continue;
        }
        let name = format!("pupil_{n}");
        results.push((body.variable(&name, *ty, value), *ty));
        arguments.push(Expr::Reference(name));
    }
    let call = Expr::Call(function.name.clone(), arguments);
    match function.returns {
        Some(ty) => results.insert(0, (body.define("pupil_result", ty, call), ty)),
        None => body.push(Statement::Call(call)),
    }
    let components = results.iter().flat_map(|(result, ty)| (0..ty.components()).map(|n| result.component(n)));
    for (n, component) in (0..).zip(components) {
        body.assign(&element("pupil_results", desc.outputs, n), component);
    }
    body
}
