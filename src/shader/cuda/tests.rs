//! Reading compiled code and rewriting source, with no NVRTC.

use proptest::prelude::*;

use super::*;
use crate::properties::{mangled, seeded};

fn fixture(name: &str) -> Vec<u8> {
    std::fs::read(Path::new("tests/fixtures/cuda").join(name)).unwrap()
}

fn fixture_ptx() -> String {
    decode_text(&fixture("kernels.ptx"))
}

/// For each of a kernel's parameters, "r" if it reads through it and "w" if it writes.
fn traced(functions: &str, count: usize, body: &str) -> Vec<&'static str> {
    let parameters: Vec<String> = (0..count).map(|n| format!(".param .u64 p{n}")).collect();
    let loads: String = (0..count).map(|n| format!("ld.param.u64 %a{n}, [p{n}];\n")).collect();
    let text = format!(".version 8.0\n{functions}\n.entry k({}) {{\n{loads}{body}\n}}", parameters.join(", "));
    let module = CudaModule::of_ptx(text).unwrap();
    let offsets: Vec<usize> = (0..count).map(|n| 8 * n).collect();
    let accesses = module.accesses(&module.entries[0], &offsets).unwrap();
    accesses
        .iter()
        .map(|access| ["", "r", "w", "rw"][usize::from(access.reads) + 2 * usize::from(access.writes)])
        .collect()
}

#[test]
fn nvccs_ptx_and_fatbin_give_the_same_parameters() {
    for module in [CudaModule::of_ptx(fixture_ptx()), CudaModule::of_binary(fixture("kernels.fatbin"))] {
        let entries = module.unwrap().entries;
        let one = Entry::choose(&entries, Some("one")).unwrap();
        let layout: Vec<_> = one.parameters.iter().map(|parameter| (parameter.offset, parameter.bytes)).collect();
        assert_eq!(layout, [(0, 8), (8, 8), (16, 4), (24, 16), (40, 8), (48, 1)]);
        assert_eq!(Entry::choose(&entries, Some("two")).unwrap().most_threads, Some(128));
    }
}

#[test]
fn a_mangled_symbol_gives_the_kernels_own_name() {
    for (symbol, name) in [
        ("blur", "blur"),
        ("_Z4blurPf6float3", "blur"),
        ("_ZN2ns3twoEy4Mode", "two"),
        ("_Z1tILi3EEvPf", "t"),
        ("_Z9", "_Z9"),
    ] {
        assert_eq!(Entry { symbol: symbol.into(), ..Entry::default() }.name(), name);
    }
}

#[test]
fn loaded_data_and_comparisons_carry_no_pointer() {
    let body = ".loc 1 2 3\n setp.eq.u64 %p, %a2, 0; selp.u64 %i, 0, 8, %p; ld.global.u64 %j, [%a0+-8];
        add.s64 %b, %a1, %j; L: @!%p st.global.u32 [%b], 1; add.s64 %c, %a3, %i; red.global.add.u32 [%c], 1;";
    assert_eq!(traced("", 4, body), ["r", "w", "", "rw"]);
    let body = "suq.width.b32 %w, [%a0]; cp.async.ca.shared::cta.global [%s], [%a1], 4; sust.b.2d.b32.trap [%a2, {%x, %y}], {%w};";
    assert_eq!(traced("", 3, body), ["", "r", "w"]);
}

#[test]
fn a_pointer_is_followed_through_calls_results_and_memory() {
    let pick = ".func (.param .b64 out) pick(.param .align 8 .b8 pair[16]) {
        mov.b64 %base, pair; ld.param.v2.u64 {%x, %y}, [%base]; ld.u32 %v, [%x]; st.param.b64 [out], %y; ret; }";
    let body = "{ st.param.b64 [a+0], %a0; st.param.b64 [a+8], %a1; call.uni (r), pick, (a); ld.param.b64 %b, [r]; } st.u32 [%b], 1;";
    assert_eq!(traced(pick, 2, body), ["r", "w"]);
    let body = "st.local.u64 [%SP], %a1; ld.local.u64 %b, [%SP+8]; st.global.u32 [%b], 1; ld.global.u32 %v, [%a0];";
    assert_eq!(traced("", 2, body), ["r", "w"]);
}

#[test]
fn only_directives_name_headers() {
    let text = "#include \"a\"\n// #include \"no\"\n\t# /* c\n */ inc\\\nlude<b>\nputs(\"#include <no>\");\n#if __has_include(\"c\")\n#include D";
    let names: Vec<_> =
        includes::mentions(text).into_iter().map(|found| found.header.map(|header| header.name)).collect();
    assert_eq!(names, [Some("a".into()), Some("b".into()), Some("c".into()), None]);
}

proptest! {
    #![proptest_config(seeded())]

    #[test]
    fn no_ptx_makes_the_readers_panic(text in mangled(&fixture_ptx())) {
        let Ok(module) = CudaModule::of_ptx(text.clone()) else { return Ok(()) };
        for entry in &module.entries {
            prop_assert_eq!(module.accesses(entry, &[0, 8]).map(|accesses| accesses.len()), Some(2));
            prop_assert!(with_marks(&text, entry).is_none_or(|marked| marked.len() > text.len()));
        }
    }

    #[test]
    fn a_damaged_binary_is_refused_or_stays_within_the_limits(at: prop::sample::Index, byte: u8, is_packed: bool) {
        let mut image = fixture("kernels.fatbin");
        if let (false, Ok(fatbin::Code::Cubin(cubin))) = (is_packed, fatbin::most_telling(&image)) {
            image = cubin;
        }
        *at.get_mut(&mut image) = byte;
        let entries = CudaModule::of_binary(image).map(|module| module.entries).unwrap_or_default();
        prop_assert!(entries.iter().all(|entry| entry.parameter_bytes() <= entry::PARAMETER_BYTES));
    }

    #[test]
    fn rewriting_keeps_the_lines_and_leaves_no_foreign_name(
        text in mangled("#include \"../a.h\"\n/* */ #/**/include </etc/b>\n#inc\\\nlude C\n#if __has_include(<d>)\n"),
    ) {
        let files = Files::new(Path::new("tests/fixtures/cuda"), &[], Default::default());
        let source = SourceFile::new(crate::files::absolute(Path::new("tests/fixtures/cuda/k.cu")), text.clone());
        let rewritten = includes::gather(&files, source, &BTreeMap::new()).texts.remove(0).1;
        prop_assert_eq!(rewritten.matches('\n').count(), text.matches('\n').count());
        for mention in includes::mentions(&rewritten) {
            prop_assert!(mention.header.is_some_and(|header| !header.name.starts_with('/') && !header.name.contains("../")));
        }
    }
}
