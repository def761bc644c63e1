//! Fits and captures: made offline, read back, exported and used in other shaders.

use crate::learning::{teacher, wave};
use crate::support::*;

fn copy_fixture(folder: &Folder, name: &str, to: &str) {
    folder.copy_in(&project(&format!("tests/fixtures/{name}")), to);
}

#[test]
fn the_striped_starter_is_learned_and_saved_in_fields_format() {
    need!("vulkan", "python");
    let folder = Folder::starter("striped");
    folder.edit("s/sketch.rhai", "[480, 270]", "[200, 50]");
    let events =
        folder.run("learn s --out fit --steps 600 --seed 7 --json --picture p.png --curve fit/c.csv").ok().events();
    let done = events.last().unwrap();
    assert_eq!((&done["event"], &done["steps"]), (&json!("done"), &json!(600)));
    assert!(
        done["holdout_mse"].as_f64().unwrap() < 0.001
            && done["train_seconds"].as_f64().unwrap() > 0.0
            && done["psnr"].as_f64().unwrap() > 30.0
    );
    let saved = folder.manifest("fit");
    let wanted = json!({ "schema": 1, "shape": [16, 32, 32, 3], "offsets": [0, 1024, 1088, 3136, 3200, 3392], "sourceKind": "captured-module", "steps": 600, "seed": 7, "batchSize": 256 });
    wanted.as_object().unwrap().iter().for_each(|(key, value)| assert_eq!(&saved[key], value));
    assert!(
        image::open(folder.path("p.png")).unwrap().width() > 600
            && folder.text("fit/c.csv").lines().last().unwrap().starts_with("600,")
    );

    // An inference that shares nothing with Pupil's.
    folder.run("eval fit --size 64x36 --parameter 0.173 --out e.npy").ok();
    let code = format!(
        "import sys, pathlib, numpy as np; sys.path.insert(0, {:?}); import score
theirs = score.infer(score.load(pathlib.Path('fit')), *score.coordinates(64, 36), 0.173)
print(np.abs(np.load('e.npy')[..., :3] - theirs).max(), score.figures(theirs, 0.173)['mse'])",
        project("bench")
    );
    let figures: Vec<f64> =
        folder.python(&["-B", "-c", &code]).split_whitespace().map(|figure| figure.parse().unwrap()).collect();
    assert!(figures[0] < 1e-3 && figures[1] < 0.002, "{figures:?}");
    folder.run("learn s --out fit").fails(&["never overwritten"]);
}

#[test]
fn held_out_pixels_never_reach_training() {
    need!("vulkan");
    let weights = |recipe: &str, spoiled: u32| {
        let folder = teacher("vec4(uv, step(0.5, uv.x), 1)", &format!("recipe: \"{recipe}\", slices: 3"));
        let spoil = format!(
            "uint s = (uint(gl_FragCoord.y) * 48u + uint(gl_FragCoord.x)) * 747796405u + 2891336453u; s = ((s >> ((s >> 28u) + 4u)) ^ s) * 277803737u;
             if ((((s >> 22u) ^ s) & 7u) == {spoiled}u) result.rgb += 50.0; }}\n"
        );
        folder.edit("s/t.frag", "; }\n", &format!("; {spoil}"));
        let done = folder.run("learn s --out fit --steps 20 --json").ok().events().pop().unwrap();
        (folder.read("fit/weights.f16"), done["holdout_mse"].as_f64().unwrap())
    };
    for recipe in ["classic", "standard"] {
        let clean = weights(recipe, 8);
        let held_out_spoiled = weights(recipe, 0);
        let others_spoiled = weights(recipe, 1);
        assert!(clean.0 == held_out_spoiled.0 && clean.0 != others_spoiled.0);
        assert!(clean.1 < 2.0 && held_out_spoiled.1 > 2000.0);
    }
}

#[test]
fn holdout_sets_the_share_and_with_none_every_pixel_is_a_sample() {
    need!("vulkan", "python");
    let pixels = |options: &str| {
        let folder = teacher("vec4(uv, 0, 1)", &format!("slices: 1, {options}"));
        folder.run("capture s --out c.npz").ok();
        let code = "import numpy as np; c = np.load('c.npz')
a, b = ({tuple(row[:2]) for row in c[name][0]} for name in ('training', 'held_out')); print(len(a), len(a & b))";
        let counts = folder.python(&["-c", code]);
        counts.split_whitespace().map(|count| count.parse::<f64>().unwrap() / (48.0 * 32.0)).collect::<Vec<_>>()
    };
    assert_eq!(pixels("holdout: 0")[0], 1.0);
    assert_near(&pixels("holdout: 0.5"), &[0.5, 0.0], 0.04);
    assert_near(&pixels(""), &[0.86, 0.0], 0.04);

    let folder = teacher("vec4(uv, 0, 1)", "slices: 1");
    let done = folder.run("learn s --out fit --steps 5 --holdout 0 --json").ok().events().pop().unwrap();
    assert_near(&[done["holdout_mse"].as_f64().unwrap() / done["mse"].as_f64().unwrap()], &[1.0], 0.2);
    for share in ["0.6", "-0.1", "\"all\""] {
        teacher("vec4(1)", &format!("holdout: {share}")).run("check s").fails(&["sketch.rhai:4", "holdout"]);
    }
}

#[test]
fn host_shader_export_eval_and_cpu_agree() {
    need!("vulkan", "python");
    for (fixture, input) in [("schema1", ""), ("schema2", ", 0.5")] {
        let script = r#"let fit = frozen("fit", #{ size: [24, 16], parameter: 0.3 }); param("gain", 0.5);
            for name in ["host", "pasted"] { draw(target(name, #{ size: fit.output }), #{ fragment: name + ".frag", fits: #{ net: fit } }); }"#;
        let call = |name: &str| format!("vec4({name}(2.0 * uv - 1.0, 0.3{input}), 1)");
        let folder = Folder::sketch(
            script,
            &[
                ("host.frag", &fragment("", &call("net"))),
                ("pasted.frag", &fragment("#include \"net.glsl\"", &call("learned"))),
            ],
        );
        copy_fixture(&folder, fixture, "s/fit");
        folder.run("export s/fit --format glsl --out s/net.glsl").ok();
        let eval =
            format!("eval s/fit --size 24x16 --parameter 0.3 {}", if input.is_empty() { "" } else { "--set gain=0.5" });
        let reference = folder.array(&format!("{eval} --backend cpu")).values;
        // The picture that this fit gave when its format was released.
        assert_near(
            &reference,
            &Array::parse(&std::fs::read(project(&format!("tests/fixtures/{fixture}.npy"))).unwrap()).values,
            1e-4,
        );
        assert_near(&folder.array(&format!("{eval} --backend portable")).values, &reference, 1e-3);
        let mut session = folder.live("");
        for target in ["host", "pasted", "frozen"] {
            session.ask(&format!("snap out.npy {target}"));
            assert_near(&Array::parse(&folder.read("out.npy")).values, &reference, 3e-3);
        }

        folder.run("export s/fit --format safetensors --out w.safetensors").ok();
        let code = "import json, numpy as np, safetensors
file = safetensors.safe_open('w.safetensors', 'np'); about = json.loads(file.metadata()['pupil'])
first = file.get_tensor('layers.0.weight'); stored = np.fromfile('s/fit/weights.f16', '<f2')
print(list(first.shape) == about['shape'][1::-1] and (first.ravel() == stored[:first.size]).all())";
        assert_eq!(folder.python(&["-c", code]).trim(), "True");
    }
}

#[test]
fn exports_compile_as_glsl_es_and_keep_notes_in_their_comment() {
    need!("glslangValidator");
    for fixture in ["schema1", "schema2"] {
        let folder = Folder::new().without_driver();
        copy_fixture(&folder, fixture, "fit");
        let mut edited = folder.manifest("fit");
        edited["fixedState"] = "é */ \\\nbroken\r#error out \\".into();
        folder.write("fit/weights.json", edited.to_string());
        folder.run("export fit --format shadertoy --out toy.glsl").ok();
        let before = "#version 300 es\nuniform highp vec3 iResolution; uniform highp float iTime;\n";
        let after = "out vec4 c; void main() { mainImage(c, gl_FragCoord.xy); }";
        folder.write("toy.frag", [before, &folder.text("toy.glsl"), after].concat());
        Run::of(folder.program("glslangValidator").arg("toy.frag")).ok();
    }
    let folder = Folder::starter("frozen");
    folder.run("export s/sky --format shadertoy --out toy.glsl").fails(&[
        "s/sky",
        "weights (309 KiB)",
        "too many for shadertoy",
    ]);
}

#[test]
fn a_capture_opens_in_numpy_and_trains_with_no_driver() {
    need!("vulkan", "python");
    let folder = teacher("vec4(uv, 0.5 + 0.4 * parameter, 1)", "slices: 4, note: \"kept\", hidden: [16]");
    folder.run("capture s --out c.npz").ok();
    let code = "import numpy as np
c = np.load('c.npz'); s, t = c['training'], c['slices'][:, :1]
print(len(t), np.abs(s[..., :2] - (2 * s[..., 2:4] - 1)).max() < 1e-4, np.abs(s[..., 4] - 0.5 - 0.4 * t).max() < 1e-6, c['held_out'].shape)";
    assert_eq!(folder.python(&["-c", code]).trim(), "4 True True (4, 1024, 6)");
    let on_device =
        folder.run("learn c.npz --out device --steps 150 --backend portable --json").ok().events().pop().unwrap();
    let folder = folder.without_driver();
    let done =
        folder.run("learn c.npz --out fit --steps 150 --backend cpu --json --curve c.png").ok().events().pop().unwrap();
    assert!(
        done["backend"] == "cpu" && [done, on_device].iter().all(|done| done["holdout_mse"].as_f64().unwrap() < 1e-3)
    );
    assert_near(
        folder.array("eval fit --size 2x2 --parameter 1 --backend cpu").pixel(1, 0),
        &[0.75, 0.25, 0.9, 1.0],
        0.05,
    );
    assert_eq!((&folder.manifest("fit")["fixedState"], &folder.manifest("fit")["schema"]), (&json!("kept"), &json!(2)));
    folder.run("eval fit --backend portable --out a.png").fails(&["Vulkan"]);

    let mut bytes = folder.read("c.npz");
    folder.write("cut.npz", &bytes[..bytes.len() / 2]);
    bytes[5000] ^= 1;
    folder.write("altered.npz", bytes);
    folder.run("learn cut.npz --out a").fails(&["cut.npz", "cut short"]);
    folder.run("learn altered.npz --out a").fails(&["altered.npz", "checksum"]);
}

#[test]
fn the_released_capture_still_trains() {
    let folder = Folder::new().without_driver();
    folder.write("c.npz", std::fs::read(project("tests/fixtures/capture1.npz")).unwrap());
    let done = folder.run("learn c.npz --out fit --steps 100 --json").ok().events().pop().unwrap();
    assert!(done["holdout_mse"].as_f64().unwrap() < 0.005);
    assert_eq!(folder.manifest("fit")["inputs"][0]["name"], "gain");
}

#[test]
fn a_manifest_needs_four_fields_and_a_damaged_fit_is_refused() {
    let folder = Folder::new().without_driver();
    copy_fixture(&folder, "schema1", "fit");
    let whole = folder.manifest("fit");
    let bytes = folder.read("fit/weights.f16");
    let picture = folder.array("eval fit --size 4x4");
    let least = json!({ "schema": 1, "shape": whole["shape"], "offsets": whole["offsets"], "sha256": whole["sha256"] });
    folder.write("fit/weights.json", format!("\u{feff}{least:#}").replace('\n', "\r\n"));
    assert_eq!(folder.array("eval fit --size 4x4"), picture);
    for (key, value, cause) in [
        ("schema", json!(9), "schema 9"),
        ("shape", json!([16, 1u64 << 40, 3]), "`shape`"),
        ("offsets", json!([0]), "`offsets`"),
        ("sha256", json!(1), "expected a string"),
    ] {
        let mut edited = least.clone();
        edited[key] = value;
        folder.write("fit/weights.json", edited.to_string());
        folder.run("eval fit --out a.png").fails(&["fit/weights.json", cause]);
    }
    folder.write("fit/weights.json", least.to_string());
    for (damaged, cause) in
        [(bytes[..3000].to_vec(), "3000 bytes"), ([&[bytes[0] ^ 1], &bytes[1..]].concat(), "SHA-256")]
    {
        folder.write("fit/weights.f16", damaged);
        folder.run("eval fit --out a.png").fails(&["fit/weights.f16", cause]);
    }
}

#[test]
fn the_digest_follows_the_teacher_and_not_its_line_ends() {
    need!("vulkan");
    let folder = wave("slices: 1");
    let digest = |name: &str| {
        folder.run(&format!("learn s --steps 0 --out {name}")).ok();
        folder.manifest(name)["sourceShaderDigest"].clone()
    };
    let first = digest("a");
    folder.edit("s/t.frag", "\n", "\r\n");
    assert_eq!(digest("b"), first);
    folder.edit("s/t.frag", "0.4", "0.3");
    assert_ne!(digest("c"), first);
}
