//! What `dispatch` and `trace` share: a grid of groups over a domain. `docs/launch-geometry.md` has the rules.

use std::sync::Arc;

use super::compiled::Program;
use super::packing::pack_blocks;
use super::resolved::Resolved;
use crate::diagnostic::Result;
use crate::gpu::{Bindings, Commands, Pipeline};
use crate::graph::PassArguments;
use crate::passes::call::PassCall;
use crate::passes::interface::Recorder;
use crate::plan::launch::{Dimensions, Triple, check_grid, groups_over};
use crate::plan::{Geometry, Pass, Supplied};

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

pub fn arguments(call: &PassCall, geometry: &Geometry, program: &Program) -> Result<PassArguments> {
    let packed = pack_blocks(call, program, None)?;
    Ok(PassArguments { packed, counts: grid(call, geometry, program.block)?, ..PassArguments::default() })
}

pub fn threads(call: &PassCall, geometry: &Geometry, program: &Program) -> Result<u64> {
    let sides = grid(call, geometry, program.block)?.into_iter().chain(program.block);
    Ok(sides.map(u64::from).fold(1, u64::saturating_mul))
}

fn grid(call: &PassCall, geometry: &Geometry, block: Triple) -> Result<Triple> {
    let key = if matches!(geometry, Geometry::Grid(_)) { "grid" } else { "over" };
    let at_key = |why: String| call.pass.site.key(key).error(why);
    let dimensions = |supplied: &Supplied| Dimensions::parse(key, &call.value(supplied)?).map_err(at_key);
    let grid = match geometry {
        Geometry::Grid(grid) => dimensions(grid)?.sizes,
        Geometry::Over(over) => groups_over(dimensions(over)?.sizes, block),
        Geometry::OverResource(over) => groups_over(Dimensions::new(&call.sizes.of(call.plan, *over)).sizes, block),
        Geometry::Derived => groups_over(Dimensions::new(&call.resolution).sizes, block),
    };
    check_grid(key, grid, call.limits).map_err(at_key)?;
    Ok(grid)
}

pub fn recorder(program: Arc<Program>, pipeline: Arc<Pipeline>, launch: Launch) -> Recorder {
    Box::new(move |commands, invocation| {
        let resolved = Resolved::new(commands, &program, invocation)?;
        let packed = &invocation.arguments.packed[0];
        let bindings = commands.bind(&pipeline, &resolved.bindings(packed, None)?)?;
        launch(commands, &bindings, &packed.push, invocation.arguments.counts)?;
        resolved.update_mipmaps(commands)
    })
}
