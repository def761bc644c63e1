//! Rewrites PTX for a coverage check, so that each store to one resource also writes zeros to a shadow of it.

use super::entry::Entry;
use super::ptx::{Function, Module, Statement, type_bytes};

/// The kernel takes three more parameters of eight bytes: the resource, its size if it is a buffer, and the shadow.
pub fn with_marks(ptx: &str, entry: &Entry) -> Option<String> {
    let module = Module::parse(ptx).ok()?;
    let is_kernel = |function: &&Function| function.name == entry.symbol && function.body_start.is_some();
    let kernel = module.functions.iter().find(is_kernel)?;
    let header_end = module.tokens.windows(2).find(|pair| pair[0] == ".address_size")?[1];
    let after = |token: &str| module.offset_of(token) + token.len();
    let each = |code: &dyn Fn(usize) -> String| (0..3).map(code).collect::<String>();

    // Other functions cannot see the kernel's parameters, so each thread first copies them to a variable.
    let copies =
        each(&|n| format!("ld.param.u64 %pupil, [pupil_{n}]; st.global.u64 [pupil_watched+{}], %pupil; ", 8 * n));
    let mut insertions = vec![
        (after(header_end), "\n.global .align 8 .u64 pupil_watched[3];\n".to_owned()),
        (module.offset_of(kernel.list_end?), each(&|n| format!(", .param .u64 pupil_{n}"))),
        (after(kernel.body_start?), format!("\n{{ .reg .b64 %pupil; {copies}}}\n")),
    ];
    for statement in module.functions.iter().flat_map(|function| &function.statements) {
        let start = module.offset_of(statement.guard.first().unwrap_or(&statement.opcode));
        insertions.extend(mark(statement).map(|code| (start, code)));
    }
    insertions.sort_by_key(|(at, _)| *at);
    let mut marked = String::new();
    let mut copied = 0;
    for (at, code) in insertions {
        marked += &ptx[copied..at];
        marked += &code;
        copied = at;
    }
    Some(marked + &ptx[copied..])
}

/// The code that goes in front of `statement`, if that is a store.
fn mark(statement: &Statement) -> Option<String> {
    // Any other base is a variable of the module's own.
    let (base, offset) = statement.addresses().next().filter(|(base, _)| base.starts_with('%'))?;
    let guard = statement.guard.concat();
    let code = match statement.operation() {
        "st" | "atom" | "red" if statement.may_be_global() => buffer_mark(statement, base, offset, &guard),
        "sust" | "sured" => surface_mark(statement, base, &guard)?,
        _ => return None,
    };
    Some(format!(
        "{{ .reg .b64 %pupil<3>; .reg .pred %pupil_hit; setp.ne.u32 %pupil_hit, 0, 0; \
         ld.global.u64 %pupil0, [pupil_watched]; ld.global.u64 %pupil1, [pupil_watched+8]; \
         ld.global.u64 %pupil2, [pupil_watched+16]; {code} }}\n"
    ))
}

/// A wide store may cover several elements, which have two bytes at least.
fn buffer_mark(statement: &Statement, base: &str, offset: i64, guard: &str) -> String {
    let mut parts = statement.opcode.split('.');
    let lanes: usize = parts.clone().find_map(|part| part.strip_prefix('v')?.parse().ok()).unwrap_or(1).min(8);
    let bytes = lanes * parts.find_map(type_bytes).unwrap_or(4);
    let marks = (0..bytes).step_by(2).map(|step| {
        format!(
            "sub.s64 %pupil_at, {base}, %pupil0; add.s64 %pupil_at, %pupil_at, {}; \
             {guard} setp.lt.u64 %pupil_hit, %pupil_at, %pupil1; add.s64 %pupil_at, %pupil_at, %pupil2; \
             @%pupil_hit st.global.u8 [%pupil_at], 0; ",
            offset.wrapping_add(step as i64)
        )
    });
    format!(".reg .b64 %pupil_at; {}", marks.collect::<String>())
}

/// The same store with zeros, or for an atomic, one that clears the texel.
fn surface_mark(statement: &Statement, base: &str, guard: &str) -> Option<String> {
    let [address, value] = &statement.operands[..] else { return None };
    let address = address.concat().replacen(base, "%pupil2", 1);
    let lanes = value.iter().filter(|&&token| token == ",").count() + 1;
    let parts: Vec<&str> = statement.opcode.split('.').collect();
    let opcode = match parts[..] {
        ["sured", form, _, geometry, _, clamp] => format!("sust.{form}.{geometry}.b32.{clamp}"),
        _ => statement.opcode.into(),
    };
    let bits = 8 * opcode.split('.').find_map(type_bytes)?.max(2);
    Some(format!(
        ".reg .b{bits} %pupil_zero; mov.b{bits} %pupil_zero, 0; {guard} setp.eq.u64 %pupil_hit, {base}, %pupil0; \
         @%pupil_hit {opcode} {address}, {{{}}};",
        vec!["%pupil_zero"; lanes].join(", ")
    ))
}
