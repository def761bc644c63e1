//! `debugPrintfEXT`.

use super::*;

const EXTENSION: &str = "#version 460\n#extension GL_EXT_debug_printf : enable\n";

fn printing(body: &str) -> Folder {
    let shader = format!(
        "{EXTENSION}layout(location = 0) out vec4 c;\nvoid main() {{ ivec2 at = ivec2(gl_FragCoord.xy);\n{body}\nc = vec4(0.5); }}"
    );
    drawn(&[("a.frag", &shader)])
}

#[test]
fn a_draw_prints_for_the_probed_pixel_alone() {
    need!("vulkan");
    let folder =
        printing(r#"for (int i = 0; i < 2; i++) debugPrintfEXT("turn %d at %v2d: %.2f\n", i, at, 0.25 * at.x);"#)
            .with_env("PUPIL_VALIDATE", "0");
    let mut session = folder.live("");
    session.ask("step 3");
    session.wait_for_message("prints for the pixel that is clicked");
    assert_eq!(session.probe("5 2"), [0.5; 4]);
    assert_eq!(
        session.wait_for_message("turn"),
        "a.frag (5, 2) turn 0 at 5, 2: 1.25\na.frag (5, 2) turn 1 at 5, 2: 1.25"
    );
    session.ask_all(&["step 3", "status"]);
    assert_eq!(session.count("note"), 2);
}

#[test]
fn a_shadertoy_shader_prints_for_the_pixel_that_was_probed() {
    need!("vulkan");
    let shader = "#extension GL_EXT_debug_printf : enable\nvoid mainImage(out vec4 c, in vec2 p) { debugPrintfEXT(\"p %g %g\", p.x, p.y); c = vec4(1); }";
    let folder = drawn(&[("a.frag", shader)]);
    let mut session = folder.live("");
    session.probe("2 0");
    assert_eq!(session.wait_for_message(" p "), "a.frag (2, 0) p 2.5 3.5");
}

#[test]
fn a_dispatch_prints_for_a_bounded_number_of_threads_and_lines() {
    need!("vulkan");
    let kernel = format!(
        "{EXTENSION}buffer B {{ float b[]; }};\nvoid main() {{ uint id = gl_GlobalInvocationID.x; b[id] = 1.0;\nif (id >= 1000) debugPrintfEXT(\"id %u\", id); }}"
    );
    let script = r#"dispatch(#{ shader: "k.comp", bind: #{ B: buffer("b", #{ len: 1024 }) } }); target("out");"#;
    let folder = Folder::sketch(script, &[("k.comp", &kernel)]);
    let mut session = folder.live("");
    session.probe("0 0 b");
    let text = session.wait_for_message("id 10");
    assert!(text.lines().count() == 17 && text.ends_with("and 8 more threads"), "{text}");

    folder.edit("s/k.comp", "if (id >= 1000)", "if (id == 3) for (int i = 0; i < 900; i++)");
    session.loaded();
    session.probe("0 0 b");
    let text = session.wait_for_message("(3, 0) id 3");
    assert!(text.lines().count() < 300 && text.ends_with("no room for more"), "{text}");
    folder.run("render s --target b --out b.npy").ok().says(&["k.comp (3, 0) id 3"]);
}

#[test]
fn a_format_that_does_not_suit_its_arguments_is_named_at_its_line() {
    printing(r#"debugPrintfEXT("%d and %d", at.x);"#).run("check s").says(&["a.frag:5:", "takes 2 values"]);
}

#[test]
fn a_call_keeps_the_effects_of_its_arguments_whether_it_prints_or_not() {
    need!("vulkan");
    let folder = printing(r#"int n = 0; debugPrintfEXT("n is %d", ++n); c = vec4(0.25 * n); return;"#);
    let mut session = folder.live("");
    for x in [1, 2] {
        assert_eq!(session.probe(&format!("{x} 0")), [0.25; 4]);
        assert_eq!(session.wait_for_message(&format!("({x}, 0)")), format!("a.frag ({x}, 0) n is 1"));
    }
}
