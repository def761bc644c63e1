//! The options of `dispatch` that only CUDA kernels take, and `arg`.

use std::time::Duration;

use rhai::{Array, Dynamic};

use super::call::{Argument, Call, Options};
use super::handle::Handle;
use super::values::{describe, from_dynamic};
use crate::diagnostic::{Result, choices};
use crate::plan::interface::Scalar;
use crate::plan::{Arg, Args, CudaDispatch, CudaFile, Dispatch, Plan, Supplied, Value};

pub const OPTIONS: &[&str] = &["shared_bytes", "args", "time_limit", "isolate"];

const NUMBER_KINDS: [(&str, Scalar); 11] = [
    ("i8", Scalar::Int(1, true)),
    ("u8", Scalar::Int(1, false)),
    ("i16", Scalar::Int(2, true)),
    ("u16", Scalar::Int(2, false)),
    ("i32", Scalar::I32),
    ("u32", Scalar::U32),
    ("i64", Scalar::Int(8, true)),
    ("u64", Scalar::Int(8, false)),
    ("f16", Scalar::F16),
    ("f32", Scalar::F32),
    ("f64", Scalar::F64),
];
const MAX_DEPTH: usize = 32;
const LONGEST_LIMIT: f64 = 86_400.0;

/// Refuses the options that `file` has no use for. With `None` it is a shader.
pub fn check_options(options: &Options, file: Option<CudaFile>) -> Result<()> {
    let refuse = |keys: &[&str], why: &str| {
        keys.iter().find_map(|key| options.get(key)).map_or(Ok(()), |option| Err(option.error(why)))
    };
    let Some(file) = file else { return refuse(OPTIONS, "only a CUDA kernel takes this, and the file is a shader") };
    refuse(&["fits", "replace"], "a CUDA kernel cannot call a fit; bind the fit's `.output` instead")?;
    refuse(&["constants"], "CUDA has no specialization constants; use `defines`")?;
    refuse(&["loop_budget"], "a CUDA kernel's loops are not counted; it has a `time_limit` in seconds")?;
    if file == CudaFile::Source {
        return refuse(&["args"], "a .cu file's parameters have names; give them in `bind` and `push`");
    }
    refuse(&["defines"], "the file is compiled already")?;
    let by_name = ["bind", "push", "camera", "transform"];
    refuse(&by_name, "compiled code has no names; give its parameters in order, in `args`")
}

pub fn dispatch(call: &Call, options: &Options, dispatch: Dispatch, file: CudaFile) -> Result<CudaDispatch> {
    let args = |args: &Argument| match args.raw.is_fnptr().then(|| args.supplied()).transpose()? {
        Some(Supplied::Callback(id)) => Ok(Args::Callback(id)),
        _ => args_of(&args.raw, &call.plan()).map(Args::Fixed).map_err(|why| args.error(why)),
    };
    let time_limit = |limit: &Argument| match limit.positive()? {
        seconds if seconds > LONGEST_LIMIT => Err(limit.expected("seconds, up to a day")),
        seconds => Ok(Duration::from_secs_f64(seconds)),
    };
    Ok(CudaDispatch {
        dispatch,
        file,
        shared_bytes: options.read("shared_bytes", |bytes| bytes.supplied_as(|value| value.integer(0, u32::MAX)))?,
        args: options.or("args", Args::Fixed(Vec::new()), args)?,
        time_limit: options.or("time_limit", CudaDispatch::TIME_LIMIT, time_limit)?,
        isolate: options.or("isolate", true, Argument::flag)?,
    })
}

pub fn args_of(list: &Dynamic, plan: &Plan) -> Result<Vec<Arg>, String> {
    let items = list.read_lock::<Array>().ok_or_else(|| format!("expected a list, not {}", describe(list)))?;
    let numbered = items.iter().zip(1..);
    numbered.map(|(item, number)| convert(item, plan, 0).map_err(|why| format!("argument {number}: {why}"))).collect()
}

fn convert(item: &Dynamic, plan: &Plan, depth: usize) -> Result<Arg, String> {
    let expected = || format!("expected a number, a list, a target, an image or a buffer, not {}", describe(item));
    if depth > MAX_DEPTH {
        return Err(format!("lists nest more than {MAX_DEPTH} deep"));
    }
    if let Some(arg) = item.read_lock::<Arg>() {
        return Ok(arg.clone());
    }
    if let Some(handle) = item.read_lock::<Handle>() {
        return handle.bound(plan).map(|bound| Arg::Resource(bound, None)).ok_or_else(expected);
    }
    if let Some(items) = item.read_lock::<Array>() {
        return items.iter().map(|item| convert(item, plan, depth + 1)).collect::<Result<_, _>>().map(Arg::List);
    }
    match from_dynamic(item).map_err(|_| expected())? {
        Value::Number(number) => Ok(Arg::Plain { number, is_float: item.is_float() }),
        Value::Bool(flag) => Ok(Arg::Typed(Scalar::Int(1, false), flag.into())),
        Value::Map(_) => Err(expected()),
        vector => Ok(typed(Scalar::F32, vector.flatten()?)),
    }
}

fn typed(scalar: Scalar, numbers: Vec<f64>) -> Arg {
    Arg::List(numbers.into_iter().map(|number| Arg::Typed(scalar, number)).collect())
}

pub fn arg(call: &Call) -> Result<Dynamic> {
    let value = call.argument(0, "the value");
    let kind = call.argument(1, "the kind");
    if value.handle().is_some() {
        return Ok(Dynamic::from(Arg::Resource(value.bound()?, Some(kind.choice()?))));
    }
    let name = kind.text()?;
    let Some(&(_, scalar)) = NUMBER_KINDS.iter().find(|(known, _)| *known == name) else {
        let known = choices(&name, NUMBER_KINDS.map(|(known, _)| known));
        return Err(kind.error(format!("`{name}` is no type of number; {known}")));
    };
    Ok(Dynamic::from(typed(scalar, value.convert(Value::flatten)?)))
}
