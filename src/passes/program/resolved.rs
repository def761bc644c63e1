//! The device's object for each of a program's bindings, in one run.

use std::sync::Arc;

use super::bindings::Source;
use super::compiled::Program;
use crate::diagnostic::Result;
use crate::gpu::{Binding, Commands, Image};
use crate::graph::Packed;
use crate::passes::interface::Invocation;
use crate::plan::Sampling;
use crate::resources::Object;

pub struct Resolved<'a> {
    program: &'a Program,
    invocation: &'a Invocation<'a>,
    /// For each binding, the arranged copy that it samples in place of its resource.
    copies: Vec<Option<Arc<Image>>>,
}

impl<'a> Resolved<'a> {
    /// It may record copies, so it comes before a render pass begins.
    pub fn new(commands: &mut Commands, program: &'a Program, invocation: &'a Invocation) -> Result<Self> {
        let mut copies = Vec::new();
        for binding in &program.bindings {
            let wanted = binding.resource().zip(binding.arranged);
            let copy = wanted.map(|(resource, stack)| invocation.store.arranged(commands, resource, stack));
            copies.push(copy.transpose()?);
        }
        Ok(Self { program, invocation, copies })
    }

    /// `maps` are the program's `maps` of the primitive that is being drawn.
    pub fn bindings<'b>(&'b self, packed: &'b Packed, maps: &[Binding<'b>]) -> Result<Vec<Binding<'b>>> {
        let Invocation { pass, store, shadow, .. } = self.invocation;
        let mut maps = maps.iter();
        let mut bindings = Vec::new();
        for (index, binding) in self.program.bindings.iter().enumerate() {
            bindings.push(match (&binding.source, &self.copies[index]) {
                (Source::Bound(bound), Some(copy)) => Binding::Image(copy, bound.sampling),
                (Source::Bound(bound), None) => store.object(bound.resource)?.binding(bound.sampling),
                (Source::Members(_), _) => Binding::Bytes(&packed.uniforms[index]),
                (Source::Sampler(sampling), _) => Binding::Sampler(*sampling),
                (Source::Material(_), _) => *maps.next().ok_or_else(|| pass.site.error("a material needs a mesh"))?,
            });
        }
        bindings.extend(shadow.map(|shadow| shadow.binding(Sampling::EXACT)));
        Ok(bindings)
    }

    /// Call this after the run, for the images that the shaders stored to.
    pub fn update_mipmaps(&self, commands: &mut Commands) -> Result<()> {
        for (_, output) in self.program.outputs() {
            if let Object::Image(image) = self.invocation.store.object(output)? {
                commands.update_mipmaps(image);
            }
        }
        Ok(())
    }
}
