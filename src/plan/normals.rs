//! Normals for meshes that bring none.

use foldhash::{HashMap, HashMapExt};
use glam::Vec3;

/// Its length is twice the triangle's area.
pub fn face_normal(corners: [[f32; 3]; 3]) -> Vec3 {
    let [a, b, c] = corners.map(Vec3::from);
    (b - a).cross(c - a)
}

/// Whether a surface's `own` normal is too far from the mean of those `around` it to be smoothed.
fn is_crease(own: Vec3, around: Vec3) -> bool {
    own != Vec3::ZERO && own.dot(around) < 0.9
}

/// Area-weighted normals. Vertices at one position share theirs, so that a UV seam does not show in the shading.
pub fn smooth_normals(positions: &[[f32; 3]], indices: &[u32]) -> Vec<[f32; 3]> {
    let mut first_at = HashMap::new();
    let shared: Vec<usize> =
        positions.iter().enumerate().map(|(n, at)| *first_at.entry(at.map(f32::to_bits)).or_insert(n)).collect();
    let mut sums = vec![Vec3::ZERO; positions.len()];
    let mut own = vec![Vec3::ZERO; positions.len()];
    for triangle in indices.as_chunks::<3>().0 {
        let face = face_normal(triangle.map(|index| positions[index as usize]));
        for &index in triangle {
            sums[shared[index as usize]] += face;
            own[index as usize] += face;
        }
    }
    let normal = |(own, &at): (&Vec3, &usize)| {
        let own = own.normalize_or_zero();
        let around = sums[at].normalize_or_zero();
        // Vertices kept apart at a real crease, such as a cube's corner, stay sharp.
        if is_crease(own, around) { own } else { around.normalize_or(Vec3::Z) }.into()
    };
    own.iter().zip(&shared).map(normal).collect()
}

/// A normal for each index: the face's own at a vertex where any face makes a crease, and elsewhere a smooth one.
/// `None` if there is no crease, so that `smooth_normals` serve.
pub fn creased_normals(positions: &[[f32; 3]], indices: &[u32], smooth: &[[f32; 3]]) -> Option<Vec<[f32; 3]>> {
    let faces = || {
        let of_triangle = |triangle: &[u32; 3]| face_normal(triangle.map(|index| positions[index as usize]));
        indices.as_chunks().0.iter().flat_map(move |triangle| [of_triangle(triangle).normalize_or_zero(); 3])
    };
    let mut is_sharp = vec![false; positions.len()];
    for (&index, face) in indices.iter().zip(faces()) {
        is_sharp[index as usize] |= is_crease(face, smooth[index as usize].into());
    }
    let normal = |(&index, face): (&u32, Vec3)| {
        if is_sharp[index as usize] && face != Vec3::ZERO { face.into() } else { smooth[index as usize] }
    };
    is_sharp.contains(&true).then(|| indices.iter().zip(faces()).map(normal).collect())
}
