//! The decoded assets of one load. The next load reuses them, so that saving a shader does not decode them again.

use std::any::{Any, TypeId};
use std::collections::HashMap;
use std::path::PathBuf;
use std::sync::Arc;

use super::Record;
use crate::diagnostic::Diagnostic;

/// Images, sounds and meshes, by their path and their decoded type.
#[derive(Clone, Default)]
pub struct AssetCache(pub(super) HashMap<(PathBuf, TypeId), Asset>);

#[derive(Clone)]
pub(super) struct Asset {
    pub value: Arc<dyn Any + Send + Sync>,
    /// The files that it came from.
    pub record: Record,
    /// The host memory that it counts against the load's budget.
    pub bytes: u64,
    pub warnings: Vec<Diagnostic>,
}
