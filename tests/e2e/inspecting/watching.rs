//! `watch`.

use super::*;

const SHADER: &str = r#"#include "lib/shape.glsl"
layout(location = 0) out vec4 colour;
void main() {
    ivec2 at = ivec2(gl_FragCoord.xy);
    float sum = 0.0;
    for (int i = 0; i <= at.x; i++) {
        sum += float(i);
    }
    if (at.y > 1) {
        vec3 lit = vec3(at,
                        shape(float(at.x)));
        sum = lit.z;
    }
    if (at.x == 7) discard;
    colour = vec4(sum / 64.0);
}"#;
const SHAPE: &str = "float shape(float x) {\n    float d = x * x - 4.0;\n    return d * 2.0;\n}\nfloat unused(float x) {\n    return x;\n}";

fn folder() -> Folder {
    drawn(&[("a.frag", SHADER), ("lib/shape.glsl", SHAPE)])
}

impl Session {
    #[track_caller]
    fn watched(&mut self, pixel: &str) -> Value {
        self.ask(&format!("probe {pixel}"))["value"].clone()
    }
}

#[test]
fn a_watch_shows_values_in_includes_loops_and_branches() {
    need!("vulkan");
    let folder = folder();
    let mut session = folder.live("");
    let plain = session.probe("3 0");
    assert_eq!(session.ask("watch shape.glsl:2 d")["watch"]["type"], "float");
    assert_eq!(
        [session.watched("3 2"), session.watched("1 3"), session.watched("3 1")],
        [json!([5.0]), json!([-3.0]), json!(null)]
    );
    assert_eq!(session.ask("probe 3 1")["reached"], false);
    session.ask("snap d.npy");
    let picture = Array::parse(&folder.read("d.npy"));
    assert_eq!(
        (0..8).map(|x| picture.pixel(x, 2)[0]).collect::<Vec<_>>(),
        [-4.0, -3.0, 0.0, 5.0, 12.0, 21.0, 32.0, 45.0]
    );
    assert!(picture.pixel(3, 1)[0].is_nan());

    let cases = [
        ("a.frag:7 sum", "4 0", json!([10.0])),
        ("a.frag:7 i", "4 0", json!([4.0])),
        ("a.frag:6 i", "5 0", json!([5.0])),
        ("a.frag:7 sum", "7 0", json!([28.0])),
        ("a.frag:4 at - 3", "1 2", json!([-2.0, -1.0])),
        ("a.frag:4 at.x > 2 && at.y == 0", "3 0", json!([1.0])),
        ("a.frag:4 uint(at.x) + 4000000001u", "2 0", json!([4000000003.0])),
        ("a.frag:10 lit", "3 2", json!([3.0, 2.0, 10.0])),
        ("a.frag:11 lit", "3 2", json!([3.0, 2.0, 10.0])),
        ("lib/shape.glsl:1 x", "6 3", json!([6.0])),
        ("lib/shape.glsl:3 d * 2.0", "3 3", json!([10.0])),
        ("a.frag:15 colour.a", "7 0", json!(null)),
    ];
    for (watch, pixel, wanted) in cases {
        session.ask(&format!("watch {watch}"));
        assert_eq!(session.watched(pixel), wanted, "{watch}");
    }
    assert_eq!(session.probe("3 0 out"), plain);
    session.ask("watch off");
    assert_eq!((session.probe("3 0"), session.count("loaded"), folder.text("s/a.frag")), (plain, 1, SHADER.into()));
}

#[test]
fn a_watch_works_in_every_dialect_and_the_picture_stays_upright() {
    need!("vulkan");
    let shadertoy = "void mainImage(out vec4 c, in vec2 p) {\n    vec2 q = p - 0.5;\n    c = vec4(q, iTime, 1);\n}";
    let webgl = "precision mediump float; void main() {\n    vec2 q = gl_FragCoord.xy - 0.5;\n    gl_FragColor = vec4(q, 0, 1);\n}";
    for shader in [shadertoy, webgl] {
        let folder = drawn(&[("a.frag", shader)]);
        for sketch in ["s", "s/a.frag"] {
            let mut session = Session::start(folder.command(&format!("{sketch} --headless --json --size 8x4")));
            session.ask("watch a.frag:2 q");
            assert_eq!([session.watched("5 0"), session.watched("0 3")], [json!([5.0, 3.0]), json!([0.0, 0.0])]);
        }
    }
}

#[test]
fn a_watch_follows_its_line_through_saves() {
    need!("vulkan");
    let folder = folder();
    let mut session = folder.live("");
    session.ask("watch shape.glsl:2 d");
    folder.edit("s/lib/shape.glsl", "float shape", "// One.\r\n// Two.\r\nfloat shape");
    session.loaded();
    assert_eq!((&session.ask("watch")["watch"]["line"], session.watched("3 2")), (&json!(4), json!([5.0])));
    folder.edit("s/lib/shape.glsl", "    float d = x * x - 4.0;", "    x += 1.0;\n    float d = x * x - 6.0;");
    session.loaded();
    assert_eq!((&session.ask("watch")["watch"]["line"], session.watched("3 2")), (&json!(5), json!([10.0])));

    let good = folder.text("s/lib/shape.glsl");
    folder.write("s/lib/shape.glsl", good.replace("float d", "float e").replace("return d", "return e"));
    session.loaded();
    assert!(session.warning().contains("waits for the next save"));
    assert_eq!(session.ask("probe 3 2")["target"], "out");
    folder.write("s/lib/shape.glsl", good);
    session.loaded();
    assert_eq!(session.watched("3 2"), json!([10.0]));
}

#[test]
fn a_watch_leaves_the_fit_and_its_teacher_alone() {
    need!("vulkan");
    let fit = |watch: &str| {
        let folder = folder();
        folder.edit("s/sketch.rhai", "\"a.frag\" });", "\"a.frag\" }); learn(out, #{ slices: 1, steps: 0 });");
        let mut session = folder.live("");
        session.ask_all(&["learn 20", watch, "probe 3 2", "learn 20", "save"]);
        assert_eq!(session.status("step"), 40.0);
        folder.read("s/fits/001/weights.f16")
    };
    assert_eq!(fit("watch shape.glsl:2 d"), fit("status"));
}

#[test]
fn a_watch_of_a_kernel_has_a_pixel_for_each_thread_and_stores_nothing_twice() {
    need!("vulkan");
    let kernel = "buffer B { float counts[]; };\nvoid main() {\n    uint id = gl_GlobalInvocationID.x;\n    if (id < counts.length()) counts[id] += 1.0;\n}";
    let script = r#"dispatch(#{ shader: "k.comp", bind: #{ B: buffer("b", #{ len: 600 }) } }); target("out");"#;
    let folder = Folder::sketch(script, &[("k.comp", kernel)]);
    let mut session = folder.live("");
    session.ask_all(&["pause", "reset all", "step 2"]);
    let before = session.probe("5 0 b")[0];
    session.ask_all(&["watch k.comp:3 id", "step 3"]);
    assert_eq!([session.watched("7 0"), session.watched("7 2")], [json!([7.0]), json!([519.0])]);
    assert_eq!(session.probe("5 0 b")[0], before + 3.0);
}

#[test]
fn a_watch_of_meshes_shows_the_nearest() {
    need!("vulkan");
    let script = r#"let out = target("out", #{ size: [8, 8] });
        for z in [1, -1] { draw(out, #{ mesh: quad(), transform: translate([0, 0, z]) * scale(0.6 - 0.2 * z), fragment: "a.frag" }); }"#;
    let shader =
        "layout(location = 0) in vec3 world_position; layout(location = 0) out vec4 c;\nvoid main() { c = vec4(1); }";
    let folder = Folder::sketch(script, &[("a.frag", shader)]);
    let mut session = folder.live("");
    session.ask("watch a.frag:2 round(world_position.z)");
    assert_eq!(["4 4", "1 1", "0 0"].map(|pixel| session.watched(pixel)), [json!([1.0]), json!([-1.0]), json!(null)]);
}

#[test]
fn a_wrong_watch_is_refused_with_its_cause_and_the_last_one_stays() {
    need!("vulkan");
    let folder = folder();
    let mut session = folder.live("");
    session.ask("watch shape.glsl:2 d");
    let mistakes = [
        ("a.frag:7 nothing", "nothing"),
        ("a.frag:99 sum", "has 16 lines"),
        ("a.frag:0 sum", "has 16 lines"),
        ("a.frag:2 colour", "no line of a function"),
        ("b.frag:7 sum", "did you mean `a.frag`"),
        ("a.frag sum", "no line number"),
        ("a.frag:7 mat2(1)", "only a float"),
        ("a.frag:7 sum); (1", "not one expression"),
        ("shape.glsl:6 x", "is its function called"),
        ("sketch.rhai:1 out", "sketch.rhai"),
    ];
    mistakes.iter().for_each(|(watch, cause)| session.refuses(&format!("watch {watch}"), cause));
    assert_eq!(session.watched("3 2"), json!([5.0]));
}

#[test]
fn the_window_marks_pixels_that_never_reach_the_line_and_a_click_gives_the_numbers() {
    need!("vulkan", "Xvfb", "xdotool");
    let desktop = Desktop::start();
    let (mut session, _folder) = in_window(folder(), &desktop);
    session.ask("watch shape.glsl:2 x / 5.0");
    desktop.shows(&[([175, 125], [153; 3])], 3);
    shows_stripes(&desktop, [175, 75], [[33, 43, 66], [51, 66, 97]]);
    desktop.act("mousemove 270 120 mousemove 275 125 click 1");
    let click = session.wait(&["probe"]);
    assert_eq!([&click["x"], &click["y"]], [5, 2]);
    assert_near(&[click["watch"][0].as_f64().unwrap()], &[1.0], 1e-6);
    session.ask("view out");
    assert_eq!(session.ask("watch")["watch"], json!(null));
}
