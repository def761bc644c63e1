//! The training kernels that may hold the user's own code, whose loops get a budget as in any shader.

use std::sync::Arc;

use super::{SAMPLES, Workshop, words};
use crate::diagnostic::Result;
use crate::gpu::{Binding, Bindings, Buffer, Commands, Descriptor, Layout, Pipeline};
use crate::plan::Backend;
use crate::shader::{ADDED, Flag, Glsl, LoopLine, Stage};

/// How the loops of a course's `custom` code are counted.
#[derive(Clone)]
pub struct LoopCount {
    /// In the order of their numbers.
    pub lines: Vec<LoopLine>,
    pub budget: u32,
    pub flags: Arc<Buffer>,
    pub word: u32,
}

pub(super) struct Kernel {
    pipeline: Arc<Pipeline>,
    flags: Option<Arc<Buffer>>,
}

impl Kernel {
    /// `backend` is the one whose instructions the kernel uses.
    pub fn new(
        workshop: &Workshop,
        (name, backend): (&str, Backend),
        parts: &[&str],
        mut layout: Layout,
        count: Option<&LoopCount>,
    ) -> Result<Self> {
        let words = match count {
            Some(count) => {
                let text = format!("#line 1 \"{ADDED}\"\n{SAMPLES}{}", parts.join("\n"));
                let mut glsl = Glsl::built_in(name, text, Stage::Compute);
                glsl.keeps_lines = true;
                let mut module = glsl.compile(&workshop.compiler)?.0;
                let flag = Flag { binding: layout.descriptors.len() as u32, word: count.word };
                let number = |_, line: &LoopLine| count.lines.iter().position(|known| known == line).unwrap_or(0);
                module.guard_loops(count.budget, flag, number);
                layout.descriptors.push(Descriptor::Storage);
                module.words()
            }
            None => words(&workshop.compiler, name, parts)?,
        };
        let pipeline = workshop.pipeline_for(backend, &words, &layout)?;
        Ok(Self { pipeline, flags: count.map(|count| count.flags.clone()) })
    }

    pub fn bind(&self, commands: &mut Commands, buffers: &[&Arc<Buffer>]) -> Result<Bindings> {
        let all: Vec<Binding> = buffers.iter().copied().chain(&self.flags).map(Binding::Buffer).collect();
        commands.bind(&self.pipeline, &all)
    }
}
