//! Files as editors save them, and errors at their places.

use crate::support::*;

pub const DRAW: &str = r#"draw(target("out", #{ size: [4, 4], format: "rgba32f" }), #{ fragment: "a.frag" });"#;

pub fn check(script: &str, files: &[(&str, &str)]) -> Run {
    Folder::sketch(script, files).without_driver().run("check s")
}

#[test]
fn every_way_of_saving_gives_the_same_pixels_and_lines() {
    need!("vulkan");
    let utf16 = |text: &str| format!("\u{feff}{text}").encode_utf16().flat_map(u16::to_le_bytes).collect();
    type Encode<'a> = &'a dyn Fn(&str) -> Vec<u8>;
    let encodings: [Encode; 5] = [
        &|text| format!("\u{feff}{text}").into(),
        &|text| text.replace('\n', "\r\n").into(),
        &|text| utf16(&text.replace('\n', "\r\n")),
        &|text| text.chars().map(|letter| letter as u8).collect(),
        &|text| text.trim_end().into(),
    ];
    let folder = Folder::new();
    let script = "// café\ndraw(target(\"out\", #{ size: [2, 2] }), #{ fragment: \"my é.frag\", bind: #{ t: image(\"T.PNG\") } });\n";
    folder.write("my é/T.PNG", "");
    image::RgbImage::from_pixel(1, 1, image::Rgb([255, 0, 255]))
        .save_with_format(folder.path("my é/T.PNG"), image::ImageFormat::Png)
        .unwrap();
    for encode in encodings {
        folder.write("my é/sketch.rhai", encode(script));
        folder.write("my é/half.glsl", encode("// naïve\n#define HALF 0.5\n"));
        folder.write(
            "my é/my é.frag",
            encode(&fragment("#include \"half.glsl\" // é\nuniform sampler2D t;", "texture(t, uv) * HALF")),
        );
        assert_eq!(folder.array("render my␣é").pixel(1, 1), [0.5, 0.0, 0.5, 0.5]);
        folder.write("my é/my é.frag", encode(&fragment("// é", "oops")));
        folder.run("check my␣é").fails(&["my é/my é.frag:5:24: error: `oops`"]);
    }
}

#[test]
fn shader_errors_name_the_exact_file_and_line() {
    let includes = |inner: &str, colour: &str| {
        let main = fragment("#include \"lib/one.glsl\"", colour);
        check(
            DRAW,
            &[("a.frag", &main), ("lib/one.glsl", "#pragma once\n#include \"two.glsl\"\n"), ("lib/two.glsl", inner)],
        )
    };
    check(DRAW, &[("a.frag", "flaot x;\nvoid main() {}")]).fails(&["s/a.frag:1:", "1 | flaot x;"]);
    includes("\n\nfloat f() { return nope; }", "vec4(1)").fails(&["s/lib/two.glsl:3:20: error: `nope`", "^^^^"]);
    includes("\n\n\n\n", "vec4(later)").fails(&["s/a.frag:5:29: error: `later`"]);
    includes("#include \"gone.glsl\"", "vec4(1)").fails(&["s/lib/two.glsl:1:", "gone.glsl: file not found"]);
    includes("#include \"one.glsl\"", "vec4(1)").ok();
    let cycle =
        [("a.frag", "#include \"b.glsl\""), ("b.glsl", "#include \"c.glsl\""), ("c.glsl", "#include \"b.glsl\"")];
    check(DRAW, &cycle).fails(&["cycle", "s/b.glsl → s/c.glsl"]);
}

#[test]
fn script_errors_point_at_the_option_and_list_the_choices() {
    let shader = fragment(
        "uniform sampler2D tex; layout(push_constant) uniform P { vec2 offset; int count; };",
        "texture(tex, offset) * count",
    );
    let draw = |options: &str| {
        let script = format!(
            "let out = target(\"out\"); let other = target(\"other\"); let b = buffer(\"b\", #{{ len: 4 }});\ndraw(out, #{{\n  fragment: \"a.frag\",\n  {options}\n}});"
        );
        check(&script, &[("a.frag", &shader)])
    };
    let good = "bind: #{ tex: other }, push: #{ offset: [1, 0.5], count: 2.0 }";
    draw(good).ok();
    for (from, to, parts) in [
        ("bind:", "bnid:", &["sketch.rhai:4:3", "did you mean `bind`", "^^^^"][..]),
        ("tex:", "text:", &[":4:12", "no resource `text`", "`tex`"]),
        ("other", "b", &[":4:12", "needs a target or an image"]),
        ("other", "out", &[":4:12", ".previous"]),
        ("offset:", "ofset:", &[":4:", "no member `ofset`", "`offset`, `count`"]),
        ("[1, 0.5]", "[1, 2, 3]", &[":4:", "vec2", "[1, 2, 3]"]),
        ("2.0", "2.5", &[":4:", "whole number"]),
        (", count: 2.0", "", &[":4:", "`count` has no value"]),
        ("[1, 0.5]", "out.size", &[":4:", "f.width"]),
        ("#{ offset: [1, 0.5], count: 2.0 }", "|f| #{ offset: f.nope }", &[":4:", "`nope`"]),
        ("#{ offset: [1, 0.5], count: 2.0 }", "|f| target(\"late\")", &[":4:", "cannot declare"]),
    ] {
        draw(&good.replace(from, to)).fails(parts);
    }
    check("let x = ;", &[]).fails(&["s/sketch.rhai:1:9: error: syntax error", "1 | let x = ;"]);
    check("taget(\"a\");", &[]).fails(&["did you mean `target`"]);
    check("import \"m\" as m;\nm::f();", &[("m.rhai", "fn f() {\n  target(1)\n}")]).fails(&["s/m.rhai:2:3"]);
    check("import \"m\" as m;", &[("m.rhai", "\n\nlet = 1;")]).fails(&["s/m.rhai:3:"]);
    check("\nimport \"gone\" as m;", &[]).fails(&["s/sketch.rhai:2:", "gone.rhai: file not found"]);
    check("", &[]).fails(&["declares no target"]);
}

#[test]
fn check_gives_events_with_places() {
    let events = Folder::sketch(DRAW, &[("a.frag", &fragment("", "oops"))])
        .without_driver()
        .run("check s --json")
        .fails(&[])
        .events();
    assert_eq!(
        [&events[0]["event"], &events[0]["file"], &events[0]["line"], &events[0]["column"]],
        [&json!("error"), &json!("s/a.frag"), &json!(5), &json!(24)]
    );
}

#[test]
fn integers_and_floats_mix() {
    need!("vulkan");
    let script = r#"const TWO = 2; fn twice(x) { global::TWO * x }
        draw(target("out", #{ size: [3.0, 2], format: "rgba32f" }), #{ fragment: "a.frag",
            push: |f| #{ a: [sqrt(2), min(0.1, 1), f.width / f.height, pow(2, 0.5) + max(1, 0.5) + floor(3) + twice(cos(0)) + 7 / 2] } });"#;
    let folder = Folder::sketch(script, &[("a.frag", &fragment("layout(push_constant) uniform P { vec4 a; };", "a"))]);
    assert_near(folder.render("").pixel(0, 0), &[2_f64.sqrt(), 0.1, 1.5, 2_f64.sqrt() + 9.0], 1e-6);
}
