//! A pass's shaders, compiled and matched to each other and to what the script declared.

use std::borrow::Cow;

use super::bindings::{BindingSource, Source};
use crate::diagnostic::Result;
use crate::gpu::Layout;
use crate::graph::Usage;
use crate::passes::interface::{BuildContext, Code, Coverage, Evidence, Output, Variant};
use crate::plan::interface::{Member, block_bytes};
use crate::plan::launch::Triple;
use crate::plan::{MapKind, Resource};
use crate::shader::{Module, add_shadow, silence_fragments};

#[derive(Default)]
pub struct Program {
    pub modules: Vec<Module>,
    /// One for each binding, in order.
    pub(super) bindings: Vec<BindingSource>,
    /// The push members of every stage.
    pub(super) push: Vec<Member>,
    /// The names of the push blocks and of their instances.
    pub(super) push_names: Vec<String>,
    pub block: Triple,
    pub(super) once: bool,
    pub signature: u64,
    pub code: Code,
}

impl Program {
    /// Of the resources that the shaders store to, the one with the lowest set and binding.
    pub fn first_output(&self) -> Option<Resource> {
        self.outputs().next().map(|(_, resource)| resource)
    }

    /// Each resource that the shaders store to, with its binding.
    pub(super) fn outputs(&self) -> impl Iterator<Item = (usize, Resource)> {
        let written = self.bindings.iter().enumerate().filter(|(_, binding)| binding.writes);
        written.filter_map(|(index, binding)| Some((index, binding.resource()?)))
    }

    /// The members of its push block, and of the uniform blocks that are filled by name.
    pub fn members(&self) -> impl Iterator<Item = &Member> {
        self.push.iter().chain(self.bindings.iter().flat_map(BindingSource::members))
    }

    /// The maps of a mesh's materials that it samples, in the order of their bindings.
    pub fn maps(&self) -> impl Iterator<Item = MapKind> {
        self.bindings
            .iter()
            .filter_map(|binding| if let Source::Material(kind) = binding.source { Some(kind) } else { None })
    }

    /// Whether it takes the colour or the texture of a mesh's materials.
    pub fn reads_material(&self) -> bool {
        self.maps().any(|kind| kind == MapKind::BaseColor) || self.members().any(|member| member.name == "base_color")
    }

    /// Whether a script may fill members through a map of this name.
    pub(super) fn has_block(&self, name: &String) -> bool {
        self.push_names.contains(name) || self.bindings.iter().any(|binding| binding.names.contains(name))
    }

    pub(super) fn push_bytes(&self) -> usize {
        block_bytes(&self.push).next_multiple_of(4)
    }

    pub fn coverage(&self) -> Coverage {
        let outputs = self.outputs().map(|(binding, resource)| Output { binding, resource, evidence: Evidence::Marks });
        Coverage { block: self.block, outputs: outputs.collect() }
    }

    /// What the shaders read and store to through their bindings.
    pub fn usage(&self) -> Usage {
        let mut usage = Usage { once: self.once, ..Usage::default() };
        for binding in &self.bindings {
            if let Source::Bound(bound) = binding.source {
                usage.add(bound, binding.reads, binding.writes);
            }
        }
        usage
    }

    /// The SPIR-V of each module, and the layout of a pipeline for them.
    pub fn stages_and_layout(&self, context: &BuildContext) -> Result<(Vec<Vec<u32>>, Layout)> {
        let device = context.gpu.info();
        for need in self.modules.iter().flat_map(Module::needs) {
            let why = match &need.feature {
                Some(feature) if device.features.contains(feature.as_str()) => continue,
                Some(feature) => format!("which takes the feature `{feature}`, and {} does not have it", device.name),
                None => "a capability of SPIR-V that Pupil does not enable".into(),
            };
            return Err(context.pass.site.error(format!("the shader needs {}, {why}", need.what)));
        }
        let descriptors = self.bindings.iter().map(|binding| binding.descriptor).collect();
        let mut layout = Layout { descriptors, push_bytes: self.push_bytes() as u32 };
        let mut modules = Cow::from(&self.modules);
        match context.variant {
            Variant::Plain if !self.code.messages.is_empty() => modules.to_mut().iter_mut().for_each(silence_fragments),
            Variant::Shadowed(binding) => {
                let shadowed = &self.bindings[binding];
                for &(module, variable) in &shadowed.variables {
                    add_shadow(&mut modules.to_mut()[module], variable, layout.descriptors.len() as u32);
                }
                layout.descriptors.push(shadowed.descriptor);
            }
            Variant::Plain | Variant::Printing => {}
        }
        Ok((modules.iter().map(Module::words).collect(), layout))
    }
}
