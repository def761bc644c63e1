//! Fills a source kernel's parameters by their names, as a shader's members and resources are.

use std::collections::BTreeMap;

use super::slots::{Candidate, Kind};
use crate::diagnostic::{Result, choices};
use crate::passes::call::PassCall;
use crate::passes::context::LoadContext;
use crate::passes::program::packing::pack_parameters;
use crate::plan::interface::Member;
use crate::plan::{Resource, Value};
use crate::shader::cuda::{CType, Field};

pub struct NamedParameters {
    members: Vec<Member>,
    /// The structs whose fields are among the members, as those of a shader's block are.
    blocks: Vec<String>,
}

impl NamedParameters {
    /// Also gives the parameters that take resources.
    pub fn new(context: &LoadContext, declared: Vec<Field>) -> Result<(Self, Vec<Candidate>)> {
        let pass = context.pass;
        let (fields, blocks) = open_structs(declared);
        let mut members = Vec::new();
        let mut candidates = Vec::new();
        for Field { name, offset, ty } in fields.into_iter().filter(|field| !field.name.is_empty()) {
            let (kind, pointee, is_const) = match (ty.as_value(), &ty) {
                (Some(ty), _) => {
                    members.push(Member { name, offset, ty });
                    continue;
                }
                (_, &CType::Pointer { is_const, pointee }) => (Kind::Pointer, pointee, is_const),
                (_, CType::Texture) => (Kind::Texture, None, true),
                (_, CType::Surface) => (Kind::Surface, None, false),
                (_, other) => {
                    let nested = "a struct with a pointer, a handle or an unusual type in it, among like or inside other structs";
                    let what = if let CType::Unsupported(what) = other { what } else { nested };
                    let why = format!("the kernel's `{name}` is {what}, which a sketch cannot supply");
                    return Err(pass.site.key("shader").error(why));
                }
            };
            let bound = pass.inputs.bind.get(&name).copied();
            let key = if bound.is_some() { name.clone() } else { "bind".into() };
            let label = format!("`{name}`");
            candidates.push(Candidate { label, key, offset, bound, kind: Some(kind), pointee, is_const, stated: None });
        }
        if let Some(name) = pass.inputs.bound_names().find(|&name| candidates.iter().all(|known| known.key != *name)) {
            let known = candidates.iter().map(|known| known.label.trim_matches('`'));
            let why = if members.iter().any(|member| member.name == *name) {
                format!(
                    "the kernel's `{name}` is a value; a pointer, a `cudaSurfaceObject_t` or a `cudaTextureObject_t` takes a resource"
                )
            } else {
                format!("the kernel has no resource `{name}`; {}", choices(name, known))
            };
            return Err(pass.site.key(name).error(why));
        }
        Ok((Self { members, blocks }, candidates))
    }

    /// The places of pointers and handles stay zero.
    pub fn pack(&self, call: &PassCall) -> Result<Vec<u8>> {
        pack_parameters(call, &self.members, &self.blocks, sizes(call))
    }
}

/// Puts each struct's fields in its place, unless a name would then occur twice. Also gives the names of those structs.
fn open_structs(declared: Vec<Field>) -> (Vec<Field>, Vec<String>) {
    let inner = |field: &Field| if let CType::Struct(inner) = &field.ty { inner.clone() } else { Vec::new() };
    let names: Vec<String> = declared.iter().flat_map(inner).chain(declared.clone()).map(|field| field.name).collect();
    let is_unique = |field: &Field| names.iter().filter(|name| **name == field.name).count() == 1;
    let mut fields = Vec::new();
    let mut blocks = Vec::new();
    for field in declared {
        match field.ty {
            CType::Struct(inner) if inner.iter().all(is_unique) => {
                fields.extend(inner.into_iter().map(|inner| Field { offset: field.offset + inner.offset, ..inner }));
                blocks.push(field.name);
            }
            _ => fields.push(field),
        }
    }
    (fields, blocks)
}

/// A kernel cannot ask a resource for its size, so it has these built-ins beside a shader's.
fn sizes(call: &PassCall) -> BTreeMap<String, Value> {
    let [width, height] = call.resolution.map(|side| Value::Number(side.into()));
    let mut sizes = BTreeMap::from([("width".into(), width), ("height".into(), height)]);
    for (name, bound) in &call.pass.inputs.bind {
        let size = call.sizes.of(call.plan, bound.resource);
        match bound.resource {
            Resource::Buffer(_) => sizes.insert(format!("{name}_len"), Value::Number(size[0].into())),
            _ => sizes.insert(format!("{name}_size"), Value::vector(size)),
        };
    }
    sizes
}
