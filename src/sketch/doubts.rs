//! Tells the passes that could crash or hang a driver from the ordinary ones.

use super::{Loaded, Sizes, Sketch, format_of};
use crate::plan::{Moment, Size, fingerprint};

/// Threads or vertices in one pass. Nothing can stop a launch, and a software driver has no time limit.
const ORDINARY_LAUNCH: u64 = 1 << 27;
/// In a network's hidden layers together.
const LIGHT_NEURONS: u32 = 128;

impl Sketch {
    /// The passes whose code is unusual, each with its fingerprint.
    pub fn unusual_code(&self) -> impl Iterator<Item = (usize, u64)> {
        let is_unusual = |pass: &Loaded| match pass {
            Loaded::Program(program) => program.is_unusual,
            _ => pass.hooks().is_some_and(|hooks| hooks.is_unusual),
        };
        let passes = self.passes.iter().enumerate().filter(move |(_, pass)| is_unusual(pass));
        passes.filter_map(|(index, pass)| Some((index, pass.fingerprint()?)))
    }

    /// The passes that a software driver may take long to compile, each with its fingerprint.
    pub fn heavy_code(&self) -> impl Iterator<Item = (usize, u64)> {
        self.passes.iter().enumerate().filter_map(|(index, pass)| {
            let architecture = pass.network().map(|(model, _)| &model.desc);
            let is_wide = architecture.is_some_and(|it| it.hidden.iter().sum::<u32>() > LIGHT_NEURONS);
            let formats: Vec<_> =
                self.flow.passes[index].writes.iter().map(|&out| format_of(&self.plan, out)).collect();
            let is_heavy = is_wide || matches!(pass, Loaded::Program(program) if program.is_heavy);
            is_heavy.then(|| (index, fingerprint((pass.fingerprint(), architecture, formats))))
        })
    }

    /// The passes that launch a great deal at `moment`, each with a fingerprint of its code and launch.
    pub fn huge_launches(&self, moment: &Moment, window: Size) -> impl Iterator<Item = (usize, u64)> {
        let sizes = Sizes::new(&self.plan, window);
        self.passes.iter().enumerate().filter_map(move |(index, pass)| {
            let launched = self.launched(index, moment, &sizes).filter(|&count| count > ORDINARY_LAUNCH)?;
            Some((index, fingerprint((pass.fingerprint(), launched))))
        })
    }
}
