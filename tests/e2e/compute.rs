//! Launch geometry, coverage, Slang and SPIR-V, and rays.

use crate::support::*;

const IMAGE_KERNEL: &str = "layout(r32ui) uniform uimage2D result;
void main() {
    ivec2 at = ivec2(gl_GlobalInvocationID.xy), size = imageSize(result);
    if (all(lessThan(at, size))) imageStore(result, at, uvec4(at.y * size.x + at.x));
}";
const BUFFER_KERNEL: &str = "buffer Result { uint items[]; } result;
void main() { uint n = gl_GlobalInvocationID.x; if (n < result.items.length()) result.items[n] = n; }";
const SLANG_KERNELS: &str = r#"import lib.flat_index;
RWTexture2D<uint> picture;
RWStructuredBuffer<uint> items;
[shader("compute")] [numthreads(16, 16, 1)]
void image(uint3 at : SV_DispatchThreadID) {
    uint width, height;
    picture.GetDimensions(width, height);
    if (at.x < width && at.y < height) picture[at.xy] = flat(at.xy, width);
}
[shader("compute")] [numthreads(256, 1, 1)]
void buffer(uint3 at : SV_DispatchThreadID, uniform uint count) { if (at.x < count) items[at.x] = at.x; }"#;
const SIZES: [[usize; 2]; 4] = [[1, 1], [13, 7], [17, 33], [257, 1]];

fn spirv(source: &str) -> Vec<u8> {
    let mut options = shaderc::CompileOptions::new().unwrap();
    options.set_auto_bind_uniforms(true);
    let source = format!("#version 460\n{source}");
    shaderc::Compiler::new()
        .unwrap()
        .compile_into_spirv(&source, shaderc::ShaderKind::Compute, "k", "main", Some(&options))
        .unwrap()
        .as_binary_u8()
        .to_vec()
}

/// `image` and `buffer` are dispatch options in which `OUT` and `LEN` stand for the output and its length.
fn writes_each_index(folder: &Folder, image: &str, buffer: &str) {
    let declare = |[width, height]: [usize; 2]| {
        let len = width * height;
        let image =
            image.replace("OUT", &format!("target(\"t{len}\", #{{ size: [{width}, {height}], format: \"r32u\" }})"));
        let buffer = buffer
            .replace("OUT", &format!("buffer(\"b{len}\", #{{ len: LEN, dtype: \"u32\" }})"))
            .replace("LEN", &len.to_string());
        format!("dispatch(#{{ {image} }});\ndispatch(#{{ {buffer} }});\n")
    };
    folder.write("s/sketch.rhai", SIZES.map(declare).concat());
    let mut session = folder.live("");
    for [width, height] in SIZES {
        for (kind, shape) in [("t", vec![height, width, 1]), ("b", vec![width * height])] {
            session.ask(&format!("snap out.npy {kind}{}", width * height));
            let values = (0..width * height).map(|index| index as f64).collect();
            assert_eq!(Array::parse(&folder.read("out.npy")), Array { dtype: "<u4".into(), shape, values });
        }
    }
    assert_eq!(session.ask("coverage")["gaps"], json!([]));
}

#[test]
fn glsl_kernels_reach_every_element_of_awkward_sizes() {
    need!("vulkan");
    for limits in ["0", "1"] {
        let folder = Folder::sketch("", &[("i.comp", IMAGE_KERNEL), ("b.comp", BUFFER_KERNEL)])
            .with_env("PUPIL_MINIMUM_LIMITS", limits);
        writes_each_index(
            &folder,
            "shader: \"i.comp\", bind: #{ result: OUT }",
            "shader: \"b.comp\", bind: #{ Result: OUT }",
        );
    }
}

#[test]
fn spirv_kernels_reach_every_element_and_are_validated() {
    need!("vulkan");
    let folder = Folder::new();
    folder.write("s/i.spv", spirv(&format!("layout(local_size_x = 8, local_size_y = 4) in;\n{IMAGE_KERNEL}")));
    folder.write("s/b.spv", spirv(&format!("layout(local_size_x_id = 0) in;\n{BUFFER_KERNEL}")));
    writes_each_index(
        &folder,
        "shader: \"i.spv\", bind: #{ result: OUT }",
        "shader: \"b.spv\", bind: #{ result: OUT }",
    );
    let whole = folder.read("s/i.spv");
    for (bytes, cause) in [(&whole[..whole.len() - 8], "not valid"), (&b"hello"[..], "not a whole SPIR-V module")] {
        folder.write("s/i.spv", bytes);
        folder.run("check s").fails(&["sketch.rhai:1:", "i.spv", cause]);
    }
}

#[test]
fn slang_kernels_reach_every_element_and_their_imports_are_watched() {
    need!("vulkan", "slangc");
    let folder = Folder::sketch(
        "",
        &[
            ("k.slang", SLANG_KERNELS),
            ("lib/flat_index.slang", "uint flat(uint2 at, uint width) { return at.y * width + at.x; }"),
        ],
    );
    let image = "shader: \"k.slang\", entry: \"image\", bind: #{ picture: OUT }";
    writes_each_index(
        &folder,
        image,
        "shader: \"k.slang\", entry: \"buffer\", bind: #{ items: OUT }, push: #{ count: LEN }",
    );
    folder.write(
        "s/sketch.rhai",
        format!("dispatch(#{{ {} }});", image.replace("OUT", "target(\"t\", #{ size: [2, 2], format: \"r32u\" })")),
    );
    let mut session = folder.live("");
    folder.edit("s/lib/flat_index.slang", "return", "return 5 +");
    session.loaded();
    assert_eq!(session.probe("1 1")[0], 8.0);
    folder.edit("s/lib/flat_index.slang", "return", "\nreturn nope +");
    let error = session.failed();
    assert_eq!((&error["file"], &error["line"]), (&json!("s/lib/flat_index.slang"), &json!(2)), "{error}");
}

#[test]
fn slang_cannot_import_from_outside_the_sketch() {
    need!("slangc");
    let folder = Folder::sketch("dispatch(#{ shader: \"k.slang\", bind: #{ b: buffer(\"b\", #{ len: 1 }) } });", &[]);
    folder.write("private/secret.slang", "float secret() { return 1; }");
    let path = folder.path("private/secret.slang");
    for import in [format!("import {path:?};"), format!("#define BRING import\nBRING {path:?};")] {
        folder.write(
            "s/k.slang",
            format!("{import}\nRWStructuredBuffer<float> b; [numthreads(1, 1, 1)] void main() {{ b[0] = secret(); }}"),
        );
        folder.run("check s").fails(&["outside the sketch's folder"]);
    }
}

#[test]
fn without_slangc_the_error_says_how_to_get_it() {
    let folder = Folder::sketch("dispatch(#{ shader: \"k.slang\" });", &[("k.slang", "")])
        .with_env("PUPIL_SLANGC", "")
        .with_env("PATH", "");
    folder.run("check s").fails(&["sketch.rhai:1:", "`slangc` was not found", "PUPIL_SLANGC"]);
}

#[test]
fn block_and_grid_follow_the_rules() {
    need!("vulkan");
    let report = "buffer B { uint seen[6]; }; void main() { for (int n = 0; n < 3; n++) { seen[n] = gl_WorkGroupSize[n]; seen[3 + n] = gl_NumWorkGroups[n]; } }";
    let cases = [
        ("", "", [256, 1, 1, 1, 1, 1]),
        ("", "over: [33, 16]", [16, 16, 1, 3, 1, 1]),
        ("", "over: |f| 257", [256, 1, 1, 2, 1, 1]),
        ("", "over: [5, 5, 5], block: [2, 2, 2]", [2, 2, 2, 3, 3, 3]),
        ("", "over: target(\"t\", #{ size: [40, 20] }), block: [8]", [8, 1, 1, 5, 20, 1]),
        ("", "grid: |f| [groups(100, 32), 2], block: 32", [32, 1, 1, 4, 2, 1]),
        ("layout(local_size_x = 1) in;", "over: 3", [1, 1, 1, 3, 1, 1]),
        ("layout(local_size_x = 4) in;", "over: 9, block: [64]", [4, 1, 1, 3, 1, 1]),
        ("layout(local_size_x_id = 0, local_size_y_id = 1) in;", "over: [9, 9], block: [8, 2]", [8, 2, 1, 2, 5, 1]),
    ];
    let folder = Folder::new();
    let mut script = String::new();
    for (n, (size, options, _)) in cases.iter().enumerate() {
        folder.write(&format!("s/{n}.comp"), format!("{size}\n{report}"));
        script += &format!(
            "dispatch(#{{ shader: \"{n}.comp\", bind: #{{ B: buffer(\"b{n}\", #{{ len: 6, dtype: \"u32\" }}) }}, {options} }});\n"
        );
    }
    folder.write("s/sketch.rhai", script);
    let mut session = folder.live("");
    for (n, (_, options, wanted)) in cases.iter().enumerate() {
        session.ask(&format!("snap out.npy b{n}"));
        assert_eq!(Array::parse(&folder.read("out.npy")).values, wanted.map(f64::from), "{options}");
    }
    let warnings: Vec<&Value> = session.events.iter().filter(|event| event["event"] == "warning").collect();
    assert!(
        matches!(warnings[..], [only] if only["line"] == 8 && only["message"].as_str().unwrap().contains("wins")),
        "{warnings:?}"
    );
}

#[test]
fn impossible_launches_name_the_key_and_the_limit() {
    need!("vulkan");
    let shared = "layout(constant_id = 0) const int N = 1; shared vec4 tile[2 * N]; buffer B { vec4 b[]; }; void main() { tile[0] = vec4(1); b[0] = tile[1]; }";
    let pushes =
        "layout(push_constant) uniform P { mat4 m[3]; }; buffer B { vec4 b[]; }; void main() { b[0] = m[1][0]; }";
    let files = [
        ("k.comp", "buffer B { vec4 b[]; }; void main() { b[0] = vec4(1); }"),
        ("shared.comp", shared),
        ("push.comp", pushes),
        ("idle.comp", "buffer B { vec4 b[]; }; void main() { b[0]; }"),
    ];
    let folder = Folder::sketch("", &files).with_env("PUPIL_MINIMUM_LIMITS", "1");
    for (shader, options, parts) in [
        ("k", "grid: [0]", &[":2:", "`grid`", "at least 1"][..]),
        ("k", "over: [4, -1]", &[":2:", "`over`", "at least 1"]),
        ("k", "block: [1.5]", &[":2:", "`block`", "whole number"]),
        ("k", "grid: |f| [1, 1, 1, 1]", &[":2:", "`grid`", "1 to 3"]),
        ("k", "grid: 1, over: 1", &[":2:", "not both"]),
        ("k", "block: [16, 16]", &[":2:", "`block`", "128"]),
        ("k", "block: [1, 1, 65]", &[":2:", "`block`", "[128, 128, 64]"]),
        ("k", "grid: [65536]", &[":2:", "`grid`", "65535"]),
        ("k", "over: [1, 4000000]", &[":2:", "`over`", "65535"]),
        ("shared", "constants: #{ N: 513 }", &[":2:", "`constants`", "16416 bytes", "16384"]),
        ("shared", "constants: #{ M: 1 }", &[":2:", "no constant `M`", "`N`"]),
        ("push", "", &[":1:", "`push`", "192 bytes", "128"]),
        ("idle", "", &[":1:", "nothing to derive a grid from"]),
    ] {
        folder.write("s/sketch.rhai", format!("dispatch(#{{ shader: \"{shader}.comp\", bind: #{{ B: buffer(\"b\", #{{ len: 1, dtype: \"vec4\" }}) }},\n {options} }});"));
        folder.run("check s --coverage").fails(parts);
    }
}

#[test]
fn the_first_output_is_the_lowest_binding_that_is_really_stored_to() {
    need!("vulkan");
    let kernel =
        "layout(binding = 0) buffer A { float only_read[]; }; layout(set = 1, binding = 0) buffer C { float later[]; };
        layout(binding = 3) buffer B { float first[]; }; layout(local_size_x = 1) in;
        void store(uint n) { first[n] = gl_NumWorkGroups.x + only_read[0]; }
        void main() { later[0] = 1.0; store(gl_GlobalInvocationID.x); }";
    let script = r#"dispatch(#{ shader: "k.comp", bind: #{ A: buffer("a", #{ data: [0.5, 0] }), B: buffer("b", #{ len: 3 }), C: buffer("c", #{ len: 9 }) } });"#;
    assert_eq!(Folder::sketch(script, &[("k.comp", kernel)]).render("--target b").values, [3.5; 3]);
}

fn small_blur() -> Folder {
    let folder = Folder::starter("blur");
    folder.edit("s/sketch.rhai", "[500, 281]", "[150, 37]");
    folder
}

#[test]
fn the_blur_matches_one_on_the_cpu_and_uploads_its_weights_only_when_they_change() {
    need!("vulkan");
    let folder = small_blur();
    let picture = folder.render("--target picture");
    assert_eq!(folder.render("--set radius=0"), picture);
    for radius in [3_i64, 20] {
        let weight = |offset: i64| (-4.5 * (offset * offset) as f64 / (radius * radius + 1) as f64).exp();
        let total: f64 = (-radius..=radius).map(weight).sum();
        let blur = |from: &[f64], [dx, dy]: [i64; 2]| -> Vec<f64> {
            let tap = |at: i64, offset: i64| {
                4 * ((at / 600 + offset * dy).clamp(0, 36) * 150 + (at / 4 % 150 + offset * dx).clamp(0, 149)) + at % 4
            };
            (0..from.len() as i64)
                .map(|at| {
                    (-radius..=radius).map(|offset| weight(offset) / total * from[tap(at, offset) as usize]).sum()
                })
                .collect()
        };
        assert_near(
            &folder.render(&format!("--set radius={radius}")).values,
            &blur(&blur(&picture.values, [1, 0]), [0, 1]),
            1e-5,
        );
    }
    folder.edit("s/sketch.rhai", "let weights = [];", "print(radius); let weights = [];");
    let mut session = folder.live("");
    assert_eq!((session.ask_all(&["step 5", "status"])["uploads"].clone(), session.count("note")), (json!(1), 1));
    assert_eq!(
        (session.ask_all(&["set radius 2", "step 5", "status"])["uploads"].clone(), session.count("note")),
        (json!(2), 2)
    );
}

#[test]
fn coverage_counts_exactly_what_a_short_grid_misses() {
    need!("vulkan");
    let folder = small_blur();
    folder.run("check s --coverage").ok();
    folder.edit("s/sketch.rhai", "64)]", "64) - 1]");
    folder.run("check s").ok();
    folder.run("check s --coverage").fails(&[
        "`vertical.comp` leaves 814 of the 5550 elements of `blurred`",
        "(128, 0) to (149, 36)",
        "[3, 1, 1] would cover",
    ]);
    let gap = &folder.run("check s --coverage --json").fails(&[]).events()[0];
    assert_eq!(
        (&gap["count"], &gap["bounds"], &gap["grid"]),
        (&json!(22 * 37), &json!([[128, 0], [149, 36]]), &json!([3, 1, 1]))
    );
    folder.edit("s/sketch.rhai", "block:", "partial: true, block:");
    folder.run("check s --coverage").ok();
    folder.edit("s/sketch.rhai", "groups(blurred.width, 64) - 1", "blurred.width");
    folder.run("check s").ok().says(&["warning: `grid` counts groups"]);
}

#[test]
fn coverage_sees_stores_of_unchanged_values_and_leaves_the_sketch_alone() {
    need!("vulkan");
    let kernel = "struct Item { float same; uint count; }; buffer B { Item items[]; }; layout(local_size_x = 10) in;
        void main() { uint n = gl_GlobalInvocationID.x; if (n == 0) atomicAdd(items[0].count, 1u << 30); else if (n != 7) items[n].same += 0.0; }";
    let folder = Folder::sketch(
        r#"dispatch(#{ shader: "k.comp", bind: #{ B: buffer("b", #{ len: 10, stride: 8 }) } });"#,
        &[("k.comp", kernel)],
    );
    let mut session = folder.live("");
    session.ask_all(&["pause", "reset all"]);
    let gaps = session.ask("coverage")["gaps"].clone();
    assert_eq!(
        (&gaps[0]["count"], &gaps[0]["bounds"], &gaps[0]["grid"]),
        (&json!(1), &json!([[7, 0], [7, 0]]), &Value::Null)
    );
    assert_eq!(session.probe("0 0 b")[1], f64::from(f32::from_bits(1 << 30)));
}

#[test]
fn a_once_pass_runs_at_the_start_on_change_and_on_reset_all() {
    need!("vulkan");
    let script = r#"param("seed", 10); let b = buffer("b", #{ len: 1 });
        dispatch(#{ shader: "seed.comp", once: true, bind: #{ B: b } });
        dispatch(#{ shader: "step.comp", bind: #{ B: b } });"#;
    let kernel = |body: &str| {
        format!(
            "layout(local_size_x = 1) in; buffer B {{ float b[]; }}; layout(push_constant) uniform P {{ float seed; }}; void main() {{ {body} }}"
        )
    };
    let folder =
        Folder::sketch(script, &[("seed.comp", &kernel("b[0] = seed;")), ("step.comp", &kernel("b[0] += 1.0;"))]);
    let mut session = folder.live("");
    for (commands, wanted) in [
        (&["pause", "reset all", "step 2"][..], 13.0),
        (&["reload", "step"], 14.0),
        (&["set seed 20", "step"], 21.0),
        (&["reset all"], 21.0),
    ] {
        session.ask_all(commands);
        assert_eq!(session.probe("0 0 b")[0], wanted, "{commands:?}");
    }
    folder.edit("s/seed.comp", "= seed", "= 2.0 * seed");
    session.loaded();
    assert_eq!(session.probe("0 0 b")[0], 40.0);
}

#[test]
fn rays_see_the_scene_where_the_device_can_trace_them() {
    need!("vulkan");
    let folder = Folder::starter("rays");
    folder.edit("s/sketch.rhai", "show(learn(", "//");
    if !have("new: ray tracing  yes") {
        folder.run("render s --out a.png").fails(&["sketch.rhai:12:", "VK_KHR_ray_tracing_pipeline"]);
    } else {
        let picture = folder.render("");
        let ball = picture.pixel(125, 85);
        let cube = picture.pixel(290, 110);
        assert!(ball[0] > 2.0 * ball[1] && cube[2] > 2.0 * cube[0], "{ball:?} {cube:?}");
        folder.run("check s --coverage").ok();
    }
    folder.edit("s/sketch.rhai", "miss:", "block: [8], miss:");
    folder.run("check s").fails(&["sketch.rhai:14:", "takes no `block` or `grid`"]);
}
