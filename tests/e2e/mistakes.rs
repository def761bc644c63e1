//! What a new user types, and what Pupil answers.

use crate::support::*;

fn pushing(script: &str) -> Folder {
    Folder::sketch(script, &[("a.frag", &fragment("layout(push_constant) uniform P { vec4 tint; };", "tint"))])
}

#[test]
fn a_habit_from_another_language_gets_the_form_that_works() {
    let folder = pushing("").without_driver();
    let pushed = |value: &str| {
        format!(
            "param(\"glow\", 1);\ndraw(target(\"t\"), #{{ fragment: \"a.frag\", push: |f| #{{ tint: {value} }} }});"
        )
    };
    for (script, wanted) in [
        ("\ntarget(\"t\", { size: [4, 4] });".into(), "a map starts with `#{`"),
        ("let options = { // the usual\n    \"size\": [4, 4] };".into(), "a map starts with `#{`"),
        (pushed(".25"), "write `0.25`"),
        (pushed("[1, -.5]"), "write `0.5`"),
        (pushed("f.glow"), "did you mean `f.params.glow`?"),
        (pushed("f.params.glwo"), "did you mean `glow`?"),
        (pushed("f.tmie"), "did you mean `f.time`?"),
        (pushed("vec4(1, 2, 3)"), "`vec4` takes 1 or 4 numbers, not 3"),
        (pushed("vec4(1) + vec2(1)"), "one side has 4 numbers and the other 2"),
        (pushed("vec2(1).z"), "a vec2 has only 2 components"),
        (
            "let trail = target(\"trail\");\nshow(trail.prev);".into(),
            "a target has no `.prev`; did you mean `.previous`?",
        ),
        ("\nbuffer(\"b\", #{ len: 1 }).count;".into(), "a buffer has no `.count`; it has `.len`"),
        ("\ntarget(\"t\", #{ size: [300, 2, 2] });".into(), "at most 256 a side, not 300×2×2"),
    ] {
        folder.write("s/sketch.rhai", script);
        folder.run("check s").fails(&["sketch.rhai:2:", wanted]);
    }
}

#[test]
fn vectors_work_as_in_glsl_wherever_a_list_does() {
    need!("vulkan");
    let folder = pushing(
        r#"param("shift", vec2(1, 2));
        let size = mix(vec2(1), vec2(5), 0.25) * 2; size.y += 1; size[0] = 3;
        print(size); print([-size == vec2(-3, -5), (translate(vec3(1)) * vec3(size, 0)).x]);
        draw(target("t", #{ size: size }), #{ fragment: "a.frag", push: |f| #{
            tint: vec4(1 - vec2(f.params.shift) / 4, cached(|v| v.g, vec3(7)), (vec2(1) + f.params.shift).y + f.mouse.x) } });"#,
    );
    folder.run("check s").ok().says(&["vec2(3.0, 5.0)", "[true, 4.0]"]);
    let picture = folder.render("");
    assert_eq!((&picture.shape[..], picture.pixel(0, 0)), (&[5, 3, 4][..], &[0.75, 0.5, 7.0, 3.0][..]));
    let own = pushing(
        r#"fn vec2(a, b) { [a, b] } draw(target("t"), #{ fragment: "a.frag", push: #{ tint: vec2(1, 2) + vec2(3, 4) } });"#,
    );
    assert_eq!(own.render("--size 1x1").values, [1.0, 2.0, 3.0, 4.0]);
}

#[test]
fn a_volume_takes_its_three_sides() {
    need!("vulkan");
    let script = r#"let fog = target("fog", #{ size: [4, 2, 3] });
        let copy = target("copy", #{ size: fog, shape: "volume" });
        draw(fog, #{ fragment: "fill.frag" });
        draw(target("out", #{ size: [1, 1] }), #{ fragment: "look.frag", bind: #{ fog: fog, copy: copy } });"#;
    let look =
        fragment("uniform sampler3D fog, copy;", "vec4(textureSize(copy, 0), texelFetch(fog, ivec3(0, 1, 2), 0).r)");
    let folder = Folder::sketch(script, &[("fill.frag", &fragment("", "vec4(gl_FragCoord.y)")), ("look.frag", &look)]);
    assert_eq!(folder.render("").values, [4.0, 2.0, 3.0, 5.5]);
    folder.edit("s/sketch.rhai", "[4, 2, 3]", "[32, 32, 32], shape: \"volume\"");
    assert_eq!(folder.render("").values, [32.0, 32.0, 32.0, 65.5]);
}

#[test]
fn a_loose_uniform_that_changes_the_dialect_is_warned_of() {
    let shader = fragment("uniform float gain = 1.0;", "vec4(uv * gain, 0, 1)");
    let folder =
        Folder::sketch(r#"draw(target("t"), #{ fragment: "a.frag" });"#, &[("a.frag", &shader)]).without_driver();
    let wanted =
        ["a.frag:4:15: warning: the uniform `gain` is outside a block", "dialect `webgl`", "`dialect: \"webgl\"`"];
    folder.run("check s").ok().says(&wanted);
    folder.run("check s/a.frag").ok().says(&wanted);
    folder.edit("s/sketch.rhai", "\"a.frag\"", "\"a.frag\", dialect: \"webgl\"");
    folder.edit("s/a.frag", "460", "330");
    assert_eq!([folder.run("check s").ok().stderr, folder.run("check s/a.frag").ok().stderr], ["", ""]);
}

#[test]
fn a_binary_file_is_not_a_shader() {
    let folder = pushing("\ndraw(target(\"t\"), #{ fragment: \"a.frag\" });").without_driver();
    folder.copy_in(&project("sketches/tiles/normal.png"), "s/a.frag");
    for (arguments, place) in [("check s", "sketch.rhai:2:"), ("check s/a.frag", "a.frag: error")] {
        assert!(folder.run(arguments).fails(&[place, "this is not a shader"]).stderr.is_ascii());
    }
}
