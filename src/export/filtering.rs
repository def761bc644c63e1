//! Decides which parts of a grid the texture unit may filter.
//!
//! Some units, such as lavapipe's, round what they filter to the 8 bits of the texture. A network can magnify that.

use super::probes::Probes;
use super::quantized::Part;
use crate::diagnostic::Result;
use crate::fit::Fit;
use crate::plan::Kind;
use crate::samples::hash;

/// The share of the outputs' range that a step of rounding in all filtered parts may cost. Lavapipe's costs up
/// to three quarters of that.
pub const USUAL_SHARE: f32 = 0.01;

/// Says for each part whether it is filtered. Those that the outputs depend on most are fetched instead.
pub fn choose(fit: &Fit, parts: &[Part], most_share: f32) -> Result<Vec<bool>> {
    let mut is_filtered = vec![false; parts.len()];
    // The unit's 8-bit fractions would show as steps in a distance field's normals.
    if parts.is_empty() || fit.signature().kind == Kind::Distance {
        return Ok(is_filtered);
    }
    let probes = Probes::new(fit, 2)?;
    let mut shares = Vec::new();
    for (n, part) in parts.iter().enumerate().filter(|(_, part)| !part.level.hashed) {
        let mut weights = fit.weights.clone();
        part.shift(&fit.model, &mut weights, hash(n as u32));
        shares.push((probes.difference(&probes.values_with(&weights)?).share, n));
    }
    shares.sort_by(|one, other| one.0.total_cmp(&other.0));
    let mut total: f32 = 0.0;
    for (share, n) in shares {
        total = total.hypot(share);
        is_filtered[n] = total <= most_share;
    }
    Ok(is_filtered)
}
