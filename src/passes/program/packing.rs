//! Fills a shader's push and uniform blocks by name, from the script, the camera, the params and the built-ins.

use std::collections::BTreeMap;

use glam::Mat4;

use super::compiled::Program;
use super::host::host_values;
use crate::diagnostic::{Result, choices};
use crate::graph::Packed;
use crate::passes::call::PassCall;
use crate::plan::interface::{Member, Type, block_bytes};
use crate::plan::{
    Camera, FrameInputs, Material, Mesh, PassKind, Primitive, Resource, Size, Value, normal_matrix, pack,
};

type Values = BTreeMap<String, Value>;

/// Gives one set of blocks, or one for each primitive of `mesh` where the shader takes a member of its material.
pub fn pack_blocks(call: &PassCall, program: &Program, mesh: Option<&Mesh>) -> Result<Vec<Packed>> {
    let members: Vec<&Member> = program.members().collect();
    let transform = call.option("transform", &call.pass.inputs.transform, Value::as_matrix)?;
    let is_mirrored = transform.is_some_and(|transform| transform.determinant() < 0.0);
    let is_of_material = |name: &str| mesh.is_some() && Material::has_member(name);
    let camera = own_camera(call)?;
    let mut given = matrices(call, camera, transform);
    if call.pass.inputs.harness.is_some() {
        given.extend(harness_values(call));
    }
    given.extend(pushed(call, &members, |name| program.has_block(name))?);
    if call.pass.is_bottom_up() {
        let is_open =
            |name: &str| !given.contains_key(name) && !call.inputs.params.contains_key(name) && !is_of_material(name);
        let open = members.iter().copied().filter(|member| is_open(&member.name));
        given.extend(host_values(call, camera, transform, open));
    }
    let of_cameras: Vec<Option<Values>> =
        program.bindings.iter().map(|binding| bound_camera(call, &binding.names)).collect::<Result<_>>()?;
    let pack_for = |primitive: Option<&Primitive>| {
        let packer = Packer { call, given: &given, built_ins: &Values::new(), primitive };
        let push = packer.block(&program.push)?;
        let blocks = program.bindings.iter().zip(&of_cameras).map(|(binding, of_camera)| {
            Packer { given: of_camera.as_ref().unwrap_or(&given), ..packer }.block(binding.members())
        });
        let uniforms = blocks.collect::<Result<_>>()?;
        Ok(Packed { push, uniforms, is_mirrored })
    };
    match mesh.filter(|_| members.iter().any(|member| is_of_material(&member.name))) {
        Some(mesh) => mesh.primitives.iter().map(Some).map(pack_for).collect(),
        None => Ok(vec![pack_for(None)?]),
    }
}

/// The same for a CUDA kernel's parameters, some of which may be fields of the structs `blocks`.
pub fn pack_parameters(call: &PassCall, members: &[Member], blocks: &[String], built_ins: Values) -> Result<Vec<u8>> {
    let transform = call.option("transform", &call.pass.inputs.transform, Value::as_matrix)?;
    let mut given = matrices(call, own_camera(call)?, transform);
    given.extend(pushed(call, &members.iter().collect::<Vec<_>>(), |name| blocks.contains(name))?);
    Packer { call, given: &given, built_ins: &built_ins, primitive: None }.block(members)
}

/// The members of `shaders/teachers/common.glsl`.
fn harness_values(call: &PassCall) -> Values {
    let FrameInputs { rows, orbit, time, parameter, .. } = *call.inputs;
    let members = [
        ("pupil_request", Value::vector([rows.key, rows.placement.code()])),
        ("pupil_resolution", Value::vector(call.resolution)),
        ("pupil_orbit", Value::vector([orbit.yaw, orbit.pitch, orbit.zoom])),
        ("pupil_time", Value::Number(time)),
        ("pupil_parameter", Value::Number(parameter)),
    ];
    members.into_iter().map(|(name, value)| (name.into(), value)).collect()
}

/// For the pass that writes a function's rows: a member that it reads and that neither `push` nor a param fills.
/// Such a one follows the clock, the mouse or the size of a target, and the fit has no input for it.
pub fn unlearned_member(call: &PassCall, program: &Program) -> Option<String> {
    let harness = call.pass.inputs.harness.as_ref().filter(|harness| harness.writes_rows)?;
    let members: Vec<&Member> = program.members().collect();
    let pushed = pushed(call, &members, |name| program.has_block(name)).ok()?;
    let is_steady = |name: &str| ["pupil_", "iChannel", "u_tex"].iter().any(|start| name.starts_with(start));
    let is_stated = |name: &str| pushed.contains_key(name) || call.plan.params.iter().any(|param| param.name == name);
    let mut names = members.iter().map(|member| &member.name);
    names.find(|name| harness.may_read(name) && !is_steady(name) && !is_stated(name)).cloned()
}

/// What `push` gives. A map under a block's name stands for the members in it.
fn pushed(call: &PassCall, members: &[&Member], is_block: impl Fn(&String) -> bool) -> Result<Values> {
    let map = call.option("push", &call.pass.inputs.push, |value| match value {
        Value::Map(map) => Ok(map.clone()),
        other => Err(format!("expected a map, #{{ … }}, not {}", other.describe())),
    })?;
    let is_member = |name: &str| members.iter().any(|member| member.name == name);
    let mut pushed = Values::new();
    for (name, value) in map.unwrap_or_default() {
        match value {
            Value::Map(inner) if !is_member(&name) && is_block(&name) => pushed.extend(inner),
            value => pushed.extend([(name, value)]),
        }
    }
    if let Some(name) = pushed.keys().find(|name| !is_member(name)) {
        let known = members.iter().map(|member| &member.name).filter(|name| !name.starts_with("pupil_"));
        return Err(call
            .pass
            .site
            .key(name)
            .error(format!("the shader has no member `{name}`; {}", choices(name, known))));
    }
    Ok(pushed)
}

fn own_camera(call: &PassCall) -> Result<Option<Camera>> {
    call.pass.inputs.camera.map(|id| call.camera(id, call.resolution)).transpose()
}

fn camera_values(call: &PassCall, camera: Camera, size: Size) -> Values {
    Camera::MEMBERS.map(String::from).into_iter().zip(camera.members(call.inputs.orbit, size)).collect()
}

/// The members of a block with these `names`, if a camera is bound to it. It has the aspect of the first draw that it is for.
fn bound_camera(call: &PassCall, names: &[String]) -> Result<Option<Values>> {
    let Some(&id) = names.iter().find_map(|name| call.pass.inputs.bound_cameras.get(name)) else { return Ok(None) };
    let drawn = call.plan.draws().find(|(pass, _)| pass.inputs.camera == Some(id));
    let size = drawn.map_or(call.resolution, |(_, draw)| call.sizes.of(call.plan, Resource::Target(draw.target())));
    Ok(Some(camera_values(call, call.camera(id, size)?, size)))
}

/// What the camera and the transform give. The standard vertex shader has them under names that no param can hide.
fn matrices(call: &PassCall, camera: Option<Camera>, transform: Option<Mat4>) -> Values {
    let mut values = camera.map(|camera| camera_values(call, camera, call.resolution)).unwrap_or_default();
    let model = transform.unwrap_or(Mat4::IDENTITY);
    let view_projection = values.get("view_projection").cloned().unwrap_or_else(|| Value::matrix(Camera::flat()));
    values.insert("pupil_view_projection".into(), view_projection);
    for (name, matrix) in [("model", model), ("normal_matrix", Mat4::from_mat3(normal_matrix(model)))] {
        values.insert(format!("pupil_{name}"), Value::matrix(matrix));
        if transform.is_some() || !call.inputs.params.contains_key(name) {
            values.insert(name.into(), Value::matrix(matrix));
        }
    }
    values
}

#[derive(Clone, Copy)]
struct Packer<'a> {
    call: &'a PassCall<'a>,
    /// These come before the params, which come before the built-ins.
    given: &'a Values,
    /// Beside those that every pass has.
    built_ins: &'a Values,
    primitive: Option<&'a Primitive>,
}

impl Packer<'_> {
    fn block(&self, members: &[Member]) -> Result<Vec<u8>> {
        let mut bytes = vec![0; block_bytes(members).next_multiple_of(16)];
        let harness = self.call.pass.inputs.harness.as_ref();
        // A member that is not read needs no value, and must not make the pass run again when it changes.
        for member in members.iter().filter(|member| harness.is_none_or(|harness| harness.may_read(&member.name))) {
            self.write(member, &mut bytes[member.offset..]).map_err(|why| {
                let key = if self.given.contains_key(&member.name) { &member.name } else { "push" };
                self.call.pass.site.key(key).error(why)
            })?;
        }
        Ok(bytes)
    }

    fn write(&self, member: &Member, out: &mut [u8]) -> Result<(), String> {
        let name = member.name.as_str();
        let stated = self.given.get(name).or(self.call.inputs.params.get(name));
        let unset_param =
            || self.call.plan.params.iter().find(|param| param.name == name).map(|param| param.default.clone());
        match stated.cloned().or_else(|| self.built_in(member)).or_else(unset_param) {
            Some(value) => pack(&member.ty, &value, out).map_err(|why| format!("`{name}`: {why}")),
            None if Camera::MEMBERS.contains(&name) => {
                Err(format!("the shader's `{name}` has no value; give the pass a `camera`"))
            }
            None => Err(format!(
                "the shader's `{name}` has no value; give it in `push`, declare a `param` of that name, or use a built-in: {}",
                FrameInputs::BUILT_INS
                    .into_iter()
                    .chain(self.built_ins.keys().map(String::as_str))
                    .chain(self.material_members().map(|name| name as &str))
                    .collect::<Vec<_>>()
                    .join(", ")
            )),
        }
    }

    fn material_members(&self) -> impl Iterator<Item = &'static str> {
        let has_mesh = matches!(&self.call.pass.kind, PassKind::Draw(draw) if draw.mesh.is_some());
        Material::BASE_MEMBERS.into_iter().chain(Material::FACTORS).filter(move |_| has_mesh)
    }

    fn built_in(&self, member: &Member) -> Option<Value> {
        let name = member.name.as_str();
        let of_material = self.primitive.and_then(|primitive| primitive.material.member(name));
        let of_frame = || self.call.inputs.built_in(name, self.call.resolution);
        let mut value = of_material.or_else(of_frame).or_else(|| self.built_ins.get(name).cloned())?;
        // A shader may take just the start of a vector, such as the mouse without its buttons.
        if let (Value::List(items), Type::Vector(_, count)) = (&mut value, &member.ty) {
            items.truncate(*count);
        }
        Some(value)
    }
}
