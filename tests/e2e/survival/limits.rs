//! The limits in `docs/limits.md`.

use super::DRAW;
use crate::support::*;

#[test]
fn past_a_limit_the_refusal_comes_before_the_allocation() {
    let folder = Folder::sketch("", &[("a.frag", &fragment("", "vec4(1)"))]).without_driver();
    std::fs::File::create(folder.path("s/huge.frag")).unwrap().set_len(1 << 30).unwrap();
    folder.write("s/huge.hdr", "#?RADIANCE\nFORMAT=32-bit_rle_rgbe\n\n-Y 60000 +X 60000\n");
    folder.write("s/fan.obj", format!("v 0 0 0\nf{}", " 1".repeat(20_000_003)));
    let gltf = |nodes: usize, vertices: u32, indices: u32| {
        let accessor = |kind: &str, component: u32, count: u32| json!({ "bufferView": 0, "type": kind, "componentType": component, "count": count });
        json!({
            "asset": { "version": "2.0" }, "scenes": [{ "nodes": Vec::from_iter(0..nodes) }], "nodes": vec![json!({ "mesh": 0 }); nodes],
            "meshes": [{ "primitives": [{ "attributes": { "POSITION": 0 }, "indices": 1 }] }],
            "accessors": [accessor("VEC3", 5126, vertices), accessor("SCALAR", 5121, indices)],
            "bufferViews": [{ "buffer": 0, "byteLength": 3 }], "buffers": [{ "byteLength": 3, "uri": "data:;base64,AAAA" }],
        })
        .to_string()
    };
    folder.write("s/indices.gltf", gltf(1, 3, 4_000_000_000));
    folder.write("s/copies.gltf", gltf(1000, 1_000_000, 3));
    for (script, cause) in [
        ("mesh(\"fan.obj\");", "the limit is 20000000"),
        ("mesh(\"indices.gltf\");", "the limit is 20000000"),
        ("mesh(\"copies.gltf\");", "limit of 8192 MiB"),
        (
            "for n in 0..14 { target(`t${n}`, #{ size: [16384, 8192], format: \"rgba8\", depth: true }); }",
            "device memory",
        ),
        ("target(\"t\", #{ size: [100000, 1] });", "16384 a side"),
        ("target(\"t\", #{ scale: 1000 });", "16384 a side"),
        ("image(\"huge.hdr\");", "16384 a side"),
        ("buffer(\"b\", #{ len: 4000000000 });", "at most 268435456"),
        ("draw(target(\"t\"), #{ fragment: \"huge.frag\" });", "the limit is 16777216"),
        ("let t = target(\"t\"); loop { draw(t, #{ fragment: \"a.frag\" }); }", "at most 1024 passes"),
        (
            "for n in 0..40 { target(`t${n}`, #{ size: [8192, 8192], format: \"rgba32f\" }); }",
            "8192 MiB of device memory",
        ),
        ("let a = []; loop { a = [take(a)]; }", "the script"),
    ] {
        folder.write("s/sketch.rhai", script);
        folder.run("check s").fails(&["sketch.rhai:1:", cause]);
    }
}

#[test]
fn includes_nest_64_deep_and_no_deeper() {
    let folder = Folder::sketch(DRAW, &[("a.frag", &fragment("#include \"1.glsl\"", "vec4(1)"))]).without_driver();
    for depth in 1..64 {
        folder.write(&format!("s/{depth}.glsl"), format!("#include \"{}.glsl\"\n", depth + 1));
    }
    ["s/64.glsl", "s/65.glsl"].iter().for_each(|name| folder.write(name, "\n"));
    folder.run("check s").ok();
    folder.write("s/64.glsl", "#include \"65.glsl\"\n");
    folder.run("check s").fails(&["s/64.glsl:1:", "more than 64 deep"]);
}

#[test]
fn learners_count_towards_the_memory_limit() {
    let script = r#"let source = target("source", #{ size: [64, 64], format: "rgba32f" });
draw(source, #{ fragment: "a.frag" });
for n in 0..200 { learn(source, #{ name: `l${n}`, recipe: "fine", slices: 1024 }); }"#;
    let folder = Folder::sketch(script, &[("a.frag", &fragment("", "vec4(1)"))]).without_driver();
    folder.run("check s").fails(&["s/sketch.rhai:3:", "device memory"]);
}

#[test]
fn the_memory_limit_heeds_what_the_process_can_have_and_the_old_sketch_stays() {
    need!("vulkan", "software", "sh");
    let folder = Folder::sketch(DRAW, &[("a.frag", &fragment("", "vec4(1)"))]);
    let limited = |arguments: &str| {
        let mut command = folder.program("sh");
        command.args(["-c", &format!("ulimit -v 8000000; exec {} {arguments}", pupil())]);
        command
    };
    let mut session = Session::start(limited("s --headless --json"));
    session.loaded();
    let huge = r#"draw(target(`t${n}`, #{ size: [8192, 8192], format: "rgba32f" }), #{ fragment: "a.frag" });"#;
    folder.write("s/sketch.rhai", format!("for n in 0..7 {{ {huge} }}"));
    assert!(session.failed()["message"].as_str().unwrap().contains("this process can have"));
    assert_eq!(session.probe("0 0"), [1.0; 4]);
    Run::of(&mut limited("check s")).fails(&["s/sketch.rhai:1:", "this process can have"]);
}
