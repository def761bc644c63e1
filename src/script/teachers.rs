//! `function`, `sdf` and `samples`, and the reading of whatever `learn` is given.

use std::collections::BTreeMap;

use rhai::Dynamic;

use super::call::{Argument, Call};
use super::geometry::{mesh_id, surface};
use super::handle::Handle;
use super::resources::add;
use crate::diagnostic::Result;
use crate::plan::{Bound, Column, GlslFunction, Image, Plan, Range, Resource, Shape, Teacher, Value};

fn declare(call: &Call, teacher: Teacher) -> Dynamic {
    Dynamic::from(Handle::Teacher(add(&mut call.plan().teachers, teacher)))
}

pub fn function(call: &Call) -> Result<Dynamic> {
    let options = call.options(2, &[&["push", "bind", "defines", "dialect"]])?;
    let name = call.argument(1, "the function's name");
    let function = GlslFunction {
        file: call.argument(0, "the file").path()?,
        name: name.identifier(&name.text()?)?,
        inputs: super::passes::inputs(&options)?,
        dialect: options.read("dialect", Argument::choice)?,
        site: call.site.clone(),
    };
    Ok(declare(call, Teacher::Function(function)))
}

pub fn sdf(call: &Call) -> Result<Dynamic> {
    let shape = call.argument(0, "the shape");
    let teacher = match declared(call, &shape) {
        Some(Teacher::Function(function)) => Teacher::DistanceFunction(function),
        _ => Teacher::DistanceToMesh(mesh_id(&shape).map_err(|_| shape.expected("a `mesh` or a `function`"))?),
    };
    if let Teacher::DistanceToMesh(id) = teacher {
        surface(call, id, "sdf").tree().map_err(|why| call.site.error(why))?;
    }
    Ok(declare(call, teacher))
}

pub fn samples(call: &Call) -> Result<Dynamic> {
    let options = call.options(0, &[&["inputs", "outputs", "mask"]])?;
    let columns = |key: &str| options.required(key, call)?.one_or_more().iter().map(column).collect::<Result<_>>();
    let teacher = Teacher::Samples {
        inputs: columns("inputs")?,
        outputs: columns("outputs")?,
        mask: options.read("mask", column)?,
    };
    Ok(declare(call, teacher))
}

fn column(item: &Argument) -> Result<Column> {
    let column = item.declared("a target or a buffer", |handle, plan| {
        let resource = if let Handle::Rgb(resource) = handle { resource } else { handle.bound(plan)?.resource };
        let components = match resource {
            _ if matches!(handle, Handle::Rgb(_)) => 3,
            Resource::Buffer(id) => plan.buffers[id].element.components,
            Resource::Image(id) => plan.images[id].picture.channels,
            other => plan.format_of(other)?.channels(),
        };
        (plan.shape_of(resource) == Shape::Flat).then_some(Column { resource, components })
    })?;
    if let Resource::Buffer(id) = column.resource {
        let element = item.declared("a buffer", |_, plan| Some(plan.buffers[id].element))?;
        if column.components > 4 || element.scalar.bytes() != 4 {
            return Err(item.error("a buffer's elements must be 1 to 4 numbers of 32 bits"));
        }
    }
    Ok(column)
}

fn declared(call: &Call, argument: &Argument) -> Option<Teacher> {
    let Handle::Teacher(id) = argument.handle()? else { return None };
    Some(call.plan().teachers[id].clone())
}

fn image_file(handle: Handle, plan: &Plan) -> Option<Bound> {
    let bound = handle.bound(plan)?;
    let Resource::Image(id) = bound.resource else { return None };
    let Image { signal, frames, .. } = &plan.images[id];
    (signal.is_none() && frames.is_none() && plan.shape_of(bound.resource) == Shape::Flat).then_some(bound)
}

/// `None` for anything else, such as a target.
pub fn read(call: &Call, argument: &Argument) -> Result<Option<Teacher>> {
    if !argument.raw.is_map() {
        let image = argument.declared("", image_file).ok();
        return Ok(declared(call, argument).or(image.map(Teacher::Image)));
    }
    let images =
        argument.entries(|name, item| item.identifier(name).and(item.declared("a flat `image`", image_file)))?;
    let size = |bound: &Bound| Handle::Bound(*bound).extent(&call.plan()).map(|extent| extent.resolve([1, 1]));
    let sizes: Vec<_> = images.iter().filter_map(|(name, bound)| Some((name, size(bound)?))).collect();
    let Some(&(first, [width, height])) = sizes.first() else { return Err(argument.expected("at least one image")) };
    if let Some((name, [other_width, other_height])) = sizes.iter().find(|(_, size)| *size != [width, height]) {
        return Err(call.site.key(name).error(format!(
            "the images must have one size, but `{name}` is {other_width}×{other_height} and `{first}` is {width}×{height}"
        )));
    }
    Ok(Some(Teacher::Images(images)))
}

/// The ends of a box may still be one number each, for any number of components.
pub fn domain(option: &Argument) -> Result<BTreeMap<String, Range>> {
    option.entries(|_, entry| {
        let end = |end: &Argument| Ok(end.convert(Value::flatten)?.into_iter().map(|number| number as f32).collect());
        match (entry.text().as_deref(), entry.list().as_deref()) {
            (Ok("direction"), _) => Ok(Range::Direction),
            (Ok("hemisphere"), _) => Ok(Range::Hemisphere),
            (_, Ok([low, high])) => end(low).and_then(|low| Ok(Range::Box { low, high: end(high)? })),
            _ => Err(entry.expected("[low, high], \"direction\" or \"hemisphere\"")),
        }
    })
}
