//! Turns a moment into the plain inputs of each pass: packed bytes, counts and grids.

use std::collections::BTreeMap;

use glam::Mat4;

use super::dialect::host_values;
use super::{Feed, Loaded, Program, Sketch};
use crate::diagnostic::{Diagnostic, Result, choices};
use crate::plan::interface::{Member, Type, block_bytes};
use crate::plan::launch::{self, Dimensions, Triple};
use crate::plan::{
    Camera, Contents, Coordinates, Draw, Geometry, Learn, Moment, Pass, PassKind, Plan, Primitive, Resource, Size,
    Supplied, USUAL_RATE, Value, normal_matrix, pack,
};

/// The sizes that the plan leaves open.
#[derive(Clone, Debug)]
pub struct Sizes {
    pub window: Size,
    /// Of each buffer, in elements.
    pub lens: Vec<u32>,
}

impl Sizes {
    pub fn new(plan: &Plan, window: Size) -> Self {
        Self { window, lens: plan.buffers.iter().map(|buffer| buffer.fixed_len().unwrap_or(1)).collect() }
    }

    pub fn of_target(&self, plan: &Plan, id: usize) -> Size {
        plan.targets[id].extent.resolve(self.window)
    }

    /// A buffer is one row.
    pub fn of(&self, plan: &Plan, resource: Resource) -> Size {
        match resource {
            Resource::Target(id) | Resource::Previous(id) => self.of_target(plan, id),
            Resource::Image(id) => plan.images[id].picture.size,
            Resource::Buffer(id) => [self.lens[id], 1],
            Resource::Scene(_) | Resource::Weights(_) | Resource::LoopFlags => [1, 1],
        }
    }
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Packed {
    pub push: Vec<u8>,
    /// For each binding; empty unless it is a uniform block filled by name.
    pub uniforms: Vec<Vec<u8>>,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct PassInputs {
    /// One, or one for each primitive where the shader takes a `base_color`.
    pub packed: Vec<Packed>,
    /// Groups; or rays; or vertices, instances and 1.
    pub counts: Triple,
    /// The bits of a network's `Coordinates`.
    coordinates: [u32; 5],
}

impl PassInputs {
    pub fn coordinates(&self) -> Coordinates {
        self.coordinates.map(f32::from_bits)
    }
}

impl Sketch {
    /// The bytes of a buffer whose callback supplies them. Notes its length in `sizes`.
    pub fn buffer_data(&self, id: usize, moment: &Moment, sizes: &mut Sizes) -> Result<Option<Vec<u8>>> {
        let buffer = &self.plan.buffers[id];
        let Contents::Callback(data) = &buffer.contents else { return Ok(None) };
        let reader = self.flow.passes.iter().position(|usage| usage.reads.contains(&Resource::Buffer(id)));
        let mapped = reader.and_then(|reader| self.with_mapped_time(reader, moment));
        let value = self.script.supply(data, mapped.as_ref().unwrap_or(moment), sizes.window)?;
        let bytes =
            buffer.element.encode(&value).map_err(|why| buffer.site.key("data").error(format!("`data`: {why}")))?;
        sizes.lens[id] = (bytes.len() / buffer.element.stride) as u32;
        Ok(Some(bytes))
    }

    /// A pass that feeds a learner with `time` gets its time from the parameter.
    fn with_mapped_time(&self, index: usize, moment: &Moment) -> Option<Moment> {
        let mut fed = self.plan.learners().filter(|(pass, _)| self.flow.feeds[pass].contains(&index));
        let mut mapped =
            Moment { time: fed.find_map(|(_, learn)| learn.domain.time_at(moment.parameter))?, ..moment.clone() };
        // Shadertoy's shaders often name `iFrame` only to keep loops rolled. Feedback needs the true count to start.
        if self.plan.passes[index].is_bottom_up() && self.flow.persistent.is_empty() {
            (mapped.frame, mapped.dt) = ((mapped.time * USUAL_RATE).min(i32::MAX.into()) as u64, USUAL_RATE.recip());
        }
        Some(mapped)
    }

    /// The size that a pass's callbacks and its `resolution` see.
    fn output_size(&self, index: usize, sizes: &Sizes) -> Size {
        let over = if let Some(Geometry::OverResource(resource)) = self.plan.passes[index].geometry() {
            Some(resource)
        } else {
            None
        };
        self.flow.passes[index].writes.first().or(over).map_or(sizes.window, |&output| sizes.of(&self.plan, output))
    }

    pub fn pass_inputs(&self, index: usize, moment: &Moment, sizes: &Sizes) -> Result<PassInputs> {
        let mapped = self.with_mapped_time(index, moment);
        let (pass, size) = (&self.plan.passes[index], self.output_size(index, sizes));
        let asking = Asking { sketch: self, pass, moment: mapped.as_ref().unwrap_or(moment), size };
        let mut inputs = PassInputs::default();
        match &self.passes[index] {
            Loaded::Program(program) => {
                (inputs.packed, inputs.counts) = (asking.pack(program, sizes)?, asking.counts(program, sizes)?)
            }
            network => {
                let mut coordinates =
                    network.network().map(|(_, domain)| domain.coordinates(moment)).unwrap_or_default();
                if let PassKind::Frozen(frozen) = &pass.kind {
                    coordinates[0] = asking
                        .ask("parameter", &frozen.parameter, Value::number)?
                        .map_or(coordinates[0], |own| own as f32);
                }
                inputs.coordinates = coordinates.map(f32::to_bits);
            }
        }
        Ok(inputs)
    }

    /// The threads, rays or vertices of a pass with shaders, if its callbacks give a count.
    pub(super) fn launched(&self, index: usize, moment: &Moment, sizes: &Sizes) -> Option<u64> {
        let (pass, Loaded::Program(program)) = (&self.plan.passes[index], &self.passes[index]) else { return None };
        let asking = Asking { sketch: self, pass, moment, size: self.output_size(index, sizes) };
        let mut factors = asking.counts(program, sizes).ok()?.map(u64::from);
        if let PassKind::Draw(Draw { mesh: Some(mesh), .. }) = &pass.kind {
            factors[0] = self.plan.meshes[*mesh].primitives.iter().map(|part| part.indices.len() as u64).sum();
        }
        Some(factors.into_iter().chain(program.block.map(u64::from)).fold(1, u64::saturating_mul))
    }

    /// A learner's `iterations_per_frame`, if it has one.
    pub fn iterations(&self, index: usize, moment: &Moment, sizes: &Sizes) -> Result<Option<u32>> {
        let pass = &self.plan.passes[index];
        let PassKind::Learn(learn) = &pass.kind else { return Ok(None) };
        Asking { sketch: self, pass, moment, size: self.output_size(index, sizes) }.ask(
            "iterations_per_frame",
            &learn.iterations,
            Learn::iterations,
        )
    }

    pub(super) fn grid_warning(&self, index: usize, inputs: &PassInputs, sizes: &Sizes) -> Option<Diagnostic> {
        let pass = &self.plan.passes[index];
        let (Some(Geometry::Grid(_)), Loaded::Program(program)) = (pass.geometry(), &self.passes[index]) else {
            return None;
        };
        let domain = Dimensions::new(&sizes.of(&self.plan, program.first_output()?)).sizes;
        launch::counts_threads(inputs.counts, program.block, domain).then(|| {
            let [grid, block, enough] = [inputs.counts, program.block, launch::groups_over(domain, program.block)].map(launch::show);
            let message = format!("`grid` counts groups, and {grid} looks like threads: with a block of {block}, {enough} covers the output; `over` takes elements");
            pass.site.key("grid").warning(message)
        })
    }
}

/// One pass at one moment.
struct Asking<'a> {
    sketch: &'a Sketch,
    pass: &'a Pass,
    moment: &'a Moment,
    size: Size,
}

impl Asking<'_> {
    fn ask<T>(
        &self,
        key: &str,
        supplied: &Option<Supplied>,
        read: impl FnOnce(&Value) -> Result<T, String>,
    ) -> Result<Option<T>> {
        let Some(supplied) = supplied else { return Ok(None) };
        let value = self.sketch.script.supply(supplied, self.moment, self.size)?;
        read(&value).map(Some).map_err(|why| self.pass.site.key(key).error(format!("`{key}`: {why}")))
    }

    fn counts(&self, program: &Program, sizes: &Sizes) -> Result<Triple> {
        let dimensions = |key: &str, supplied: &Supplied| {
            let value = self.sketch.script.supply(supplied, self.moment, self.size)?;
            Dimensions::parse(key, &value).map(|parsed| parsed.sizes).map_err(|why| self.pass.site.key(key).error(why))
        };
        let (key, elements) = match (&self.pass.kind, self.pass.geometry()) {
            (PassKind::Draw(draw), _) => {
                let count = |key, supplied| self.ask(key, supplied, |value| value.integer(0, 1 << 28));
                return Ok([
                    count("vertices", &draw.vertices)?.unwrap_or(3),
                    count("instances", &draw.instances)?.unwrap_or(1),
                    1,
                ]);
            }
            (_, Some(Geometry::Grid(grid))) => ("grid", dimensions("grid", grid)?),
            (_, Some(Geometry::Over(over))) => ("over", dimensions("over", over)?),
            (_, Some(Geometry::OverResource(over))) => {
                ("over", Dimensions::new(&sizes.of(&self.sketch.plan, *over)).sizes)
            }
            _ => ("over", Dimensions::new(&self.size).sizes),
        };
        let grid = if key == "grid" { elements } else { launch::groups_over(elements, program.block) };
        launch::check_grid(key, grid, &self.sketch.limits).map_err(|why| self.pass.site.key(key).error(why))?;
        Ok(grid)
    }

    /// What `push` gives, with maps under a block's name opened up.
    fn pushed(&self, program: &Program, members: &[&Member]) -> Result<BTreeMap<String, Value>> {
        let map = self.ask("push", &self.pass.inputs.push, |value| match value {
            Value::Map(map) => Ok(map.clone()),
            other => Err(format!("expected a map, #{{ … }}, not {}", other.describe())),
        })?;
        let is_member = |name: &str| members.iter().any(|member| member.name == name);
        let is_block = |name: &String| {
            program.push_names.contains(name) || program.feeders.iter().any(|feeder| feeder.names.contains(name))
        };
        let mut pushed = BTreeMap::new();
        for (name, value) in map.unwrap_or_default() {
            match value {
                Value::Map(inner) if !is_member(&name) && is_block(&name) => pushed.extend(inner),
                value => drop(pushed.insert(name, value)),
            }
        }
        match pushed.keys().find(|name| !is_member(name)) {
            Some(name) => {
                let known = members.iter().map(|member| &member.name).filter(|name| !name.starts_with("pupil_"));
                Err(self
                    .pass
                    .site
                    .key(name)
                    .error(format!("the shader has no member `{name}`; {}", choices(name, known))))
            }
            None => Ok(pushed),
        }
    }

    /// What the camera and the transform give.
    fn placed(&self) -> Result<BTreeMap<String, Value>> {
        let mut placed = BTreeMap::new();
        if let Some(camera) = self.pass.inputs.camera {
            let values = self.sketch.plan.cameras[camera].members(self.moment.orbit, self.size);
            placed.extend(Camera::MEMBERS.map(String::from).into_iter().zip(values));
        }
        let transform = self.ask("transform", &self.pass.inputs.transform, Value::as_matrix)?;
        let model = transform.unwrap_or(Mat4::IDENTITY);
        let view_projection = placed.get("view_projection").cloned().unwrap_or_else(|| Value::matrix(Camera::flat()));
        placed.insert("pupil_view_projection".into(), view_projection);
        for (name, matrix) in [("model", model), ("normal_matrix", Mat4::from_mat3(normal_matrix(model)))] {
            placed.insert(format!("pupil_{name}"), Value::matrix(matrix));
            if transform.is_some() || !self.moment.params.contains_key(name) {
                placed.insert(name.into(), Value::matrix(matrix));
            }
        }
        Ok(placed)
    }

    fn pack(&self, program: &Program, sizes: &Sizes) -> Result<Vec<Packed>> {
        fn block(feed: &Feed) -> &[Member] {
            if let Feed::Members(members) = feed { members } else { &[] }
        }
        let members: Vec<&Member> =
            program.push.iter().chain(program.feeders.iter().flat_map(|feeder| block(&feeder.feed))).collect();
        let mut given = self.placed()?;
        given.extend(self.pushed(program, &members)?);
        if self.pass.is_bottom_up() {
            let is_open = |name: &String| !given.contains_key(name) && !self.moment.params.contains_key(name);
            let open = members.iter().copied().filter(|member| is_open(&member.name) && member.name != "base_color");
            given.extend(host_values(&self.sketch.plan, self.pass, self.moment, sizes, open));
        }
        let primitives: Vec<Option<&Primitive>> = match &self.pass.kind {
            PassKind::Draw(draw) if members.iter().any(|member| member.name == "base_color") => {
                draw.mesh.map_or(vec![None], |mesh| self.sketch.plan.meshes[mesh].primitives.iter().map(Some).collect())
            }
            _ => vec![None],
        };
        let pack_all = |primitive: Option<&Primitive>| {
            let fill = |members: &[Member]| {
                let mut bytes = vec![0; block_bytes(members).next_multiple_of(16)];
                members
                    .iter()
                    .try_for_each(|member| self.fill(member, &given, primitive, &mut bytes[member.offset..]))
                    .map(|()| bytes)
            };
            Ok(Packed {
                push: fill(&program.push)?,
                uniforms: program.feeders.iter().map(|feeder| fill(block(&feeder.feed))).collect::<Result<_>>()?,
            })
        };
        primitives.into_iter().map(pack_all).collect()
    }

    fn fill(
        &self,
        member: &Member,
        given: &BTreeMap<String, Value>,
        primitive: Option<&Primitive>,
        out: &mut [u8],
    ) -> Result<()> {
        let name = member.name.as_str();
        let implied = || {
            let value = self
                .moment
                .built_in(name, self.size)
                .or(primitive.filter(|_| name == "base_color").map(|own| Value::vector(own.base_color)));
            // A shader may take just the start of these, such as the mouse without its buttons.
            match (value?, &member.ty) {
                (Value::List(items), Type::Vector(_, count)) if *count < items.len() => {
                    Some(Value::List(items[..*count].to_vec()))
                }
                (value, _) => Some(value),
            }
        };
        let site = || if given.contains_key(name) { self.pass.site.key(name) } else { self.pass.site.key("push") };
        match given.get(name).or(self.moment.params.get(name)).cloned().or_else(implied) {
            Some(value) => pack(&member.ty, &value, out).map_err(|why| site().error(format!("`{name}`: {why}"))),
            None if Camera::MEMBERS.contains(&name) => Err(site().error(format!("the shader's `{name}` has no value; give the pass a `camera`"))),
            None => Err(site().error(format!(
                "the shader's `{name}` has no value; give it in `push`, declare a `param` of that name, or use a built-in: {}",
                Moment::BUILT_INS.join(", ")
            ))),
        }
    }
}
