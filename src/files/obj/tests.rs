use std::sync::Arc;

use glam::Vec3;
use proptest::prelude::*;

use crate::files::Files;
use crate::files::tests::{assert_near, assert_says, encoded, read_first};
use crate::plan::{Alpha, Mesh, Primitive, Topology, Wrap, face_normal};
use crate::properties::mangled;

const SQUARE: &str = "v 0 0 0\nv 1 0 0\nv 1 1 0\nv 0 1 0\n";
/// Two slopes that meet at x = 0, where the vertices 2 and 3 are.
const ROOF: &str = "v -1 -1 0\nv 0 -1 0.75\nv 0 1 0.75\nv -1 1 0\nv 1 -1 0\nv 1 1 0\nvt 0 0\n";
const MTL: &str =
    "newmtl a\nKd xyz 0.5\nd -halo 0.5\nmap_Kd -s 2 -o 1 2 3 -clamp on my a.png -mm 0 1\nbump -bm 2 b.png\n";

fn load(obj: &str, others: &[(&str, &[u8])]) -> (Arc<Mesh>, String) {
    let (mesh, warnings) = read_first(&[&[("m.obj", obj.as_bytes())], others].concat(), Files::mesh);
    (mesh.unwrap(), warnings)
}

/// The first primitive of a file that deserves no warning.
#[track_caller]
fn clean(obj: &str, others: &[(&str, &[u8])]) -> Primitive {
    let (mesh, warnings) = load(obj, others);
    assert_eq!(warnings, "");
    mesh.primitives[0].clone()
}

fn positions(part: &Primitive) -> Vec<[f32; 3]> {
    part.indices.iter().map(|&index| part.vertices[index as usize].position).collect()
}

#[test]
fn every_spelling_of_a_square_gives_the_same_triangles() {
    let wanted = positions(&clean(&format!("{SQUARE}f 1 2 3 4"), &[]));
    assert_eq!(wanted.len(), 6);
    for text in [
        format!("{SQUARE}f 1 2 3 4 # quad"),
        format!("{SQUARE}f 1 2 3 4#quad"),
        format!("{SQUARE}  F\t-4 -3 \\\n -2 -1 \n"),
        format!("f +1 2 3 4\n{SQUARE}"),
        format!("# C:\\models\\\n{SQUARE}vt 0.5\nvn 0 0 0\ng\nusemtl\nusemtl (null)\nfo 1/1/1 2// 3//1 4/1"),
        "v 0 0\nv 1. 0 0 0.5\nv +1,0 .1e1 0\nv 0 1.0D0 -0 # up\nf 1 2 3 4".into(),
    ] {
        assert_eq!(positions(&clean(&text, &[])), wanted, "{text}");
    }
}

#[test]
fn a_concave_face_keeps_its_area_and_winding_from_any_first_corner_in_any_plane() {
    let outline = [[0, 0], [3, 0], [3, 3], [2, 3], [2, 1], [1, 1], [1, 3], [0, 3]];
    for [across, up] in [[Vec3::X, Vec3::Y], [Vec3::Y, Vec3::X], [Vec3::new(0.6, 0.0, 0.8), Vec3::NEG_Y]] {
        let points = outline.map(|[x, y]| across * x as f32 + up * y as f32);
        let vertices: String = points.iter().map(|point| format!("v {} {} {}\n", point.x, point.y, point.z)).collect();
        for first in 0..8 {
            let face: String = (0..8).map(|corner| format!(" {}", (first + corner) % 8 + 1)).collect();
            let corners = positions(&clean(&format!("{vertices}f{face}"), &[]));
            let areas: Vec<f32> = corners
                .as_chunks()
                .0
                .iter()
                .map(|&triangle| face_normal(triangle).dot(across.cross(up)) / 2.0)
                .collect();
            assert!(areas.iter().all(|&area| area > -1e-5), "{areas:?}");
            assert_near(&[areas.iter().sum()], &[7.0]);
        }
    }
}

#[test]
fn smoothing_groups_decide_the_normals_at_a_ridge() {
    for (first, second, is_smooth) in [
        ("", "", false),
        ("s off", "", false),
        ("s 0", "", false),
        ("s 1", "s 2", false),
        ("s 1", "s off", false),
        ("", "s 1", false),
        ("s 1", "", true),
        ("s on", "usemtl default\ng other", true),
    ] {
        for uv in ["", "/1"] {
            let faces = format!("{first}\nf 1{uv} 2{uv} 3{uv} 4{uv}\n{second}\nf 2{uv} 5{uv} 6{uv} 3{uv}");
            let left = clean(&format!("{ROOF}{faces}"), &[]);
            // The faces' triangles weigh unevenly at one end of the ridge, so its two ends are averaged.
            let ridge = [1, 2].map(|corner| left.vertices[left.indices[corner] as usize].normal[0]);
            assert_near(&[(ridge[0] + ridge[1]) / 2.0], &[if is_smooth { 0.0 } else { -0.6 }]);
        }
    }
}

#[test]
fn a_gentle_ridge_is_smooth_in_a_file_that_states_no_smoothing() {
    let roof = clean(&format!("{}f 1 2 3 4\nf 2 5 6 3", ROOF.replace("0.75", "0.1")), &[]);
    assert_eq!(roof.vertices.len(), 6);
    assert!(roof.vertices[1].normal[0].abs() < 0.05);
}

#[test]
fn lines_points_and_point_clouds_are_kept() {
    let (mesh, _) = load(&format!("{SQUARE}f 1 2 3\nl 1 2 4\np 3 4"), &[]);
    let found: Vec<_> = mesh.primitives.iter().map(|part| (part.topology, part.count())).collect();
    assert_eq!(found, [(Topology::Triangles, 1), (Topology::Lines, 2), (Topology::Points, 2)]);
    let cloud = clean("v 0 0 0 255 0 51\nv 1 0 0\nvn 1 0 0\nvn 0 1 0", &[]);
    assert_eq!((cloud.topology, cloud.vertices[1].normal), (Topology::Points, [0.0, 1.0, 0.0]));
    assert_eq!([cloud.vertices[0].color, cloud.vertices[1].color], [[1.0, 0.0, 0.2, 1.0], [1.0; 4]]);
}

#[test]
fn vertex_colours_come_in_any_range_or_as_polypaint() {
    for (text, wanted) in [
        ("v 0 0 0 1 1 1\nv 1 0 0 2 2 2 51", [[1.0 / 255.0, 1.0], [2.0 / 255.0, 0.2]]),
        ("v 0 0 0 127.5 0 0\nv 1 0 0", [[0.5, 1.0], [1.0, 1.0]]),
        ("v 0 0 0 1.5 0 0\nv 1 0 0 1 1 1", [[1.5, 1.0], [1.0, 1.0]]),
        ("v 0 0 0\nv 1 0 0\n#MRGB 00330000\r\n#MRGB ffff0000", [[0.2, 1.0], [1.0, 1.0]]),
    ] {
        let cloud = clean(text, &[]);
        let red_and_alpha: Vec<f32> = cloud.vertices.iter().flat_map(|one| [one.color[0], one.color[3]]).collect();
        assert_near(&red_and_alpha, wanted.as_flattened());
    }
}

#[test]
fn an_odd_line_costs_only_what_depends_on_it_and_is_named() {
    let text = format!(
        "v 1 1.#QNAN 0\n{SQUARE}f 1 2 3\nf 2 3 9\nf 2 3 0\nf 2 x 4\nf 2 3\ncurv 0 1 2 3\nlod 5\nvn up\nf 2/7 3//1 4\nusemtl red\nf 3 4 5"
    );
    let (mesh, warnings) = load(&text, &[]);
    assert_eq!(positions(&mesh.primitives[0]), [[0.0; 3], [1.0, 0.0, 0.0], [1.0, 1.0, 0.0]]);
    assert_eq!(mesh.primitives.iter().map(Primitive::count).sum::<usize>(), 2);
    assert_says(
        &warnings,
        &[
            ":1:1: warning: `v` needs",
            ":7:1: warning: this names a vertex that the file does not have, so it is left out (2 times in all)",
            ":9:1: warning: a corner must be",
            ":10:1: warning: this has too few corners",
            ":11:1: warning: free-form",
            ":12:1: warning: Pupil does not read the statement `lod`",
            ":13:1: warning: `vn` needs",
            ":14:1: warning: this names a `vt` or `vn`",
            ":15:1: warning: there are other faults",
        ],
    );
}

#[test]
fn a_materials_colour_has_all_its_forms() {
    for (statements, wanted) in [
        ("Kd 0.5\nKs 0.5\nNs 10\nillum 2\nKe 0 0 0", [0.5, 0.5, 0.5, 1.0]),
        ("\tkD 1 0,5 0 # orange\nTr 0.25", [1.0, 0.5, 0.0, 0.75]),
        ("Kd xyz 0.9505 1 1.089\nd 0.5\nTr 0.25", [1.0, 1.0, 1.0, 0.5]),
        ("Kd 0 0 0\nTr 1", [0.0, 0.0, 0.0, 1.0]),
        ("Kd 0 0 0\nmap_Kd a.png", [1.0; 4]),
        ("Ks C:\\maps\\\nKd 1 \\\n0 0", [1.0, 0.0, 0.0, 1.0]),
    ] {
        let mtl = format!("newmtl Material #1\nKd 0 0 1\nnewmtl Material #2\n{statements}");
        let others: [(&str, &[u8]); 2] = [("m.mtl", mtl.as_bytes()), ("a.png", &encoded("png", &[[255; 4]]))];
        let material = clean(&format!("mtllib m.mtl\n{SQUARE}usemtl material #2\nf 1 2 3"), &others).material;
        assert_near(&material.base_color, &wanted);
        assert_eq!(material.alpha == Alpha::Blend, wanted[3] < 1.0);
    }
}

#[test]
fn libraries_and_maps_are_found_as_exporters_name_them() {
    let picture = encoded("tga", &[[9, 8, 7, 255]]);
    for (libraries, map) in [
        ("my lib.mtl", "tex/my a.tga"),
        ("\"my lib.mtl\"", "tex/./my a.tga"),
        ("other.mtl MY\\ LIB.MTL", "TEX\\My A.TGA # comment"),
        ("C:\\Users\\me\\my lib.mtl", "-blendu on -s 1 1 1 \"D:/work/tex/my a.tga\""),
    ] {
        let mtl = format!("newmtl a\nmap_Kd {map}");
        let others: [(&str, &[u8]); 3] =
            [("my lib.mtl", mtl.as_bytes()), ("other.mtl", b""), ("tex/my a.tga", &picture)];
        let (mesh, _) = load(&format!("{SQUARE}usemtl a # first\nf 1 2 3\nmtllib {libraries}"), &others);
        assert_eq!(mesh.primitives[0].material.texture.as_ref().expect(map).bytes(), [9, 8, 7, 255]);
    }
    let others: [(&str, &[u8]); 2] = [("a.mtl", b"newmtl b\nKd 1 0 0"), ("b.mtl", b"newmtl b\nKd 0 1 0")];
    let first = clean(&format!("mtllib a.mtl b.mtl\n{SQUARE}usemtl b\nf 1 2 3"), &others);
    assert_eq!(first.material.base_color, [1.0, 0.0, 0.0, 1.0]);
}

#[test]
fn a_maps_options_move_its_coordinates_and_the_rest_is_named() {
    let obj = format!("mtllib m.mtl\n{SQUARE}vt 0.5 0.25\nusemtl a\nf 1/1 2/1 3/1");
    let (mesh, warnings) = load(&obj, &[("m.mtl", MTL.as_bytes()), ("my a.png", &encoded("png", &[[255; 4]]))]);
    let part = &mesh.primitives[0];
    assert_eq!((part.vertices[0].uv, part.material.sampling.wraps), ([2.0, 1.0 - 2.25], [Wrap::Clamp; 2]));
    assert!(warnings.ends_with("warning: left out: the materials' `d -halo`, the materials' `bump`"), "{warnings}");
    let (_, warnings) = load(&obj, &[("m.mtl", b"Kd 1\nnewmtl a\nKd spectral sun.rfl\nmap_Kd -mm 0.5 1 gone.png")]);
    assert_says(
        &warnings,
        &["m.mtl:1:1", "m.mtl:3:1: warning: `Kd` needs", "m.mtl:4:1", "gone.png: file not found", "`-mm`"],
    );
    assert_says(&load(&obj, &[]).1, &["m.obj:1:1", "m.mtl: file not found; its materials are white"]);
    assert_says(&load(&obj, &[("m.mtl", b"")]).1, &["m.obj:7:1: warning: no material library defines `a`"]);
}

proptest! {
    #![proptest_config(crate::properties::seeded())]

    #[test]
    fn a_damaged_library_never_costs_the_mesh(mtl in mangled(MTL)) {
        let (mesh, _) = load(&format!("mtllib m.mtl\n{SQUARE}usemtl a\nf 1 2 3 4"), &[("m.mtl", mtl.as_bytes())]);
        prop_assert_eq!(mesh.primitives[0].count(), 2);
    }
}
