//! The uniforms that a shader in another dialect gets from its own host, such as Shadertoy's `iTime`.

use crate::passes::call::PassCall;
use crate::plan::interface::{Member, Type};
use crate::plan::{FrameInputs, Host, Pass, PassKind, Plan, Resource, Size, Sizes, Value};

/// The name of the image that stands for every texture with nothing bound to it.
pub const UNBOUND: &str = "<nothing>";

pub fn with_host<T>(
    plan: &Plan,
    pass: &Pass,
    frame_inputs: &FrameInputs,
    sizes: &Sizes,
    ask: impl FnOnce(&Host) -> T,
) -> T {
    let extent = |resource: Resource| match resource {
        Resource::Image(id) if plan.images[id].name == UNBOUND => [0; 3],
        _ => plan.shape_of(resource).extent(sizes.of(plan, resource)),
    };
    let size: Size = match &pass.kind {
        PassKind::Draw(draw) => [0, 1].map(|axis| extent(Resource::Target(draw.target))[axis]),
        _ => sizes.window,
    };
    ask(&Host { frame_inputs, size, texture: &|name| pass.inputs.bind.get(name).map(|bound| extent(bound.resource)) })
}

/// What the host would give each of `members`. As in OpenGL, one that it does not know is zero.
pub(super) fn host_values<'a>(call: &PassCall, members: impl Iterator<Item = &'a Member>) -> Vec<(String, Value)> {
    let value = |host: &Host, member: &Member| match (host.uniform(&member.name), &member.ty) {
        (Some(Value::List(mut items)), Type::Vector(_, count)) => {
            items.resize(*count, Value::Number(0.0));
            Value::List(items)
        }
        (value, ty) => value.unwrap_or_else(|| zero(ty)),
    };
    with_host(call.plan, call.pass, &call.inputs, call.sizes, |host| {
        members.map(|member| (member.name.clone(), value(host, member))).collect()
    })
}

fn zero(ty: &Type) -> Value {
    match ty {
        Type::Scalar(_) => Value::Number(0.0),
        Type::Vector(_, count) => Value::vector(vec![0; *count]),
        Type::Matrix { columns, rows, .. } => Value::vector(vec![0; columns * rows]),
        Type::Array { element, len, .. } => Value::List(vec![zero(element); *len]),
        Type::Struct(members) => Value::Map(members.iter().map(|one| (one.name.clone(), zero(&one.ty))).collect()),
    }
}
