//! The commands that look at what the passes have made.

use std::path::Path;

use serde_json::json;

use super::event::Reply;
use super::player::Player;
use crate::diagnostic::{Result, bail, shown};
use crate::engine::{Engine, FrameRequest, coverage, readback};
use crate::files::{Pixels, absolute};
use crate::plan::{FrameInputs, Resource};

pub fn probe(player: &mut Player, pixel: [u32; 2], target: Option<&str>) -> Result<Reply> {
    let inputs = player.settled_inputs()?;
    let resource = player.resource(target)?;
    read_pixel(player.running()?, &inputs, resource, pixel)
}

fn read_pixel(engine: &mut Engine, inputs: &FrameInputs, resource: Resource, [x, y]: [u32; 2]) -> Result<Reply> {
    // A callback's buffer has its length only after a frame.
    engine.run(FrameRequest::still(inputs, &[resource]))?;
    let name = engine.sketch().plan.name_of(resource);
    let [width, height] = engine.size_of(resource);
    if x >= width || y >= height {
        bail!("({x}, {y}) is outside `{name}`, which is {width}×{height}");
    }
    let rgba = readback::read(engine, resource, inputs, Some([x, y]))?.rgba().next().unwrap_or_default();
    let text = rgba.map(|channel| if channel.fract() == 0.0 { channel.to_string() } else { format!("{channel:.5}") });
    Ok(Reply::text(format!("{name} ({x}, {y}) = {}", text.join(", "))).with(json!({ "target": name, "rgba": rgba })))
}

/// Reads the teacher and the network where either is in view, or else the one picture. `place` is in fractions.
pub fn probe_click(player: &mut Player, place: [f64; 2]) -> Result<Option<Reply>> {
    let is_inside = place.iter().all(|fraction| (0.0..1.0).contains(fraction));
    let Some(viewed) = player.resource(None).ok().filter(|_| is_inside) else { return Ok(None) };
    let pictures = match player.main_learner() {
        Some(learner) if [learner.teacher(), learner.output()].contains(&viewed) => {
            vec![("source", learner.teacher()), ("learned", learner.output())]
        }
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
    Ok(Some(Reply { text: lines.join("\n"), ..reply }))
}

pub fn snap(player: &mut Player, path: &Path, target: Option<&str>) -> Result<Reply> {
    Pixels::check_path(path)?;
    let inputs = player.settled_inputs()?;
    let resource = player.resource(target)?;
    readback::read(player.running()?, resource, &inputs, None)?.save(path)?;
    Ok(Reply::text(format!("wrote {}", shown(path))).with(json!({ "path": absolute(path).to_string_lossy() })))
}

pub fn coverage(player: &mut Player) -> Result<Reply> {
    let inputs = player.settled_inputs()?;
    let gaps = coverage::find_gaps(player.running()?, &inputs)?;
    let lines: Vec<String> = gaps.iter().map(|gap| gap.diagnostic.to_string()).collect();
    let text = if gaps.is_empty() { "every launch writes all of its outputs".into() } else { lines.join("\n") };
    Ok(Reply::text(text).with(json!({ "gaps": gaps.iter().map(|gap| &gap.fields).collect::<Vec<_>>() })))
}
