//! Tells the passes that could crash or hang a driver from the ordinary ones.

use super::loaded::Sketch;
use crate::plan::{FrameInputs, Size, Sizes, fingerprint};

/// Threads or vertices in one pass. Nothing can stop a launch, and a software driver has no time limit.
const ORDINARY_LAUNCH: u64 = 1 << 27;
/// The most neurons, in all hidden layers together, of a network that compiles quickly.
const LIGHT_NEURONS: u32 = 128;

pub struct Risk {
    pub pass: usize,
    /// It is equal where trying the pass again would show nothing new.
    pub fingerprint: u64,
}

/// The passes that are a risk to any driver.
pub fn on_any_driver(sketch: &Sketch) -> Vec<Risk> {
    let risk = |pass: usize| {
        let code = sketch.passes[pass].code().filter(|code| code.is_risky)?;
        Some(Risk { pass, fingerprint: code.fingerprint })
    };
    (0..sketch.passes.len()).filter_map(risk).collect()
}

/// The passes that a software driver may take long to compile or to run.
pub fn of_stalling(sketch: &Sketch, inputs: &FrameInputs, window: Size) -> Vec<Risk> {
    let sizes = Sizes::new(&sketch.plan, window);
    let mut risks = Vec::new();
    for (pass, loaded) in sketch.passes.iter().enumerate() {
        let code = loaded.code().map(|code| code.fingerprint);
        let model = loaded.network().map(|network| &network.model.desc);
        let is_wide = model.is_some_and(|model| model.hidden.iter().sum::<u32>() > LIGHT_NEURONS);
        if is_wide || loaded.code().is_some_and(|code| code.is_heavy) {
            // The driver compiles a shader again for each format that it writes.
            let formats: Vec<_> =
                sketch.flow.passes[pass].writes.iter().map(|&output| sketch.plan.format_of(output)).collect();
            risks.push(Risk { pass, fingerprint: fingerprint((code, model, formats)) });
        }
        // A callback that fails is reported by the trial frame.
        let launched = loaded.launch_size(&sketch.call(pass, inputs, &sizes)).unwrap_or(0);
        if launched > ORDINARY_LAUNCH {
            risks.push(Risk { pass, fingerprint: fingerprint((code, launched)) });
        }
    }
    risks
}
