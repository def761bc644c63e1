//! What kernels compute on a card.

use super::{COMPILED, INDICES, painter, with_compiled, with_kernel};
use crate::support::*;

/// A first frame is always isolated, so it takes a second one to run a kernel from Vulkan.
const BOTH_WAYS: [&str; 2] = ["isolate: true", "isolate: false"];

#[test]
fn a_kernel_writes_each_elements_own_index_from_every_kind_of_file() {
    need!("cuda", "python");
    let folder = with_compiled(INDICES);
    let lengths = [1, 257, 100_003];
    let sizes = [[1, 1], [17, 33], [1023, 7], [3, 1025]];
    for file in ["k.cu"].into_iter().chain(COMPILED) {
        let mut script = String::new();
        for isolate in [true, false] {
            let dispatch = |entry: &str, args: &str| {
                let given = if file == "k.cu" { "bind: #{ out: out }".into() } else { format!("args: [out, {args}]") };
                // The first launch is of one thread, so that a later one must write the rest.
                let over =
                    if isolate { "" } else { "over: |f| if f.params.whole { size } else { [1, 1] }, block: [1]," };
                format!(
                    "dispatch(#{{ shader: \"{file}\", entry: \"{entry}\", isolate: {isolate}, {over} {given} }}); }}\n"
                )
            };
            for len in lengths {
                script += &format!(
                    "{{ let size = [{len}]; let out = buffer(\"{isolate}{len}\", #{{ len: {len}, dtype: \"u32\" }});"
                );
                script += &dispatch("line", "out.len");
            }
            for size @ [width, _] in sizes {
                script += &format!(
                    "{{ let size = {size:?}; let out = target(\"{isolate}x{width}\", #{{ size: size, format: \"r32u\" }});"
                );
                script += &dispatch("plane", "out.width, out.height");
            }
        }
        folder.write("s/sketch.rhai", script + "param(\"whole\", false);");
        let mut session = folder.live("--cuda");
        session.ask_all(&["pause", "set whole true"]);
        let outputs = lengths.map(|len| (format!("{len}"), len)).into_iter();
        for (name, count) in outputs.chain(sizes.map(|[width, height]| (format!("x{width}"), width * height))) {
            for isolate in [true, false] {
                session.ask(&format!("snap a.npy {isolate}{name}"));
                let values = Array::parse(&folder.read("a.npy")).values;
                assert!(values.into_iter().eq((0..count).map(f64::from)), "{file}, {name}, isolate: {isolate}");
            }
        }
        assert_eq!(session.ask("coverage")["gaps"], json!([]), "{file}");
    }
}

#[test]
fn the_blur_changes_no_pixel_at_radius_0_and_otherwise_matches_the_shaders() {
    need!("cuda");
    let [cuda, glsl] = ["cuda", "blur"].map(Folder::starter);
    assert_eq!(cuda.render("--cuda --set radius=0"), cuda.render("--cuda --target picture"));
    for radius in [1, 6, 40] {
        let options = format!("--cuda --frames 3 --set radius={radius}");
        let blurred = cuda.render(&options);
        assert_near(&blurred.values, &glsl.render(&options).values, 1e-6);
        assert_ne!(blurred, cuda.render(&format!("{options} --target picture")));
    }
}

#[test]
fn cached_weights_go_to_the_device_only_when_they_change() {
    need!("cuda");
    let folder = Folder::starter("cuda");
    let mut session = folder.live("--cuda");
    session.ask_all(&["pause", "step 20"]);
    let uploads = session.status("uploads");
    session.ask("step 50");
    assert_eq!(session.status("uploads"), uploads);
    session.ask_all(&["set radius 0", "step 50"]);
    assert_eq!(session.status("uploads"), uploads + 1.0);
    assert_eq!(session.probe("250 140 blurred"), session.probe("250 140 picture"));
}

#[test]
fn a_grid_one_group_short_gets_the_exact_count() {
    need!("cuda", "python");
    let folder = Folder::starter("cuda");
    folder.run("check s --cuda --coverage").ok();
    folder.edit("s/sketch.rhai", "groups(blurred.width, 64)", "blurred.width / 64");
    folder.run("check s --cuda --coverage").fails(&[
        "leaves 14612 of the 140500 elements of `blurred` unwritten, from (448, 0) to (499, 280)",
        "[8, 1, 1] would cover it",
    ]);

    // These read their outputs, and store what is there already.
    let in_place = r#"
        __noinline__ __device__ void scale(float4* v, float by) { float4 a = *v; *v = {a.x * by, a.y * by, a.z * by, a.w * by}; }
        __global__ void wide(float4* out, float by) { scale(out + blockIdx.x * 4 + threadIdx.x, by); }
        __global__ void atomic(float* out, float by) { if (threadIdx.x < 16) atomicAdd(out + blockIdx.x * 16 + threadIdx.x, by - 1); }
        __global__ void texel(cudaSurfaceObject_t out, float by) {
            int x = 4 * (blockIdx.x * 16 + threadIdx.x);
            surf2Dwrite(by * surf2Dread<float>(out, x, 0), out, x, 0);
        }"#;
    let folder = with_compiled(&format!("{INDICES}{in_place}"));
    let check = |output: &str, options: &str| {
        folder.write("s/sketch.rhai", format!("let out = {output}; dispatch(#{{ grid: [3], {options} }});"));
        folder.run("check s --cuda --coverage")
    };
    for file in COMPILED {
        check(
            r#"buffer("out", #{ len: 1000, dtype: "u32" })"#,
            &format!(r#"shader: "{file}", entry: "line", args: [out, 1000]"#),
        )
        .fails(&["leaves 232 of the 1000 elements of `out` unwritten, from index 768 to 999", "[4, 1, 1] would"]);
    }
    let floats = r#"buffer("out", #{ len: 64 })"#;
    let row = r#"target("out", #{ size: [64, 1], format: "r32f" })"#;
    for (output, entry, block) in [(floats, "wide", 4), (floats, "atomic", 32), (row, "texel", 16)] {
        for given in
            [r#"shader: "k.cu", bind: #{ out: out }, push: #{ by: 1 }"#, r#"shader: "k.fatbin", args: [out, 1.0]"#]
        {
            check(output, &format!("entry: \"{entry}\", block: {block}, {given}"))
                .fails(&["leaves 16 of the 64 elements of `out` unwritten", "[4, 1, 1] would"]);
        }
    }
    check(floats, r#"shader: "k.cubin", entry: "atomic", block: 16, args: [arg(out, "read_write"), 2.0]"#)
        .fails(&["leaves 16 of the 64 elements of `out` unchanged"]);
}

#[test]
fn parameters_of_every_type_arrive() {
    need!("cuda", "python");
    let source = r#"
        #include <cuda_fp16.h>
        struct Matrix { float m[4][4]; };
        enum Mode { OFF, ON = 7 };
        struct Light { float3 tint; double power; };
        struct Frame { int frame; float gain; float* out; float weights[3]; };
        extern __shared__ float room[];
        __global__ void k(bool flag, Frame f, signed char small, Light key, Light fill, __half h, Mode mode, size_t big,
                          const float4* data, int data_len, Matrix model) {
            room[20000] = f.weights[f.frame % 3];
            float all[] = {(float)flag, (float)f.frame, f.gain, room[20000], (float)small, key.tint.z, (float)fill.power, h,
                           (float)mode, (float)(big >> 32), data[data_len - 1].w, model.m[3][1]};
            for (int i = 0; i < 12; i++) f.out[i] = all[i];
        }"#;
    for isolate in BOTH_WAYS {
        let script = format!(
            r#"param("gain", 0.5); let out = buffer("out", #{{ len: 12 }});
            let data = buffer("data", #{{ dtype: "vec4", data: |f| {{ let all = []; all.pad(4 * f.frame + 4, f.frame); all }} }});
            dispatch(#{{ shader: "k.cu", {isolate}, block: 1, grid: 1, shared_bytes: 80004, transform: translate([1, 2, 3]),
                bind: #{{ out: out, data: data }},
                push: #{{ flag: true, small: -3, h: 1.5, mode: 7, big: 5 << 32, f: #{{ weights: [4, 5, 6] }},
                    key: #{{ tint: [7, 8, 9], power: 0 }}, fill: #{{ tint: [0, 0, 0], power: 0.25 }} }} }});"#
        );
        let values = with_kernel(&script, source).render("--cuda --frames 3 --set gain=2 --target out").values;
        assert_eq!(values, [1.0, 2.0, 2.0, 6.0, -3.0, 9.0, 0.25, 1.5, 7.0, 5.0, 2.0, 2.0], "{isolate}");
    }

    let folder = with_compiled(
        "struct Pair { float gain; float* out; };
        __global__ void k(bool b, Pair p, double d, float2 v, long long n, const float* in, cudaTextureObject_t t) {
            float all[] = {(float)b, p.gain, (float)d, v.y, (float)(n >> 32), in[1], tex2D<float4>(t, 0.5f, 0.5f).y};
            for (int i = 0; i < 7; i++) p.out[i] = all[i];
        }",
    );
    folder.write("s/a.frag", fragment("", "vec4(0.75)"));
    for file in COMPILED {
        let script = format!(
            r#"let out = buffer("out", #{{ len: 7 }}); let data = buffer("data", #{{ data: [8, 9] }});
            let t = target("t", #{{ size: [4, 4] }}); draw(t, #{{ fragment: "a.frag" }});
            dispatch(#{{ shader: "{file}", block: 1, grid: 1,
                args: |f| [true, [1.0 * f.frame, out], arg(0.5, "f64"), [3.0, 4.0], arg(-5 << 32, "i64"), data, arg(t, "texture")] }});"#
        );
        folder.write("s/sketch.rhai", script);
        assert_eq!(
            folder.render("--cuda --frames 3 --target out").values,
            [1.0, 2.0, 0.5, 4.0, -5.0, 9.0, 0.75],
            "{file}"
        );
    }
}

#[test]
fn surfaces_of_every_format_go_from_a_shader_through_a_kernel_to_a_shader() {
    need!("cuda");
    let copy = "__global__ void k(cudaSurfaceObject_t in, cudaSurfaceObject_t out, int2 resolution, int frame) {
        int x = blockIdx.x * 16 + threadIdx.x, y = blockIdx.y * 16 + threadIdx.y;
        if (x < resolution.x && y < resolution.y) surf2Dwrite(surf2Dread<T>(in, x * sizeof(T), y), out, x * sizeof(T), y);
    }";
    let folder = with_kernel("", copy);
    let formats = [
        ("rgba8", "uchar4"),
        ("rgba16f", "ushort4"),
        ("rgba32f", "float4"),
        ("r8", "unsigned char"),
        ("r16f", "unsigned short"),
        ("r32f", "float"),
        ("rg16f", "ushort2"),
        ("rg32f", "float2"),
        ("r32u", "unsigned"),
        ("rg32u", "uint2"),
        ("rgba32u", "uint4"),
        ("r32i", "int"),
        ("rgba32i", "int4"),
    ];
    let out = "layout(location = 0) out V result;";
    let pattern = "V(fract(gl_FragCoord.xyyx * vec4(0.013, 0.007, 0.11, 0.3) + 0.1 * frame) * S)";
    folder.write(
        "s/first.frag",
        format!("{out} layout(push_constant) uniform P {{ int frame; }}; void main() {{ result = {pattern}; }}"),
    );
    folder.write(
        "s/last.frag",
        format!("{out} uniform SAMPLER t; void main() {{ result = texelFetch(t, ivec2(gl_FragCoord.xy), 0); }}"),
    );
    for isolate in BOTH_WAYS {
        let passes = formats.map(|(format, ty)| {
            let kind = format.chars().last().filter(|kind| "ui".contains(*kind)).map(String::from).unwrap_or_default();
            let defines = format!(r#"#{{ V: "{kind}vec4", SAMPLER: "{kind}sampler2D", S: {} }}"#, if kind.is_empty() { 1 } else { 1000 });
            format!(
                r#"{{ let t = ["a", "b", "c"].map(|name| target(name + "{format}", #{{ size: [301, 77], format: "{format}" }}));
                draw(t[0], #{{ fragment: "first.frag", defines: {defines} }});
                dispatch(#{{ shader: "k.cu", {isolate}, defines: #{{ T: "{ty}" }}, bind: #{{ "in": t[0], out: t[1] }} }});
                draw(t[2], #{{ fragment: "last.frag", defines: {defines}, bind: #{{ t: t[1] }} }}); }}"#
            )
        });
        folder.write("s/sketch.rhai", passes.join("\n"));
        let mut session = folder.live("--cuda");
        session.ask_all(&["pause", "step 3"]);
        for (format, _) in formats {
            session.ask_all(&[&format!("snap c.npy c{format}"), &format!("snap a.npy a{format}")]);
            let [first, last] = ["a.npy", "c.npy"].map(|name| Array::parse(&folder.read(name)));
            assert!(first == last && first.pixel(0, 0) != first.pixel(40, 40), "{format}, {isolate}");
        }
    }
}

#[test]
fn textures_sample_as_a_shaders_do() {
    need!("cuda");
    let flat = ("sampler2D", "textureLod(t, p.xy, 1.5)", "tex2DLod<float4>(t, p.x, p.y, 1.5f)");
    let cube = ("samplerCube", "textureLod(t, p, 0.0)", "texCubemapLod<float4>(t, p.x, p.y, p.z, 0)");
    let volume = ("sampler3D", "textureLod(t, p, 0.0)", "tex3DLod<float4>(t, p.x, p.y, p.z, 0)");
    let folder = Folder::new();
    image::RgbaImage::from_fn(20, 120, |x, y| [13 * x as u8, 2 * y as u8, (x * y) as u8, 255].into())
        .save(folder.path("a.png"))
        .unwrap();
    folder.write("s/a.png", folder.read("a.png"));
    folder.write("s/paint.cu", painter("", "", "{x / 99.f, y / 77.f, float(x * y % 7), 1}"));
    let painted = r#"target("t", #{ size: [99, 77], format: "rgba32f" }); dispatch(#{ shader: "paint.cu", bind: #{ out: t } }); let t ="#;
    for (texture, (sampler, in_glsl, in_cuda)) in [
        (r#"image("a.png")"#, flat),
        (r#"image("a.png", #{ srgb: true, wrap: "mirror", mipmaps: true })"#, flat),
        (r#"image("a.png", #{ filter: "nearest", wrap: "border" })"#, flat),
        (&format!("{painted} sampled(t, #{{ mipmaps: true }})"), flat),
        (r#"image("a.png", #{ shape: "cube" })"#, cube),
        (r#"image("a.png", #{ shape: "volume" })"#, volume),
    ] {
        let point = "x / 16.0 - 1.513, y / 16.0 - 1.271, 0.7 - x / 32.0";
        let locate = "float x = floor(gl_FragCoord.x), y = floor(gl_FragCoord.y);";
        let declarations =
            format!("uniform {sampler} t; vec4 look() {{ {locate} vec3 p = vec3({point}); return {in_glsl}; }}");
        folder.write("s/a.frag", fragment(&declarations, "look()"));
        let point = point.replace("x /", "(float)x /");
        folder.write(
            "s/k.cu",
            painter(", cudaTextureObject_t t, int frame", &format!("float3 p = make_float3({point});"), in_cuda),
        );
        let render = |pass: &str| {
            let out = r#"let out = target("out", #{ size: [64, 48], format: "rgba32f" });"#;
            folder.write("s/sketch.rhai", format!("let t = {texture}; {out} {pass}"));
            folder.render("--cuda --frames 2 --target out").values
        };
        let wanted = render(r#"draw(out, #{ fragment: "a.frag", bind: #{ t: t } });"#);
        assert!(wanted.iter().any(|&value| value > 0.1 && value < 0.9));
        for isolate in BOTH_WAYS {
            println!("{texture}, {isolate}");
            let found = render(&format!(
                r#"dispatch(#{{ shader: "k.cu", {isolate}, partial: true, bind: #{{ t: t, out: out }} }});"#
            ));
            assert_near(&found, &wanted, 0.02);
        }
    }
}

#[test]
fn kernels_and_shaders_take_turns_on_feedback_through_saves() {
    need!("cuda");
    let script = r#"let n = buffer("n", #{ len: 1, dtype: "u32" });
        for turn in 0..5 {
            dispatch(#{ shader: "k.cu", block: 1, isolate: turn % 2 == 0, bind: #{ n: n } });
            dispatch(#{ shader: "a.comp", block: 1, bind: #{ N: n } });
        }
        let out = target("out", #{ format: "rgba32f" });
        dispatch(#{ shader: "trail.cu", bind: #{ out: out, last: out.previous } });"#;
    let folder = with_kernel(script, "__global__ void k(unsigned* n) { *n = *n * 3 + 1; }");
    folder.write("s/a.comp", "buffer N { uint n[]; }; void main() { n[0] = n[0] % 1000003u + 7u; }");
    folder
        .write("s/trail.cu", painter(", cudaSurfaceObject_t last", "", "{surf2Dread<float4>(last, 16 * x, y).x + 1}"));
    let after = |frames: u32| (0..5 * frames).fold(0, |n: u32, _| (n * 3 + 1) % 1_000_003 + 7);
    let mut session = folder.live("--cuda --size 67x35");
    session.ask_all(&["pause", "reset all", "step 199"]);
    assert_eq!([session.probe("0 0 n")[0], session.probe("66 34 out")[0]], [after(200).into(), 200.0]);
    let bytes = session.status("device_bytes");
    for _ in 0..5 {
        session.ask_all(&["reload", "step 10"]);
    }
    assert_eq!([session.probe("0 0 n")[0], session.probe("66 34 out")[0]], [after(250).into(), 250.0]);
    assert!(session.status("device_bytes") < 2.0 * bytes);
}

#[test]
fn a_cuda_teacher_is_learned_and_a_save_of_it_resets_the_fit() {
    need!("cuda");
    let script = r#"let source = target("source", #{ size: [160, 90], format: "rgba32f" });
        dispatch(#{ shader: "k.cu", bind: #{ out: source } });
        learn(source, #{ reset_on_reload: "teacher" });"#;
    let colour = "{0.5f + 0.4f * sinf(9.f * x / width + parameter), float(y) / height, 0.5f + 0.4f * parameter, 1}";
    let folder = with_kernel(script, &painter(", float parameter", "", colour));
    let done = folder.run("learn s --cuda --out fit --steps 3000 --json").ok().events().pop().unwrap();
    assert!(number(&done, "holdout_mse") < 1e-4, "{done}");

    let mut session = folder.live("--cuda");
    session.ask_all(&["pause", "learn off", "reset", "learn 3000"]);
    for parameter in [-0.8, 0.6] {
        session.ask(&format!("parameter {parameter}"));
        assert_near(&session.probe("40 45 learned")[1..3], &[0.5, 0.5 + 0.4 * parameter], 0.03);
    }
    assert!(number(&session.ask("measure"), "teacher_ms") > 0.0);
    folder.edit("s/k.cu", "int y", "/* A comment changes nothing. */ int y");
    session.loaded();
    assert_eq!(session.status("step"), 3000.0);
    folder.edit("s/k.cu", "9.f", "5.f");
    session.loaded();
    assert_eq!(session.status("step"), 0.0);
}

#[test]
fn what_a_kernel_prints_reaches_the_log() {
    need!("cuda");
    let script = r#"let out = target("out", #{ size: [64, 64], format: "rgba32f" }); dispatch(#{ shader: "k.cu", bind: #{ out: out } });"#;
    let folder =
        with_kernel(script, &painter("", r#"if (x == 3 && y == 5) printf("at %d, %d\x1b[2J\n", x, y);"#, "{}"));
    let run = folder.run("render s --cuda --out a.png").ok().says(&["at 3, 5"]);
    assert!(!(run.stdout + run.stderr.as_str()).contains('\x1b'));
    folder.edit("s/k.cu", "x == 3 && y == 5", "true");
    let run = folder.run("render s --cuda --out a.png").ok().says(&["more lines from `printf`"]);
    assert!((run.stdout + run.stderr.as_str()).lines().count() < 200);
}
