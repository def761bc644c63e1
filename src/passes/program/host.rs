//! The uniforms that a shader in another dialect gets from its own host, such as Shadertoy's `iTime`.

use glam::Mat4;

use crate::passes::call::PassCall;
use crate::plan::interface::{Member, Type};
use crate::plan::{Camera, FrameInputs, Host, Pass, PassKind, Plan, Resource, Size, Sizes, Value, pack};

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
        _ => plan.stack_of(resource).extent(sizes.of(plan, resource)),
    };
    let size: Size = match &pass.kind {
        PassKind::Draw(draw) => [0, 1].map(|axis| extent(Resource::Target(draw.target()))[axis]),
        _ => sizes.window,
    };
    let camera = pass.inputs.camera.map(|camera| plan.cameras[camera].fixed);
    let texture = |name: &str| pass.inputs.bind.get(name).map(|bound| extent(bound.resource));
    ask(&Host { frame_inputs, size, camera, transform: None, texture: &texture })
}

/// What the host would give each of `members`. As in OpenGL, one that it does not know is zero.
pub(super) fn host_values<'a>(
    call: &PassCall,
    camera: Option<Camera>,
    transform: Option<Mat4>,
    members: impl Iterator<Item = &'a Member>,
) -> Vec<(String, Value)> {
    let value = |host: &Host, Member { name, ty, .. }: &Member| {
        // With another type, the name is the shader's own.
        let suits = |value: &Value| pack(ty, value, &mut vec![0; ty.bytes().next_multiple_of(16)]).is_ok();
        let fixed = host.uniform(name).map(|value| resized(value, ty));
        fixed.or_else(|| host.adjustable(name).filter(suits)).unwrap_or_else(|| zero(ty))
    };
    with_host(call.plan, call.pass, &call.inputs, call.sizes, |host| {
        let host = Host { camera, transform, ..*host };
        members.map(|member| (member.name.clone(), value(&host, member))).collect()
    })
}

/// A shader may take fewer or more of a vector's components, or of an array's elements.
fn resized(mut value: Value, ty: &Type) -> Value {
    match (&mut value, ty) {
        (Value::List(items), Type::Vector(_, count)) => items.resize(*count, Value::Number(0.0)),
        (Value::List(items), Type::Array { element, len, .. }) => items.resize(*len, zero(element)),
        _ => {}
    }
    value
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
