//! Fingerprints: hashes that stand in for values.

use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher, Hash};

/// A hash by which two values can be compared without keeping them. It is stable only within one process.
pub fn fingerprint(value: impl Hash) -> u64 {
    BuildHasherDefault::<DefaultHasher>::default().hash_one(value)
}
