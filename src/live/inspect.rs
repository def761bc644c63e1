//! The commands that look at what the passes have made.

use std::path::Path;

use serde_json::json;

use super::event::Reply;
use super::player::Player;
use crate::diagnostic::{Result, bail, shown};
use crate::engine::readback::{self, PixelsRead};
use crate::engine::{Engine, FrameRequest, coverage, inspection};
use crate::files::{Pixels, absolute};
use crate::plan::{FrameInputs, Resource};

pub fn probe(player: &mut Player, pixel: [u32; 2], target: Option<&str>) -> Result<Reply> {
    let inputs = player.settled_inputs()?;
    let resource = player.resource(target)?;
    let engine = player.running()?;
    let reply = read_pixel(engine, &inputs, resource, pixel)?;
    if !matches!(resource, Resource::Buffer(_)) {
        inspection::print_pixel(engine, &inputs, pixel, engine.size_of(resource))?;
    }
    inspection::scan_for_nan(engine)?;
    Ok(reply)
}

fn listed(values: &[f64]) -> String {
    let text = |value: &f64| match value.abs() {
        _ if value.fract() == 0.0 && value.abs() < 1e10 => value.to_string(),
        1e-3..1e10 => format!("{value:.5}"),
        _ => format!("{value:.4e}"),
    };
    values.iter().map(text).collect::<Vec<_>>().join(", ")
}

fn read_watched(engine: &mut Engine, inputs: &FrameInputs, pixel @ [x, y]: [u32; 2]) -> Result<Reply> {
    let texel = PixelsRead::start(engine, Resource::Watch, inputs, Some(pixel))?.take_raw(engine)?;
    let Some(watch) = inspection::watched(engine) else { bail!("nothing is watched") };
    let value = watch.ty.read(bytemuck::pod_read_unaligned(&texel.bytes));
    let text = match &value {
        Some(value) => format!("{} ({x}, {y}) = {}", watch.point, listed(value)),
        None => format!("{}: the pixel ({x}, {y}) never comes to that line", watch.point),
    };
    let rgba = value.as_ref().map(|value| [value, &[0.0, 0.0, 0.0, 1.0][value.len()..]].concat());
    Ok(Reply::text(text).with(json!({ "target": "watch", "rgba": rgba, "value": value, "reached": rgba.is_some() })))
}

fn read_pixel(engine: &mut Engine, inputs: &FrameInputs, resource: Resource, [x, y]: [u32; 2]) -> Result<Reply> {
    // A callback's buffer has its length only after a frame.
    engine.run(FrameRequest::still(inputs, &[resource]))?;
    let name = engine.sketch().plan.name_of(resource);
    let [width, height] = engine.size_of(resource);
    if x >= width || y >= height {
        bail!("({x}, {y}) is outside `{name}`, which is {width}×{height}");
    }
    if resource == Resource::Watch {
        return read_watched(engine, inputs, [x, y]);
    }
    let rgba = readback::read(engine, resource, inputs, Some([x, y]))?.rgba().next().unwrap_or_default();
    Ok(Reply::text(format!("{name} ({x}, {y}) = {}", listed(&rgba))).with(json!({ "target": name, "rgba": rgba })))
}

/// Reads the teacher and the network where either is in view, or else the one picture. `place` is in fractions.
pub fn probe_click(player: &mut Player, place: [f64; 2]) -> Result<Option<Reply>> {
    let is_inside = place.iter().all(|fraction| (0.0..1.0).contains(fraction));
    let Some(viewed) = player.resource(None).ok().filter(|_| is_inside) else { return Ok(None) };
    let pictures = match player.main_learner() {
        Some(learner) if [learner.teacher(), learner.output()].contains(&viewed) => {
            vec![("source", learner.teacher()), ("learned", learner.output())]
        }
        _ if viewed == Resource::Watch => vec![("watch", viewed)],
        _ => vec![("source", viewed)],
    };
    let inputs = player.settled_inputs()?;
    let engine = player.running()?;
    let size = engine.size_of(viewed);
    let [x, y] = [0, 1].map(|axis| (place[axis] * f64::from(size[axis])) as u32);
    let mut reply = Reply::default().with(json!({ "x": x, "y": y }));
    let mut lines = Vec::new();
    for (field, resource) in pictures {
        let probed = read_pixel(engine, &inputs, resource, [x, y])?;
        reply = reply.with(json!({ field: probed.fields.get("rgba") }));
        lines.push(probed.text);
    }
    inspection::print_pixel(engine, &inputs, [x, y], size)?;
    Ok(Some(Reply { text: lines.join("\n"), ..reply }))
}

pub fn snap(player: &mut Player, path: &Path, target: Option<&str>) -> Result<Reply> {
    Pixels::check_path(path)?;
    let inputs = player.settled_inputs()?;
    let resource = player.resource(target)?;
    readback::read(player.running()?, resource, &inputs, None)?.save(path)?;
    Ok(Reply::text(format!("wrote {}", shown(path))).with(json!({ "path": absolute(path).to_string_lossy() })))
}

pub fn clear(player: &mut Player, target: Option<&str>) -> Result<Reply> {
    let only = target.map(|name| player.resource(Some(name))).transpose()?;
    player.drain()?;
    player.running()?.clear(only)?;
    Ok(Reply::text(target.map_or("every target and buffer is cleared".into(), |name| format!("`{name}` is cleared"))))
}

pub fn coverage(player: &mut Player) -> Result<Reply> {
    let inputs = player.settled_inputs()?;
    let gaps = coverage::find_gaps(player.running()?, &inputs)?;
    let lines: Vec<String> = gaps.iter().map(|gap| gap.diagnostic.to_string()).collect();
    let text = if gaps.is_empty() { "every launch writes all of its outputs".into() } else { lines.join("\n") };
    Ok(Reply::text(text).with(json!({ "gaps": gaps.iter().map(|gap| &gap.fields).collect::<Vec<_>>() })))
}
