//! Sketches with no device: their frames, half-typed scripts and lone shaders.

use std::cell::RefCell;

use proptest::prelude::*;

use super::*;
use crate::diagnostic::{Diagnostic, Result};
use crate::graph::{Mode, Work};
use crate::nn::ShaderTarget;
use crate::plan::{FrameInputs, Params};
use crate::properties::{check_script, mangled};
use crate::shader::Compiler;

const SCRIPT: &str = r#"param("gain", 0.5, #{ min: 0, max: 1 });
let out = target("out", #{ size: [8, 4], depth: true }); let b = buffer("b", #{ data: |f| [1, f.time] });
draw(out, #{ fragment: "a.frag", mesh: mesh(#{ positions: [0, 0, 0, 1, 0, 0, 0, 1, 0] }), instances: 2, bind: #{ B: b },
    camera: camera(#{ fov: 30 }), transform: |f| rotate([0, 1, 0], f.time) * scale(2), push: #{ at: cached(|n| [n, 2], 1) } });
show(learn(out, #{ hidden: [16], slices: 3, time: [0, 2], inputs: ["gain"], encoding: [#{ kind: "frequency", octaves: 2 }] }));"#;
const FRAGMENT: &str = "layout(push_constant) uniform P { vec2 at; float gain; }; readonly buffer B { float b[]; };
out vec4 c; void main() { c = vec4(at, gain, b[0]); }";
const LONE: &str = r#"#iChannel0 "self"
#iChannel1 "file://a.wav"
uniform sampler2D u_buffer0; // 16x16
uniform sampler2D u_doubleBuffer1; // 0.5
uniform sampler2D u_keys; // keyboard
void main() {
#if defined(BUFFER_0) || defined(DOUBLE_BUFFER_1)
#endif
}"#;

thread_local! {
    static LOADER: RefCell<Loader> = RefCell::new(Loader::new(Compiler::start()));
}

fn sketch(script: &str, fragment: &str) -> Result<Sketch> {
    let folder = tempfile::tempdir().unwrap();
    for (name, text) in [(SCRIPT_NAME, script), ("a.frag", fragment)] {
        std::fs::write(folder.path().join(name), text).unwrap();
    }
    let request = Request { path: folder.path().into(), ..Request::default() };
    LOADER.with_borrow_mut(|loader| loader.load(&request, ShaderTarget::GENEROUS)).0
}

fn inputs(sketch: &Sketch, time: f64) -> FrameInputs {
    FrameInputs { time, params: sketch.plan.param_values(&Params::new()), ..FrameInputs::default() }
}

fn load(script: &str) -> Result<Vec<Diagnostic>> {
    let sketch = sketch(script, FRAGMENT)?;
    validate(&sketch, &inputs(&sketch, 0.0), [64, 64])
}

#[test]
fn a_frame_is_built_with_no_device_and_a_failing_callback_keeps_its_last_values() {
    let script = r#"draw(target("out"), #{ fragment: "a.frag", push: |f| #{ x: if f.time > 1.0 { f.typo } else { f.time } } });"#;
    let sketch =
        sketch(script, "layout(push_constant) uniform P { float x; }; out vec4 c; void main() { c = vec4(x); }")
            .unwrap();
    let mut builder = FrameBuilder::new(&sketch, [8, 8]);
    let frame =
        |builder: &mut FrameBuilder, time| builder.nodes(&sketch, &inputs(&sketch, time), Mode::Advance, [0], None);
    let first = frame(&mut builder, 0.25).unwrap();
    let good = frame(&mut builder, 0.5).unwrap();
    let Work::Pass { arguments, .. } = &good[0].work else { panic!("{good:?}") };
    assert!(arguments.packed[0].push[..4] == 0.5_f32.to_le_bytes() && first[0].signature != good[0].signature);
    assert!(frame(&mut builder, 2.0).is_err());
    builder.tolerate_errors();
    assert_eq!([frame(&mut builder, 2.0), frame(&mut builder, 3.0)], [Ok(good.clone()), Ok(good)]);
    assert_eq!(builder.take_errors().len(), 1);
}

#[test]
fn a_teachers_fingerprint_follows_what_feeds_it_and_nothing_else() {
    let script = r#"param("gain", 0.5); let b = buffer("b", #{ data: [1, 2] }); let state = target("state");
        let source = target("source");
        draw(source, #{ fragment: "a.frag", bind: #{ B: b, t: state.previous }, push: |f| #{ x: f.parameter * 2.0 } });
        let fit = learn(source);
        draw(state, #{ fragment: "a.frag", bind: #{ B: b, t: state.previous }, push: #{ x: 3 } });
        draw(target("out"), #{ fragment: "a.frag", bind: #{ B: b, t: fit.output }, push: #{ x: 4 } });"#;
    let fragment =
        "layout(push_constant) uniform P { float x, gain; }; readonly buffer B { float b[]; }; uniform sampler2D t;
        out vec4 c; void main() { c = texture(t, vec2(x)); while (c.x < gain) c += b[0]; }";
    let fingerprint = |from: &str, to: &str| {
        assert!(script.contains(from) || fragment.contains(from));
        let sketch = sketch(&script.replace(from, to), &fragment.replace(from, to)).unwrap();
        let frames = [0.0, 1.0].map(|parameter| FrameInputs { parameter, ..inputs(&sketch, 0.0) });
        teacher_fingerprint(&sketch, sketch.main_learner().unwrap(), frames, [8, 8]).unwrap()
    };
    let unchanged = fingerprint("", "");
    let another_pass = r#"let c = buffer("c", #{ len: 1 });
        draw(target("new"), #{ fragment: "a.frag", bind: #{ B: c, t: state.previous }, push: #{ x: 0 } }); let source"#;
    for (from, to) in [
        ("x: 4", "x: 5"),
        ("\"source\"", "\"renamed\""),
        ("out vec4", "// Why.\nout vec4"),
        ("let source", another_pass),
    ] {
        assert_eq!(fingerprint(from, to), unchanged, "{to}");
    }
    for (from, to) in [("* 2.0", "* 3.0"), ("0.5", "0.6"), ("[1, 2]", "[2, 2]"), ("x: 3", "x: 2"), ("c += b", "c -= b")]
    {
        assert_ne!(fingerprint(from, to), unchanged, "{to}");
    }
}

#[test]
fn the_undamaged_script_loads() {
    assert_eq!(load(SCRIPT), Ok(Vec::new()));
}

proptest! {
    #![proptest_config(crate::properties::seeded())]

    #[test]
    fn a_half_typed_script_loads_or_is_refused_at_a_place(script in mangled(SCRIPT)) {
        prop_assert!(load(&script).err().is_none_or(|error| error.render().contains(SCRIPT_NAME)));
    }

    #[test]
    fn a_lone_shaders_text_and_name_cannot_break_its_script(text in mangled(LONE), name in mangled("shader")) {
        let folder = tempfile::tempdir().unwrap();
        let files = Request { path: folder.path().into(), ..Request::default() }.files();
        let shader = crate::diagnostic::SourceFile::new(folder.path().join(name + ".frag"), text);
        match LOADER.with_borrow(|loader| lone::script_for(&loader.compiler, &files, &shader)) {
            Ok(script) => check_script(&script.text)?,
            Err(error) => prop_assert!(error.place.is_some()),
        }
    }
}
