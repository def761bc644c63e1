//! Picks the nodes of a frame that must run.

use std::collections::BTreeSet;

use super::frame_plan::FramePlan;
use super::state::States;
use crate::plan::Resource;

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Step {
    /// An index into the plan's nodes.
    pub node: usize,
    /// The attachments of a draw that no earlier step has drawn to. Only those are cleared.
    pub first_drawn: Vec<Resource>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Schedule {
    /// The resources that the steps write.
    pub stale: BTreeSet<Resource>,
    pub steps: Vec<Step>,
}

impl Schedule {
    /// Brings `wanted` up to date, and runs every `once` node that is due.
    pub fn for_frame(plan: &FramePlan, states: &States, wanted: impl IntoIterator<Item = Resource>) -> Self {
        // A `once` node runs even where its result has the fingerprint that is there, since it restarts feedback.
        Self::new(plan, Some(states), wanted, plan.due_once_outputs().collect())
    }

    /// Brings `wanted` up to date, and nothing else.
    pub fn for_resource(plan: &FramePlan, states: &States, wanted: Resource) -> Self {
        Self::new(plan, Some(states), [wanted], BTreeSet::new())
    }

    /// Runs all that `wanted` depends on, whatever is there already.
    pub fn from_scratch(plan: &FramePlan, wanted: Resource) -> Self {
        Self::new(plan, None, [wanted], BTreeSet::new())
    }

    fn new(
        plan: &FramePlan,
        states: Option<&States>,
        wanted: impl IntoIterator<Item = Resource>,
        mut stale: BTreeSet<Resource>,
    ) -> Self {
        // No node of this frame can change a resource that has no result.
        let lacks = |resource: Resource, content: u64| {
            plan.results.contains_key(&resource) && states.is_none_or(|states| states.content(resource) != content)
        };
        let is_outdated =
            |resource: &Resource| plan.results.get(resource).is_some_and(|&result| lacks(*resource, result));
        stale.extend(wanted.into_iter().filter(is_outdated));
        loop {
            let known = stale.len();
            for index in (0..plan.nodes.len()).rev() {
                if !runs(plan, index, &stale) {
                    continue;
                }
                let usage = &plan.nodes[index].usage;
                let reads = usage.reads.iter().zip(&plan.effects[index].inputs);
                stale.extend(&usage.writes);
                stale.extend(reads.filter(|&(&read, &content)| lacks(read, content)).map(|(read, _)| read));
            }
            if stale.len() == known {
                return Self { steps: steps(plan, &stale), stale };
            }
        }
    }
}

/// Every active node that writes a stale resource runs, since each may write only a part of it.
fn runs(plan: &FramePlan, index: usize, stale: &BTreeSet<Resource>) -> bool {
    plan.effects[index].is_active && plan.nodes[index].usage.writes.iter().any(|output| stale.contains(output))
}

fn steps(plan: &FramePlan, stale: &BTreeSet<Resource>) -> Vec<Step> {
    let mut steps = Vec::new();
    let mut drawn = BTreeSet::new();
    for node in (0..plan.nodes.len()).filter(|&node| runs(plan, node, stale)) {
        let attachments = plan.nodes[node].usage.attachments.iter().map(|&(attachment, _)| attachment);
        steps.push(Step { node, first_drawn: attachments.filter(|&attachment| drawn.insert(attachment)).collect() });
    }
    steps
}
