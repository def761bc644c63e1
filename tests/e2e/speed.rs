//! The fast paths give the same fits. Their times are for `scripts/bench` to measure.

use crate::support::*;

#[test]
fn the_cpu_learns_as_well_without_avx512() {
    let [widest, capped] = ["0", "1"].map(|flag| {
        let folder = Folder::new().without_driver().with_env("PUPIL_NO_AVX512", flag);
        folder.write("c.npz", std::fs::read(project("tests/fixtures/capture1.npz")).unwrap());
        folder.run("learn c.npz --out fit --steps 100 --backend cpu --json").ok().events().pop().unwrap()
    });
    let expected = if widest["simd"] == "avx512" { "avx2" } else { widest["simd"].as_str().unwrap() };
    assert_eq!(capped["simd"], expected);
    assert!([widest, capped].iter().all(|done| done["holdout_mse"].as_f64().unwrap() < 0.005));
}
