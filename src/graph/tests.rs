//! Frames on a machine whose resources are single numbers, so that what a schedule gives can be checked in full.

use std::collections::BTreeMap;

use proptest::prelude::*;

use super::*;
use crate::plan::Resource::{self, Previous, Target};
use crate::plan::fingerprint;

fn pass(reads: &[usize], writes: &[usize]) -> Usage {
    let targets = |ids: &[usize]| ids.iter().copied().map(Target).collect();
    Usage { reads: targets(reads), writes: targets(writes), ..Usage::default() }
}

fn once(usage: Usage) -> Usage {
    Usage { once: true, ..usage }
}

struct Machine {
    flow: Flow,
    signatures: Vec<u64>,
    states: States,
    values: BTreeMap<Resource, u64>,
}

impl Machine {
    fn new(usages: Vec<Usage>) -> Self {
        let signatures = (0..usages.len() as u64).collect();
        Self { flow: Flow::new(usages, None), signatures, states: States::default(), values: BTreeMap::new() }
    }

    fn plan(&self, mode: Mode) -> FramePlan {
        let node = |index: usize| Node {
            usage: self.flow.passes[index].clone(),
            signature: self.signatures[index],
            work: Work::Pass { index, arguments: PassArguments::default() },
        };
        FramePlan::new((0..self.signatures.len()).map(node).collect(), &self.states, &self.flow.carried, mode)
    }

    fn execute(&mut self, index: usize) {
        let usage = &self.flow.passes[index];
        let read: Vec<Option<u64>> = usage.reads.iter().map(|read| self.values.get(read).copied()).collect();
        for &output in &usage.writes {
            self.values.insert(output, fingerprint((self.signatures[index], &read, output)));
        }
    }

    /// Gives the passes that ran.
    fn frame(&mut self, mode: Mode, wanted: &[usize]) -> Vec<usize> {
        if mode == Mode::Advance {
            self.states.start_frame();
        }
        let plan = self.plan(mode);
        let wanted = wanted.iter().copied().map(Target).chain(self.flow.persistent.clone());
        let ran: Vec<usize> =
            Schedule::for_frame(&plan, &self.states, wanted).steps.iter().map(|step| step.node).collect();
        for &index in &ran {
            self.execute(index);
            plan.apply(index, &mut self.states);
        }
        ran
    }
}

#[test]
fn only_what_is_wanted_and_has_changed_runs() {
    let mut machine = Machine::new(vec![pass(&[], &[0]), pass(&[0], &[1]), pass(&[], &[2])]);
    assert_eq!(machine.frame(Mode::Advance, &[1]), [0, 1]);
    assert_eq!(machine.frame(Mode::Advance, &[1, 2]), [2]);
    machine.signatures[1] = 77;
    assert_eq!(machine.frame(Mode::Hold, &[1, 2]), [1]);
    machine.signatures[0] = 78;
    assert_eq!(machine.frame(Mode::Hold, &[1, 2]), [0, 1]);
}

#[test]
fn feedback_steps_with_the_clock_even_unseen_and_starts_again_when_its_seed_changes() {
    let mut machine = Machine::new(vec![once(pass(&[], &[0])), pass(&[0], &[0])]);
    assert_eq!(machine.frame(Mode::Hold, &[]), [0, 1]);
    assert_eq!(machine.frame(Mode::Hold, &[0]), [0; 0]);
    assert_eq!(machine.frame(Mode::Advance, &[]), [1]);
    machine.signatures[0] = 77;
    assert_eq!(machine.frame(Mode::Advance, &[]), [0, 1]);
}

#[test]
fn once_passes_on_one_resource_run_again_together() {
    let mut machine = Machine::new(vec![once(pass(&[], &[0])), once(pass(&[0], &[0])), once(pass(&[], &[1]))]);
    assert_eq!(machine.frame(Mode::Hold, &[]), [0, 1, 2]);
    machine.signatures[1] = 77;
    assert_eq!(machine.frame(Mode::Hold, &[]), [0, 1]);
}

#[test]
fn the_flow_finds_feedback_and_what_a_teacher_depends_on() {
    let blend = Usage { attachments: vec![(Target(3), LoadOp::Blend)], partial: true, ..pass(&[], &[3]) };
    let trail = Usage { reads: vec![Previous(1)], ..pass(&[], &[2]) };
    let flow = Flow::new([pass(&[], &[0]), pass(&[0], &[1]), trail, blend], None);
    assert_eq!(flow.carried, [Target(3)].into());
    assert_eq!(flow.persistent, [Target(1), Target(3)].into());
    assert_eq!(flow.upstream(Target(1), 4), [0, 1].into());
    assert_eq!([1, 3].map(|id| flow.has_one_whole_writer(Target(id))), [true, false]);
}

#[test]
fn only_the_first_draw_clears() {
    let draw = Usage { attachments: vec![(Target(0), LoadOp::Clear)], ..pass(&[], &[0]) };
    let passes = vec![draw.clone(), draw, pass(&[0], &[1])];
    let steps = Schedule::from_scratch(&Machine::new(passes).plan(Mode::Hold), Target(1)).steps;
    assert_eq!(steps.iter().map(|step| !step.first_drawn.is_empty()).collect::<Vec<_>>(), [true, false, false]);
}

#[test]
fn only_what_a_kernel_touches_is_shared() {
    let kernel = Usage { is_cuda: true, ..pass(&[1], &[2]) };
    let flow = Flow::new([pass(&[], &[0]), pass(&[0], &[1]), kernel, pass(&[2], &[3])], None);
    assert_eq!([0, 1, 2, 3].map(|id| flow.is_shared_with_cuda(Target(id))), [false, true, true, false]);
}

const RESOURCES: usize = 5;

fn ids(count: std::ops::RangeInclusive<usize>) -> impl Strategy<Value = Vec<usize>> {
    prop::sample::subsequence((0..RESOURCES).collect::<Vec<_>>(), count)
}

/// Any reads and writes, so feedback and several writers of one resource come up often.
fn passes() -> impl Strategy<Value = Vec<Usage>> {
    prop::collection::vec((ids(0..=2), ids(1..=2)).prop_map(|(reads, writes)| pass(&reads, &writes)), 1..7)
}

/// For each frame, the pass whose arguments change, its new signature, and what is wanted.
fn frames() -> impl Strategy<Value = Vec<(prop::sample::Index, u64, Vec<usize>)>> {
    prop::collection::vec((any::<prop::sample::Index>(), 0..3_u64, ids(0..=2)), 1..8)
}

proptest! {
    #![proptest_config(crate::properties::seeded())]

    #[test]
    fn skipping_passes_gives_what_running_all_of_them_gives(passes in passes(), frames in frames()) {
        let mut skipping = Machine::new(passes.clone());
        let mut thorough = Machine::new(passes.clone());
        for (changed, signature, wanted) in frames {
            let changed = changed.index(passes.len());
            skipping.signatures[changed] = fingerprint((changed, signature));
            thorough.signatures.clone_from(&skipping.signatures);
            skipping.frame(Mode::Advance, &wanted);
            (0..passes.len()).for_each(|index| thorough.execute(index));
            for resource in wanted.into_iter().map(Target).chain(skipping.flow.carried.clone()) {
                prop_assert_eq!(skipping.values.get(&resource), thorough.values.get(&resource), "{:?}", resource);
            }
        }
    }

    #[test]
    fn a_held_frame_never_steps_feedback_and_settles(passes in passes(), frames in frames()) {
        let mut machine = Machine::new(passes.clone());
        for (changed, signature, wanted) in frames {
            machine.frame(Mode::Advance, &wanted);
            machine.signatures[changed.index(passes.len())] = 100 + signature;
            let feedback = |machine: &Machine| machine.flow.carried.iter().map(|state| machine.values[state]).collect::<Vec<_>>();
            let before = feedback(&machine);
            machine.frame(Mode::Hold, &wanted);
            prop_assert_eq!(feedback(&machine), before);
            prop_assert_eq!(machine.frame(Mode::Hold, &wanted), [0; 0]);
        }
    }

    #[test]
    fn a_replay_writes_no_feedback(passes in passes(), teacher in 0..RESOURCES) {
        let machine = Machine::new(passes);
        let schedule = Schedule::from_scratch(&machine.plan(Mode::Replay), Target(teacher));
        prop_assert!(schedule.stale.is_disjoint(&machine.flow.carried));
    }
}
