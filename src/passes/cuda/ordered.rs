//! Fills a compiled kernel's parameters from `args`, in order.

use super::slots::Candidate;
use crate::diagnostic::Result;
use crate::passes::call::PassCall;
use crate::passes::context::LoadContext;
use crate::plan::interface::{Scalar, Type};
use crate::plan::{Arg, ArgUse, Args, Bound, Value, pack};
use crate::shader::cuda::{Entry, Parameter};

/// A resource among the arguments.
#[derive(Clone, Copy, PartialEq)]
struct Placed {
    /// The argument that it is, or is in, counted from 1.
    number: usize,
    offset: usize,
    bound: Bound,
    stated: Option<ArgUse>,
}

pub struct OrderedParameters {
    /// As the first call gave them. The order of a frame's passes rests on these.
    resources: Vec<Placed>,
}

impl OrderedParameters {
    /// Also gives the parameters that take resources.
    pub fn new(context: &LoadContext, args: &Args, entry: &Entry) -> Result<(Self, Vec<Candidate>)> {
        let args = context.script.supply_args(args, &context.first_inputs(), LoadContext::WINDOW)?;
        let Block { resources, .. } =
            Block::of(&args, entry).map_err(|why| context.pass.site.key("args").error(why))?;
        let candidates = resources.iter().map(|placed| Candidate {
            label: format!("argument {}", placed.number),
            key: "args".into(),
            offset: placed.offset,
            bound: Some(placed.bound),
            kind: None,
            pointee: None,
            is_const: false,
            stated: placed.stated,
        });
        let candidates = candidates.collect();
        Ok((Self { resources }, candidates))
    }

    /// The places of pointers and handles stay zero.
    pub fn pack(&self, call: &PassCall, args: &Args, entry: &Entry) -> Result<Vec<u8>> {
        let args = call.script.supply_args(args, &call.inputs, call.resolution)?;
        let block = Block::of(&args, entry).and_then(|block| match block.resources == self.resources {
            true => Ok(block.bytes),
            false => Err("`args`: a callback must give the same resources in the same places in every frame".into()),
        });
        block.map_err(|why| call.pass.site.key("args").error(why))
    }
}

#[derive(Default)]
struct Block {
    bytes: Vec<u8>,
    resources: Vec<Placed>,
}

impl Block {
    fn of(args: &[Arg], entry: &Entry) -> Result<Self, String> {
        if args.len() != entry.parameters.len() {
            let sizes: Vec<usize> = entry.parameters.iter().map(|parameter| parameter.bytes).collect();
            let (name, count, given) = (entry.name(), sizes.len(), args.len());
            return Err(format!("`args`: `{name}` takes {count} arguments, of {sizes:?} bytes, and there are {given}"));
        }
        let mut block = Self::default();
        for ((arg, parameter), number) in args.iter().zip(&entry.parameters).zip(1..) {
            block.add(arg, parameter, number).map_err(|why| format!("`args`: argument {number}: {why}"))?;
        }
        Ok(block)
    }

    fn add(&mut self, arg: &Arg, parameter: &Parameter, number: usize) -> Result<(), String> {
        // Where the code says which kind of number it takes, the way that the script writes it does not matter.
        let converted = match (arg, parameter.is_float) {
            (&Arg::Plain { number, .. }, Some(is_float)) => &Arg::Plain { number, is_float },
            _ => arg,
        };
        let bytes = size(arg);
        if bytes == parameter.bytes {
            let mut own = Self::default();
            own.append(converted, number)?;
            self.bytes.resize(parameter.offset, 0);
            self.bytes.extend(own.bytes);
            let moved =
                own.resources.into_iter().map(|placed| Placed { offset: parameter.offset + placed.offset, ..placed });
            self.resources.extend(moved);
            return Ok(());
        }
        let (what, hint) = match arg {
            Arg::Resource(..) => ("a resource", "is the order right?"),
            Arg::Plain { .. } => ("a number", "for another size, write it as `arg(…, \"u64\")` or the like"),
            _ => ("this", "a struct may need padding"),
        };
        Err(format!("the parameter has {} bytes, and {what} has {bytes}; {hint}", parameter.bytes))
    }

    fn append(&mut self, arg: &Arg, number: usize) -> Result<(), String> {
        self.pad(alignment(arg));
        let offset = self.bytes.len();
        let (scalar, value) = match *arg {
            Arg::Plain { number, is_float: true } => (Scalar::F32, number),
            Arg::Plain { number, .. } if number < 0.0 => (Scalar::I32, number),
            Arg::Plain { number, .. } => (Scalar::U32, number),
            Arg::Typed(scalar, number) => (scalar, number),
            Arg::Resource(bound, stated) => {
                self.resources.push(Placed { number, offset, bound, stated });
                (Scalar::Int(8, false), 0.0)
            }
            Arg::List(ref items) => {
                items.iter().try_for_each(|item| self.append(item, number))?;
                self.pad(alignment(arg));
                return Ok(());
            }
        };
        self.bytes.resize(offset + scalar.bytes(), 0);
        pack(&Type::Scalar(scalar), &Value::Number(value), &mut self.bytes[offset..])
    }

    fn pad(&mut self, alignment: usize) {
        self.bytes.resize(self.bytes.len().next_multiple_of(alignment), 0);
    }
}

fn alignment(arg: &Arg) -> usize {
    match arg {
        Arg::Plain { .. } => 4,
        Arg::Typed(scalar, _) => scalar.bytes(),
        Arg::Resource(..) => 8,
        Arg::List(items) => items.iter().map(alignment).max().unwrap_or(1),
    }
}

fn size(arg: &Arg) -> usize {
    let Arg::List(items) = arg else { return alignment(arg) };
    let end = items.iter().fold(0, |end: usize, item| end.next_multiple_of(alignment(item)) + size(item));
    end.next_multiple_of(alignment(arg))
}
