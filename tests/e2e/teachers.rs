//! Teachers that are no picture. Fits are scored here, from what `pupil eval --points` gives.

mod distances;
mod functions;
mod images;
mod keeping;
mod lookups;
mod mistakes;
mod replacing;
mod samples;

use crate::support::*;

/// A function with a result, an `out` and an `inout`, whose values are far from 1.
const MIXED: &str = "
vec2 mixed(float t, out float height, vec2 p, inout float carried) {
    height = 5000.0 + 1000.0 * t * p.x;
    carried = 0.001 * (carried + p.y);
    return vec2(sin(3.0 * t), p.x * p.y);
}";
const MIXED_SCRIPT: &str = r#"learn(function("f.glsl", "mixed"), #{ domain: #{ t: [0, 1], p: [[-1, 2], [1, 3]], carried: [-5, 5] }, batch: 512 });"#;

fn mixed() -> Folder {
    Folder::sketch(MIXED_SCRIPT, &[("f.glsl", MIXED)])
}

/// Points that are spread evenly over a box.
fn points<const N: usize>(count: usize, low: [f64; N], high: [f64; N]) -> Vec<[f64; N]> {
    let steps = [0.414_213_56, 0.732_050_81, 0.236_067_98, 0.645_751_31, 0.316_624_79, 0.605_551_28];
    let point =
        |n: usize| std::array::from_fn(|axis| low[axis] + (high[axis] - low[axis]) * (n as f64 * steps[axis]).fract());
    (1..=count).map(point).collect()
}

fn npy(header: &str, data: &[u8]) -> Vec<u8> {
    [b"\x93NUMPY\x01\x00", &(header.len() as u16).to_le_bytes()[..], header.as_bytes(), data].concat()
}

impl Folder {
    /// Runs `pupil learn` into the folder `fit`, and gives its `done` event.
    fn learn(&self, arguments: &str) -> Value {
        self.run(&format!("learn {arguments} --out fit --size 64x36 --json")).ok().events().pop().unwrap()
    }

    /// `arguments` name the fit. The points are float64, as numpy makes them unasked.
    fn values<const N: usize>(&self, arguments: &str, points: &[[f64; N]]) -> Vec<Vec<f64>> {
        let header = format!("{{'descr': '<f8', 'fortran_order': False, 'shape': ({}, {N}), }}\n", points.len());
        self.write("points.npy", npy(&header, bytemuck::cast_slice(points.as_flattened())));
        let array = self.array(&format!("eval {arguments} --points points.npy"));
        assert_eq!(array.shape[0], points.len());
        array.values.chunks(array.shape[1]).map(Vec::from).collect()
    }

    /// The root mean square of the error of each output.
    fn errors<const N: usize, const M: usize>(
        &self,
        fit: &str,
        points: &[[f64; N]],
        wanted: impl Fn([f64; N]) -> [f64; M],
    ) -> [f64; M] {
        let found = self.values(&format!("{fit} --backend cpu"), points);
        assert_eq!(found[0].len(), M);
        let squares = |output: usize| {
            points
                .iter()
                .zip(&found)
                .map(|(&point, found)| (found[output] - wanted(point)[output]).powi(2))
                .sum::<f64>()
        };
        std::array::from_fn(|output| (squares(output) / points.len() as f64).sqrt())
    }
}

#[track_caller]
fn assert_below<const N: usize>(found: [f64; N], limits: [f64; N]) {
    assert!(found.iter().zip(limits).all(|(found, limit)| *found < limit), "{found:?} is not below {limits:?}");
}

fn mixed_errors(folder: &Folder, fit: &str) -> [f64; 4] {
    let inside = points(500, [0.0, -1.0, 2.0, -5.0], [1.0, 1.0, 3.0, 5.0]);
    folder.errors(fit, &inside, |[t, x, y, carried]| {
        [(3.0 * t).sin(), x * y, 5000.0 + 1000.0 * t * x, 0.001 * (carried + y)]
    })
}

/// Two hundredths of the spread of each output of `MIXED`.
const MIXED_LIMITS: [f64; 4] = [0.02, 0.03, 8.0, 6e-5];
