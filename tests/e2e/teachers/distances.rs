//! `sdf`.

use super::*;

/// An OBJ of boxes, each by its two corners. `faces` of each are kept, and `is_inside_out` turns them round.
pub fn boxes(corners: &[([f64; 3], [f64; 3])], faces: usize, is_inside_out: bool) -> String {
    let mut text = String::new();
    for (low, high) in corners {
        for corner in 0..8 {
            let [x, y, z] = [0, 1, 2].map(|axis| if corner >> axis & 1 == 0 { low[axis] } else { high[axis] });
            text += &format!("v {x} {y} {z}\n");
        }
        for mut face in
            [[0, 2, 3, 1], [4, 5, 7, 6], [0, 1, 5, 4], [2, 6, 7, 3], [0, 4, 6, 2], [1, 3, 7, 5]].into_iter().take(faces)
        {
            if is_inside_out {
                face.reverse();
            }
            text += &format!("f {}\n", face.map(|corner: i32| (corner - 8).to_string()).join(" "));
        }
    }
    text
}

fn box_distance(point: [f64; 3], (low, high): ([f64; 3], [f64; 3])) -> f64 {
    let gaps = [0, 1, 2].map(|axis| (low[axis] - point[axis]).max(point[axis] - high[axis]));
    gaps.iter().map(|gap| gap.max(0.0).powi(2)).sum::<f64>().sqrt() + gaps.into_iter().fold(f64::MIN, f64::max).min(0.0)
}

const BOX: ([f64; 3], [f64; 3]) = ([100.0, -10.0, 0.0], [140.0, 10.0, 30.0]);

/// The teacher's own samples, in its units.
fn samples(mesh: &str) -> Vec<([f64; 3], f64)> {
    let folder = Folder::sketch(r#"learn(sdf(mesh("m.obj")), #{ slices: 1 });"#, &[("m.obj", mesh)]);
    folder.run("capture s --out c.npz").ok();
    let mut archive = zip::ZipArchive::new(std::io::Cursor::new(folder.read("c.npz"))).unwrap();
    let mut member = |name: &str| {
        let mut bytes = Vec::new();
        std::io::Read::read_to_end(&mut archive.by_name(name).unwrap(), &mut bytes).unwrap();
        bytes
    };
    let scaling = serde_json::from_slice::<Value>(&member("capture.json")).unwrap()["scaling"].take();
    let unscaled = |axis: &Value, value: f64| number(axis, "offset") + number(axis, "scale") * value;
    let row = |row: &[f64]| {
        ([0, 1, 2].map(|n| unscaled(&scaling["inputs"][n], row[n])), unscaled(&scaling["outputs"][0], row[3]))
    };
    Array::parse(&member("training.npy")).values.chunks(5).map(row).collect()
}

#[test]
fn distances_are_exact_and_mostly_near_the_surface() {
    need!("vulkan");
    // A row of boxes gives the tree several levels.
    let row: Vec<_> = (0..9)
        .map(|n| ([100.0 + 5.0 * f64::from(n), -10.0, 0.0], [103.0 + 5.0 * f64::from(n), f64::from(n), 30.0]))
        .collect();
    for is_inside_out in [false, true] {
        let samples = samples(&boxes(&row, 6, is_inside_out));
        for &(point, found) in &samples {
            let wanted = row.iter().map(|&one| box_distance(point, one)).fold(f64::MAX, f64::min);
            assert!((found - wanted).abs() < 1e-3, "{found} at {point:?}, not {wanted}");
        }
        let near = samples.iter().filter(|(_, distance)| distance.abs() < 0.5).count() as f64 / samples.len() as f64;
        assert!((0.6..0.9).contains(&near), "{near}");
    }
}

#[test]
fn the_sign_survives_a_hole_and_parts_that_cross() {
    need!("vulkan");
    let crossing = [BOX, ([110.0, 0.0, 10.0], [120.0, 25.0, 20.0])];
    for (parts, faces) in [(&crossing[..], 6), (&crossing[..1], 5)] {
        for (point, found) in samples(&boxes(parts, faces, false)) {
            let wanted = parts.iter().map(|&one| box_distance(point, one)).fold(f64::MAX, f64::min);
            let is_at_hole = faces == 5 && point[0] > 137.0;
            assert!(
                is_at_hole || wanted.abs() < 0.01 || (found <= 0.0) == (wanted < 0.0),
                "{found} at {point:?}, not {wanted}"
            );
        }
    }
}

#[test]
fn a_lone_mesh_becomes_a_field_that_is_safe_to_march_from_anywhere() {
    need!("vulkan");
    let folder = Folder::new();
    folder.write("box.obj", boxes(&[BOX], 6, false));
    let done = folder.learn("box.obj --steps 1200 --batch 1024 --budget 2KiB --picture views.png");
    assert!(number(&done, "iou") > 0.98 && number(&done, "surface_error") < 0.15, "{done}");
    assert_below(
        folder
            .errors("fit", &points(500, [99.0, -11.0, -1.0], [141.0, 11.0, 31.0]), |point| [box_distance(point, BOX)]),
        [0.6],
    );
    let far = points(500, [0.0, -100.0, -100.0], [240.0, 100.0, 130.0]);
    for (&point, found) in far.iter().zip(folder.values("fit --backend cpu", &far)) {
        let wanted = box_distance(point, BOX);
        assert!(
            wanted < 3.0 || (0.6 * wanted..wanted + 0.5).contains(&found[0]),
            "{found:?} at {point:?}, not {wanted}"
        );
    }
    // Both views have the lit shape in the middle, and the same backdrop around it.
    let views = image::open(folder.path("views.png")).unwrap().into_rgb8();
    for left in [6, 44] {
        let [middle, corner] = [(16, 9), (1, 1)].map(|(x, y)| views.get_pixel(left + x, 22 + y).0);
        assert!(middle[0] > middle[2] && corner[0] < corner[2], "{middle:?} {corner:?}");
    }

    let body = "vec4(shape(vec3(120, 9, 15)), shape(vec3(120, 60, 15)), shape_gradient(vec3(120, 10, 15)).xy)";
    folder.copy_in(&folder.path("fit"), "s/fit");
    folder.write("s/a.frag", fragment("", body));
    folder.write("s/sketch.rhai", r#"let fit = frozen("fit"); draw(target("out", #{ size: [1, 1] }), #{ fragment: "a.frag", fits: #{ shape: fit } });"#);
    let wanted = folder.values("fit --backend cpu", &[[120.0, 9.0, 15.0], [120.0, 60.0, 15.0]]).concat();
    assert_near(&folder.render("").values, &[wanted[0], wanted[1], 0.0, 1.0], 0.1);
}

#[test]
fn a_distance_function_is_learned_near_its_surface_whether_or_not_it_is_declared_one() {
    need!("vulkan");
    let torus = "float map(vec3 p) { return length(vec2(length(p.xz) - 0.5, p.y)) - 0.1; }";
    let surface: Vec<[f64; 3]> = points(300, [0.0; 2], [std::f64::consts::TAU; 2])
        .into_iter()
        .map(|[around, tube]| {
            [(0.5 + 0.1 * tube.cos()) * around.cos(), 0.1 * tube.sin(), (0.5 + 0.1 * tube.cos()) * around.sin()]
        })
        .collect();
    for (teacher, is_told) in [(r#"sdf(function("f.glsl", "map"))"#, false), (r#"function("f.glsl", "map")"#, true)] {
        let folder =
            Folder::sketch(&format!("learn({teacher}, #{{ domain: #{{ p: [-1, 1] }} }});"), &[("f.glsl", torus)]);
        let run = folder.run("learn s --out fit --steps 1200 --batch 1024 --budget 2KiB --size 64x36").ok();
        assert_eq!(format!("{}{}", run.stdout, run.stderr).contains("is a distance field"), is_told);
        assert_below(folder.errors("fit", &surface, |_| [0.0]), [0.002]);
    }
}

/// An old lavapipe stops a shader after 65,535 turns of all its loops, which a march through a looped network can reach.
#[test]
fn the_starters_fit_can_be_marched() {
    need!("vulkan");
    let picture = Folder::starter("shape").render("--size 64x36 --target learned");
    assert!(picture.values.iter().all(|value| value.is_finite()) && picture.pixel(0, 0)[3] == 1.0);
}
