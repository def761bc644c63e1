//! Checks each use of a target's `.depth`. Whether there is one is known only when the whole script has run.

use crate::diagnostic::Result;
use crate::graph::{Flow, Usage};
use crate::plan::{Plan, Resource};

pub fn check(plan: &Plan, flow: &Flow) -> Result<()> {
    for (pass, usage) in plan.passes.iter().zip(&flow.passes) {
        usage.reads.iter().try_for_each(|&read| check_read(plan, read, usage)).map_err(|why| pass.site.error(why))?;
    }
    match plan.show {
        Some(shown @ Resource::Depth(id)) => {
            check_read(plan, shown, &Usage::default()).map_err(|why| plan.targets[id].site.error(why))
        }
        _ => Ok(()),
    }
}

fn check_read(plan: &Plan, read: Resource, usage: &Usage) -> Result<(), String> {
    let Resource::Depth(id) = read else { return Ok(()) };
    let name = &plan.targets[id].name;
    Err(match plan.depth_of(id) {
        None => format!("`{name}` has no depth; draw a mesh into it, or give it `depth: true`"),
        Some(shared) if shared != read => {
            format!("a later draw gives `{name}` the depth of another target; write `{}`", plan.name_of(shared))
        }
        _ if usage.mipmapped.contains(&read) => format!("`{name}.depth` can have no `mipmaps`"),
        _ if usage.is_cuda => format!("a kernel cannot read `{name}.depth`; draw the depth to an r32f target as well"),
        _ => return Ok(()),
    })
}
