//! Works out the fingerprint of everything that a frame would read and write, without running it.

use std::collections::{BTreeMap, BTreeSet};

use super::node::Node;
use super::state::States;
use crate::plan::{Resource, fingerprint};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Mode {
    /// The clock has moved on, and feedback takes a step.
    Advance,
    /// The same frame again with other inputs. Feedback stays as it is, unless it has never run.
    Hold,
    /// As `Hold`, but into scratch copies, for a learner's samples. Feedback never runs.
    Replay,
}

/// What one node would read and write.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub(super) struct Effect {
    /// False for feedback that is held, and for a `once` node whose inputs have not changed.
    pub is_active: bool,
    /// The content of each resource that it reads.
    pub inputs: Vec<u64>,
    /// The content of each resource that it writes, afterwards.
    outputs: Vec<u64>,
    once: Option<OnceRun>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
struct OnceRun {
    /// For each output, the node's position among the `once` nodes that write it.
    positions: Vec<usize>,
    /// A fingerprint of its signature, and of what it reads but does not write.
    inputs: u64,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct FramePlan {
    pub nodes: Vec<Node>,
    pub(super) effects: Vec<Effect>,
    /// The content, at the end, of each resource that an active node writes.
    pub(super) results: BTreeMap<Resource, u64>,
}

impl FramePlan {
    /// `states` is what the resources hold now, and `carried` is the flow's feedback state.
    pub fn new(nodes: Vec<Node>, states: &States, carried: &BTreeSet<Resource>, mode: Mode) -> Self {
        let mut plan = Self { nodes, effects: Vec::new(), results: BTreeMap::new() };
        // `once` nodes build on each other, so when one that writes a resource is due, all that write it are.
        let mut restarted = BTreeSet::new();
        loop {
            let mut walk = Walk::new(states, carried, mode, &restarted);
            plan.effects = plan.nodes.iter().map(|node| walk.visit(node)).collect();
            plan.results = walk.results;
            let due: BTreeSet<Resource> = plan.due_once_outputs().collect();
            if due.is_subset(&restarted) {
                return plan;
            }
            restarted.extend(due);
        }
    }

    /// The content of `resource` at the end of the frame.
    pub fn content(&self, states: &States, resource: Resource) -> u64 {
        self.results.get(&resource).copied().unwrap_or_else(|| states.content(resource))
    }

    pub fn first_writer(&self, resource: Resource) -> Option<&Node> {
        self.active_nodes().find(|node| node.usage.writes.contains(&resource))
    }

    /// Records in `states` that the node with this index has run.
    pub fn apply(&self, index: usize, states: &mut States) {
        let usage = &self.nodes[index].usage;
        let effect = &self.effects[index];
        for (output, (&resource, &content)) in usage.writes.iter().zip(&effect.outputs).enumerate() {
            let state = states.get_mut(resource);
            state.content = content;
            let Some(once) = &effect.once else {
                state.has_stepped = true;
                continue;
            };
            let position = once.positions[output];
            state.once_inputs.resize(state.once_inputs.len().max(position + 1), 0);
            state.once_inputs[position] = once.inputs;
        }
    }

    fn active_nodes(&self) -> impl Iterator<Item = &Node> {
        self.nodes.iter().zip(&self.effects).filter(|(_, effect)| effect.is_active).map(|(node, _)| node)
    }

    pub(super) fn due_once_outputs(&self) -> impl Iterator<Item = Resource> {
        self.active_nodes().filter(|node| node.usage.once).flat_map(|node| node.usage.writes.iter().copied())
    }
}

/// One walk through the nodes, in order.
struct Walk<'a> {
    states: &'a States,
    carried: &'a BTreeSet<Resource>,
    mode: Mode,
    /// The resources whose `once` writers must all run.
    restarted: &'a BTreeSet<Resource>,
    results: BTreeMap<Resource, u64>,
    /// The feedback state whose writer the walk has passed.
    stepped: BTreeSet<Resource>,
    once_writers: BTreeMap<Resource, usize>,
}

impl<'a> Walk<'a> {
    fn new(states: &'a States, carried: &'a BTreeSet<Resource>, mode: Mode, restarted: &'a BTreeSet<Resource>) -> Self {
        Self {
            states,
            carried,
            mode,
            restarted,
            results: BTreeMap::new(),
            stepped: BTreeSet::new(),
            once_writers: BTreeMap::new(),
        }
    }

    fn visit(&mut self, node: &Node) -> Effect {
        let usage = &node.usage;
        let inputs: Vec<u64> = usage.reads.iter().map(|&read| self.content(read)).collect();
        let feedback: Vec<Resource> =
            usage.writes.iter().copied().filter(|output| self.carried.contains(output)).collect();
        let once = usage.once.then(|| self.once_run(node, &inputs));
        let is_active = match (&once, self.mode) {
            (_, Mode::Replay) if !feedback.is_empty() => false,
            (Some(once), _) => self.is_due(node, once),
            (None, Mode::Hold) => feedback.iter().all(|&state| !self.states.get(state).has_stepped),
            (None, _) => true,
        };
        if !usage.once {
            self.stepped.extend(feedback);
        }
        let outputs = if is_active { self.write(node, &inputs) } else { Vec::new() };
        Effect { is_active, inputs, outputs, once }
    }

    fn content(&self, resource: Resource) -> u64 {
        if let Some(&written) = self.results.get(&resource) {
            return written;
        }
        let state = self.states.get(resource);
        // In a held frame the state has taken its step already, which a pass in front of that step must not notice.
        let is_before_step = self.carried.contains(&resource) && !self.stepped.contains(&resource);
        if is_before_step && self.mode != Mode::Advance { state.content_at_frame_start } else { state.content }
    }

    fn once_run(&mut self, node: &Node, inputs: &[u64]) -> OnceRun {
        let reads = node.usage.reads.iter().zip(inputs);
        let only_read: Vec<u64> =
            reads.filter(|(read, _)| !node.usage.writes.contains(read)).map(|(_, &content)| content).collect();
        let mut positions = Vec::new();
        for &output in &node.usage.writes {
            let writers = self.once_writers.entry(output).or_default();
            positions.push(*writers);
            *writers += 1;
        }
        OnceRun { positions, inputs: fingerprint((node.signature, only_read)) }
    }

    fn is_due(&self, node: &Node, once: &OnceRun) -> bool {
        node.usage.writes.iter().zip(&once.positions).any(|(output, &position)| {
            let last_inputs = self.states.get(*output).once_inputs.get(position);
            last_inputs != Some(&once.inputs) || self.restarted.contains(output)
        })
    }

    /// A node may write over part of what an earlier one gave, so that counts among its inputs.
    fn write(&mut self, node: &Node, inputs: &[u64]) -> Vec<u64> {
        let writes = &node.usage.writes;
        let beneath: Vec<Option<u64>> = writes.iter().map(|output| self.results.get(output).copied()).collect();
        let run = fingerprint((node.signature, inputs, beneath));
        let outputs: Vec<u64> = (0..writes.len()).map(|output| fingerprint((run, output))).collect();
        self.results.extend(writes.iter().copied().zip(outputs.iter().copied()));
        outputs
    }
}
