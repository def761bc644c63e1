//! The back ends, `auto`, `pupil devices` and the cache. `coopvec` runs through its stand-in.

use std::path::PathBuf;

use crate::support::*;

const STAND_IN: &str = "PUPIL_COOPVEC_STAND_IN";

fn flat_colour(options: &str) -> Folder {
    let script = format!(
        "let t = target(\"t\", #{{ size: [16, 16] }});\ndraw(t, #{{ fragment: \"t.frag\" }});\nlearn(t, #{{ {options} }});"
    );
    Folder::sketch(&script, &[("t.frag", &fragment("", "vec4(0.8, 0.4, 0.2, 1)"))])
}

/// The files in the cache whose names start with `start`.
fn cached(folder: &Folder, start: &str) -> Vec<PathBuf> {
    let devices = std::fs::read_dir(folder.path(".cache")).into_iter().flatten().flatten();
    let files = devices.filter_map(|device| device.path().read_dir().ok()).flatten().flatten();
    files.filter(|file| file.file_name().to_string_lossy().starts_with(start)).map(|file| file.path()).collect()
}

/// A small version of the benchmark, whose full 4,001 updates reach 0.0003.
fn learns_the_stripes(backend: &str) {
    let folder = Folder::starter("striped").with_env(STAND_IN, "1");
    folder.edit("s/sketch.rhai", "[480, 270]", "[64, 36]");
    let done =
        folder.run(&format!("learn s --out fit --steps 400 --backend {backend} --json")).ok().events().pop().unwrap();
    assert!(done["backend"] == backend && done["holdout_mse"].as_f64().unwrap() < 0.0015, "{done}");
    let [own, reference] = [backend, "cpu"].map(|on| folder.array(&format!("eval fit --size 70x3 --backend {on}")));
    assert_near(&own.values, &reference.values, 0.02);
}

#[test]
fn coopmat_learns_the_stripes() {
    need!("vulkan", "new: coopmat");
    learns_the_stripes("coopmat");
}

#[test]
fn coopvec_learns_the_stripes() {
    need!("vulkan");
    learns_the_stripes("coopvec");
}

fn obeys_custom_code(backend: &str) {
    let folder =
        flat_colour(&format!("backend: \"{backend}\", custom: \"own.glsl\", batch: 32")).with_env(STAND_IN, "1");
    // The constants have names that the kernels use as macros.
    let own = "const float TILE = 0.5, HALVES = 0.125;
        float loss(vec3 predicted, vec3 wanted) { vec3 off = predicted - TILE * wanted; return dot(off, off); }
        float optimize(float weight, float gradient, inout vec2 moments, float rate, float step) {
            return clamp(weight - 0.5 * gradient, -HALVES, 4.0 * HALVES);
        }";
    folder.write("s/own.glsl", own);
    folder.run("learn s --out fit --steps 60").ok().says(&[backend]);
    assert_near(folder.array("eval fit --size 1x1 --backend cpu").pixel(0, 0), &[0.4, 0.2, 0.1, 1.0], 0.05);
    let weights = folder.read("fit/weights.f16");
    let least = weights.as_chunks().0.iter().map(|&bytes| half::f16::from_le_bytes(bytes).to_f32()).fold(0.0, f32::min);
    assert_eq!(least, -0.125);
}

#[test]
fn coopmat_runs_a_custom_loss_and_optimizer() {
    need!("vulkan", "new: coopmat");
    obeys_custom_code("coopmat");
}

#[test]
fn coopvec_runs_a_custom_loss_and_optimizer() {
    need!("vulkan");
    obeys_custom_code("coopvec");
}

#[test]
fn a_back_end_that_is_named_and_cannot_run_is_an_error() {
    need!("vulkan");
    for (backend, extension) in [("coopmat", "VK_KHR_cooperative_matrix"), ("coopvec", "VK_NV_cooperative_vector")] {
        let folder = flat_colour(&format!("backend: \"{backend}\"")).with_env("PUPIL_WITHOUT", backend);
        folder.run("learn s --out fit").fails(&["sketch.rhai:3", backend, "lacks", extension]);
        assert!(!folder.path("fit").exists());
    }
}

#[test]
fn the_test_of_devices_prints_each_back_end_and_is_remembered() {
    need!("vulkan");
    // On each driver, one other back end is timed against `portable`.
    let rival = if devices().contains("coopmat") { "coopmat" } else { "coopvec" };
    let folder = Folder::new().with_env(STAND_IN, if rival == "coopvec" { "1" } else { "0" });
    folder.run("devices").ok().says(&["until the others have been timed"]);
    let printed = folder.run("devices --test --device 0").ok().stdout;
    for backend in ["portable", rival] {
        let row = printed.lines().find(|line| line.split_whitespace().take(2).eq([backend, "passed"])).expect(&printed);
        let figures: Vec<f64> = row.split_whitespace().filter_map(|word| word.parse().ok()).collect();
        assert!(figures.len() == 4 && figures.iter().all(|&figure| figure > 0.0 && figure < 1e9), "{row}");
    }
    folder.run("devices").ok().says(&["trains on"]);
    std::fs::write(&cached(&folder, "backends")[0], "[]").unwrap();
    folder.run("devices").ok().says(&["until the others have been timed"]);
    folder.run("devices --device no-such-device").fails(&["no device matches"]);
}

#[test]
fn a_damaged_or_unwritable_cache_changes_nothing() {
    need!("vulkan");
    let script = "draw(target(\"t\", #{ size: [2, 2] }), #{ fragment: \"t.frag\" });";
    let folder = Folder::sketch(script, &[("t.frag", &fragment("", "vec4(uv, 0, 1)"))]);
    let picture = folder.render("");
    let file = cached(&folder, "pipelines").pop().unwrap();
    let whole = std::fs::read(&file).unwrap();
    for damaged in [&[][..], &whole[..whole.len() - 1], &vec![0xff; whole.len()]] {
        std::fs::write(&file, damaged).unwrap();
        assert_eq!(folder.render(""), picture);
        // A driver need not write the same bytes twice.
        let mended = std::fs::read(&file).unwrap();
        assert!(mended != damaged && mended.len() > whole.len() / 2);
    }
    std::fs::remove_file(&file).unwrap();
    std::fs::create_dir(&file).unwrap();
    assert_eq!(folder.render(""), picture);
    let under_a_file = folder.with_env("PUPIL_CACHE_DIR", "s/t.frag/cache");
    assert_eq!(under_a_file.run("render s --out out.png").ok().stderr.matches("cache").count(), 0);
}
