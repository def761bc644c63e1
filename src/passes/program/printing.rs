//! Gives a pass's `debugPrintfEXT` calls a buffer to print to.

use super::bindings::{BindingSource, Source};
use super::compiled::Program;
use super::loops::place_of;
use crate::diagnostic::Diagnostic;
use crate::gpu::Descriptor;
use crate::passes::context::LoadContext;
use crate::plan::{Bound, Resource, Sampling};
use crate::shader::{has_printf, lower_printf};

pub(super) fn lower(context: &mut LoadContext, program: &mut Program) {
    let site = &context.pass.site;
    let binding = program.bindings.len() as u32;
    for module in program.modules.iter_mut().filter(|module| has_printf(module)) {
        let mut lowered = module.clone();
        let messages = lower_printf(&mut lowered, binding);
        let why = match messages {
            None => "`debugPrintfEXT` prints nothing in a vertex shader; hand the value to the fragment shader",
            Some(_) if context.compiler.validate(&lowered.words()).is_err() => {
                "this shader's `debugPrintfEXT` cannot be made to print"
            }
            Some(messages) => {
                program.code.messages.extend(messages);
                *module = lowered;
                continue;
            }
        };
        context.warn(site.warning(why));
    }
    for message in &program.code.messages {
        if let Err(why) = message.check() {
            let place = place_of(context.files, &message.line, &["debugPrintfEXT"]).unwrap_or_else(|| site.place());
            context.warn(Diagnostic::warning(format!("`debugPrintfEXT`: {why}")).at(place));
        }
    }
    if !program.code.messages.is_empty() {
        let printout = Source::Bound(Bound { resource: Resource::Printout, sampling: Sampling::EXACT });
        program.bindings.push(BindingSource::new(Vec::new(), Descriptor::Storage, printout));
    }
}
