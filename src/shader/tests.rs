//! Reflection and rewriting, on modules that the compiler made and on damaged ones.

use std::sync::LazyLock;

use proptest::prelude::*;

use super::*;
use crate::plan::Value;
use crate::plan::interface::{SlotKind, Type};

const KERNEL: &str = "layout(local_size_x_id = 0) in; layout(constant_id = 1) const int N = 4;
struct Item { vec3 at; uint count; mat2x3 turn[2]; };
layout(binding = 0) buffer Items { Item items[]; };
layout(binding = 1, rgba32f) uniform image2D only_stored;
layout(binding = 2, r32ui) uniform uimage2D counted;
layout(binding = 3) uniform sampler2D unused;
layout(push_constant) uniform Push { float scale; ivec2 corner; } push;
shared vec4 tile[2 * N + 1];
float sum(int n) { float total = 0.; for (int k = 0; k < n; k++) { if (k == 7) return 1.; total += tile[k].x; } return total; }
void main() {
    do { items[gl_GlobalInvocationID.x].turn[1][0].y = sum(N) * push.scale; } while (atomicAdd(items[0].count, 1u) < 9u);
    imageStore(only_stored, push.corner, vec4(imageSize(only_stored), 0, 0));
    imageAtomicAdd(counted, push.corner, 1u);
}";

static WORDS: LazyLock<Vec<u32>> =
    LazyLock::new(|| Glsl::built_in("k", KERNEL, Stage::Compute).words(&Compiler::start()).unwrap());

/// Does all that a load and a coverage check do to a module.
fn rewritten(mut module: Module) -> Module {
    for slot in module.interface().slots.iter().filter(|slot| slot.writes) {
        add_shadow(&mut module, slot.id, 10 + slot.declared.1 % 8);
    }
    module.set_block([8, 1, 1], &Default::default());
    guard_loops(&mut module, 100, Flag { binding: 9, word: 0 }, |at, _| at);
    module
}

#[test]
fn reflection_tells_layouts_sizes_and_real_use() {
    let mut module = Module::parse(&WORDS, Stage::Compute, None).unwrap();
    module.specialize("N", &Value::Number(10.0)).unwrap();
    let interface = module.interface();
    let uses: Vec<_> = interface.slots.iter().map(|slot| (slot.name(), slot.reads, slot.writes, slot.used)).collect();
    assert_eq!(
        uses,
        [
            ("Items", true, true, true),
            ("only_stored", false, true, true),
            ("counted", true, true, true),
            ("unused", false, false, false)
        ]
    );
    assert!(
        matches!(&interface.slots[0].kind, SlotKind::Storage(members) if matches!(members[0].ty, Type::Array { stride: 80, len: 0, .. }))
    );
    assert_eq!(
        (interface.push[1].offset, interface.push[1].ty.to_string(), interface.shared_bytes),
        (8, "ivec2".into(), 21 * 16)
    );
    let module = rewritten(module);
    assert_eq!((module.interface().block, Compiler::start().validate(&module.words())), ([8, 1, 1], Ok(())));
}

#[test]
fn only_loops_that_surely_end_soon_go_unguarded() {
    let is_guarded = |body: &str| {
        let text = format!(
            "buffer B {{ int n; }}; void bump(inout int x) {{ x--; }} void spin() {{ for (int k = 0; k < 9; k++) n++; }} void main() {{ {body} }}"
        );
        let mut module = Glsl::built_in("k", text, Stage::Compute).compile(&Compiler::start()).unwrap().0;
        let guarded = !module.counted_loops().is_empty();
        guard_loops(&mut module, 100, Flag { binding: 9, word: 0 }, |at, _| at);
        Compiler::start().validate(&module.words()).map(|()| guarded).unwrap()
    };
    for short in
        ["for (int i = 1; i <= 96; i++) n += i;", "for (uint i = 0u; i < 8u; i += 2u) if (n > 0) break;", "spin();"]
    {
        assert!(!is_guarded(short), "{short}");
    }
    for head in
        ["i < 9; i + 1", "i < 9; i--", "i < 9; i += 0", "i < n; i++", "i < 5000; i++", "i != 9; i += 2", "n < 9; i++"]
    {
        assert!(is_guarded(&format!("for (int i = 0; {head}) n = 0;")), "{head}");
    }
    for body in ["i = 0;", "bump(i);", "spin();", "for (int k = 0; k < 9; k++) n++;"] {
        assert!(is_guarded(&format!("for (int i = 0; i < 9; i++) {{ {body} }}")), "{body}");
    }
}

#[test]
fn the_guard_reads_no_atomic_and_keeps_the_depth_test_early_where_nothing_shows_it() {
    use rspirv::dr::Operand;
    use rspirv::spirv::{ExecutionMode, Op};
    let compiler = Compiler::start();
    let tests_early = |statement: &str| {
        let text = format!(
            "layout(binding = 0) buffer B {{ int n; }}; layout(binding = 1, r32f) uniform image2D image;
            layout(location = 0) out vec4 c; void main() {{ while (c.r < n) c.r += 1.0; {statement} }}"
        );
        let mut module = Glsl::built_in("f", text, Stage::Fragment).compile(&compiler).unwrap().0;
        guard_loops(&mut module, 100, Flag { binding: 9, word: 0 }, |at, _| at);
        compiler.validate(&module.words()).unwrap();
        assert!(module.spirv.all_inst_iter().all(|line| line.class.opcode != Op::AtomicLoad));
        let early = Operand::ExecutionMode(ExecutionMode::EarlyFragmentTests);
        module.spirv.execution_modes.iter().any(|mode| mode.operands.contains(&early))
    };
    assert!(tests_early("c.g = imageLoad(image, ivec2(0)).r;"));
    let stores = ["n = 1;", "atomicAdd(n, 1);", "imageStore(image, ivec2(0), c);"];
    for statement in ["if (n > 1) discard;", "gl_FragDepth = c.r;", "gl_SampleMask[0] = n;"].into_iter().chain(stores) {
        assert!(!tests_early(statement), "{statement}");
    }
}

proptest! {
    #![proptest_config(crate::properties::seeded())]

    #[test]
    fn a_damaged_module_is_refused_or_stays_readable(changes in prop::collection::vec((any::<prop::sample::Index>(), prop_oneof![0..130_u32, any::<u32>()]), 1..3)) {
        let mut words = WORDS.clone();
        changes.into_iter().for_each(|(place, word)| *place.get_mut(&mut words) = word);
        if let Ok(module) = Module::from_bytes(&Compiler::start(), bytemuck::cast_slice(&words), Stage::Compute, None) {
            let outputs = module.interface().slots.iter().filter(|slot| slot.writes).count();
            prop_assert!(module.complexity().instructions > 0);
            prop_assert!(rewritten(module).interface().slots.len() >= 2 * outputs);
        }
    }
}
