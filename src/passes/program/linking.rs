//! Joins a pass's compiled modules into a program, and checks the whole.

use std::hash::Hash;
use std::sync::Arc;

use super::bindings::{self, BindingSource};
use super::compiled::Program;
use super::{loops, printing};
use crate::diagnostic::Result;
use crate::files::extension;
use crate::passes::context::LoadContext;
use crate::plan::fingerprint;
use crate::plan::interface::{Interface, Member};
use crate::shader::{Module, watch};

/// Gives the modules one set of bindings and one push block.
pub fn link(context: &LoadContext, mut modules: Vec<Module>) -> Result<Program> {
    let interfaces: Vec<Interface> = modules.iter().map(Module::interface).collect();
    let mut program = Program {
        bindings: bindings::bind(context, &mut modules, &interfaces)?,
        block: interfaces[0].block,
        once: context.pass.inputs.once,
        ..Program::default()
    };
    for (module, interface) in modules.iter_mut().zip(interfaces) {
        // A stage that disagrees with the others about a place in the block moves behind them.
        let clashes = interface.push.iter().any(|new| program.push.iter().any(|old| old != new && overlap(new, old)));
        let shift = if clashes { program.push_bytes().next_multiple_of(16) } else { 0 };
        module.shift_push(shift as u32);
        for member in interface.push {
            let shifted = Member { offset: member.offset + shift, ..member };
            if !program.push.contains(&shifted) {
                program.push.push(shifted);
            }
        }
        program.push_names.extend(interface.push_names);
    }
    Ok(Program { modules, ..program })
}

fn overlap(one: &Member, other: &Member) -> bool {
    one.offset < other.offset + other.ty.bytes() && other.offset < one.offset + one.ty.bytes()
}

/// Checks a linked program against the limits, gives its loops a budget, and fingerprints it.
/// `fixed_state` is whatever else, beside the code, decides what the pass gives.
pub fn finish(context: &mut LoadContext, mut program: Program, fixed_state: impl Hash) -> Result<Arc<Program>> {
    let pass = context.pass;
    let bytes = program.push_bytes();
    let most = context.target.limits.push_bytes;
    if bytes > most as usize {
        let why = format!(
            "`push`: the push block takes {bytes} bytes, and the device's limit is {most}; use a uniform block"
        );
        return Err(pass.site.key("push").error(why));
    }
    // Constants can make a valid module invalid, and a driver need not survive that.
    if !pass.inputs.constants.is_empty() {
        for module in &program.modules {
            context.compiler.validate(&module.words()).map_err(|error| error.or_at(&pass.site.key("constants")))?;
        }
    }
    for complexity in program.modules.iter().map(Module::complexity) {
        complexity.check().map_err(|why| pass.site.error(format!("`{}`: {why}", pass.name)))?;
        program.code.is_risky |= !complexity.is_ordinary();
        program.code.is_heavy |= !complexity.is_light();
    }
    program.code.is_risky |= pass.shaders().any(|path| extension(path) == "spv");

    // The loop guard holds the pass's index, so the signature is taken before it is added.
    let words: Vec<_> = program.modules.iter().map(Module::stripped_words).collect();
    let samplers: Vec<_> = program.bindings.iter().map(BindingSource::sampling).collect();
    program.code.files = program.modules.iter().flat_map(Module::files).map(Into::into).collect();
    if context.watch.is_some() {
        program.code.watched = program.modules.iter().flat_map(watch::types_in).collect();
    }
    printing::lower(context, &mut program);
    let formats: Vec<String> = program.code.messages.iter().map(|message| message.format.clone()).collect();
    loops::guard(context, &mut program);
    let is_guarded = !program.code.loops.is_empty();
    let budget = is_guarded.then(|| context.loop_budget());
    program.signature = fingerprint((words, fixed_state, samplers, pass.is_bottom_up(), budget, formats));
    program.code.fingerprint = fingerprint((program.signature, is_guarded.then(|| context.index())));
    Ok(Arc::new(program))
}
