//! `draw`, `dispatch`, `trace` and `sound`.

use std::collections::BTreeMap;
use std::path::Path;

use rhai::Dynamic;

use super::call::{Argument, Call, Options};
use super::cuda;
use super::geometry::mesh_id;
use super::handle::Handle;
use super::resources::add;
use crate::diagnostic::Result;
use crate::plan::launch::Dimensions;
use crate::plan::{
    Blend, CudaDispatch, CudaFile, Cull, Dialect, Dispatch, Draw, Extent, Format, Geometry, Inputs, Pass, PassKind,
    Plan, Resource, SOUND_BLOCK, Supplied, Target, Topology, Trace, Value,
};

const COMMON: &[&str] =
    &["name", "bind", "push", "fits", "replace", "once", "loop_budget", "defines", "constants", "camera", "transform"];

fn declare(call: &Call, options: &Options, shader: &Path, kind: PassKind) -> Result<Dynamic> {
    let file = shader.file_name().unwrap_or_default().to_string_lossy();
    // One file often has several kernels.
    let name = match &kind {
        PassKind::Cuda(CudaDispatch { dispatch: Dispatch { entry: Some(entry), .. }, .. }) => format!("{file}:{entry}"),
        _ => file.into(),
    };
    let pass = Pass {
        name: options.or("name", name, Argument::text)?,
        site: call.site.clone(),
        inputs: inputs(options)?,
        kind,
    };
    if let Some(kernel) = pass.shaders().find(|path| CudaFile::of(path).is_some())
        && !matches!(pass.kind, PassKind::Cuda(_))
    {
        let name = kernel.file_name().unwrap_or_default().to_string_lossy();
        return Err(call.site.error(format!("`{name}` is a CUDA kernel, which only `dispatch` can run")));
    }
    call.plan().passes.push(pass);
    Ok(Dynamic::UNIT)
}

pub fn inputs(options: &Options) -> Result<Inputs> {
    let fit = |name: &str, fit: &Argument| fit.identifier(name).and(fit.declared("a learner or fit", Handle::network));
    let mut bind = BTreeMap::new();
    let mut bound_cameras = BTreeMap::new();
    for (name, item) in options.or("bind", BTreeMap::new(), Argument::map)? {
        match item.handle() {
            Some(Handle::Camera(id)) => _ = bound_cameras.insert(name, id),
            _ => _ = bind.insert(name, item.bound()?),
        }
    }
    Ok(Inputs {
        bind,
        bound_cameras,
        push: options.read("push", |push| match push.supplied()? {
            Supplied::Fixed(value) if !matches!(value, Value::Map(_)) => Err(push.expected("a map or a callback")),
            supplied => Ok(supplied),
        })?,
        fits: options.or("fits", BTreeMap::new(), |fits| fits.entries(fit))?,
        replace: options.or("replace", BTreeMap::new(), |replace| replace.entries(fit))?,
        harness: None,
        defines: options.or("defines", BTreeMap::new(), |defines| defines.entries(define))?,
        constants: options.or("constants", BTreeMap::new(), |constants| constants.entries(|_, item| item.value()))?,
        camera: options.read("camera", |camera| {
            camera.declared("a camera", |handle, _| if let Handle::Camera(id) = handle { Some(id) } else { None })
        })?,
        transform: options.read("transform", |transform| transform.supplied_as(Value::as_matrix))?,
        once: options.or("once", false, Argument::flag)?,
        loop_budget: loop_budget(options)?,
    })
}

pub fn loop_budget(options: &Options) -> Result<Option<u32>> {
    options.read("loop_budget", |budget| match budget.raw.as_bool() {
        Ok(false) => Ok(0),
        _ => budget.integer(0, 2_000_000_000),
    })
}

fn define(name: &str, value: &Argument) -> Result<String> {
    value.identifier(name)?;
    let text = match value.raw.as_bool() {
        Ok(flag) => u8::from(flag).to_string(),
        Err(_) if value.raw.is_float() => format!("{:?}", value.number()?),
        Err(_) if value.raw.is_int() || value.raw.is_string() => value.raw.to_string(),
        Err(_) => return Err(value.expected("a number, true or false, or text")),
    };
    if text.contains(char::is_control) || text.ends_with('\\') {
        return Err(value.error("a definition must be one line"));
    }
    Ok(text)
}

pub fn draw(call: &Call) -> Result<Dynamic> {
    let own = ["fragment", "vertex", "mesh", "vertices", "topology", "instances", "blend", "cull", "clear", "opaque"];
    let options = call.options(1, &[&own, &["dialect"], COMMON])?;
    options.exclusive("mesh", "vertices")?;
    let count = |count: &Argument| count.supplied_as(|value| value.integer(0, u32::MAX));
    let targets = targets(call)?;
    let black = vec![Draw::BLACK; targets.len()];
    let draw = Draw {
        fragment: options.required("fragment", call)?.path()?,
        vertex: options.read("vertex", Argument::path)?,
        has_webgl_vertex: false,
        mesh: options.read("mesh", mesh_id)?,
        vertices: options.read("vertices", count)?,
        instances: options.read("instances", count)?,
        topology: options.or("topology", Topology::Triangles, Argument::choice)?,
        blend: options.or("blend", Blend::None, Argument::choice)?,
        cull: options.or("cull", Cull::None, Argument::choice)?,
        clear: options.or("clear", Some(black.clone()), |clear| match clear.raw.as_bool() {
            Ok(flag) => Ok(flag.then_some(black)),
            Err(_) => clear_colours(clear, targets.len()).map(Some),
        })?,
        targets,
        opaque: options.read("opaque", Argument::flag)?,
        dialect: options.read("dialect", Argument::choice)?,
    };
    if let Some(vertices) = options.get("vertices").filter(|_| draw.vertex.is_none()) {
        return Err(vertices.error("with no mesh, give a `vertex` shader that places them"));
    }
    call.plan().share_depth(&draw.targets);
    declare(call, &options, &draw.fragment.clone(), PassKind::Draw(draw))
}

/// One target, or a list of them.
fn targets(call: &Call) -> Result<Vec<usize>> {
    let own_target = |handle: Handle, plan: &Plan| match handle.bound(plan)?.resource {
        Resource::Target(id) if plan.targets[id].network.is_none() => Some(id),
        _ => None,
    };
    let given = call.argument(0, "the target");
    let items = given.one_or_more();
    let targets = items.iter().map(|item| item.declared("a target of the sketch's own", own_target));
    let targets: Vec<usize> = targets.collect::<Result<_>>()?;
    if !(1..=Draw::MOST_TARGETS).contains(&targets.len()) {
        return Err(given.error(format!("a draw has 1 to {} targets, not {}", Draw::MOST_TARGETS, targets.len())));
    }
    let plan = call.plan();
    let first = &plan.targets[targets[0]];
    for (at, &id) in targets.iter().enumerate() {
        let Target { name, extent, depth, .. } = &plan.targets[id];
        let why = match depth {
            _ if targets[..at].contains(&id) => format!("`{name}` is in the list twice"),
            _ if *extent != first.extent => {
                format!("targets that are drawn together need one `size`, and `{name}` differs from `{}`", first.name)
            }
            Some(true) if first.depth != Some(true) => {
                format!(
                    "targets that are drawn together share the first one's depth; move `depth: true` from `{name}` to `{}`",
                    first.name
                )
            }
            _ => continue,
        };
        return Err(call.site.error(why));
    }
    Ok(targets)
}

/// One colour for all of `count` targets, or a list with one for each.
fn clear_colours(clear: &Argument, count: usize) -> Result<Vec<[f32; 4]>> {
    let colour = |colour: &Argument| colour.floats().map(|[r, g, b]| [r, g, b, 1.0]).or_else(|_| colour.floats());
    let items = clear.one_or_more();
    if count == 1 || items.iter().all(|item| item.list().is_err()) {
        return Ok(vec![colour(clear)?; count]);
    }
    if items.len() != count {
        return Err(clear.expected(&format!("one colour, or one for each of the {count} targets")));
    }
    items.iter().map(colour).collect()
}

pub fn sound(call: &Call) -> Result<Dynamic> {
    let options = call.options(0, &[&["fragment", "volume", "name", "bind", "push", "defines", "loop_budget"]])?;
    let fragment = options.required("fragment", call)?.path()?;
    let volume = super::signals::volume(&options)?;
    let mut plan = call.plan();
    if plan.sound_shader.is_some() {
        return Err(call.site.error("a sketch has one sound shader at most; add the sounds in its `mainSound`"));
    }
    let extent = Extent::Fixed(SOUND_BLOCK);
    let samples = Target {
        name: "sound()".into(),
        extent,
        format: Format::Rg32f,
        depth: None,
        srgb: false,
        network: None,
        site: call.site.clone(),
    };
    let target = add(&mut plan.targets, samples);
    plan.internal.insert(Resource::Target(target));
    plan.sound_shader = Some((target, volume));
    drop(plan);
    let draw = Draw { dialect: Some(Dialect::Shadertoy), ..Draw::full_screen(target, fragment.clone()) };
    declare(call, &options, &fragment, PassKind::Draw(draw))
}

fn geometry(options: &Options) -> Result<Geometry> {
    options.exclusive("grid", "over")?;
    let dimensions = |key: &str, option: &Argument| {
        if !option.raw.is_fnptr() {
            Dimensions::parse(key, &option.value()?).map_err(|why| option.site().error(why))?;
        }
        option.supplied()
    };
    match (options.get("grid"), options.get("over")) {
        (Some(grid), _) => dimensions("grid", grid).map(Geometry::Grid),
        (_, Some(over)) if over.handle().is_some() => match over.bound()?.resource {
            Resource::Scene(_) => Err(over.expected("a target, image or buffer")),
            resource => Ok(Geometry::OverResource(resource)),
        },
        (_, Some(over)) => dimensions("over", over).map(Geometry::Over),
        _ => Ok(Geometry::Derived),
    }
}

pub fn dispatch(call: &Call) -> Result<Dynamic> {
    let options =
        call.options(0, &[&["shader", "entry", "block", "grid", "over", "partial"], COMMON, cuda::OPTIONS])?;
    let dispatch = Dispatch {
        shader: options.required("shader", call)?.path()?,
        entry: options.read("entry", |entry| entry.identifier(&entry.text()?))?,
        block: options.read("block", |block| {
            Dimensions::parse("block", &block.value()?).map(|block| block.sizes).map_err(|why| block.site().error(why))
        })?,
        geometry: geometry(&options)?,
        partial: options.or("partial", false, Argument::flag)?,
    };
    let shader = dispatch.shader.clone();
    let file = CudaFile::of(&shader);
    cuda::check_options(&options, file)?;
    let kind = match file {
        Some(file) => PassKind::Cuda(cuda::dispatch(call, &options, dispatch, file)?),
        None => PassKind::Dispatch(dispatch),
    };
    declare(call, &options, &shader, kind)
}

pub fn trace(call: &Call) -> Result<Dynamic> {
    let given = call.argument(0, "the options").map()?;
    if let Some(option) = given.get("block").or(given.get("grid")) {
        return Err(option.error("`trace` launches one ray for each output element, so it takes no `block` or `grid`"));
    }
    let options = call.options(0, &[&["raygen", "miss", "closest_hit", "over", "partial"], COMMON])?;
    let trace = Trace {
        raygen: options.required("raygen", call)?.path()?,
        miss: options.or("miss", Vec::new(), |miss| miss.one_or_more().iter().map(Argument::path).collect())?,
        closest_hit: options.read("closest_hit", Argument::path)?,
        geometry: geometry(&options)?,
        partial: options.or("partial", false, Argument::flag)?,
    };
    declare(call, &options, &trace.raygen.clone(), PassKind::Trace(trace))
}
