//! Half-typed scripts and lone shaders.

use std::cell::RefCell;

use proptest::prelude::*;

use super::*;
use crate::nn::ShaderTarget;
use crate::plan::Moment;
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

fn load(script: &str) -> Result<Vec<Diagnostic>> {
    let folder = tempfile::tempdir().unwrap();
    for (name, text) in [(SCRIPT_NAME, script), ("a.frag", FRAGMENT)] {
        std::fs::write(folder.path().join(name), text).unwrap();
    }
    let request = Request { path: folder.path().into(), ..Request::default() };
    let sketch = LOADER.with_borrow_mut(|loader| loader.load(&request, ShaderTarget::GENEROUS)).0?;
    sketch.rehearse(&Moment { params: sketch.params(&Params::new()), ..Moment::default() }, [64, 64])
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
