//! Whole pictures: the page, and the shader for Shadertoy.

use super::*;

/// A step of 8 bits, and as much again for the texture unit.
const TOLERANCE: f64 = 2.0 / 255.0;

fn distance(one: &Array, other: &Array) -> f64 {
    assert_eq!(one.shape, other.shape);
    one.values.iter().zip(&other.values).map(|(one, other)| (one - other).abs()).sum::<f64>() / one.values.len() as f64
}

fn shown(array: &Array) -> Vec<f64> {
    array.values.iter().map(|value| value.clamp(0.0, 1.0)).collect()
}

#[test]
fn pages_work_offline_and_follow_their_controls() {
    need!("once", "vulkan", "chromium", "python: playwright, PIL");
    let folder = with_fits();
    folder.set_note("picture", HOSTILE_NOTE);
    for fit in ["picture", "fine", "function", "field", "images"] {
        folder.export_unjudged(&format!("{fit} --out {fit}.html"));
    }
    let steps = json!([
        ["open", "picture.html"],
        ["size", 48, 32],
        ["set", "parameter", 0.3],
        ["set", "gain", 0.5],
        ["snap", "picture.npy"],
        ["play"],
        ["snap", "played.npy"],
        ["open", "fine.html"],
        ["size", 48, 32],
        ["set", "parameter", -0.6],
        ["snap", "fine.npy"],
        ["open", "function.html"],
        ["size", 48, 32],
        ["set", "show", 1],
        ["snap", "height.npy"],
        ["open", "field.html"],
        ["size", 48, 32],
        ["snap", "field.npy"],
        ["drag", 150, 20],
        ["snap", "orbited.npy"],
        ["open", "images.html"],
        ["size", 24, 16],
        ["snap", "lit.npy"],
        ["set", "show", 1],
        ["snap", "map.npy"],
    ]);
    let seen: Value = serde_json::from_str(&folder.runner("page", &steps)).unwrap();
    let pages = seen["pages"].as_array().unwrap();
    assert_eq!((&seen["errors"], seen["requests"].as_array().unwrap().len()), (&json!([]), pages.len()), "{seen}");
    assert!(pages.iter().all(|page| page["problem"] == "" && page["scripts"] == 3), "{seen}");
    assert_eq!(pages[0]["controls"], json!(["parameter", "gain"]));
    assert!(pages[0]["about"].as_str().unwrap().ends_with(HOSTILE_NOTE), "{seen}");
    assert_eq!(pages[2]["title"], "mixed");

    let snap = |name: &str| folder.saved_array(&format!("{name}.npy"));
    for (fit, inputs) in [("picture", "--parameter 0.3 --set gain=0.5"), ("fine", "--parameter=-0.6")] {
        let wanted = folder.array(&format!("eval {fit} --size 48x32 {inputs} --backend cpu"));
        assert_near(&snap(fit).values, &shown(&wanted), TOLERANCE);
    }
    assert_ne!(snap("played"), snap("picture"));

    // The height is 5000 + 1000 t p.x, with t across the picture and p.x up it.
    let height = snap("height");
    let corners = [[0, 0], [47, 0], [0, 31], [47, 31]].map(|[x, y]| height.pixel(x, y)[0]);
    assert_near(&corners, &[0.5, 1.0, 0.5, 0.0], 0.06);

    folder.export_unjudged("field --format shadertoy --out field.glsl");
    let marched = folder.array("render field.glsl --size 48x32");
    assert!(distance(&snap("field"), &marched) < 0.005 && distance(&snap("field"), &snap("orbited")) > 0.01);

    let centres: Vec<_> =
        (0..24 * 16).map(|n| [(f64::from(n % 24) + 0.5) / 24.0, (f64::from(n / 24) + 0.5) / 16.0, 0.0]).collect();
    folder.python(&["-c", &format!("import numpy as np; np.save('centres.npy', np.array({centres:?}))")]);
    let texels = shown(&folder.array("eval images --points centres.npy --backend cpu"));
    let colours: Vec<f64> = texels.chunks(8).flat_map(|texel| [texel[0], texel[1], texel[2], 1.0]).collect();
    assert_near(&snap("map").values, &colours, TOLERANCE);
    assert!(distance(&snap("lit"), &snap("map")) > 0.05);
}

#[test]
fn a_compact_distance_field_comes_with_a_ray_marcher() {
    need!("vulkan");
    let folder = Folder::sketch(
        r#"learn(sdf(function("f.glsl", "point")), #{ domain: #{ p: [-1, 1] }, hidden: [16, 16], batch: 512 });"#,
        &[("f.glsl", "float point(vec3 p) { return length(p) - 0.8; }")],
    );
    folder.run("learn s --steps 3000 --backend cpu --out fit --size 16x16").ok();
    // The marcher has a variable of this function's name.
    let done = folder.export("fit --format shadertoy --compact --error 0.01 --out toy.glsl");
    assert!(done["name"] == "point" && done["characters"].as_u64() < Some(3000), "{done}");
    let picture = folder.array("render toy.glsl --size 64x64");
    let is_covered = |pixel: &&[f64]| (pixel[0] - 0.13).abs() + (pixel[2] - 0.19).abs() > 0.02;
    let covered = picture.values.chunks(4).filter(is_covered).count();
    // The camera is 2.3 radii of the box away, with a focal length of 2.6 half heights.
    let radius = 32.0 * 2.6 * (0.8 / (2.3 * 3_f64.sqrt())).asin().tan();
    assert_near(&[(covered as f64 / std::f64::consts::PI).sqrt()], &[radius], 0.5);
    assert!(picture.pixel(26, 24)[0] > 2.0 * picture.pixel(40, 42)[0], "the lamp is at the top left");
}
