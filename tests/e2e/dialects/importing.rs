//! `pupil import`.

use super::{BLUE, RED, png, toy};
use crate::support::{Folder, Value, assert_near, json};

fn input(kind: &str, id: Value, path: &str, channel: u32, [filter, wrap, vflip]: [&str; 3]) -> Value {
    let sampler = json!({ "filter": filter, "wrap": wrap, "vflip": vflip, "srgb": "false" });
    json!({ "id": id, "src": path, "ctype": kind, "channel": channel, "sampler": sampler })
}

const PLAIN: [&str; 3] = ["nearest", "clamp", "true"];

fn pass(kind: &str, name: &str, output: Value, code: &str, inputs: &[Value]) -> Value {
    json!({ "type": kind, "name": name, "code": code, "inputs": inputs, "outputs": [{ "id": output, "channel": 0 }] })
}

fn shader(passes: &[Value]) -> Value {
    let info = json!({ "id": "abc123", "name": "Counter", "username": "someone", "description": "One\r\nTwo" });
    json!({ "info": info, "renderpass": passes })
}

fn image_pass(body: &str, inputs: &[Value]) -> Value {
    pass("image", "Image", json!(37), &toy("", body), inputs)
}

fn with_json(json: &Value) -> Folder {
    let folder = Folder::new();
    folder.write("in.json", json.to_string());
    folder
}

/// A reads itself and B, which is drawn after it; B reads A. The passes are listed out of order.
fn counter([a, b]: [Value; 2]) -> Value {
    let inputs = [input("buffer", a.clone(), "", 0, PLAIN), input("buffer", b.clone(), "", 1, PLAIN)];
    shader(&[
        image_pass("O = vec4(AT(iChannel0).xw, AT(iChannel1).x, 0.);", &inputs),
        pass("buffer", "Buffer B", b, &toy("", "O += AT(iChannel0).x * 1001.;"), &inputs[..1]),
        pass("common", "Common", Value::Null, "#define AT(channel) texelFetch(channel, ivec2(U), 0)\r\n", &[]),
        pass("buffer", "Buf A", a, &toy("", "O = vec4(AT(iChannel0).x + U.y, 0, 0, AT(iChannel1).x);"), &inputs),
    ])
}

#[test]
fn feedback_gives_exact_values_in_both_forms() {
    need!("vulkan");
    let api = json!({ "Shader": counter([json!(257), json!(258)]) }).to_string();
    let export = json!([counter([json!("4dXGR8"), json!("XsXGR8")])]).to_string();
    let export = format!("\u{feff}{}", export.replace("\"ctype\"", "\"type\"").replace("\"src\"", "\"filepath\""));
    for text in [api, export] {
        let folder = Folder::new();
        folder.write("in.json", text);
        assert_eq!(folder.run("import in.json --out s").ok().stderr, "");
        // After frame n, A holds n·y and the B of the frame before, and B holds 1001·n·y.
        let a = folder.render("--size 2x3 --frames 5 --target buffer_a");
        assert_eq!([a.pixel(0, 0), a.pixel(1, 2)], [[12.5, 0.0, 0.0, 10010.0], [2.5, 0.0, 0.0, 2002.0]]);
        assert_eq!(folder.render("--size 2x3 --frames 2").pixel(1, 2), [1.0, 500.5, 1001.0, 1.0]);
        let script = folder.text("s/sketch.rhai");
        for part in ["// Counter, by someone\n", "/view/abc123\n", "CC BY-NC-SA 3.0", "// One\n// Two\n"] {
            assert!(script.contains(part), "{script}");
        }
    }
}

#[test]
fn sampler_settings_are_kept() {
    need!("vulkan");
    let texture = |channel, sampler| input("texture", json!(1), "/media/a/p.png", channel, sampler);
    let mut inputs = [
        texture(0, PLAIN),
        texture(1, ["nearest", "repeat", "false"]),
        texture(2, ["mipmap", "repeat", "true"]),
        input("texture", json!(2), "/media/a/grey.png", 3, ["linear", "clamp", "true"]),
    ];
    inputs[3]["sampler"]["srgb"] = json!(true);
    let looks = "texture(iChannel0, vec2(0, .4)), texture(iChannel0, vec2(0, 1.2)), texture(iChannel1, vec2(0, 1.2)), \
                 texture(iChannel1, vec2(0, .6)), textureLod(iChannel2, vec2(0, .25), 1.), texture(iChannel3, U)";
    let folder = with_json(&shader(&[image_pass(&format!("O = vec4[]({looks})[int(U.x)];"), &inputs)]));
    folder.write("p.png", png(1, &[RED, BLUE]));
    folder.write("media/a/grey.png", png(1, &[[128, 0, 0, 255]]));
    assert_eq!(folder.run("import in.json --out s").ok().stderr, "");
    let found = folder.render("--size 6x1");
    let reds: Vec<f64> = (0..6).map(|x| found.pixel(x, 0)[0]).collect();
    assert_near(&reds, &[0.0, 1.0, 1.0, 0.0, 0.5, 0.216], 0.01);
}

#[test]
fn cube_maps_and_volumes_face_the_right_way() {
    need!("vulkan");
    let inputs = [
        input("cubemap", json!(22), "/media/a/sky.png", 0, ["nearest", "clamp", "false"]),
        input("volume", json!(39), "/media/a/fog.bin", 1, ["nearest", "repeat", "true"]),
        input("cubemap", json!(41), "/media/previz/cubemap00.png", 2, ["linear", "clamp", "true"]),
    ];
    let body = "int n = int(U.x); vec3 way = vec3(0.1, 0.3, 0.2); way[n / 2] = n % 2 == 0 ? 1. : -1.;
        O.r = 255. * texture(iChannel0, way).r;
        O.g = 255. * texture(iChannel1, (vec3(n % 2, n / 2 % 2, n / 4 + 2) + .5) / 2.).r;
        O.b = distance(texture(iChannel2, way).xyz, normalize(way));";
    let cube = "void mainCubemap(out vec4 O, in vec2 U, in vec3 from, in vec3 way) { O = vec4(way, 1); }";
    let folder = with_json(&shader(&[image_pass(body, &inputs), pass("cubemap", "Cube A", json!(41), cube, &[])]));
    for (face, name) in (0..).zip(["sky", "sky_1", "sky_2", "sky_3", "sky_4", "sky_5"]) {
        folder.write(&format!("{name}.png"), png(2, &[0, 1, 2, 3].map(|corner| [10 * face + corner, 0, 0, 255])));
    }
    folder
        .write("fog.bin", [&b"BIN\n\x02\0\0\0\x02\0\0\0\x02\0\0\0\x01\0\0\0"[..], &[1, 2, 3, 4, 5, 6, 7, 8]].concat());
    assert_eq!(folder.run("import in.json --out s").ok().stderr, "");
    folder.edit("s/sketch.rhai", "[1024, 6144]", "[32, 192]");
    let found = folder.render("--size 6x1");
    for (n, corner) in [0.0, 11.0, 23.0, 31.0, 41.0, 50.0].into_iter().enumerate() {
        assert_near(found.pixel(n, 0), &[corner, n as f64 + 1.0, 0.0, 1.0], 0.02);
    }
}

#[test]
fn what_is_missing_or_unsupported_is_named() {
    need!("vulkan");
    let media = |kind, path, channel| input(kind, json!(1), path, channel, PLAIN);
    let first = [
        media("texture", "/media/a/wall.jpg", 0),
        media("music", "/media/a/song.mp3", 1),
        media("cubemap", "/media/a/sky.png", 2),
        media("volume", "/media/a/fog.bin", 3),
    ];
    let second = [
        media("video", "/media/a/film.ogv", 0),
        media("mic", "/presets/mic.png", 1),
        media("keyboard", "", 2),
        media("hologram", "", 3),
    ];
    let body = "O = vec4(texture(iChannel0, U).r, texture(iChannel1, vec2(0, .75)).r, texture(iChannel2, U.xyx).r + texture(iChannel3, U.xyx).r, 0);";
    let folder = with_json(&shader(&[
        image_pass(&format!("// SPDX-License-Identifier: MIT\n{body}"), &first),
        pass("buffer", "Buffer A", json!(257), &toy("", "O = texture(iChannel2, U);"), &second),
        pass("sound", "Sound", json!(38), "vec2 mainSound(int n, float t) { return vec2(0); }", &[]),
        pass("scent", "Scent", json!(39), "float mainScent() { return 0.0; }", &[]),
    ]));
    folder.run("import in.json --out s").ok().says(&[
        "s/media/wall.jpg: warning: this is a stand-in; replace it with Shadertoy's /media/a/wall.jpg",
        "media/song.wav",
        "media/sky_5.png",
        "/media/a/fog.bin beside the JSON",
        "/media/a/film.ogv beside the JSON",
        "`microphone()`",
        "`hologram` on channel 3 is not supported",
        "s/unused_1.glsl: warning: the pass `Scent` (of type `scent`) is not supported",
    ]);
    assert!(folder.text("s/unused_1.glsl").contains("mainScent"));
    assert!(folder.text("s/sketch.rhai").contains("says \"SPDX-License-Identifier: MIT\""));
    let found = folder.render("--size 1x1 --time 1.1");
    assert!(found.values.iter().all(|&channel| channel > 0.0), "{found:?}");

    // glslViewer has the two rows of a sound in two channels.
    let rows = "texelFetch(rows, ivec2(5, 0), 0).r, texelFetch(rows, ivec2(5, 1), 0).r";
    let main = format!(
        "void main() {{ gl_FragColor.rg = gl_FragCoord.x < 1. ? vec2({rows}) : texelFetch(u_tex0, ivec2(5, 0), 0).rg; }}"
    );
    let declare = |name| format!("uniform sampler2D {name}; // media/song.wav\n");
    folder.write("s/a.frag", [declare("rows"), declare("u_tex0"), main].concat());
    let found = folder.array("render s/a.frag --size 2x1 --time 1.1");
    assert!(found.pixel(0, 0) == found.pixel(1, 0) && found.values[0] != found.values[1], "{found:?}");
}

#[test]
fn text_from_the_json_stays_text_and_inside_the_folder() {
    let odd = input("texture", json!(1), "/media/../../\"); oops(\"x.png", 0, PLAIN);
    let mut one = shader(&[image_pass("O = texture(iChannel0, U);", &[odd])]);
    one["info"] = json!({ "name": "../Up\noops();", "username": "a\roops();", "id": "\n*/ oops();\u{1b}[2J" });
    let folder = with_json(&json!({ "userName": "someone", "shaders": [one, one] })).without_driver();
    let run = folder.run("import in.json --out all").ok();
    assert!(!run.stderr.contains('\u{1b}') && !folder.text("all/up-oops/sketch.rhai").contains('\u{1b}'));
    folder.run("check all/up-oops-2").ok();
    assert_eq!(std::fs::read_dir(folder.path("")).unwrap().count(), 2);
    folder.run("import in.json --out all").fails(&["never overwritten"]);
}

#[test]
fn a_bad_file_is_explained_and_nothing_is_written() {
    let folder = Folder::new();
    for (text, message) in [
        ("{\n  \"Shader\": oops", "in.json:2:13: error: this is not JSON"),
        ("", "this is not JSON"),
        ("[]", "holds no shader"),
        (r#"{"Error": "Shader not found"}"#, "Shader not found"),
        (r#"{"info": {}}"#, "missing field `renderpass`"),
        (r#"[{"renderpass": []}, {"renderpass": [{"code": 1}]}]"#, "entry 2 is not a shader"),
        (r#"{"renderpass": [{"code": "", "type": "sound"}]}"#, "no image pass"),
    ] {
        folder.write("in.json", text);
        folder.run("import in.json --out s").fails(&["in.json", message]);
        assert!(!folder.path("s").exists());
    }
}
