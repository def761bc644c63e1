//! Finds what a kernel does with each resource, by following its pointer or handle through the PTX.
//!
//! The order of statements is ignored, and all of memory counts as one variable. So this may find an access that
//! never happens, but misses none.

use std::collections::{BTreeSet, HashMap, HashSet};

use super::entry::Entry;
use super::ptx::{Function, Module, Statement, is_name, type_bytes};

/// What one load or store of a surface moves.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Texel {
    pub channel_bytes: usize,
    pub channels: usize,
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Access {
    pub reads: bool,
    pub writes: bool,
    /// The rest is only what was found without passing through memory, so it can be the ground for an error.
    pub surely_writes: bool,
    pub is_pointer: bool,
    pub is_texture: bool,
    pub is_surface: bool,
    pub texels: BTreeSet<Texel>,
}

/// A place that can hold a pointer or a handle. The first number is always that of a function.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Place<'a> {
    Register(usize, &'a str),
    /// The parameter's position, and an offset in it.
    Parameter(usize, usize, i64),
    /// Any offset in that parameter.
    WholeParameter(usize, usize),
    Result(usize),
    Memory,
}

#[derive(Default)]
struct Graph<'m, 'a> {
    /// Where each place's value goes.
    copies: HashMap<Place<'a>, Vec<Place<'a>>>,
    /// The statements that take each place as an address, with its position among their addresses.
    uses: HashMap<Place<'a>, Vec<(&'m Statement<'a>, usize)>>,
}

pub fn trace(module: &Module, entry: &Entry, offsets: &[usize]) -> Vec<Access> {
    let defined = module.functions.iter().enumerate().filter(|(_, function)| function.body_start.is_some());
    let indices: HashMap<&str, usize> = defined.map(|(index, function)| (function.name, index)).collect();
    let mut graph = Graph::default();
    for (index, function) in module.functions.iter().enumerate() {
        Walk::new(&mut graph, module, &indices, index, function).run();
    }
    let start = |offset: usize| {
        let position = entry.parameters.iter().rposition(|parameter| parameter.offset <= offset)?;
        let inside = offset - entry.parameters[position].offset;
        Some(Place::Parameter(*indices.get(&*entry.symbol)?, position, inside as i64))
    };
    offsets.iter().map(|&offset| start(offset).map(|start| graph.access(start)).unwrap_or_default()).collect()
}

impl<'a> Graph<'_, 'a> {
    fn copy(&mut self, from: Place<'a>, to: Place<'a>) {
        self.copies.entry(from).or_default().push(to);
    }

    fn reach(&self, start: Place<'a>, through_memory: bool) -> HashSet<Place<'a>> {
        let mut reached = HashSet::new();
        let mut open = vec![start];
        while let Some(place) = open.pop() {
            if (through_memory || place != Place::Memory) && reached.insert(place) {
                open.extend(self.copies.get(&place).into_iter().flatten());
                if let Place::Parameter(function, position, _) = place {
                    open.push(Place::WholeParameter(function, position));
                }
            }
        }
        reached
    }

    fn access(&self, start: Place<'a>) -> Access {
        let uses = |through_memory: bool| {
            let places = self.reach(start, through_memory).into_iter();
            places.filter_map(|place| self.uses.get(&place)).flatten().copied()
        };
        let mut access = Access::default();
        for (statement, position) in uses(true) {
            let (reads, writes) = effect(statement, position);
            access.reads |= reads;
            access.writes |= writes;
        }
        for (statement, position) in uses(false) {
            access.surely_writes |= effect(statement, position).1;
            match statement.operation() {
                "tex" | "tld4" | "txq" => access.is_texture = true,
                "suld" | "sust" | "sured" | "suq" => access.is_surface = true,
                _ => access.is_pointer = true,
            }
            access.texels.extend(texel(statement));
        }
        access
    }
}

/// Whether a statement reads and writes through the address at `position` among its own.
fn effect(statement: &Statement, position: usize) -> (bool, bool) {
    match statement.operation() {
        "txq" | "suq" | "prefetch" | "prefetchu" => (false, false),
        "ld" | "ldu" | "tex" | "tld4" | "suld" => (true, false),
        "st" | "sust" => (false, true),
        "wmma" => (statement.has("load"), statement.has("store")),
        "cp" => (position > 0 || statement.has("reduce"), position == 0 && !statement.has("prefetch")),
        _ => (true, true),
    }
}

/// A formatted store converts its values, so its size says nothing.
fn texel(statement: &Statement) -> Option<Texel> {
    let is_raw = matches!(statement.operation(), "suld" | "sust") && statement.has("b");
    let channel_bytes = statement.opcode.split('.').find_map(type_bytes).filter(|_| is_raw)?;
    let channels =
        [("v2", 2), ("v4", 4)].into_iter().find(|(name, _)| statement.has(name)).map_or(1, |(_, count)| count);
    Some(Texel { channel_bytes, channels })
}

/// Adds the statements of one function to the graph.
struct Walk<'g, 'm, 'a> {
    graph: &'g mut Graph<'m, 'a>,
    module: &'m Module<'a>,
    indices: &'g HashMap<&'a str, usize>,
    index: usize,
    function: &'m Function<'a>,
    /// Each parameter's position, by its name and by any register that holds its address.
    parameters: HashMap<&'a str, usize>,
    /// What has been stored for the next call: the argument's name, an offset in it, and the value.
    arguments: Vec<(&'a str, i64, Place<'a>)>,
    /// Where the result of the last call is.
    result: Place<'a>,
}

impl<'g, 'm, 'a> Walk<'g, 'm, 'a> {
    fn new(
        graph: &'g mut Graph<'m, 'a>,
        module: &'m Module<'a>,
        indices: &'g HashMap<&'a str, usize>,
        index: usize,
        function: &'m Function<'a>,
    ) -> Self {
        let parameters = function.parameter_names().zip(0..).collect();
        Self { graph, module, indices, index, function, parameters, arguments: Vec::new(), result: Place::Memory }
    }

    fn run(mut self) {
        for statement in &self.function.statements {
            match statement.operation() {
                "call" => self.call(statement),
                "setp" | "bra" => {}
                _ if statement.addresses().next().is_some() => self.access(statement),
                _ => self.compute(statement),
            }
        }
        // Only the function's own result is stored as a parameter with no call after it.
        for (_, _, value) in std::mem::take(&mut self.arguments) {
            self.graph.copy(value, Place::Result(self.index));
        }
    }

    /// The places that an operand names. A vector names several.
    fn places(&self, operand: Option<&Vec<&'a str>>) -> Vec<Place<'a>> {
        let names = operand.into_iter().flatten().filter(|token| is_name(token));
        names.map(|name| Place::Register(self.index, name)).collect()
    }

    fn compute(&mut self, statement: &Statement<'a>) {
        if let ("mov", [to, from]) = (statement.operation(), &statement.operands[..])
            && let Some(&position) = self.parameters.get(from[0])
        {
            self.parameters.insert(to[0], position);
            return;
        }
        let results = self.places(statement.operands.first());
        for operand in statement.operands.iter().skip(1) {
            self.note_escape(operand);
            for from in self.places(Some(operand)) {
                results.iter().for_each(|&to| self.graph.copy(from, to));
            }
        }
    }

    /// Once a parameter's address is computed with or passed on, any load may be of that parameter.
    fn note_escape(&mut self, operand: &[&str]) {
        for &position in operand.iter().filter_map(|token| self.parameters.get(token)) {
            self.graph.copy(Place::WholeParameter(self.index, position), Place::Memory);
        }
    }

    fn access(&mut self, statement: &'m Statement<'a>) {
        let Some((base, offset)) = statement.addresses().next() else { return };
        if statement.may_be_global() {
            for (position, (base, _)) in statement.addresses().enumerate() {
                self.graph.uses.entry(Place::Register(self.index, base)).or_default().push((statement, position));
            }
        }
        // Nothing narrower can be a pointer or a handle.
        if statement.opcode.split('.').filter_map(type_bytes).all(|bytes| bytes < 8) {
            return;
        }
        let offsets = (0..).map(|lane: i64| offset.wrapping_add(8 * lane));
        if statement.operation() == "st" {
            statement.operands.iter().skip(1).for_each(|operand| self.note_escape(operand));
            let lanes =
                statement.operands.get(1).into_iter().flatten().filter(|token| !["{", ",", "}"].contains(token));
            for (&lane, offset) in lanes.zip(offsets) {
                let value = Place::Register(self.index, lane);
                if statement.has("param") {
                    self.arguments.push((base, offset, value));
                } else {
                    self.graph.copy(value, Place::Memory);
                }
            }
            return;
        }
        for (to, offset) in self.places(statement.operands.first()).into_iter().zip(offsets) {
            let from = match self.parameters.get(base) {
                Some(&position) => Place::Parameter(self.index, position, offset),
                None if statement.has("param") && !base.starts_with('%') => self.result,
                None => Place::Memory,
            };
            self.graph.copy(from, to);
        }
        // An atomic exchange stores its last operand.
        for value in self.places(statement.operands.last().filter(|_| statement.operation() == "atom")) {
            self.graph.copy(value, Place::Memory);
        }
    }

    fn call(&mut self, statement: &Statement<'a>) {
        let Some(at) = statement.operands.iter().position(|operand| is_name(operand[0])) else { return };
        let callee = statement.operands[at][0];
        let names = statement.operands.get(at + 1).into_iter().flatten().filter(|token| is_name(token));
        let names: Vec<&str> = names.copied().collect();
        // A call through a pointer may be of any function.
        let helpers = self.module.functions.iter().enumerate().filter(|(_, function)| !function.is_entry);
        let callees: Vec<usize> = match self.indices.get(callee) {
            Some(&index) => vec![index],
            None if callee.starts_with('%') => helpers.map(|(index, _)| index).collect(),
            None => Vec::new(),
        };
        for (name, offset, value) in std::mem::take(&mut self.arguments) {
            match names.iter().position(|&argument| argument == name) {
                Some(position) => callees
                    .iter()
                    .for_each(|&callee| self.graph.copy(value, Place::Parameter(callee, position, offset))),
                None => self.graph.copy(value, Place::Result(self.index)),
            }
        }
        self.result = if let [only] = callees[..] { Place::Result(only) } else { Place::Memory };
        if callees.len() > 1 {
            callees.into_iter().for_each(|callee| self.graph.copy(Place::Result(callee), Place::Memory));
        }
    }
}
