//! Launch geometry: blocks of threads, grids of groups, and domains of elements.

use super::Value;
use super::limits::DeviceLimits;

pub type Triple = [u32; 3];

/// One to three positive whole numbers. The rest are 1.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Dimensions {
    pub sizes: Triple,
    /// How many were given.
    pub rank: usize,
}

impl Dimensions {
    pub fn new(given: &[u32]) -> Self {
        Self { sizes: std::array::from_fn(|axis| given.get(axis).copied().unwrap_or(1)), rank: given.len() }
    }

    pub fn parse(key: &str, value: &Value) -> Result<Self, String> {
        let items = match value {
            Value::List(items) => items.as_slice(),
            single => std::slice::from_ref(single),
        };
        if !(1..=3).contains(&items.len()) {
            return Err(format!("`{key}` takes 1 to 3 components, not {}", items.len()));
        }
        let sizes: Result<Vec<u32>, String> = items.iter().map(|item| item.integer(1, u32::MAX)).collect();
        sizes.map(|sizes| Self::new(&sizes)).map_err(|why| format!("`{key}`: {why}"))
    }

    /// The block for a shader that states none.
    pub fn default_block(self, limits: &DeviceLimits) -> Triple {
        let threads = limits.block_threads.min(256);
        if self.rank == 1 { [threads.min(limits.block[0]), 1, 1] } else { [16, threads / 16, 1] }
    }
}

/// The fewest groups that cover `domain`.
pub fn groups_over(domain: Triple, block: Triple) -> Triple {
    std::array::from_fn(|axis| domain[axis].div_ceil(block[axis]))
}

pub fn show(triple: Triple) -> String {
    format!("[{}, {}, {}]", triple[0], triple[1], triple[2])
}

pub fn check_block(block: Triple, limits: &DeviceLimits) -> Result<(), String> {
    let threads = block.iter().fold(1_u64, |all, &side| all.saturating_mul(side.into()));
    if threads == 0 {
        return Err(format!("`block` {} has no threads; each component must be at least 1", show(block)));
    }
    if threads > limits.block_threads.into() {
        let limit = limits.block_threads;
        return Err(format!("`block` {} has {threads} threads; the device's limit is {limit}", show(block)));
    }
    within("`block`", block, limits.block)
}

/// `key` is the option that the grid came from.
pub fn check_grid(key: &str, grid: Triple, limits: &DeviceLimits) -> Result<(), String> {
    within(&if key == "grid" { "`grid`".into() } else { format!("the grid for `{key}`") }, grid, limits.grid)
}

fn within(what: &str, triple: Triple, limit: Triple) -> Result<(), String> {
    if triple.iter().zip(limit).any(|(&side, most)| side > most) {
        return Err(format!("{what} {} is past the device's limit of {}", show(triple), show(limit)));
    }
    Ok(())
}

/// Whether `grid` is the number of elements, on an axis where a group has several threads.
pub fn counts_threads(grid: Triple, block: Triple, domain: Triple) -> bool {
    (0..3).any(|axis| block[axis] > 1 && domain[axis] > 1 && grid[axis] == domain[axis])
}

/// The grid that would write all of `domain`, given that `grid` wrote up to `reached`.
/// Scaling what was seen also serves kernels in which a thread writes several elements.
pub fn covering_grid(grid: Triple, domain: Triple, reached: Triple) -> Triple {
    std::array::from_fn(|axis| {
        let wanted = u64::from(grid[axis]) * u64::from(domain[axis]);
        u32::try_from(wanted.div_ceil(reached[axis].max(1).into())).unwrap_or(u32::MAX)
    })
}

#[cfg(test)]
mod tests {
    use super::*;
    use proptest::prelude::*;

    proptest! {
        #![proptest_config(crate::properties::seeded())]

        #[test]
        fn a_derived_grid_covers_the_domain_with_no_group_to_spare(
            domain in [1..u32::MAX, 1..70_000_u32, 1..300_u32], block in [1..1025_u32, 1..1025_u32, 1..65_u32],
        ) {
            let grid = groups_over(domain, block);
            for axis in 0..3 {
                let groups = u64::from(grid[axis]);
                let side = u64::from(block[axis]);
                prop_assert!(groups * side >= domain[axis].into() && (groups - 1) * side < domain[axis].into());
            }
        }

        #[test]
        fn the_suggested_grid_is_the_derived_one(width in 2..5000_u32, block in 1..64_u32, short in 1..40_u32) {
            let needed = width.div_ceil(block);
            prop_assume!(needed > short);
            let grid = needed - short;
            prop_assert_eq!(covering_grid([grid, 1, 1], [width, 9, 1], [grid * block, 9, 1]), [needed, 1, 1]);
        }

        #[test]
        fn lists_parse_only_when_short_positive_and_whole(numbers in prop::collection::vec(-4..40_i32, 0..6)) {
            let halves: Vec<f64> = numbers.iter().map(|&n| f64::from(n) / 2.0).collect();
            let good = (1..=3).contains(&halves.len()) && numbers.iter().all(|&n| n > 0 && n % 2 == 0);
            match Dimensions::parse("grid", &Value::vector(halves.clone())) {
                Ok(parsed) => {
                    prop_assert!(good);
                    prop_assert_eq!(parsed.sizes.map(f64::from).to_vec(), [halves, vec![1.0; 2]].concat()[..3].to_vec());
                }
                Err(why) => prop_assert!(!good && why.contains("`grid`")),
            }
        }

        #[test]
        fn the_default_block_fits_every_device(rank in 1..4_usize) {
            for limits in [DeviceLimits::GUARANTEED, DeviceLimits::GENEROUS] {
                prop_assert!(check_block(Dimensions::new(&[7, 7, 7][..rank]).default_block(&limits), &limits).is_ok());
            }
        }
    }
}
