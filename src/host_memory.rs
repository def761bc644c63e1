//! How much memory this process can have. Only Linux tells it so simply; elsewhere nothing is known.

use std::path::Path;

/// Address space that is left to the driver's compiler and to new threads, which crash where they find none.
const RESERVE_BYTES: u64 = 512 << 20;

/// The bytes that `ulimit -v` and `ulimit -d` still allow, less a reserve. `None` where neither is set.
pub fn address_space_left() -> Option<u64> {
    let limits = read("/proc/self/limits")?;
    let left_under = |limit: &str, used: &str| {
        let limit = number_after(&limits, limit)?;
        let used = number_after(&read("/proc/self/status")?, used)? << 10;
        Some(limit.saturating_sub(used))
    };
    let lefts = [left_under("Max address space", "VmSize:"), left_under("Max data size", "VmData:")];
    let left = lefts.into_iter().flatten().min()?;
    Some(left - RESERVE_BYTES.min(left / 2))
}

/// The machine's memory and swap, or less where a container's control group says so.
pub fn physical_bytes() -> Option<u64> {
    let machine = read("/proc/meminfo")?;
    let kibibytes = number_after(&machine, "MemTotal:")? + number_after(&machine, "SwapTotal:").unwrap_or(0);
    Some(control_group_limit().unwrap_or(u64::MAX).min(kibibytes << 10))
}

/// A limit on any group above this process's own holds for it too.
fn control_group_limit() -> Option<u64> {
    let groups = read("/proc/self/cgroup")?;
    let own = groups.lines().find_map(|line| line.strip_prefix("0::/"))?;
    let limit_of = |group: &Path| read(Path::new("/sys/fs/cgroup").join(group).join("memory.max"))?.trim().parse().ok();
    Path::new(own).ancestors().filter_map(limit_of).min()
}

fn read(path: impl AsRef<Path>) -> Option<String> {
    std::fs::read_to_string(path).ok()
}

/// `None` where `label` is missing, or is followed by a word such as `unlimited`.
pub fn number_after(text: &str, label: &str) -> Option<u64> {
    let (_, rest) = text.split_once(label)?;
    rest.split_whitespace().next()?.parse().ok()
}
