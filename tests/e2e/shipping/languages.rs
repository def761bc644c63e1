//! The function in each language.

use super::*;

const POINTS: usize = 500;
/// Of each output's own range.
const TOLERANCE: f64 = 0.01;

/// Exports for one runner, with what each must give.
struct Jobs {
    folder: Folder,
    language: &'static str,
    jobs: Vec<Value>,
}

impl Jobs {
    /// Every kind of fit: as code, with textures, and compact.
    fn of_every_kind(language: &'static str) -> Self {
        let folder = with_fits();
        for (fit, low, high) in FITS.into_iter().chain([FINE]) {
            folder.set_note(fit, HOSTILE_NOTE);
            let spread = format!("np.random.default_rng(1).uniform({low:?}, {high:?}, ({POINTS}, {}))", low.len());
            folder.python(&["-c", &format!("import numpy as np; np.save('{fit}.npy', {spread}.astype('f4'))")]);
            folder.run(&format!("eval {fit} --points {fit}.npy --out {fit}.wanted.npy --backend cpu")).ok();
        }
        let mut jobs = Self { folder, language, jobs: Vec::new() };
        for (fit, ..) in FITS {
            jobs.add(fit, "", &[]);
            jobs.add(fit, "--compact", &[]);
        }
        for fit in ["picture", "field", "fine"] {
            jobs.add(fit, &jobs.textures_at(0), &[]);
        }
        let first = jobs.add("images", &jobs.textures_at(0), &[]);
        jobs.add("picture", &format!("{} --compact", jobs.textures_at(2)), &[first]);
        jobs
    }

    fn textures_at(&self, binding: u32) -> String {
        if self.language == "glsl" { "--textures".into() } else { format!("--textures --binding 1,{binding}") }
    }

    /// `beside` has the files of other exports for the same shader. Gives the file of this one.
    fn add(&mut self, fit: &str, flags: &str, beside: &[Value]) -> Value {
        let number = self.jobs.len();
        let language = self.language;
        let arguments = format!("{fit} --format {language} --out {number}.{language} --name my_{fit} {flags}");
        let done = self.folder.export_unjudged(&arguments);
        self.jobs.push(json!({
            "fit": fit,
            "flags": flags,
            "paths": ([beside, &[done["path"].clone()]].concat()),
            "declaration": done["declaration"],
            "points": format!("{fit}.npy"),
            "out": format!("{number}.npy"),
            "flipped": false,
        }));
        done["path"].clone()
    }

    /// The last job again, with its textures upside down.
    fn add_flipped(&mut self) {
        let mut job = self.jobs.last().unwrap().clone();
        job["flipped"] = true.into();
        job["out"] = "flipped.npy".into();
        self.jobs.push(job);
    }

    fn assert_agree(self, runner: &str) {
        self.folder.runner(runner, &json!(self.jobs));
        for job in &self.jobs {
            let found = self.folder.saved_array(job["out"].as_str().unwrap());
            let wanted = self.folder.saved_array(&format!("{}.wanted.npy", job["fit"].as_str().unwrap()));
            assert_eq!(found.shape, wanted.shape, "{job}");
            for output in 0..wanted.shape[1] {
                let column = |array: &Array| -> Vec<f64> {
                    array.values.iter().skip(output).step_by(wanted.shape[1]).copied().collect()
                };
                let wanted = column(&wanted);
                let [low, high] =
                    wanted.iter().fold([f64::MAX, f64::MIN], |[low, high], &one| [low.min(one), high.max(one)]);
                // One map's alpha is constant.
                let range = (high - low).max(0.01 * high.abs());
                for (found, wanted) in column(&found).into_iter().zip(wanted) {
                    assert!((found - wanted).abs() <= TOLERANCE * range, "{found} is not {wanted} in {range}: {job}");
                }
            }
        }
    }
}

#[test]
fn glsl_runs_in_a_browser() {
    need!("once", "chromium", "python: playwright");
    let mut jobs = Jobs::of_every_kind("glsl");
    jobs.add_flipped();
    jobs.add("picture", "--half", &[]);
    jobs.assert_agree("webgl");
}

#[test]
fn hlsl_runs_through_slangc() {
    need!("once", "vulkan", "slangc", "python: wgpu, PIL");
    let mut jobs = Jobs::of_every_kind("hlsl");
    jobs.add_flipped();
    jobs.assert_agree("webgpu");
}

#[test]
fn wgsl_runs_in_wgpu() {
    need!("once", "vulkan", "python: wgpu, PIL");
    Jobs::of_every_kind("wgsl").assert_agree("webgpu");
}

#[test]
fn a_distance_fields_gradient_is_that_of_its_fit() {
    need!("vulkan");
    let folder = with_fits();
    folder.export_unjudged("field --out sdf.glsl");
    let script = r#"draw(target("out", #{ size: [8, 8], format: "rgba32f" }), #{ fragment: "a.frag" });"#;
    let by_differences = "#include \"sdf.glsl\"
        vec3 miss(vec3 p) {
            mat3 steps = mat3(0.02);
            vec3 slopes;
            for (int n = 0; n < 3; n++) slopes[n] = (sdf(p + steps[n]) - sdf(p - steps[n])) / 0.04;
            return sdf_gradient(p) - slopes;
        }";
    folder.write("s/sketch.rhai", script);
    folder.write("s/sdf.glsl", folder.read("sdf.glsl"));
    folder.write("s/a.frag", fragment(by_differences, "vec4(miss(vec3(101, -9, 7) + vec3(37, 19, 11) * uv.xyx), 0)"));
    let misses = folder.render("").values;
    assert!(misses.iter().map(|miss| miss.abs()).sum::<f64>() / (misses.len() as f64) < 0.01, "{misses:?}");
}

#[test]
fn the_verdict_is_of_the_code_that_was_written() {
    need!("vulkan");
    let folder = with_fits();
    let exact = folder.export("function --out exact.wgsl");
    let rough = folder.export("function --out rough.hlsl --compact --error 5%");
    assert!(number(&exact, "max_difference_share") < 1e-3, "{exact}");
    assert!((0.005..0.05).contains(&number(&rough, "max_difference_share")), "{rough}");
    assert!(number(&exact, "ms") > 0.0 && number(&exact, "compile_seconds") > 0.0);
    assert_eq!(rough["characters"], folder.text("rough.hlsl").len());
    assert!(2 * folder.text("rough.hlsl").len() < folder.text("exact.wgsl").len());

    let large = folder.export("fine --format glsl --textures --out large");
    assert!(number(&large, "max_difference_share") < 0.01, "{large}");
    let files = ["large/learned.glsl", "large/learned_texture.png"];
    assert_eq!(large["bytes"], files.map(|file| folder.read(file).len()).iter().sum::<usize>());
    folder.run("export field --out a.glsl --device no-such-device").ok().says(&["written, but could not be run"]);
}

#[test]
fn a_fit_of_samples_ships_though_an_input_never_varied() {
    need!("vulkan");
    let script = r#"
        let places = []; let values = [];
        for n in 0..100 { places.push([100.0 + n, 7]); values.push([n * n, -n]); }
        let inputs = [buffer("places", #{ data: places, dtype: "vec2" })];
        let outputs = [buffer("values", #{ data: values, dtype: "vec2" })];
        learn(samples(#{ inputs: inputs, outputs: outputs }), #{ hidden: [16], batch: 64 });"#;
    let folder = Folder::sketch(script, &[]);
    folder.run("learn s --steps 100 --out fit --size 16x16").ok();
    for language in ["glsl", "hlsl", "wgsl"] {
        let done = folder.export(&format!("fit --out table.{language}"));
        assert!(number(&done, "max_difference_share") < 1e-3, "{done}");
        assert!(done["declaration"].as_str().unwrap().contains("places"), "{done}");
    }
}

#[test]
fn layers_too_large_for_code_go_into_the_texture() {
    need!("vulkan");
    let folder = Folder::sketch(
        r#"learn(function("f.glsl", "wide"), #{ domain: #{ a: "direction", b: "hemisphere" }, hidden: [128, 128, 62], activation: "leaky_relu", loss: "relative_l2", batch: 64 });"#,
        &[("f.glsl", "vec2 wide(vec3 a, vec3 b) { return exp(3.0 * vec2(dot(a, b), a.x)); }")],
    );
    folder.run("learn s --steps 30 --backend cpu --out fit --size 16x16").ok();
    folder.run("export fit --out wide.glsl").fails(&["too many for code alone", "--textures"]);
    for language in ["glsl", "hlsl", "wgsl"] {
        let done = folder.export(&format!("fit --format {language} --textures --out wide"));
        assert!(number(&done, "max_difference_share") < 2e-3 && done["characters"].as_u64() < Some(9000), "{done}");
    }
}
