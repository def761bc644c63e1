//! Images and sets of them.

use image::{GrayImage, Luma, Rgb, RgbImage, Rgba, RgbaImage};

use super::*;

const SIZE: [u32; 2] = [40, 24];

/// A value from 0 to 255 that its neighbours say nothing of.
fn speckle(x: u32, y: u32) -> u8 {
    ((x + 97 * y).wrapping_mul(2_654_435_761).rotate_left(9).wrapping_mul(40_503) >> 12) as u8
}

/// Grey noise, a colour ramp, and an image with alpha, under names that are not in that order.
pub fn with_images(script: &str) -> Folder {
    let folder = Folder::sketch(script, &[]);
    let [width, height] = SIZE;
    GrayImage::from_fn(width, height, |x, y| Luma([speckle(x, y)])).save(folder.path("s/c.png")).unwrap();
    RgbImage::from_fn(width, height, |x, y| Rgb([6 * x as u8, 10 * y as u8, 50])).save(folder.path("s/a.png")).unwrap();
    RgbaImage::from_fn(width, height, |x, _| Rgba([255, 0, 128, 5 * x as u8]))
        .save(folder.path("s/b map.png"))
        .unwrap();
    folder
}

fn centres() -> Vec<[f64; 2]> {
    let centre = |at: u32, side: u32| (f64::from(at) + 0.5) / f64::from(side);
    (0..SIZE[0] * SIZE[1]).map(|at| [centre(at % SIZE[0], SIZE[0]), centre(at / SIZE[0], SIZE[1])]).collect()
}

fn texel([u, v]: [f64; 2]) -> [f64; 8] {
    let [x, y] = [(u * f64::from(SIZE[0])) as u32, (v * f64::from(SIZE[1])) as u32];
    [6 * x, 10 * y, 50, 255, 0, 128, 5 * x, speckle(x, y).into()].map(|byte| f64::from(byte) / 255.0)
}

#[test]
fn every_texel_of_a_set_is_learned_with_each_files_channels_in_the_order_of_the_names() {
    need!("vulkan");
    let folder = with_images("");
    let done = folder.learn("s/c.png s/a.png s/b␣map.png --steps 500 --batch 1024 --budget 12KiB");
    assert_eq!(done["signature"], "void image(vec2 uv, out vec3 a, out vec4 b_map, out float c)");
    let errors = folder.errors("fit", &centres(), texel);
    assert_below(errors, [0.02; 8]);
    let mse = errors.iter().map(|error| error * error).sum::<f64>() / 8.0;
    assert_near(&[number(&done, "psnr"), number(&done, "points")], &[-10.0 * mse.log10(), 960.0], 0.05);
    let shown = folder.array("eval fit --backend cpu");
    assert_eq!(shown.shape, [24, 120, 4]);
    assert_near(shown.pixel(83, 5), &[texel(centres()[203])[7]; 3].into_iter().chain([1.0]).collect::<Vec<_>>(), 0.08);
}

#[test]
fn a_grid_of_4_bits_is_dense_and_packed() {
    need!("vulkan");
    for backend in ["cpu", "portable"] {
        let folder = with_images(r#"learn(image("c.png"), #{ bits: 4, budget: 4096, batch: 512, hidden: [16] });"#);
        let done = folder.learn(&format!("s --steps 400 --backend {backend}"));
        assert_eq!(done["signature"], "float image(vec2 uv)");
        assert_below(folder.errors("fit", &centres(), |uv| [texel(uv)[7]]), [0.05]);
        // Each level is a texture of four channels, with a texel for each corner of its cells.
        let manifest = folder.manifest("fit");
        let grids = manifest["network"]["encodings"].as_array().unwrap().iter().filter(|one| one["kind"] == "grid");
        let texels: f64 = grids.map(|grid| (number(grid, "finest") + 1.0) * (number(grid, "height") + 1.0)).sum();
        assert_eq!(
            folder.read("fit/weights.f16").len() as f64,
            manifest["offsets"][4].as_f64().unwrap() + 2.0 * texels
        );
    }
}

#[test]
fn a_large_image_has_each_texel_in_the_pool() {
    need!("vulkan");
    let folder = Folder::new();
    GrayImage::from_fn(301, 233, |x, y| Luma([speckle(x, y)])).save(folder.path("big.png")).unwrap();
    folder.run("capture big.png --out c.npz").ok();
    let mut archive = zip::ZipArchive::new(std::io::Cursor::new(folder.read("c.npz"))).unwrap();
    let mut bytes = Vec::new();
    std::io::Read::read_to_end(&mut archive.by_name("training.npy").unwrap(), &mut bytes).unwrap();
    let mut seen = vec![false; 301 * 233];
    for row in Array::parse(&bytes).values.chunks(4) {
        let [x, y] = [(row[0], 301.0), (row[1], 233.0)].map(|(at, side)| (at + 1.0) / 2.0 * side - 0.5);
        if (x - x.round()).abs().max((y - y.round()).abs()) < 1e-3 {
            seen[x.round() as usize + 301 * y.round() as usize] = true;
        }
    }
    assert!(seen.iter().all(|&seen| seen));
}

#[test]
fn mip_levels_are_learned_and_uv_wraps() {
    need!("vulkan");
    let folder = Folder::sketch(r#"learn(#{ checks: image("c.png") }, #{ mips: true, batch: 1024 });"#, &[]);
    GrayImage::from_fn(16, 16, |x, y| Luma([255 * ((x / 2 + y / 2) % 2) as u8])).save(folder.path("s/c.png")).unwrap();
    assert_eq!(folder.learn("s --steps 600")["signature"], "void image(vec2 uv, float lod, out float checks)");
    let at = [
        [0.5 / 16.0, 0.5 / 16.0, 0.0],
        [2.5 / 16.0, 0.5 / 16.0, 0.0],
        [3.0 + 2.5 / 16.0, -15.5 / 16.0, 0.0],
        [0.2, 0.1, 3.0],
    ];
    assert_near(&folder.values("fit --backend cpu", &at).concat(), &[0.0, 1.0, 1.0, 0.5], 0.06);
}

#[test]
fn a_lone_image_is_learned_live_and_its_save_starts_the_fit_again() {
    need!("vulkan");
    let folder = with_images("");
    let mut session = Session::start(folder.command("s/a.png --learn --headless --json"));
    session.loaded();
    session.ask("learn 200");
    for view in ["source", "learned"] {
        assert_near(&session.probe(&format!("10 5 {view}")), &[60.0 / 255.0, 50.0 / 255.0, 50.0 / 255.0, 1.0], 0.02);
    }
    RgbImage::new(40, 24).save(folder.path("s/a.png")).unwrap();
    session.loaded();
    assert_eq!(session.status("step"), 0.0);
}

#[test]
fn withheld_texels_stay_unlearned() {
    need!("vulkan");
    let folder = with_images(r#"learn(image("c.png"), #{ holdout: 0.25, batch: 1024, budget: "12KiB" });"#);
    let done = folder.learn("s --steps 400");
    assert!(number(&done, "holdout_mse") > 0.04 && number(&done, "mse") < 0.4 * number(&done, "holdout_mse"), "{done}");
}
