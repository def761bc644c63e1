//! Fingerprints: hashes that stand in for values.

use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher, Hash};

/// A hash by which two values can be compared without keeping them. It is stable only within one process.
pub fn fingerprint(value: impl Hash) -> u64 {
    BuildHasherDefault::<DefaultHasher>::default().hash_one(value)
}

/// The same for megabytes, with a much faster hash for the `bytes`.
pub fn fingerprint_of_bytes(value: impl Hash, bytes: &[u8]) -> u64 {
    fingerprint((value, foldhash::quality::FixedState::default().hash_one(bytes)))
}
