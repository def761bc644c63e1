//! What all launches share: a grid of groups over a domain. `docs/launch-geometry.md` has the rules.

use std::sync::Arc;

use super::compiled::Program;
use super::packing::pack_blocks;
use super::resolved::Resolved;
use crate::diagnostic::{Diagnostic, Result};
use crate::gpu::{Bindings, Commands, Pipeline};
use crate::graph::PassArguments;
use crate::passes::call::PassCall;
use crate::passes::context::LoadContext;
use crate::passes::interface::Recorder;
use crate::plan::launch::{Dimensions, Triple, check_grid, counts_threads, groups_over, show};
use crate::plan::limits::DeviceLimits;
use crate::plan::{Geometry, Pass, Resource, Sizes, Supplied};

/// Records a launch, given its push bytes and its grid.
type Launch = fn(&mut Commands, &Bindings, &[u8], Triple) -> Result<()>;

/// `options` are those with which the script could state the geometry.
pub fn check_derivable(pass: &Pass, geometry: &Geometry, program: &Program, options: &str) -> Result<()> {
    if matches!(geometry, Geometry::Derived) && program.first_output().is_none() {
        let why = format!("the shader stores to nothing, so there is nothing to derive a grid from; give {options}");
        return Err(pass.site.error(why));
    }
    Ok(())
}

/// Whether the domain or grid has one component.
pub fn is_linear(context: &LoadContext, geometry: &Geometry, first_output: Option<Resource>) -> Result<bool> {
    let is_of_rank_one = |key: &str, supplied: &Supplied| {
        let sizes = Sizes::new(context.plan, LoadContext::WINDOW);
        let size = first_output.map_or(sizes.window, |output| sizes.of(context.plan, output));
        let value = context.script.supply(supplied, &context.first_inputs(), size)?;
        let parsed = Dimensions::parse(key, &value).map_err(|why| context.pass.site.key(key).error(why))?;
        Ok(parsed.rank == 1)
    };
    match geometry {
        Geometry::Derived => Ok(matches!(first_output, Some(Resource::Buffer(_)))),
        Geometry::OverResource(resource) => Ok(matches!(resource, Resource::Buffer(_))),
        Geometry::Grid(grid) => is_of_rank_one("grid", grid),
        Geometry::Over(over) => is_of_rank_one("over", over),
    }
}

/// For a stated grid that seems to count the threads for `output`.
pub fn warning(
    call: &PassCall,
    geometry: &Geometry,
    output: Resource,
    block: Triple,
    grid: Triple,
) -> Option<Diagnostic> {
    let domain = Dimensions::new(&call.sizes.of(call.plan, output)).sizes;
    (matches!(geometry, Geometry::Grid(_)) && counts_threads(grid, block, domain)).then(|| {
        let [grid, block, enough] = [grid, block, groups_over(domain, block)].map(show);
        call.pass.site.key("grid").warning(format!(
            "`grid` counts groups, and {grid} looks like threads: with a block of {block}, {enough} covers the output; `over` takes elements"
        ))
    })
}

pub fn arguments(call: &PassCall, geometry: &Geometry, program: &Program) -> Result<PassArguments> {
    let packed = pack_blocks(call, program, None)?;
    Ok(PassArguments { packed, counts: grid(call, geometry, program.block, call.limits)?, ..PassArguments::default() })
}

pub fn threads(call: &PassCall, geometry: &Geometry, program: &Program) -> Result<u64> {
    let sides = grid(call, geometry, program.block, call.limits)?.into_iter().chain(program.block);
    Ok(sides.map(u64::from).fold(1, u64::saturating_mul))
}

pub fn grid(call: &PassCall, geometry: &Geometry, block: Triple, limits: &DeviceLimits) -> Result<Triple> {
    let key = if matches!(geometry, Geometry::Grid(_)) { "grid" } else { "over" };
    let at_key = |why: String| call.pass.site.key(key).error(why);
    let dimensions = |supplied: &Supplied| Dimensions::parse(key, &call.value(supplied)?).map_err(at_key);
    let grid = match geometry {
        Geometry::Grid(grid) => dimensions(grid)?.sizes,
        Geometry::Over(over) => groups_over(dimensions(over)?.sizes, block),
        Geometry::OverResource(over) => groups_over(Dimensions::new(&call.sizes.of(call.plan, *over)).sizes, block),
        Geometry::Derived => groups_over(Dimensions::new(&call.resolution).sizes, block),
    };
    check_grid(key, grid, limits).map_err(at_key)?;
    Ok(grid)
}

pub fn recorder(program: Arc<Program>, pipeline: Arc<Pipeline>, launch: Launch) -> Recorder {
    Box::new(move |commands, invocation| {
        let resolved = Resolved::new(commands, &program, invocation)?;
        let packed = &invocation.arguments.packed[0];
        let bindings = commands.bind(&pipeline, &resolved.bindings(packed, &[])?)?;
        launch(commands, &bindings, &packed.push, invocation.arguments.counts)?;
        resolved.update_mipmaps(commands)
    })
}
