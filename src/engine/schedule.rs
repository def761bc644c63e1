//! Decides which passes must run. What a pass gives is a function of its inputs, so the fingerprint of every
//! resource can be worked out before anything runs, and compared with what the device already holds.

use std::collections::{BTreeMap, BTreeSet};

use crate::plan::{Resource, fingerprint};
use crate::render::{FRESH, Store};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Mode {
    /// The clock has moved on, and feedback takes a step.
    Advance,
    /// The same frame again with other inputs. Feedback stays as it is, unless it has never run.
    Hold,
    /// As `Hold`, but into scratch copies, for the learner's samples.
    Replay,
}

/// A pass, or the upload of a buffer, at one moment.
pub struct Node {
    pub reads: Vec<Resource>,
    pub writes: Vec<Resource>,
    /// Of its code and packed inputs.
    pub signature: u64,
    pub once: bool,
}

/// What a node would see and give.
#[derive(Clone, Default)]
pub struct Effect {
    pub active: bool,
    /// For a `once` node: its place among the `once` writers of each output, and what it runs with.
    pub seeds: (Vec<usize>, u64),
    seen: Vec<u64>,
    pub gives: Vec<u64>,
}

pub struct Forecast {
    pub effects: Vec<Effect>,
    /// The content of each resource that an active node writes, at the end.
    pub last: BTreeMap<Resource, u64>,
}

pub fn forecast(nodes: &[Node], store: &Store, carried: &BTreeSet<Resource>, mode: Mode) -> Forecast {
    // `once` passes build on each other, so when one that writes a resource is due, all that do are.
    let mut reseeded = BTreeSet::new();
    loop {
        let (forecast, before) = (sweep(nodes, store, carried, mode, &reseeded), reseeded.len());
        let due = nodes.iter().zip(&forecast.effects).filter(|(node, effect)| node.once && effect.active);
        reseeded.extend(due.flat_map(|(node, _)| &node.writes));
        if reseeded.len() == before {
            return forecast;
        }
    }
}

fn sweep(
    nodes: &[Node],
    store: &Store,
    carried: &BTreeSet<Resource>,
    mode: Mode,
    reseeded: &BTreeSet<Resource>,
) -> Forecast {
    let (mut effects, mut last) = (Vec::new(), BTreeMap::new());
    let (mut stepped, mut once_writers) = (BTreeSet::new(), BTreeMap::<Resource, usize>::new());
    for node in nodes {
        let content = |resource: &Resource| match (last.get(resource), store.0.get(resource)) {
            (Some(&written), _) => written,
            // In a held frame the state has already taken its step, which a pass in front of that step must not notice.
            (_, Some(held)) if mode != Mode::Advance && carried.contains(resource) && !stepped.contains(resource) => {
                held.before
            }
            (_, held) => held.map_or(FRESH, |held| held.content),
        };
        let seen: Vec<u64> = node.reads.iter().map(content).collect();
        let state: Vec<Resource> = node.writes.iter().copied().filter(|written| carried.contains(written)).collect();
        let mut effect = Effect::default();
        if node.once {
            let others = node
                .reads
                .iter()
                .zip(&seen)
                .filter(|(read, _)| !node.writes.contains(read))
                .map(|(_, content)| content);
            let seed = fingerprint((node.signature, others.collect::<Vec<_>>()));
            let places: Vec<usize> = node
                .writes
                .iter()
                .map(|&written| *once_writers.entry(written).and_modify(|n| *n += 1).or_default())
                .collect();
            let ran_with =
                |(written, &place): (&Resource, &usize)| store.0.get(written).and_then(|held| held.seeds.get(place));
            let due = node
                .writes
                .iter()
                .zip(&places)
                .any(|output| ran_with(output) != Some(&seed) || reseeded.contains(output.0));
            (effect.active, effect.seeds) = (due && (mode != Mode::Replay || state.is_empty()), (places, seed));
        } else {
            let never_run = || state.iter().all(|resource| store.0.get(resource).is_some_and(|held| !held.stepped));
            effect.active = state.is_empty() || mode == Mode::Advance || mode == Mode::Hold && never_run();
            stepped.extend(state);
        }
        if effect.active {
            let under = |written: &Resource| last.get(written).copied();
            let all = fingerprint((node.signature, &seen, node.writes.iter().map(under).collect::<Vec<_>>()));
            effect.gives = (0..node.writes.len()).map(|output| fingerprint((all, output))).collect();
            last.extend(node.writes.iter().copied().zip(effect.gives.iter().copied()));
        }
        effects.push(Effect { seen, ..effect });
    }
    Forecast { effects, last }
}

impl Forecast {
    pub fn content(&self, store: &Store, resource: Resource) -> u64 {
        self.last.get(&resource).copied().or(store.0.get(&resource).map(|held| held.content)).unwrap_or(FRESH)
    }

    /// The resources to write again so that all of `wanted` are right, given what `store` holds.
    /// Every active node that writes one of them runs. With `afresh`, nothing that `store` holds is trusted.
    pub fn stale(
        &self,
        nodes: &[Node],
        store: &Store,
        wanted: impl IntoIterator<Item = Resource>,
        afresh: bool,
    ) -> BTreeSet<Resource> {
        let lacks = |resource: &Resource, content: u64| {
            self.last.contains_key(resource)
                && (afresh || store.0.get(resource).is_none_or(|held| held.content != content))
        };
        let mut stale: BTreeSet<Resource> =
            wanted.into_iter().filter(|resource| lacks(resource, self.content(store, *resource))).collect();
        loop {
            let before = stale.len();
            for (node, effect) in nodes.iter().zip(&self.effects).rev() {
                if effect.runs(node, &stale) {
                    stale.extend(&node.writes);
                    stale.extend(
                        node.reads
                            .iter()
                            .zip(&effect.seen)
                            .filter(|(read, seen)| lacks(read, **seen))
                            .map(|(read, _)| read),
                    );
                }
            }
            if stale.len() == before {
                return stale;
            }
        }
    }
}

impl Effect {
    pub fn runs(&self, node: &Node, stale: &BTreeSet<Resource>) -> bool {
        self.active && node.writes.iter().any(|written| stale.contains(written))
    }
}
