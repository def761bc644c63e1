//! Fits inside users' shaders, in each arithmetic, and the times that `measure` gives for that.

use crate::learning::{teacher, wave};
use crate::support::*;

/// A folder set up for each arithmetic, with the name that `fits` should report for it.
fn in_each_arithmetic(folder: impl Fn() -> Folder) -> [(Folder, &'static str); 3] {
    let gpu = |without| folder().with_env("PUPIL_TUNE_AS_GPU", "1").with_env("PUPIL_WITHOUT", without);
    [
        (gpu("coopmat").with_env("PUPIL_COOPVEC_STAND_IN", "1"), "coopvec"),
        (gpu("coopmat,coopvec"), "f16"),
        (gpu("coopmat,coopvec,f16"), "f32"),
    ]
}

const CALLERS: &str = r#"
for name in ["drawn", "computed"] {
    let out = target(name, #{ size: [48, 32], format: "rgba32f" });
    if name == "drawn" { draw(out, #{ fragment: "call.frag", fits: #{ net: fit } }); }
    else { dispatch(#{ shader: "call.comp", bind: #{ picture: out }, fits: #{ net: fit } }); }
}"#;

/// Adds a draw and a dispatch that call `fit`. Neighbouring threads take different branches to it.
fn with_callers(folder: Folder, declaration: &str) -> Folder {
    folder.write("s/sketch.rhai", [declaration, CALLERS].concat());
    let call =
        "fract(24.0 * uv.x) < 0.5 ? vec4(net(2.0 * uv - 1.0, 0.3), 1) : vec4(net(2.0 * uv - 1.0, 0.3).bgr, 1).bgra";
    folder.write("s/call.frag", fragment("", call));
    let kernel = "#version 460\nlayout(rgba32f) writeonly uniform image2D picture;\nvoid main() { vec2 uv = (gl_GlobalInvocationID.xy + 0.5) / vec2(48, 32);";
    folder.write("s/call.comp", format!("{kernel} imageStore(picture, ivec2(gl_GlobalInvocationID.xy), {call}); }}"));
    folder
}

#[test]
fn a_live_fit_gives_the_same_picture_in_each_arithmetic_and_stage() {
    need!("vulkan");
    let sketch = || {
        let folder = wave("hidden: [16, 20], slices: 3, steps: 0");
        let script = folder.text("s/sketch.rhai").replace("show(learn", "let fit = (learn");
        with_callers(folder, &script)
    };
    for (folder, arithmetic) in in_each_arithmetic(sketch) {
        let mut session = folder.live("");
        let measured = session.ask_all(&["learn 40", "save fit", "measure"]);
        assert_eq!((&measured["fit_arithmetic"], &measured["fit_stage"]), (&json!(arithmetic), &json!("fragment")));
        let wanted = folder.array("eval s/fits/fit --size 48x32 --parameter 0.3 --backend cpu").values;
        for target in ["drawn", "computed"] {
            session.ask(&format!("snap out.npy {target}"));
            let found = Array::parse(&folder.read("out.npy")).values;
            assert_near(&found, &wanted, if arithmetic == "f32" { 1e-4 } else { 4e-3 });
        }
        assert_eq!(session.count("warning"), 0);
    }
}

#[test]
fn a_frozen_fit_with_a_grid_can_be_called_in_each_arithmetic() {
    need!("vulkan");
    let trained = wave("recipe: \"fine\", slices: 3");
    trained.run("learn s --out fit --steps 30 --backend cpu").ok();
    let wanted = trained.array("eval fit --size 48x32 --parameter 0.3 --backend cpu").values;
    for (folder, _) in in_each_arithmetic(|| with_callers(Folder::new(), "let fit = frozen(\"fit\");")) {
        for file in ["weights.json", "weights.f16"] {
            folder.write(&format!("s/fit/{file}"), trained.read(&format!("fit/{file}")));
        }
        ["drawn", "computed"]
            .iter()
            .for_each(|target| assert_near(&folder.render(&format!("--target {target}")).values, &wanted, 3e-3));
    }
}

#[test]
fn faster_or_slower_is_said_of_the_fit_as_a_shader_calls_it() {
    need!("vulkan");
    let folder = wave("slices: 1, inputs: [\"gain\"]");
    folder.run("learn s --out fit --steps 3").ok().says(&["the fit is", "through `fits` in a fragment shader"]);
    let done = folder.live("--set gain=1.5").ask_all(&["learn 30", "measure"]);
    let [teacher, fit, mse, fit_mse] =
        ["teacher_ms", "fit_ms", "mse", "fit_mse"].map(|field| done[field].as_f64().unwrap());
    assert_near(&[fit_mse / mse], &[1.0], 0.05);
    let verdict =
        if fit < teacher { format!("{:.1}× faster", teacher / fit) } else { format!("{:.1}× slower", fit / teacher) };
    assert!(done["text"].as_str().unwrap().contains(&verdict), "{done}");
}

/// Most of the picture is dim, and a small disc has a brightness of 1,000.
#[test]
fn f16_learns_a_bright_disc_as_well_as_f32_does() {
    need!("vulkan", "new: coopmat");
    let error = |backend: &str| {
        let folder = teacher("vec4(length(uv - 0.5) < 0.15 ? vec3(1000) : vec3(uv, 0.5), 1)", "slices: 1");
        let done =
            folder.run(&format!("learn s --out fit --steps 1200 --backend {backend} --json")).ok().events().pop();
        done.unwrap()["mse"].as_f64().unwrap()
    };
    let in_f16 = error("coopmat");
    let in_f32 = error("portable");
    assert!(in_f16 < 2.0 * in_f32, "{in_f16} against {in_f32}");
}
