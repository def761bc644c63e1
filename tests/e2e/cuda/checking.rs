//! Compiling, binding, geometry and errors, through `pupil check`.

use super::{COMPILED, INDICES, painter, with_compiled, with_kernel};
use crate::support::*;

const DECLARATIONS: &str = r#"let out = target("out", #{ size: [100, 60], format: "rgba32f" });
let list = buffer("list", #{ len: 1000, dtype: "u32" }); let words = target("words", #{ size: out, format: "r32u" });
"#;

/// Checks a sketch whose third line is a dispatch with these options.
#[track_caller]
fn check(folder: &Folder, options: &str) -> Run {
    folder.write("s/sketch.rhai", format!("{DECLARATIONS}dispatch(#{{ {options} }});"));
    folder.run("check s --cuda")
}

#[track_caller]
fn check_source(source: &str, options: &str) -> Run {
    check(&with_kernel("", source), &format!(r#"shader: "k.cu", {options}"#))
}

#[track_caller]
fn is_clean(run: Run) {
    assert_eq!(run.ok().stderr, "");
}

#[test]
fn a_kernel_is_refused_without_the_flag() {
    let folder = Folder::starter("cuda");
    let reason = ["sketch.rhai:23:13: error", "cannot be confined", "--cuda"];
    folder.run("check s").fails(&reason);
    folder.run("pack s --out p").fails(&reason);
    folder.run("check s/blur.cu --cuda").fails(&["needs a script", "--from cuda"]);
    Folder::new().run("new s --from cuda").ok().says(&["`pupil s --cuda`"]);
    need!("vulkan");
    folder.run("render s --out a.png").fails(&reason);
    folder.pipe("quit").fails(&["cannot be confined"]);
}

#[test]
fn what_is_missing_is_named_and_nothing_else_needs_it() {
    let folder = Folder::starter("cuda").with_env("PUPIL_NVRTC", "/no/such/folder");
    folder.run("check s --cuda").fails(&["sketch.rhai:23", "NVRTC", "pip install nvidia-cuda-nvrtc"]);
    need!("vulkan", "nvrtc");
    Folder::starter("blur").with_env("PUPIL_NVRTC", "/no/such/folder").run("render s --cuda --out a.png").ok();
    if !devices().contains("NVIDIA") {
        Folder::starter("cuda").run("render s --cuda --out a.png").fails(&["sketch.rhai:23", "need an NVIDIA GPU"]);
    }
}

#[test]
fn a_session_finds_a_compiler_that_is_installed_meanwhile_and_watches_includes() {
    need!("vulkan", "nvrtc");
    let installed = std::env::var("PUPIL_NVRTC").or(std::env::var("CUDA_HOME")).unwrap_or("/usr/local/cuda".into());
    let folder = Folder::starter("blur").with_env("PUPIL_NVRTC", "later");
    let mut session = folder.live("--cuda");
    folder.write("s/k.cu", "#include \"inc/a.cuh\"\n");
    folder.write("s/inc/a.cuh", "int a = first;\n");
    folder.edit("s/sketch.rhai", "horizontal.comp", "k.cu");
    assert!(session.failed()["message"].to_string().contains("PUPIL_NVRTC"));
    folder.link("later", installed);
    session.refuses("reload", "\"first\" is undefined");
    folder.write("s/inc/a.cuh", "int a = second;\n");
    assert!(session.failed()["message"].to_string().contains("second"));
    assert_eq!(session.status("generation"), 1.0);
    assert_eq!(session.probe("0 0 blurred")[3].round(), 1.0);
}

#[test]
fn errors_have_the_file_the_line_and_a_caret() {
    need!("nvrtc");
    let folder = with_kernel("", &format!("#include \"inc/shade.cuh\"\n{}", painter("", "", "shade()")));
    folder.write(
        "s/inc/shade.cuh",
        "#pragma once\n#include \"shade.cuh\"\n\nfloat4 shade() {\n\t/* é */ return oops;\n}\n",
    );
    let options = r#"shader: "k.cu", bind: #{ out: out }"#;
    check(&folder, options).fails(&["s/inc/shade.cuh:5:17: error: identifier \"oops\" is undefined", "^^^^"]);
    is_clean(check(&folder, &format!(r#"{options}, defines: #{{ oops: "make_float4(1, 1, 1, 1)" }}"#)));

    let bind = "bind: #{ out: out }";
    check_source("__global__ void k() {\n  int a = 1;\n", bind).fails(&["k.cu:2:3: error: expected a \"}\""]);
    check_source(&painter("", "int a; a == 1;", "{}"), bind).ok().says(&["k.cu:5:", "warning"]);
    check_source(&painter("", "float4 f(); ", "f()"), bind).fails(&["sketch.rhai:3", "k.cu", "Unresolved extern"]);
    check_source("float f() { return 1; }", bind).fails(&["sketch.rhai:3", "no kernel", "__global__"]);
    check_source(INDICES, bind).fails(&["give `entry`", "`line`", "`plane`"]);
    check_source(INDICES, r#"entry: "plan""#).fails(&["did you mean `plane`?"]);
    check_source("#define A(x) A2(x)\n#error stop here\n", bind).fails(&["k.cu:2:", "stop here"]);
}

#[test]
fn includes_are_confined_however_they_are_written() {
    need!("nvrtc");
    let folder = with_kernel("", "");
    folder.write("outside.h", "#error the outside file was read\n");
    folder.link("s/link.h", "../outside.h");
    let outside = folder.path("outside.h").display().to_string();
    let options = r#"shader: "k.cu", bind: #{ out: out }"#;
    for (directive, cause) in [
        ("#include \"../outside.h\"".into(), "outside the sketch's folder"),
        ("#include \"link.h\"".into(), "outside the sketch's folder"),
        (format!("#include <{outside}>"), "outside the sketch's folder"),
        (format!("/* a\n */ %: /* b */ inc\\\nlude_next \"{outside}\""), "outside the sketch's folder"),
        (format!("#define NAME \"{outside}\"\n#include NAME"), "a macro cannot give it"),
        ("#include <outside.h>".into(), "there is no header `outside.h`"),
        ("#include \"gone.h\"".into(), "s/gone.h"),
    ] {
        folder.write("s/k.cu", format!("{directive}\n{}", painter("", "", "{}")));
        let run = check(&folder, options).fails(&["s/k.cu:", cause]);
        assert!(!run.stderr.contains("was read"), "{}", run.stderr);
    }
    folder.write(
        "s/k.cu",
        format!("#if __has_include(\"../outside.h\")\n#include \"outside.h\"\n#endif\n{}", painter("", "", "{}")),
    );
    is_clean(check(&folder, options));
    folder.run("check s --cuda -I .").fails(&["the outside file was read"]);
}

#[test]
fn code_written_for_nvcc_compiles_and_packs() {
    need!("nvrtc");
    let headers = "#include <cuda_runtime.h>\n#include \"device_launch_parameters.h\"\n#include <cstdint>\n#include <math.h>\n\
        #include <cuda_fp16.h>\n#include <far.cuh>\n#ifdef _WIN32\n#include \"windows only.h\"\n#endif\n";
    let statements = "uint32_t n = x; float v = std::sqrt(M_PI * n) + __half2float(__float2half(FAR)) + FLT_EPSILON;";
    let source = format!("\u{feff}{headers}{}", painter("", statements, "{v, v, v, 1}")).replace('\n', "\r\n");
    let folder =
        with_kernel(&format!(r#"{DECLARATIONS}dispatch(#{{ shader: "k.cu", bind: #{{ out: out }} }});"#), &source);
    folder.write("library/far.cuh", "#define FAR 2.0f");
    is_clean(folder.run("check s --cuda -I library"));
    folder.run("pack s --cuda -I library --out p").ok().says(&["`pupil p --cuda`"]);
    is_clean(folder.run("check p --cuda"));
}

#[test]
fn parameters_bind_by_name_and_type() {
    need!("nvrtc");
    let of = |parameters: &str, statements: &str| {
        format!("union Either {{ int i; float f; }};{}", painter(parameters, statements, "{}"))
    };
    let out = "bind: #{ out: out }";
    let both = "bind: #{ out: out, data: list }";
    let built_ins =
        ", float time, float dt, int frame, float2 resolution, float2 mouse, double parameter, int2 out_size";
    is_clean(check_source(
        &of(&format!("{built_ins}, const unsigned* data, size_t data_len, float* unused, int"), ""),
        both,
    ));
    let declared = format!(
        "#define BUFFER(name) Word* __restrict__ name\ntypedef uint4 Word;\n{}",
        of(", BUFFER(data)", "data[0] = {};")
    );
    is_clean(check_source(&declared, both));
    for (parameters, statements, options, parts) in [
        (", float gain", "", out, &["`gain` has no value", "declare a `param`", "out_size"][..]),
        (", int count", "", "bind: #{ out: out }, push: #{ count: 1.5 }", &["`count`", "whole number"]),
        (", float3 tint", "", "bind: #{ out: out }, push: #{ tint: [1, 2] }", &["`tint`", "[1, 2]"]),
        (", float gain", "", "bind: #{ out: out }, push: #{ gian: 1 }", &["did you mean `gain`?"]),
        (", float* data", "*data = 1;", out, &["uses `data`, which is not bound"]),
        ("", "", "bind: #{ uot: out }", &["no resource `uot`", "did you mean `out`?"]),
        (", unsigned long long data", "", both, &["`data` is a value"]),
        (", float* data", "", "bind: #{ out: out, data: words }", &["`data` is a pointer", "`words` is not one"]),
        (", cudaTextureObject_t data", "", both, &["`data` takes a target or an image"]),
        (", float* data", "", both, &["points to float, but `list` holds uint", "dtype"]),
        (", short3* data", "data->x = 1;", both, &["elements of 6 bytes"]),
        ("", "", "bind: #{ out: words }", &["16 bytes", "`words` is r32u", "`unsigned` of 4"]),
        ("", "", "bind: #{ out: out.previous }", &["`out.previous` can only be read"]),
        (
            ", cudaTextureObject_t t",
            "x += tex2D<int>(t, 0, 0);",
            "bind: #{ out: out, t: out }",
            &["cannot also sample it"],
        ),
        (", Either r", "", out, &["`r` is a union"]),
        ("", "", "args: [out]", &["`args`", "have names"]),
        ("", "", "constants: #{ a: 1 }", &["use `defines`"]),
        ("", "", "loop_budget: 5", &["`time_limit`"]),
        ("", "", "time_limit: 0", &["`time_limit`", "above 0"]),
    ] {
        check_source(&of(parameters, statements), options).fails(parts).says(&["sketch.rhai:3:"]);
    }
    let folder = Folder::sketch("", &[("a.comp", "void main() {}"), ("k.cu", "")]);
    check(&folder, r#"shader: "a.comp", shared_bytes: 4"#).fails(&["`shared_bytes`: only a CUDA kernel"]);
    folder.write("s/sketch.rhai", r#"draw(target("out"), #{ fragment: "k.cu" });"#);
    folder.run("check s --cuda").fails(&["only `dispatch` can run"]);
}

/// A `grid` that equals the first output's size gets a warning, which shows the block and that output's own grid.
#[test]
fn the_block_and_the_first_output_follow_the_rules_for_shaders() {
    need!("nvrtc");
    let source = "__noinline__ __device__ void put(unsigned* to, unsigned value) { to[threadIdx.x] = value; }
        struct Resources { unsigned* list; cudaSurfaceObject_t words; };
        __global__ void to_list(cudaSurfaceObject_t words, unsigned* list) { put(list, surf2Dread<unsigned>(words, 0, 0)); }
        __global__ void to_words(Resources all) { surf2Dwrite(*all.list, all.words, 0, 0); }";
    let run = |options: &str| check_source(source, &format!("bind: #{{ words: words, list: list }}, {options}"));
    run(r#"entry: "to_list", grid: [1000]"#).ok().says(&["block of [256, 1, 1], [4, 1, 1] covers"]);
    run(r#"entry: "to_words", grid: [100, 60]"#).ok().says(&["block of [16, 16, 1], [7, 4, 1] covers"]);
    run(r#"entry: "to_words", grid: [100, 60], block: [32]"#).ok().says(&["block of [32, 1, 1], [4, 60, 1] covers"]);
    is_clean(run(r#"entry: "to_words""#));
    let reader = "__global__ void k(const unsigned* list) { printf(\"%u\", *list); }";
    check_source(reader, "bind: #{ list: list }").fails(&["stores to no target or buffer"]);
    check_source(reader, "bind: #{ list: list }, over: list").ok().says(&["warning", "never runs"]);
}

#[test]
fn every_limit_is_an_error_at_the_scripts_line() {
    need!("nvrtc", "python");
    let folder = with_compiled(&INDICES.replace("void line", "void __launch_bounds__(512) line"));
    for (file, arguments) in
        [("k.cu", "bind: #{ out: list }"), ("k.ptx", "args: [list, 9]"), ("k.cubin", "args: [list, 9]")]
    {
        let run =
            |options: &str| check(&folder, &format!("shader: \"{file}\", entry: \"line\", {arguments},\n{options}"));
        for (options, cause) in [
            ("block: [64, 64]", "4096 threads; the device's limit is 1024"),
            ("block: [1, 1, 65]", "limit of [1024, 1024, 64]"),
            ("block: [0]", "at least 1"),
            ("block: [1, 1, 1, 1]", "1 to 3 components"),
            ("block: [1024]", "launch bounds allow 512"),
            ("grid: [1, 65536]", "limit of [2147483647, 65535, 65535]"),
            ("over: |f| [1, 2000000]", "the grid for `over`"),
            ("shared_bytes: 300000", "past the device's limit"),
            ("shared_bytes: -1", "at least 0"),
        ] {
            run(options).fails(&["sketch.rhai:4:1: error", cause]);
        }
        is_clean(run("block: 512, grid: [70000], shared_bytes: || 100000"));
        // Launch bounds are a limit, and never the block.
        run("grid: [1000]").ok().says(&["block of [256, 1, 1]"]);
    }
}

#[test]
fn args_are_checked_against_the_sizes_of_the_parameters() {
    need!("nvrtc", "python");
    let mixed = "struct Pair { unsigned* list; float gain; };
        __global__ void mixed(Pair pair, double d, bool b, float3 v) { *pair.list = pair.gain + d + b + v.z; }";
    let folder = with_compiled(&format!("{INDICES}{mixed}")).with_env("PUPIL_NVRTC", "/no/such/folder");
    for file in COMPILED {
        let run = |entry: &str, args: &str| check(&folder, &format!("shader: \"{file}\", entry: \"{entry}\",\n{args}"));
        is_clean(run("line", "args: [list, list.len]"));
        is_clean(run("plane", "args: |f| [words, f.frame, 60]"));
        is_clean(run("mixed", r#"args: [[list, 0.5], arg(2, "f64"), true, vec3(1, 2, 3)]"#));
        for (entry, args, cause) in [
            ("line", "args: [list]", "takes 2 arguments, of [8, 4] bytes, and there are 1"),
            ("line", "args: [9, list]", "argument 1: the parameter has 8 bytes, and a number has 4"),
            ("line", "args: [list, list]", "argument 2: the parameter has 4 bytes, and a resource has 8"),
            ("line", r#"args: [list, "9"]"#, "argument 2: expected a number"),
            ("line", "args: |f| [list, 1 << 40]", "does not fit"),
            ("line", "push: #{ out_len: 9 }", "compiled code has no names"),
            ("plane", r#"args: [arg(words.previous, "write"), 1, 1]"#, "can only be read"),
            ("mixed", r#"args: [[list, 0.5], 2.0, true, [1, 2, 3]]"#, "argument 2"),
            ("mixed", r#"args: [[list, 0.5], arg(2, "f64"), true, [1, 2]]"#, "has 12 bytes, and this has 8"),
        ] {
            run(entry, args).fails(&["sketch.rhai:4:", cause]);
        }
    }
    check(&folder, r#"shader: "k.cubin", entry: "plane", isolate: false, args: [arg(out, "texture"), 1, 1], over: 1"#)
        .fails(&["sketch.rhai:3:", "needs source or PTX"]);
    // PTX also tells what each parameter is used as.
    for file in ["k.ptx", "k.fatbin", "k-lz4.fatbin"] {
        let run = |options: &str| check(&folder, &format!("shader: \"{file}\", {options}"));
        run(r#"entry: "line", args: [words, 9]"#).fails(&["argument 1 is a pointer"]);
        run(r#"entry: "line", args: [list, 0.5]"#).fails(&["whole number"]);
        run(r#"entry: "plane", args: [list, 1, 1]"#).fails(&["argument 1 takes a target or an image"]);
    }
}

#[test]
fn a_damaged_file_is_an_error_that_names_it() {
    need!("nvrtc", "python");
    let folder = with_compiled(INDICES);
    for file in COMPILED {
        let whole = folder.read(&format!("s/{file}"));
        for content in [&whole[..whole.len() * 2 / 3], &whole[..20], b"", INDICES.as_bytes()] {
            folder.write(&format!("s/{file}"), content);
            check(&folder, &format!(r#"shader: "{file}", entry: "plane", args: [words, 1, 1]"#))
                .fails(&["sketch.rhai:3:", file]);
        }
    }
}
