//! Saving, loading, capturing and exporting these fits.

use super::*;

#[test]
fn save_load_undo_and_from_keep_the_scaling_with_the_weights() {
    need!("vulkan");
    let folder = mixed();
    let mut session = folder.live("--size 64x36");
    session.ask_all(&["learn off", "parameter 0", "reset", "learn 600", "save first"]);
    assert_eq!(folder.manifest("s/fits/first")["schema"], 3);
    let shown = session.probe("10 10 learned");
    // The new teacher has another scaling, which the old weights must not get.
    folder.edit("s/f.glsl", "vec2(sin", "100.0 * vec2(sin");
    session.loaded();
    session.ask_all(&["learn 50", "save other", "load first", "save loaded"]);
    assert_eq!(session.probe("10 10 learned"), shown);
    session.ask_all(&["undo", "save undone"]);
    let stored = |name: &str| {
        (
            folder.read(&format!("s/fits/{name}/weights.f16")),
            folder.manifest(&format!("s/fits/{name}"))["scaling"].take(),
        )
    };
    assert!(stored("loaded") == stored("first") && stored("undone") == stored("other"));
    assert_ne!(stored("first").1, stored("other").1);
    session.ask_all(&["load first", "reset", "learn 50", "save again"]);
    assert!(stored("again") == stored("other"));

    folder.edit("s/sketch.rhai", "t: [0, 1]", "t: [0, 2]");
    session.loaded();
    session.refuses("load first", "`t` in [0, 1], but the learner has [0, 2]");
    drop(session);
    folder.write("s/f.glsl", MIXED);
    folder.write("s/sketch.rhai", MIXED_SCRIPT.replace("batch", "from: \"fits/first\", batch"));
    assert_eq!(folder.learn("s --steps 20")["steps"], 20);
    assert_eq!(folder.manifest("fit")["steps"], 620);
    assert_below(mixed_errors(&folder, "fit"), MIXED_LIMITS);
}

#[test]
fn a_capture_trains_with_no_device() {
    need!("vulkan");
    let folder = mixed();
    folder.run("capture s --out c.npz").ok();
    let folder = folder.without_driver();
    folder.learn("c.npz --steps 600 --budget 2KiB");
    assert!(folder.read("fit/weights.f16").len() <= 2048);
    assert_below(mixed_errors(&folder, "fit"), MIXED_LIMITS);
}

/// Each fixture with a point, and a GLSL expression of `learned` that gives the first outputs there.
const FIXTURES: [(&str, &str); 3] = [
    ("function", "float h, c = 2.0; vec2 r = learned(0.5, h, vec2(0.25, 2.5), c); return vec4(r, h, c);"),
    ("field", "return vec4(learned(vec3(105, 9, 15)), learned(vec3(120, 60, 15)), 0, 0);"),
    ("images", "vec3 a; vec4 b; float c; learned(vec2(1.3, 0.6), 0.5, a, b, c); return vec4(a.r, b.a, c, 0);"),
];

fn fixture_values(folder: &Folder, name: &str) -> Vec<f64> {
    let fit = format!("{name} --backend cpu");
    match name {
        "function" => folder.values(&fit, &[[0.5, 0.25, 2.5, 2.0]]).concat(),
        "field" => [folder.values(&fit, &[[105.0, 9.0, 15.0], [120.0, 60.0, 15.0]]).concat(), vec![0.0; 2]].concat(),
        _ => [0, 6, 7]
            .map(|output| folder.values(&fit, &[[1.3, 0.6, 0.5]])[0][output])
            .into_iter()
            .chain([0.0])
            .collect(),
    }
}

#[test]
fn fits_of_schema_3_and_a_capture_of_schema_2_open() {
    let folder = Folder::new().without_driver();
    folder.copy_in(&project("tests/fixtures/schema3"), "");
    let stored: Value = serde_json::from_str(&folder.text("values.json")).unwrap();
    for (name, _) in FIXTURES {
        let wanted: Vec<f64> = serde_json::from_value(stored[name].clone()).unwrap();
        for (found, wanted) in fixture_values(&folder, name).into_iter().zip(wanted) {
            assert_near(&[found], &[wanted], 1e-4 * wanted.abs().max(0.01));
        }
    }
    folder.copy_in(&project("tests/fixtures/capture2.npz"), "capture2.npz");
    folder.learn("capture2.npz --steps 300");
    assert_eq!(folder.manifest("fit")["function"], folder.manifest("function")["function"]);
    assert_below(mixed_errors(&folder, "fit"), MIXED_LIMITS.map(|limit| 5.0 * limit));
}

#[test]
fn an_export_and_a_frozen_fit_agree_with_eval() {
    need!("vulkan");
    let folder = Folder::sketch("", &[]);
    folder.copy_in(&project("tests/fixtures/schema3"), "");
    for (name, body) in FIXTURES {
        folder.run(&format!("export {name} --format glsl --name learned --out s/{name}.glsl")).ok();
        folder.copy_in(&folder.path(name), &format!("s/{name}"));
        let target = r#"target("out", #{ size: [1, 1], format: "rgba32f" })"#;
        let ways = [
            (format!("#include \"{name}.glsl\""), String::new()),
            (String::new(), format!(r#"fits: #{{ learned: frozen("{name}", #{{ backend: "portable" }}) }}"#)),
        ];
        for (include, option) in ways {
            folder.write("s/a.frag", fragment(&format!("{include}\nvec4 values() {{ {body} }}"), "values()"));
            folder.write("s/sketch.rhai", format!(r#"draw({target}, #{{ fragment: "a.frag", {option} }});"#));
            for (found, wanted) in folder.render("").values.into_iter().zip(fixture_values(&folder, name)) {
                assert_near(&[found], &[wanted], 2e-3 * wanted.abs().max(0.1));
            }
        }
        let view = folder.render("--target frozen --size 32x32").values;
        assert!(view.chunks(4).any(|pixel| (pixel[0] - view[0]).abs() > 0.1), "the view of `{name}` is blank");
    }
}

#[test]
fn points_are_read_in_any_layout_and_refused_in_the_wrong_shape() {
    let folder = Folder::new().without_driver();
    folder.copy_in(&project("tests/fixtures/schema3"), "");
    let wanted = folder.values("field", &[[105.0, 9.0, 15.0], [120.0, 6.0, 1.0]]).concat();
    let columns: Vec<u8> = [105_i32, 120, 9, 6, 15, 1].iter().flat_map(|value| value.to_be_bytes()).collect();
    folder.write("p.npy", npy("{'descr': '>i4', 'fortran_order': True, 'shape': (2, 3), }\n", &columns));
    assert_eq!(folder.array("eval field --points p.npy").values, wanted);
    folder.run("eval function --points p.npy --out o.npy").fails(&["p.npy", "(n, 4)", "[2, 3]"]);
    folder.write("p.npy", npy("{'descr': '<f4', 'fortran_order': False, 'shape': (1, 3), }\n", &[0xff; 12]));
    folder.run("eval field --points p.npy --out o.npy").fails(&["point 0 is not finite"]);
    folder.write("p.npy", npy("{'descr': '<f4', 'fortran_order': False, 'shape': (2, 3), }\n", &[0; 12]));
    folder.run("eval field --points p.npy --out o.npy").fails(&["cut short"]);
    folder.run("eval field --out o.png").fails(&["--points"]);
}
