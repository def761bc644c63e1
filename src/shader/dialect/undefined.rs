//! Results that GLSL leaves undefined, and that shaders count on because browsers agree about them. Most come
//! from a division by zero, which some drivers turn into garbage when the zero is a constant.

use rspirv::dr::Operand;
use rspirv::spirv::{GlslStd450Op, Op};

use super::tokens::{Tokens, is_word};
use crate::shader::Module;

/// A uniform that is always zero.
pub const HIDDEN_ZERO: &str = "pupil_hidden_zero";

/// The index of the comma or bracket after each argument of the call or function whose name is at `name`.
fn argument_ends(tokens: &Tokens, name: usize) -> Vec<usize> {
    let after = |start: usize| tokens.next_of(start + 1, &[",", ")"]);
    let first = (tokens.at(name + 1) == "(").then(|| after(name + 1));
    std::iter::successors(first, |&end| (tokens.at(end) == ",").then(|| after(end))).collect()
}

/// Turns `smoothstep(a, a, x)`, which divides by zero, into `step(a, x)`.
pub fn sharpen_steps(tokens: &mut Tokens) {
    for call in tokens.find("smoothstep").collect::<Vec<_>>() {
        if let [first, second, _] = argument_ends(tokens, call)[..]
            && !tokens.is_declared_at(call)
            && tokens.join(call + 2..first).trim() == tokens.join(first + 1..second).trim()
        {
            tokens.replace(call..first + 1, "step(");
        }
    }
}

/// Hides a literal zero that is passed to a function which divides by it, as in a smooth union with no smoothing.
pub fn hide_zero_divisors(tokens: &mut Tokens) {
    let mut zeros = Vec::new();
    for function in tokens.all().filter(|&at| is_word(tokens.at(at)) && tokens.is_declared_at(at)) {
        let ends = argument_ends(tokens, function);
        let Some(body) = ends.last().map(|end| end + 1).filter(|&body| tokens.at(body) == "{") else { continue };
        for (place, &end) in ends.iter().enumerate().filter(|&(_, &end)| tokens.before(end - 1) == "float") {
            if !(body..tokens.skip(body)).any(|at| tokens.before(at) == "/" && tokens.at(at) == tokens.before(end)) {
                continue;
            }
            let calls = tokens.find(tokens.at(function)).map(|call| argument_ends(tokens, call));
            let last_tokens = calls.filter(|given| given.len() == ends.len()).map(|given| given[place] - 1);
            zeros.extend(last_tokens.filter(|&at| {
                let is_zero = tokens.at(at).contains('.') && tokens.at(at).trim_end_matches('f').parse() == Ok(0.0);
                is_zero && ["(", ","].contains(&tokens.before(at))
            }));
        }
    }
    for at in zeros {
        tokens.set(at, HIDDEN_ZERO);
    }
}

/// Makes `min`, `max` and `clamp` pass over a NaN, as graphics cards do.
pub fn ignore_nans(module: &mut Module) {
    let pairs = [
        (GlslStd450Op::FMin, GlslStd450Op::NMin),
        (GlslStd450Op::FMax, GlslStd450Op::NMax),
        (GlslStd450Op::FClamp, GlslStd450Op::NClamp),
    ];
    let set = module.standard_functions();
    for line in module.spirv.all_inst_iter_mut().filter(|line| line.class.opcode == Op::ExtInst) {
        if let [Operand::IdRef(from), Operand::LiteralExtInstInteger(op), ..] = &mut line.operands[..]
            && set == Some(*from)
            && let Some((_, nan_aware)) = pairs.iter().find(|(plain, _)| *plain as u32 == *op)
        {
            *op = *nan_aware as u32;
        }
    }
}
