//! The words through which a pass says that a loop ran out of budget or that it called a fit outside its domain, and
//! through which the host can interrupt it.

use std::collections::BTreeSet;
use std::sync::Arc;

use super::request::Notice;
use crate::diagnostic::{Diagnostic, Result};
use crate::gpu::{Buffer, Commands};
use crate::passes::fits::Stray;
use crate::plan::Resource;
use crate::resources::Store;
use crate::sketch::Sketch;

pub struct Flags {
    /// `Resource::Flags`. `None` where no pass needs it.
    pub buffer: Option<Arc<Buffer>>,
    /// In a running session a raised flag is reported, once for each of these passes. With `None` it is an error.
    reported: Option<BTreeSet<usize>>,
    /// Each is told once, with the pass that made the call.
    strays: BTreeSet<(usize, Stray)>,
}

impl Flags {
    pub fn of(store: &Store) -> Self {
        Self {
            buffer: store.find(Resource::Flags).and_then(|flags| flags.buffer().ok()).cloned(),
            reported: None,
            strays: BTreeSet::new(),
        }
    }

    pub fn tolerate_errors(&mut self) {
        self.reported = Some(BTreeSet::new());
    }

    /// Records a read of the flags, and lowers them.
    pub fn collect(&self, commands: &mut Commands) -> Result<Option<Arc<Buffer>>> {
        let Some(flags) = &self.buffer else { return Ok(None) };
        let copy = commands.read_buffer(flags, 0..flags.bytes)?;
        commands.fill_buffer(flags, 0..flags.bytes, 0);
        Ok(Some(copy))
    }

    /// Takes in what `collect` gave, once its commands are done.
    pub fn check(&mut self, sketch: &Sketch, collected: Option<Arc<Buffer>>, notices: &mut Vec<Notice>) -> Result<()> {
        let flags: Vec<u32> = collected.map(|copy| copy.read()).unwrap_or_default();
        let (loops, calls) = flags.split_at(flags.len() / 2);
        for (pass, stray) in calls.iter().enumerate().filter_map(|(pass, &flag)| Some((pass, Stray::from_flag(flag)?)))
        {
            if self.strays.insert((pass, stray)) {
                notices.extend(explain_stray(sketch, pass, stray).map(Notice::Problem));
            }
        }
        for (pass, &flag) in loops.iter().enumerate() {
            let Some(error) = explain(sketch, pass, flag) else { continue };
            let Some(reported) = &mut self.reported else { return Err(error) };
            if reported.insert(pass) {
                notices.push(Notice::Problem(error));
            }
        }
        Ok(())
    }

    /// Makes every invocation that has counted loops give up, in work that is running already.
    pub fn raise(&self) {
        if let Some(flags) = &self.buffer {
            flags.overwrite_with_ones();
        }
    }
}

/// A flag counts down from all ones by the number of its loop, so a lowered flag names none.
fn explain(sketch: &Sketch, index: usize, flag: u32) -> Option<Diagnostic> {
    let pass = &sketch.plan.passes[index];
    let place = sketch.passes[index].code()?.loops.get((u32::MAX - flag) as usize)?.clone();
    let what = if place.is_some() { "this loop".into() } else { format!("a loop in `{}`", pass.name) };
    let budget = pass.inputs.loop_budget.unwrap_or(sketch.target.limits.loop_budget);
    let message = format!(
        "{what} was stopped after {budget} iterations; is it endless? If not, give the pass a larger `loop_budget`"
    );
    Some(Diagnostic::error(message).at(place.unwrap_or_else(|| pass.site.place())))
}

fn explain_stray(sketch: &Sketch, index: usize, stray: Stray) -> Option<Diagnostic> {
    let network = sketch.passes.get(stray.network)?.network()?;
    let signature = network.form.signature(&network.domain);
    let parameter = signature.parameters.get(stray.position)?;
    let pass = &sketch.plan.passes[index];
    let key = if pass.inputs.replace.values().any(|&fit| fit == stray.network) { "replace" } else { "fits" };
    Some(pass.site.key(key).warning(format!(
        "`{}` calls the fit of `{}` with `{}` outside its domain, {}, where it has learned nothing; widen the `domain`, \
         or keep the argument inside",
        pass.name,
        signature.name,
        parameter.name,
        parameter.range.as_ref()?
    )))
}
