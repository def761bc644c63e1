//! Turns each teacher that is no picture into ordinary passes: one that writes its rows, and views of it and its fit.
//! They then reload, replay and keep to their loop budget as any pass does.

mod columns;
mod function;
mod harness;
mod images;
mod mesh;
mod views;

use std::collections::BTreeSet;
use std::sync::Arc;

use crate::diagnostic::{Diagnostic, Result, Site};
use crate::files::Files;
use crate::fit::{Fit, Form};
use crate::graph::Flow;
use crate::plan::{
    Bound, Buffer, Comparison, Contents, Dispatch, Draw, Element, Extent, Format, Geometry, Harness, Inputs, Learn,
    Pass, PassKind, Plan, ROWS_PER_SLICE, Resource, Sampling, Target, Teacher,
};
use crate::samples::HELD_OUT_PER_SLICE;
use crate::shader::Compiler;
use harness::{ROW_WIDTH, Subject};

pub struct Lowering<'a> {
    pub compiler: &'a Compiler,
    pub files: &'a Files,
    /// The script's passes that turned out to write no picture for the panels.
    pub no_scenes: &'a BTreeSet<usize>,
    pub warnings: &'a mut Vec<Diagnostic>,
}

impl Lowering<'_> {
    /// Gives, for each of the script's passes, its index in the new list.
    pub fn lower(mut self, plan: &mut Plan) -> Result<Vec<usize>> {
        let declared = std::mem::take(&mut plan.passes);
        let mut moved: Vec<usize> = Vec::new();
        for (index, pass) in declared.iter().enumerate() {
            let mut pass = pass.clone();
            renumber(&mut pass.inputs, &moved);
            let output = plan.targets.iter().position(|target| target.network == Some(index));
            let mut view = None;
            match &mut pass.kind {
                PassKind::Learn(learn) if learn.rows.is_some() => {
                    let is_scene = |&at: &usize| {
                        declared[at].inputs.replace.values().any(|&fit| fit == index) && !self.no_scenes.contains(&at)
                    };
                    let scene = (0..declared.len()).find(is_scene);
                    view = self.add_teacher(plan, &pass.name, &pass.site, pass.inputs.loop_budget, learn, scene)?;
                }
                PassKind::Frozen(frozen) => {
                    let fit =
                        Fit::open_in_sketch(self.files, &frozen.folder).map_err(|error| error.or_at(&pass.site))?;
                    if let Form::Function(signature) = fit.form {
                        view = Some(Subject::new(signature, &pass.site));
                    }
                }
                _ => {}
            }
            let network = plan.passes.len();
            moved.push(network);
            let name = pass.name.clone();
            plan.passes.push(pass);
            if let Some((subject, output)) = view.zip(output) {
                plan.passes.push(views::of_fit(&subject, name, network, output));
            }
        }
        for target in &mut plan.targets {
            target.network = target.network.map(|pass| moved[pass]);
        }
        for pass in &mut plan.passes {
            if let PassKind::Learn(Learn { rows: Some(rows), .. }) = &mut pass.kind {
                rows.scene.iter_mut().for_each(|scene| scene.pass = moved[scene.pass]);
            }
        }
        Ok(moved)
    }

    /// Adds the passes that go in front of the learner. Gives what its fit's view needs, unless a scene is shown.
    fn add_teacher(
        &mut self,
        plan: &mut Plan,
        name: &str,
        site: &Site,
        loop_budget: Option<u32>,
        learn: &mut Learn,
        scene: Option<usize>,
    ) -> Result<Option<Subject>> {
        let Some(rows) = learn.rows.as_deref_mut() else { return Ok(None) };
        let mut subject = match &rows.teacher {
            Teacher::Function(function) | Teacher::DistanceFunction(function) => {
                function::subject(self.compiler, self.files, function, rows, site, self.warnings)?
            }
            &Teacher::DistanceToMesh(id) => mesh::subject(plan, id, rows, site)?,
            &Teacher::Image(image) => images::subject(plan, &[(None, image)], rows.mips, site),
            Teacher::Images(images) => {
                let named: Vec<_> = images.iter().map(|(name, &image)| (Some(name.as_str()), image)).collect();
                images::subject(plan, &named, rows.mips, site)
            }
            Teacher::Samples { inputs, outputs, mask } => columns::subject(plan, [inputs, outputs], *mask, rows, site)?,
        };
        subject.signature.check().map_err(|why| subject.site.error(why))?;
        rows.check_domain_keys(subject.signature.arguments().iter().map(|argument| argument.name), site)?;
        subject.inputs.loop_budget = loop_budget;
        rows.signature = subject.signature.clone();
        rows.buffer = add_rows_buffer(plan, name, &subject);
        rows.scene = scene.map(|pass| Comparison { pass, target: 0 });

        // The learner comes after the pass that writes the rows, and after the teacher's view if there is one.
        let network = plan.passes.len() + 1 + usize::from(scene.is_none());
        // A sampler with mip levels picks one from the neighbouring pixels.
        let has_mips = subject.callee.is_some() && subject.inputs.bind.values().any(|bound| bound.sampling.mipmaps);
        let sharers = if has_mips { 2 } else { 1 };
        let harness = harness::rows(&subject, &learn.choices, sharers, network);
        // The user's file may be a whole fragment shader, which compiles only as one. Pupil's own code is dispatched.
        let pixels = subject.callee.is_some().then(|| add_pixels(plan, name, sharers, site));
        let mut pass = subject.pass(format!("{name}: teacher"), pixels, harness);
        pass.inputs.bind.insert("pupil_Rows".into(), exactly(Resource::Buffer(rows.buffer)));
        plan.passes.push(pass);

        plan.targets[learn.output].extent = subject.extent;
        plan.targets[learn.output].srgb = subject.srgb;
        learn.teacher = add_target(plan, format!("{name}.source"), subject.extent, site);
        plan.targets[learn.teacher].srgb = subject.srgb;
        if scene.is_some() {
            return Ok(None);
        }
        plan.passes.push(subject.pass(
            format!("{name}: source"),
            Some(learn.teacher),
            views::of_teacher(&subject, network),
        ));
        Ok(Some(subject))
    }
}

fn renumber(inputs: &mut Inputs, moved: &[usize]) {
    inputs.fits.values_mut().chain(inputs.replace.values_mut()).for_each(|pass| *pass = moved[*pass]);
}

fn exactly(resource: Resource) -> Bound {
    Bound { resource, sampling: Sampling::EXACT }
}

fn add_target(plan: &mut Plan, name: String, extent: Extent, site: &Site) -> usize {
    let format = Format::Rgba16f;
    plan.targets.push(Target { name, extent, format, depth: None, srgb: false, network: None, site: site.clone() });
    plan.targets.len() - 1
}

/// The target of a draw that writes rows, whose own pixels nobody reads.
fn add_pixels(plan: &mut Plan, name: &str, sharers: u32, site: &Site) -> usize {
    let size = [ROW_WIDTH, (ROWS_PER_SLICE + HELD_OUT_PER_SLICE) / ROW_WIDTH].map(|side| side * sharers);
    let pixels = add_target(plan, format!("{name}.pixels"), Extent::Fixed(size), site);
    plan.targets[pixels].format = Format::R8;
    plan.internal.insert(Resource::Target(pixels));
    pixels
}

fn add_buffer(plan: &mut Plan, name: String, stride: usize, contents: Contents, site: &Site) -> usize {
    plan.internal.insert(Resource::Buffer(plan.buffers.len()));
    plan.buffers.push(Buffer { name, element: Element::raw(stride), contents, site: site.clone() });
    plan.buffers.len() - 1
}

fn add_rows_buffer(plan: &mut Plan, name: &str, subject: &Subject) -> usize {
    let row_bytes = 4 * (subject.signature.inputs() + subject.signature.outputs() + 1);
    let contents = Contents::Zeroed(ROWS_PER_SLICE + HELD_OUT_PER_SLICE);
    add_buffer(plan, format!("{name}.rows"), row_bytes, contents, &subject.site)
}

/// A pass of Pupil's own code, which may call into a file of the user's: a full-screen draw, or with no `target` a dispatch.
fn harness_pass(name: String, site: &Site, target: Option<usize>, inputs: Inputs, harness: Harness) -> Pass {
    let file = harness.callee.as_ref().map(|callee| callee.file.clone()).unwrap_or_default();
    let dialect = harness.callee.as_ref().and_then(|callee| callee.dialect);
    let inputs = Inputs { harness: Some(Arc::new(harness)), ..inputs };
    let kind = match target {
        Some(target) => PassKind::Draw(Draw { dialect, ..Draw::full_screen(target, file) }),
        None => PassKind::Dispatch(Dispatch {
            shader: file,
            entry: None,
            block: Some([64, 1, 1]),
            geometry: Geometry::Derived,
            partial: false,
        }),
    };
    Pass { name, site: site.clone(), kind, inputs }
}

/// Shapes each pair of panels like the target of its scene. Gives a scene's pass that writes no picture, if one does not.
pub fn match_panels_to_scenes(plan: &mut Plan, flow: &Flow) -> Option<usize> {
    let Plan { passes, targets, .. } = plan;
    for pass in passes {
        let PassKind::Learn(Learn { rows: Some(rows), teacher, output, .. }) = &mut pass.kind else { continue };
        let Some(scene) = &mut rows.scene else { continue };
        let picture = |resource: &Resource| match *resource {
            Resource::Target(id) if !targets[id].format.scalar().is_integer() => Some(id),
            _ => None,
        };
        let Some(target) = flow.passes[scene.pass].writes.iter().find_map(picture) else { return Some(scene.pass) };
        scene.target = target;
        let Target { extent, format, srgb, .. } = targets[target];
        for panel in [*teacher, *output] {
            targets[panel] = Target { extent, format, srgb, ..targets[panel].clone() };
        }
    }
    None
}
