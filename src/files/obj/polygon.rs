//! Cuts a face into triangles.

use earcut::Earcut;
use glam::Vec3;

/// Cutting off ears takes quadratic time, and worse for a face that crosses itself.
const MOST_CONCAVE_CORNERS: usize = 20_000;

/// Its length is twice the face's area. A face that is not flat gets its mean normal.
pub fn normal(corners: &[Vec3]) -> Vec3 {
    corners.windows(2).map(|pair| (pair[0] - corners[0]).cross(pair[1] - corners[0])).sum()
}

/// Whether a fan from the first corner covers the face and nothing else.
fn can_fan(corners: &[Vec3], normal: Vec3) -> bool {
    // Rounding must not make corners in a straight line count as a notch.
    let least = -1e-6 * normal.length_squared();
    corners.windows(2).all(|pair| (pair[0] - corners[0]).cross(pair[1] - corners[0]).dot(normal) >= least)
}

/// Gives `add` each triangle, by its places in `corners` and with the face's winding.
pub fn triangulate(corners: &[Vec3], mut add: impl FnMut([usize; 3])) -> Result<(), String> {
    let normal = normal(corners);
    let Some(axis) = normal.try_normalize().filter(|_| !can_fan(corners, normal)) else {
        (2..corners.len()).for_each(|last| add([0, last - 1, last]));
        return Ok(());
    };
    if corners.len() > MOST_CONCAVE_CORNERS {
        return Err(format!("a concave face may have at most {MOST_CONCAVE_CORNERS} corners, so this one is left out"));
    }
    let (across, up) = axis.any_orthonormal_pair();
    let flat = corners.iter().map(|&corner| [across, up].map(|axis| f64::from(axis.dot(corner - corners[0]))));
    let mut places = Vec::<usize>::new();
    Earcut::new().earcut(flat, &[], &mut places);
    for &[a, b, c] in places.as_chunks().0 {
        let is_reversed = (corners[b] - corners[a]).cross(corners[c] - corners[a]).dot(normal) < 0.0;
        add(if is_reversed { [a, c, b] } else { [a, b, c] });
    }
    Ok(())
}
