//! Bad teachers get an error at their line, with no device.

use super::distances::boxes;
use super::images::with_images;
use super::*;

const SHADER: &str = "
float one(float x) { return x; }
float twice(float x) { return x; }
float twice(vec2 x) { return x.x; }
vec4 look(sampler2D picture, vec2 uv) { return texture(picture, uv); }
float count(int n) { return float(n); }
float wide(vec4 a, vec4 b, vec4 c, vec4 d, float e) { return e; }
void nothing(float x) {}
float screen(float x) { return x * gl_FragCoord.x; }
in vec2 uv;
float varies(float x) { return x * uv.x; }
out vec4 colour;
void main() { colour = vec4(one(0.5)); }";

/// Each script's mistake is on its second line.
#[test]
fn each_mistake_is_named_at_its_line() {
    let folder = with_images("").without_driver();
    folder.write("s/f.frag", SHADER);
    folder.write("s/old.frag", "varying vec2 v_uv; float old(float x) { return x + v_uv.x; }");
    folder.write("s/box.obj", boxes(&[([0.0; 3], [1.0; 3])], 6, false));
    image::GrayImage::new(8, 8).save(folder.path("s/small.png")).unwrap();
    let of = |name: &str| format!("learn(\nfunction(\"f.frag\", \"{name}\"), #{{ domain: #{{ x: [0, 1] }} }});");
    let one = |options: &str| format!("learn(function(\"f.frag\", \"one\"), #{{\n{options} }});");
    let replacing = |options: &str| {
        format!(
            "let fit = learn(image(\"a.png\")); draw(target(\"t\"), #{{ fragment: \"f.frag\",\nreplace: #{{ {options} }} }});"
        )
    };
    let cases = [
        (of("onee"), "no function `onee`; did you mean `one`"),
        (of("twice"), "overloaded, as `float twice(float x)` and `float twice(vec2 x)`"),
        (of("look"), "`picture` as sampler2D"),
        (of("count"), "`n` as int"),
        (of("nothing"), "0 outputs"),
        (of("old").replace("f.frag", "old.frag"), "reads the input `v_uv`"),
        (of("screen"), "`gl_FragCoord`"),
        (of("varies"), "reads the input `uv`"),
        (of("wide").replace("x:", "a: [0, 1], b: [0, 1], c: [0, 1], d: [0, 1], e:"), "17 inputs"),
        (of("one").replace("f.frag", "gone.glsl"), "gone.glsl"),
        ("\nlearn(function(\"f.frag\", \"one\"));".into(), "write `domain: #{ x: [0, 1] }`"),
        (one("domain: #{}"), "needs a range for each argument"),
        (one("domain: #{ x: [1, 1] }"), "from 1 to 1 is empty"),
        (one("domain: #{ x: [] }"), "expected [low, high]"),
        (one("domain: #{ x: \"direction\" }"), "a direction is a vec3"),
        (one("domain: #{ x: [[0, 0], [1, 1]] }"), "each end must be one number"),
        (one("domain: #{ y: [0, 1] }"), "no argument `y`"),
        (one("domain: #{ x: [0, 1] }, budget: 50"), "too small for any network; the smallest, 1-16-1 sine, takes 98"),
        (one("domain: #{ x: [0, 1] }, budget: \"4 apples\""), "such as \"4KiB\""),
        (one("domain: #{ x: [0, 1] }, bits: 8"), "has none"),
        (one("domain: #{ x: [0, 1] }, bits: 5"), "4, 8 or 16"),
        (one("domain: #{ x: [0, 1] }, mips: true"), "means nothing for a function"),
        (one("domain: #{ x: [0, 1] }, sample: \"nothing\""), "must give each argument"),
        (one("domain: #{ x: [0, 1] }, hidden: [128], optimizer: \"soap\""), "up to 127"),
        (of("one").replace("function(\"f.frag\", \"one\")", "sdf(function(\"f.frag\", \"one\"))"), "`float one(vec3)`"),
        (replacing("one: fit"), "has `float one(float x)`, but the fit is `vec3 one(vec2 uv)`"),
        (replacing("none: fit"), "no function `none`"),
        ("learn(\nsdf(quad()));".into(), "no inside"),
        ("learn(#{ a: image(\"a.png\"),\nb: image(\"small.png\") });".into(), "`b` is 8×8 and `a` is 40×24"),
        ("\nlearn(#{});".into(), "at least one image"),
        ("let m = image(\"b map.png\");\nlearn(#{ a: m, b: m, c: m, d: m, e: m });".into(), "20 outputs"),
        (
            "\nlearn(samples(#{ inputs: [buffer(\"a\", #{ len: 3 })], outputs: [buffer(\"b\", #{ len: 4 })] }));"
                .into(),
            "`a` has 3 and `b` has 4",
        ),
        ("\nlearn(mesh(\"box.obj\"));".into(), "an `sdf`"),
    ];
    for (script, part) in cases {
        folder.write("s/sketch.rhai", &script);
        let run = folder.run("check s").fails(&[part]);
        assert!(format!("{}{}", run.stdout, run.stderr).contains("sketch.rhai:2:"), "{script}\n{}", run.stderr);
    }
}

#[test]
fn what_would_be_silently_wrong_is_warned_of() {
    let shader = "float level;\nfloat f(float x) { return x * level * iResolution.x; }\nvoid mainImage(out vec4 c, vec2 at) { level = 2.0; c = vec4(0); }";
    let script = r#"let fit = learn(function("a.frag", "f"), #{ domain: #{ x: [0, 1] }, hidden: [64, 64], budget: "1KiB" });
        draw(target("t"), #{ fragment: "a.frag", replace: #{ f: fit } });"#;
    let run = Folder::sketch(script, &[("a.frag", shader)]).without_driver().run("check s").ok();
    run.says(&["global `level`, which `mainImage` sets", "reads `iResolution`", "never calls `f`", "`budget` is 1024"]);
}

#[test]
fn an_error_in_a_function_has_its_own_file_and_line() {
    let folder = mixed().without_driver();
    folder.edit("s/f.glsl", "1000.0 * t", "1000.0 * u");
    folder.run("check s").fails(&["f.glsl:3", "`u`"]);
    folder.write("s/f.glsl", format!("float before() {{\n{MIXED}"));
    folder.run("check s").fails(&["f.glsl:3"]);
}

#[test]
fn an_endless_loop_in_a_function_fails_the_load() {
    need!("vulkan");
    need!("software");
    let folder = mixed();
    folder.edit("s/f.glsl", "height = 5000.0", "while (t < 2.0) t *= 0.5;\nheight = 5000.0");
    folder.run("learn s --out fit").fails(&["f.glsl:3", "endless"]);
}
