//! A sketch's sound on the host: its files, and the blocks of its sound shader, which are drawn as they are needed.

use std::collections::BTreeSet;
use std::sync::Arc;
use std::time::Duration;

use super::frames::Engine;
use crate::diagnostic::Result;
use crate::gpu::{Buffer, Submission};
use crate::plan::{FrameInputs, Params, Plan, Resource, SOUND_BLOCK};
use crate::sound::{Block, Mix, Stereo, block_at};

/// Past this, those that are not wanted now are forgotten.
const MOST_BLOCKS: usize = 32;

/// Blocks on their way to the host, by their numbers.
struct Pending {
    submission: Submission,
    copies: Vec<(u32, Arc<Buffer>)>,
}

pub struct Soundtrack {
    mix: Mix,
    params: Params,
    /// The blocks that have been asked for with those params. Any others play only until they are replaced.
    current: BTreeSet<u32>,
    pending: Option<Pending>,
}

impl Soundtrack {
    pub fn new(plan: &Plan) -> Self {
        let mix = Mix { voices: plan.voices.clone(), ..Mix::default() };
        Self { mix, params: Params::new(), current: BTreeSet::new(), pending: None }
    }

    /// Takes in the pending blocks if they are done, or with `waits` in any case.
    fn receive(&mut self, volume: f32, waits: bool) -> Result<()> {
        let Some(Pending { submission, copies }) = &self.pending else { return Ok(()) };
        if waits {
            submission.wait()?;
        } else if !submission.wait_for(Duration::ZERO)? {
            return Ok(());
        }
        let heard = |level: f32| if level.is_nan() { 0.0 } else { volume * level.clamp(-1.0, 1.0) };
        let block =
            |copy: &Buffer| copy.read::<Stereo>().into_iter().map(|sample| sample.map(heard)).collect::<Block>();
        self.mix.blocks.extend(copies.iter().map(|(number, copy)| (*number, block(copy))));
        self.pending = None;
        Ok(())
    }
}

/// Draws what is missing for `times`.
fn prepare(engine: &mut Engine, params: &Params, times: &[f64], waits: bool) -> Result<()> {
    let Some((target, volume)) = engine.sketch().plan.sound_shader else { return Ok(()) };
    let Engine { soundtrack, renderer, context, .. } = engine;
    soundtrack.receive(volume, waits)?;
    if soundtrack.pending.is_some() {
        return Ok(());
    }
    let wanted: BTreeSet<u32> = times.iter().copied().flat_map(block_at).collect();
    if soundtrack.mix.blocks.len() > MOST_BLOCKS {
        soundtrack.mix.blocks.retain(|number, _| wanted.contains(number));
        soundtrack.current.retain(|number| wanted.contains(number));
    }
    if soundtrack.params != *params {
        soundtrack.params = params.clone();
        soundtrack.current.clear();
    }
    let missing = &wanted - &soundtrack.current;
    soundtrack.current.extend(wanted);
    if missing.is_empty() {
        return Ok(());
    }
    let mut commands = context.gpu().commands()?;
    let draw = |number: u32| {
        let inputs = FrameInputs { frame: number.into(), params: params.clone(), ..FrameInputs::default() };
        let plan = renderer.plan_replay(Resource::Target(target), &inputs)?;
        let drawn = renderer.replay(&mut commands, &plan, Resource::Target(target))?;
        Ok((number, commands.read_image(drawn.image()?, [0, 0], SOUND_BLOCK)?))
    };
    let copies = missing.into_iter().map(draw).collect::<Result<_>>();
    // As with a frame, what was recorded before a failure still runs.
    let submission = commands.submit()?;
    soundtrack.pending = Some(Pending { submission, copies: copies? });
    soundtrack.receive(volume, waits)
}

/// For the speaker: it does not wait, and a later call has what this one began.
pub fn mix_around(engine: &mut Engine, params: &Params, times: &[f64]) -> Result<Mix> {
    prepare(engine, params, times, false)?;
    Ok(engine.soundtrack.mix.clone())
}

/// For a file: the sound at each of `times`. It is empty for a sketch with no sound.
pub fn samples(engine: &mut Engine, params: &Params, times: &[f64]) -> Result<Vec<Stereo>> {
    if !engine.sketch().plan.has_sound() {
        return Ok(Vec::new());
    }
    prepare(engine, params, times, true)?;
    Ok(times.iter().map(|&time| engine.soundtrack.mix.at(time)).collect())
}
