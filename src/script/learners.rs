//! `learn` and `frozen`.

use std::collections::BTreeMap;

use rhai::Dynamic;

use super::call::{Argument, Call, Options};
use super::handle::Handle;
use super::resources::{add, extent};
use super::{teachers, videos};
use crate::diagnostic::{Result, Site};
use crate::plan::interface::Scalar;
use crate::plan::{
    Architecture, Backend, Domain, Encoding, EncodingKind, Extent, Format, Frozen, Grid, Input, Inputs, Learn, Named,
    Pass, PassKind, Plan, Recipe, ResetOnReload, Resource, Target, Training, Value,
};
use crate::plan::{Choices, Rows, Teacher, parse_budget};

/// Adds a network's pass and the target that it writes.
fn declare(
    plan: &mut Plan,
    site: &Site,
    name: String,
    extent: Extent,
    srgb: bool,
    kind: impl FnOnce(usize) -> PassKind,
) -> Handle {
    let network = Some(plan.passes.len());
    let format = Format::Rgba16f;
    let output = Target { name: name.clone(), extent, format, depth: None, srgb, network, site: site.clone() };
    let kind = kind(add(&mut plan.targets, output));
    Handle::Network(add(&mut plan.passes, Pass { name, site: site.clone(), kind, inputs: Inputs::default() }))
}

fn add_learner(plan: &mut Plan, site: &Site, name: String, learn: Learn) -> Result<Handle> {
    // The view of any other teacher gets its size with its passes.
    let mut extent = Extent::Window(0.5);
    let mut srgb = false;
    if let Some(Teacher::Image(image)) = learn.rows.as_ref().map(|rows| &rows.teacher) {
        extent = Handle::Bound(*image).extent(plan).unwrap_or(extent);
    }
    if learn.rows.is_none() {
        let teacher = &plan.targets[learn.teacher];
        if !matches!(teacher.format.scalar(), Scalar::F16 | Scalar::F32) {
            let name = &teacher.name;
            let format = teacher.format.name();
            let why = format!(
                "a teacher must be an rgba16f or rgba32f target, or one with fewer such channels, and `{name}` is {format}"
            );
            return Err(site.error(why));
        }
        extent = teacher.extent;
        srgb = teacher.srgb;
    }
    Ok(declare(plan, site, name, extent, srgb, |output| PassKind::Learn(Learn { output, ..learn })))
}

/// A learner of whatever the first argument is, with only the options that suit it.
fn learner_of(call: &Call, options: &Options) -> Result<Learn> {
    let argument = call.argument(0, "the teacher");
    let teacher = teachers::read(call, &argument)?;
    let (what, own): (&str, &[&str]) = match &teacher {
        None => ("a target", &["inputs", "time", "holdout"]),
        Some(Teacher::Function(_) | Teacher::DistanceFunction(_)) => ("a function", &["domain", "sample"]),
        Some(Teacher::DistanceToMesh(_)) => ("a mesh", &["domain"]),
        Some(Teacher::Image(_) | Teacher::Images(_)) => ("images", &["mips", "holdout"]),
        Some(Teacher::Samples { .. }) => ("`samples`", &["domain", "holdout"]),
    };
    let mut foreign =
        ["inputs", "time", "holdout", "domain", "sample", "mips"].into_iter().filter(|key| !own.contains(key));
    if let Some(option) = foreign.find_map(|key| options.get(key)) {
        return Err(option.error(format!("this option means nothing for {what}")));
    }
    let Some(teacher) = teacher else {
        if let Some((target, time)) = videos::as_target(call, &argument) {
            return Ok(Learn { domain: Domain { inputs: Vec::new(), time }, ..Learn::new(target) });
        }
        let target = |handle: Handle, plan: &Plan| {
            if let Resource::Target(id) = handle.bound(plan)?.resource { Some(id) } else { None }
        };
        let wanted = "an rgba16f or rgba32f target, a `function`, an `sdf`, an `image`, a map of images, a `video`, or `samples`";
        return argument.declared(wanted, target).map(Learn::new);
    };
    let rows = Rows {
        domain: options.or("domain", BTreeMap::new(), teachers::domain)?,
        sample: options.read("sample", |name| name.identifier(&name.text()?))?,
        mips: options.or("mips", false, Argument::flag)?,
        ..Rows::new(teacher)
    };
    Ok(Learn { rows: Some(Box::new(rows)), ..Learn::new(0) })
}

fn budget(option: &Argument) -> Result<u64> {
    match option.text() {
        Ok(text) => parse_budget(&text).map_err(|why| option.error(why)),
        Err(_) => option.integer(0, u32::MAX).map(u64::from),
    }
}

/// `learned`, then `learned2` and so on.
pub fn free_name(plan: &Plan, base: &str) -> String {
    let mut names = std::iter::once(base.to_owned()).chain((2..).map(|n| format!("{base}{n}")));
    names.find(|name| plan.find(name).is_err()).unwrap_or_default()
}

/// Adds the learner that `--learn` asks for, and shows it.
pub fn default_learner(plan: &mut Plan, teacher: usize) -> Result<()> {
    let site = plan.targets[teacher].site.clone();
    let name = free_name(plan, "learned");
    let learner = add_learner(plan, &site, name, Learn::new(teacher))?;
    plan.show = learner.bound(plan).map(|output| output.resource);
    Ok(())
}

fn output_name(call: &Call, options: &Options, base: &str) -> Result<String> {
    let free = free_name(&call.plan(), base);
    call.new_name(options.or("name", free, Argument::text)?)
}

pub fn learn(call: &Call) -> Result<Dynamic> {
    let training =
        ["recipe", "iterations_per_frame", "batch", "rate", "steps", "seed", "slices", "loss", "holdout", "custom"];
    let network = ["encoding", "hidden", "activation", "budget", "bits", "optimizer"];
    let teacher = ["inputs", "time", "domain", "sample", "mips"];
    let others = ["name", "parameter", "backend", "reset_on_reload", "from", "note", "loop_budget"];
    let options = call.options(1, &[&training, &network, &teacher, &others])?;
    let mut learn = learner_of(call, &options)?;
    let choices = &mut learn.choices;
    choices.recipe = options.or("recipe", Recipe::Standard, Argument::choice)?;
    choices.batch = options.read("batch", |batch| batch.integer(1, Training::LARGEST_BATCH))?;
    choices.rate = options.read("rate", Argument::positive)?.map(|rate| rate as f32);
    choices.seed = options.read("seed", |seed| seed.integer(0, u32::MAX))?;
    choices.slices = options.read("slices", |slices| slices.integer(1, Training::MOST_SLICES))?;
    choices.loss = options.read("loss", Argument::choice)?;
    choices.holdout =
        options.read("holdout", |share| share.convert(|value| Training::check_holdout(value.number()?)))?;
    choices.budget = options.read("budget", budget)?;
    choices.bits = options.read("bits", |bits| bits.convert(|value| Choices::check_bits(value.integer(0, 64)?)))?;
    choices.optimizer = options.read("optimizer", Argument::choice)?;
    choices.activation = options.read("activation", Argument::choice)?;
    choices.encoding = options.read("encoding", |list| list.one_or_more().iter().map(encoding).collect())?;
    choices.hidden = options.read("hidden", |widths| {
        let (least, most) = Architecture::WIDTHS.into_inner();
        widths.one_or_more().iter().map(|width| width.integer(least, most)).collect()
    })?;
    learn.steps = options.read("steps", |steps| steps.integer(0, u32::MAX))?;
    learn.iterations = options.read("iterations_per_frame", |count| count.supplied_as(Learn::iterations))?;
    learn.parameter = options.or("parameter", 0.0, |shown| shown.convert(parameter))?;
    learn.backend = options.or("backend", Backend::Auto, Argument::choice)?;
    learn.reset_on_reload = options.or("reset_on_reload", ResetOnReload::Always, reset_on_reload)?;
    learn.from = options.read("from", Argument::path)?;
    learn.note = options.or("note", String::new(), Argument::text)?;
    learn.custom = options.read("custom", Argument::path)?;
    learn.domain = Domain {
        inputs: options.or("inputs", Vec::new(), |inputs| self::inputs(call, inputs))?,
        time: options.or("time", learn.domain.time, |time| match time.convert(Value::flatten)?[..] {
            [start, end] if start < end && (end - start).is_finite() => Ok(Some([start, end])),
            _ => Err(time.expected("[start, end] in seconds, with the start first")),
        })?,
    };
    let stated = learn.choices.architecture(learn.domain.inputs.len());
    stated.check().map_err(|(key, why)| call.site.key(key).error(format!("`{key}`: {why}")))?;
    let name = output_name(call, &options, "learned")?;
    let loop_budget = super::passes::loop_budget(&options)?;
    let mut plan = call.plan();
    let handle = add_learner(&mut plan, &call.site, name, learn)?;
    if let Some(pass) = plan.passes.last_mut() {
        pass.inputs.loop_budget = loop_budget;
    }
    Ok(Dynamic::from(handle))
}

fn reset_on_reload(option: &Argument) -> Result<ResetOnReload> {
    match (option.flag(), option.text().as_deref()) {
        (Ok(true), _) => Ok(ResetOnReload::Always),
        (Ok(false), _) => Ok(ResetOnReload::Never),
        (_, Ok("teacher")) => Ok(ResetOnReload::Teacher),
        _ => Err(option.expected("true, false or \"teacher\"")),
    }
}

fn parameter(value: &Value) -> Result<f64, String> {
    let number = value.number()?;
    if number.abs() <= 1.0 { Ok(number) } else { Err(format!("must lie in -1…1, not {value}")) }
}

/// A kind's name, or a map with `kind` and that kind's settings.
fn encoding(item: &Argument) -> Result<Encoding> {
    let settings = if item.raw.is_map() { item.map()? } else { [("kind".to_owned(), item.clone())].into() };
    let kind: EncodingKind =
        settings.get("kind").ok_or_else(|| item.error("the option `kind` is missing"))?.choice()?;
    let keys: &[&str] = match kind {
        EncodingKind::Classic => &[],
        EncodingKind::Frequency => &["octaves"],
        EncodingKind::Grid => &["levels", "coarsest", "finest", "table", "depth"],
    };
    if item.raw.is_map() {
        item.options(&[&["kind"], keys])?;
    }
    let setting = |key: &str, default: u32| settings.get(key).map_or(Ok(default), |value| value.integer(0, u32::MAX));
    let grid = Grid::DEFAULT;
    Ok(match kind {
        EncodingKind::Classic => Encoding::Classic,
        EncodingKind::Frequency => Encoding::Frequency { octaves: setting("octaves", 6)? },
        EncodingKind::Grid => Encoding::Grid(Grid {
            levels: setting("levels", grid.levels)?,
            coarsest: setting("coarsest", grid.coarsest)?,
            finest: setting("finest", grid.finest)?,
            table: setting("table", grid.table)?,
            depth: setting("depth", grid.depth)?,
        }),
    })
}

fn inputs(call: &Call, list: &Argument) -> Result<Vec<Input>> {
    let mut inputs: Vec<Input> = Vec::new();
    for item in list.one_or_more() {
        let params = call.plan().params.clone();
        let name = if let Some(Handle::Param(id)) = item.handle() { params[id].name.clone() } else { item.text()? };
        let Some(param) = params.iter().find(|param| param.name == name) else {
            let known = crate::diagnostic::choices(&name, params.iter().map(|param| &param.name));
            return Err(item.error(format!("no param `{name}` is declared above; {known}")));
        };
        let (Value::Number(default), Some(min), Some(max)) = (&param.default, param.min, param.max) else {
            return Err(item.error(format!("the param `{name}` must be one number with a `min` and a `max`")));
        };
        if inputs.iter().any(|input| input.name == name) {
            return Err(item.error(format!("`{name}` is named twice")));
        }
        inputs.push(Input { name, min, max, default: *default });
    }
    Ok(inputs)
}

pub fn frozen(call: &Call) -> Result<Dynamic> {
    let options = call.options(1, &[&["name", "size", "scale", "srgb", "parameter", "backend"]])?;
    let folder = call.argument(0, "the folder").path()?;
    let shown = options.read("parameter", |shown| shown.supplied_as(Value::number))?;
    let backend = options.or("backend", Backend::Auto, Argument::choice)?;
    let extent = extent(&options)?;
    let srgb = options.or("srgb", false, Argument::flag)?;
    let name = output_name(call, &options, "frozen")?;
    let kind = |_| PassKind::Frozen(Frozen { folder, parameter: shown, backend });
    Ok(Dynamic::from(declare(&mut call.plan(), &call.site, name, extent, srgb, kind)))
}
