//! `mesh`, the built-in shapes, `camera` and `scene`.

use std::sync::Arc;

use glam::{Mat4, Vec4};
use rhai::Dynamic;

use super::call::{Argument, Call};
use super::handle::Handle;
use super::resources::add;
use crate::diagnostic::Result;
use crate::plan::{
    Attributes, Buffer, Camera, CameraOption, CameraRig, Contents, Element, Mesh, Model, Named, Primitive, Resource,
    Scene, Topology, Value, Vertex, limits,
};

fn declare(call: &Call, model: Model) -> Dynamic {
    let meshes = &mut call.plan().meshes;
    let known =
        meshes.iter().position(|known| (known.mesh.fingerprint, known.srgb) == (model.mesh.fingerprint, model.srgb));
    Dynamic::from(Handle::Mesh(known.unwrap_or_else(|| add(meshes, model))))
}

pub fn built_in(call: &Call, shape: fn() -> Result<Mesh>) -> Result<Dynamic> {
    Ok(declare(call, Model { mesh: Arc::new(shape()?), srgb: None }))
}

pub fn mesh(call: &Call) -> Result<Dynamic> {
    let source = call.argument(0, "the mesh");
    let srgb = call.options(1, &[&["srgb"]])?.read("srgb", Argument::flag)?;
    let mesh =
        if source.raw.is_string() { call.state.files.mesh(&source.path()?)? } else { from_lists(call, &source)? };
    Ok(declare(call, Model { mesh, srgb }))
}

fn from_lists(call: &Call, source: &Argument) -> Result<Arc<Mesh>> {
    let options = source.options(&[&["positions", "normals", "uvs", "colors", "indices"]])?;
    let positions = vectors(options.required("positions", call)?, 3, 2)?;
    let count = positions.len();
    let attributes = Attributes {
        normals: options.or("normals", Vec::new(), |normals| vectors(normals, 3, 3))?,
        uvs: options.or("uvs", Vec::new(), |uvs| vectors(uvs, 2, 2))?,
        colors: options.or("colors", Vec::new(), |colors| {
            let rgb = colors.convert(Value::flatten)?.len() == 3 * count;
            vectors(colors, if rgb { 3 } else { 4 }, 3)
        })?,
        indices: options.read("indices", |indices| {
            indices.convert(|list| list.flatten()?.into_iter().map(|n| Value::Number(n).integer(0, u32::MAX)).collect())
        })?,
        positions,
        ..Attributes::default()
    };
    Ok(Arc::new(Mesh::new(vec![Primitive::new(Topology::Triangles, attributes)?])?))
}

/// A list of vectors with `fewest` to `N` components, or a flat list with `flat` each. A missing z is 0; alpha, 1.
fn vectors<const N: usize>(argument: &Argument, flat: usize, fewest: usize) -> Result<Vec<[f32; N]>> {
    let widen = |given: &[f64]| {
        if !(fewest..=N).contains(&given.len()) || given.iter().any(|number| !number.is_finite()) {
            return Err(format!(
                "each item needs {N} finite numbers, not {}",
                Value::vector(given.to_vec()).describe()
            ));
        }
        Ok(std::array::from_fn(|n| given.get(n).map_or(f32::from(n == 3), |&number| number as f32)))
    };
    argument.convert(|value| match value {
        Value::List(items) if matches!(items.first(), Some(Value::List(_))) => {
            items.iter().map(|item| widen(&item.flatten()?)).collect()
        }
        _ => match value.flatten()? {
            numbers if numbers.len() % flat == 0 => numbers.chunks(flat).map(widen).collect(),
            numbers => Err(format!("{} numbers do not make whole items of {flat}", numbers.len())),
        },
    })
}

pub fn camera(call: &Call) -> Result<Dynamic> {
    let keys: Vec<&str> = CameraOption::ALL.iter().map(|(key, _)| *key).collect();
    let options = call.options(0, &[&keys, &["orbit"]])?;
    options.exclusive("fov", "orthographic")?;
    let mut fixed = Camera { orbits: options.or("orbit", true, Argument::flag)?, ..Camera::DEFAULT };
    let mut callbacks = Vec::new();
    for &(key, option) in CameraOption::ALL {
        let Some(given) = options.get(key) else { continue };
        if given.raw.is_fnptr() {
            callbacks.push((option, given.supplied()?));
        } else {
            given.convert(|value| fixed.set(option, value))?;
        }
    }
    if callbacks.is_empty() {
        fixed.check(&call.site)?;
    }
    let id = add(&mut call.plan().cameras, CameraRig { fixed, callbacks, site: call.site.clone() });
    Ok(Dynamic::from(Handle::Camera(id)))
}

pub fn mesh_id(argument: &Argument) -> Result<usize> {
    argument.declared("a mesh", |handle, _| if let Handle::Mesh(id) = handle { Some(id) } else { None })
}

/// The mesh with this id, for a `user` that takes only its triangles.
pub fn surface(call: &Call, id: usize, user: &str) -> Arc<Mesh> {
    let mesh = call.plan().meshes[id].mesh.clone();
    if mesh.surfaces().count() < mesh.primitives.len() {
        call.state.files.warn(call.site.warning(format!("`{user}` leaves out the mesh's lines and points")));
    }
    mesh
}

pub fn scene(call: &Call) -> Result<Dynamic> {
    let mut vertices = Vec::<Vertex>::new();
    let mut triangles = Vec::new();
    for entry in call.argument(0, "the meshes").one_or_more() {
        let (id, transform) = if entry.raw.is_map() {
            let options = entry.options(&[&["mesh", "transform"]])?;
            let transform = options.or("transform", Mat4::IDENTITY, |matrix| matrix.convert(Value::as_matrix))?;
            (mesh_id(options.required("mesh", call)?)?, transform)
        } else {
            (mesh_id(&entry)?, Mat4::IDENTITY)
        };
        let mesh = surface(call, id, "scene");
        let before = vertices.len();
        for mut part in mesh.surfaces().cloned() {
            let bytes = (vertices.len() + part.indices.len()) * size_of::<Vertex>();
            if bytes as u64 > limits::BUFFER_BYTES {
                return Err(entry.error(format!("the scene needs more than {} bytes", limits::BUFFER_BYTES)));
            }
            part.transform(transform);
            vertices.extend(part.indices[..part.indices.len() / 3 * 3].iter().map(|&index| {
                let mut vertex = part.vertices[index as usize];
                vertex.color = (Vec4::from(vertex.color) * Vec4::from(part.material.base_color)).into();
                vertex
            }));
        }
        triangles.push((vertices.len() - before) as u32 / 3);
    }
    if triangles.is_empty() || triangles.contains(&0) {
        return Err(call.site.error("a scene needs at least one mesh, and each mesh at least one triangle"));
    }
    let mut plan = call.plan();
    let buffer = Buffer {
        name: format!("scene{}.vertices", plan.scenes.len()),
        element: Element::raw(size_of::<Vertex>()),
        contents: Contents::Bytes(bytemuck::cast_slice(&vertices).into()),
        site: call.site.clone(),
    };
    let vertices = add(&mut plan.buffers, buffer);
    let id = add(&mut plan.scenes, Scene { vertices, triangles, site: call.site.clone() });
    Ok(Dynamic::from(Handle::of(Resource::Scene(id))))
}
