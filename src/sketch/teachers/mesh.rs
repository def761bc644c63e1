//! The teacher of `sdf(mesh)`.

use super::harness::Subject;
use super::{add_buffer, exactly};
use crate::diagnostic::{Result, Site};
use crate::fit::function::literal;
use crate::kernel::{Template, shader};
use crate::nn::glsl::float;
use crate::plan::{Contents, Kind, Parameter, Plan, Range, Resource, Rows, Signature, TriangleTree};

/// The room around the mesh that is learned, as a share of its longest side.
const MARGIN: f32 = 0.06;

pub fn subject(plan: &mut Plan, id: usize, rows: &Rows, site: &Site) -> Result<Subject> {
    let mesh = plan.meshes[id].mesh.clone();
    let tree = mesh.tree().map_err(|why| site.error(why))?;
    let side = (tree.high - tree.low).max_element();
    let around = Range::Box {
        low: (tree.low - MARGIN * side).to_array().into(),
        high: (tree.high + MARGIN * side).to_array().into(),
    };
    let parameters = vec![Parameter::input("p", 3, rows.range_of("p", 3, site)?.unwrap_or(around))];
    let signature = Signature { kind: Kind::Distance, name: "sdf".into(), returns: 1, parameters };
    let code = Template::default()
        .with("LEAVES", format!("{}u", tree.nodes.len() / TriangleTree::NODE_BYTES / 2))
        .with("MESH_CENTRE", literal(&tree.low.midpoint(tree.high).to_array()))
        .with("MESH_SCALE", float((side / 2.0).into()))
        .fill(shader!("teachers/mesh.glsl"));
    let mut subject = Subject { code, is_mesh: true, ..Subject::new(signature, site) };
    for (name, stride, bytes) in
        [("pupil_Nodes", TriangleTree::NODE_BYTES, &tree.nodes), ("pupil_Triangles", 4, &tree.triangles)]
    {
        let buffer = add_buffer(plan, name.into(), stride, Contents::Bytes(bytes.clone()), site);
        subject.inputs.bind.insert(name.into(), exactly(Resource::Buffer(buffer)));
    }
    Ok(subject)
}
