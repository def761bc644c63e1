//! `pupil devices`.

use std::sync::Arc;

use crate::console::lines::{Printer, say};
use crate::diagnostic::{Result, bail};
use crate::gpu::{DeviceInfo, Gpu, Instance};
use crate::live::Event;
use crate::network::Network;
use crate::plan::{Architecture, Backend, Named, launch};
use crate::shader::Compiler;
use crate::train::{Figures, Findings, Workshop, offered};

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
    let only = arguments.device.as_deref().map(|choice| instance.choose(Some(choice))).transpose()?;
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
        let findings =
            if arguments.test { test(&instance, device).map(Some) } else { Ok(Findings::remembered(device)) };
        match &findings {
            Ok(findings) => describe_auto(device, findings.as_ref()),
            Err(error) => row("test", &format!("FAILED: {}", error.message)),
        }
        all_passed &= findings.is_ok_and(|findings| findings.iter().flat_map(Findings::failures).count() == 0);
    }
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
        row("matrices", &format!("{}, in subgroups of {}", launch::show(matrices.shape), matrices.subgroup));
    }
    if let Some(vectors) = device.vectors {
        let what =
            if vectors.stand_in { "a GLSL stand-in".into() } else { format!("up to {}", vectors.most_components) };
        row("vectors", &format!("{what}; this back end had not run on hardware when it was released"));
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

fn describe_auto(device: &DeviceInfo, findings: Option<&Findings>) {
    let classic = Network::new(Architecture::classic());
    let Some(findings) = findings else {
        let untimed = offered(device).len() > 1;
        return row(
            "auto",
            if untimed { "portable, until the others have been timed; --test does that now" } else { "portable" },
        );
    };
    let [trains, draws] =
        [findings.for_training(device, &classic), findings.for_pictures(device, &classic)].map(Named::name);
    let dropped: String =
        findings.failures().map(|(backend, _)| format!("; {} failed its check", backend.name())).collect();
    row("auto", &format!("trains on {trains}, draws with {draws}{dropped}"));
}

fn test(instance: &Arc<Instance>, device: &DeviceInfo) -> Result<Findings> {
    let compiler = Compiler::start();
    let workshop = Workshop { gpu: Gpu::open_listed(instance, device.clone())?, compiler };
    let findings = workshop.test_back_ends()?;
    let columns = |cells: [String; 4]| cells.map(|cell| format!("{cell:>16}")).concat();
    let [small, large] = Figures::BATCHES.map(|batch| format!("update of {batch}"));
    row("test", &format!("check {}", columns(["largest error".into(), small, large, "a megapixel".into()])));
    for (backend, found) in &findings.0 {
        let text = match found {
            Ok(Figures { error, updates: [small, large], megapixel }) => {
                let [small, large, picture] =
                    [small, large, megapixel].map(|seconds| format!("{:.3} ms", 1e3 * seconds));
                format!("passed{}", columns([format!("{error:.1e}"), small, large, picture]))
            }
            Err(why) => format!("FAILED: {why}"),
        };
        row(&format!("  {}", backend.name()), &text);
    }
    workshop.take_warnings().into_iter().for_each(|warning| Printer { json: false }.print(&Event::Problem(warning)));
    Ok(findings)
}
