//! `pupil devices`.

use crate::console::lines::say;
use crate::diagnostic::Result;
use crate::gpu::Instance;
use crate::plan::launch;

#[derive(clap::Args)]
pub struct Arguments {}

pub fn devices(_: &Arguments) -> Result<()> {
    for (index, device) in Instance::new(None)?.devices()?.iter().enumerate() {
        say(&format!(
            "{index}: {} ({})\n   driver       {}, Vulkan {}",
            device.name, device.kind, device.driver, device.version
        ));
        if let Some(lack) = device.lacks {
            say(&format!("   unusable     it lacks {lack}"));
            continue;
        }
        let limits = &device.limits;
        say("   back ends    portable, cpu");
        say(&format!("   ray tracing  {}", if device.ray_tracing { "yes" } else { "no" }));
        say(&format!("   block        {} threads, up to {}", limits.block_threads, launch::show(limits.block)));
        say(&format!("   grid         up to {}", launch::show(limits.grid)));
        say(&format!(
            "   bytes        push {}, uniform {}, shared {}",
            limits.push_bytes, limits.uniform_bytes, limits.shared_bytes
        ));
    }
    Ok(())
}
