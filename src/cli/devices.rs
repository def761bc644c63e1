//! `pupil devices`.

use crate::console::lines::say;
use crate::cuda::Runtime;
use crate::diagnostic::{Result, bail};
use crate::gpu::{DeviceInfo, Gpu, Instance, choose_device};
use crate::kernel::KernelContext;
use crate::nn::autotune::{Request, Results, Timings, Tuned};
use crate::nn::{Model, offered};
use crate::plan::{Architecture, Backend, Choices, Named, Recipe, launch};
use crate::shader::Compiler;

/// The batches whose updates `--test` prints.
const BATCHES: [u32; 2] = [256, 4096];

const TESTED_ON: &str =
    "Every back end has run on an NVIDIA H200. No other vendor's GPU has been tried; --test checks yours.";

#[derive(clap::Args)]
pub struct Arguments {
    /// Check each back end against the CPU's reference, time it, and remember the result for `auto`
    #[arg(long)]
    test: bool,
    /// Only this device: its number, or part of its name
    #[arg(long, value_name = "DEVICE")]
    device: Option<String>,
}

pub fn devices(arguments: &Arguments) -> Result<()> {
    let instance = Instance::new(None)?;
    let only = arguments.device.as_deref().map(|choice| choose_device(&instance, Some(choice))).transpose()?;
    let mut all_passed = true;
    for (index, device) in instance.devices()?.iter().enumerate() {
        if only.as_ref().is_some_and(|only| !only.is(device)) {
            continue;
        }
        say(&format!("{index}: {} ({})", device.name, device.kind));
        row("driver", &format!("{}, Vulkan {}", device.driver, device.version));
        if let Some(lack) = device.lacks {
            row("unusable", &format!("it lacks {lack}"));
            continue;
        }
        describe(device);
        row("CUDA", &describe_cuda(device));
        let request = standard_request(device);
        if !arguments.test {
            describe_auto(device, request.cached(device));
            continue;
        }
        match test(device, &request) {
            Ok(results) => {
                describe_auto(device, Some(request.choose(device, &results)));
                all_passed &= results.failures().next().is_none();
            }
            Err(error) => {
                row("test", &format!("FAILED: {}", error.message));
                all_passed = false;
            }
        }
    }
    say(TESTED_ON);
    if arguments.test && !all_passed {
        bail!("a back end failed its test; please report all of this output");
    }
    Ok(())
}

fn row(label: &str, text: &str) {
    say(&format!("   {label:<13}{text}"));
}

fn describe(device: &DeviceInfo) {
    let names: Vec<&str> = offered(device).into_iter().chain([Backend::Cpu]).map(Named::name).collect();
    row("back ends", &names.join(", "));
    if let Some(matrices) = device.matrices {
        let converts = if matrices.converts { ", converted in registers" } else { "" };
        row("matrices", &format!("{}, in subgroups of {}{converts}", launch::show(matrices.shape), matrices.subgroup));
    }
    if let Some(vectors) = device.vectors {
        let what =
            if vectors.stand_in { "a GLSL stand-in".into() } else { format!("up to {}", vectors.most_components) };
        row("vectors", &what);
    }
    let limits = &device.limits;
    row("ray tracing", if device.ray_tracing { "yes" } else { "no" });
    row("block", &format!("{} threads, up to {}", limits.block_threads, launch::show(limits.block)));
    row("grid", &format!("up to {}", launch::show(limits.grid)));
    row(
        "bytes",
        &format!("push {}, uniform {}, shared {}", limits.push_bytes, limits.uniform_bytes, limits.shared_bytes),
    );
}

fn describe_cuda(device: &DeviceInfo) -> String {
    if !device.is_nvidia() {
        return "no".into();
    }
    match Gpu::open(device.clone().serving_cuda(true)).and_then(|gpu| Runtime::new(gpu).limits()) {
        Ok(limits) => format!("sm_{}, with {} bytes of shared memory", limits.architecture, limits.shared_bytes),
        Err(error) => format!("no: {}", error.message),
    }
}

/// What a live session asks for a learner with every default.
fn standard_request(device: &DeviceInfo) -> Request {
    let architecture = Architecture::classic();
    let training = Choices::of(Recipe::Standard).training(&architecture);
    Request::training(device, &Model::of_picture(&architecture), &training, true)
}

fn describe_auto(device: &DeviceInfo, tuned: Option<Tuned>) {
    let Some(Tuned { training: Some((plan, _)), inference }) = tuned else {
        let untimed = offered(device).len() > 1;
        return row(
            "auto",
            if untimed { "portable, until the others have been timed; --test does that now" } else { "portable" },
        );
    };
    let [trains, draws] = [plan.kernel, inference].map(|kernel| kernel.backend().name());
    row("auto", &format!("for the standard network: trains on {trains} with batch {}, draws with {draws}", plan.batch));
}

fn test(device: &DeviceInfo, request: &Request) -> Result<Results> {
    let compiler = Compiler::start();
    let results = request.test(&KernelContext { gpu: Gpu::open(device.clone())?, compiler }, &BATCHES)?;
    let columns = |cells: [String; 4]| cells.map(|cell| format!("{cell:>16}")).concat();
    let [small, large] = BATCHES.map(|batch| format!("update of {batch}"));
    row("test", &format!("check {}", columns(["largest error".into(), small, large, "a megapixel".into()])));
    for (backend, found) in &results.0 {
        let text = match found {
            Ok(Timings { error, updates, megapixels }) => {
                let best = |times: Vec<f64>| format!("{:.1} µs", 1e6 * times.into_iter().fold(f64::MAX, f64::min));
                let of_batch = |batch| updates.iter().filter(|(plan, _)| plan.batch == batch).map(|it| it.1).collect();
                let [small, large] = BATCHES.map(|batch| best(of_batch(batch)));
                let picture = best(megapixels.iter().map(|it| it.1).collect());
                format!("passed{}", columns([format!("{error:.1e}"), small, large, picture]))
            }
            Err(why) => format!("FAILED: {why}"),
        };
        row(&format!("  {}", backend.name()), &text);
    }
    Ok(results)
}
