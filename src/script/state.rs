//! The state that a script's functions and callbacks share.

use std::collections::HashMap;
use std::path::PathBuf;
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use rhai::{FnPtr, NativeCallContext};

use super::cache::Cache;
use crate::diagnostic::{Diagnostic, Site, SourceFile};
use crate::files::Files;
use crate::plan::{Params, Plan};

pub struct State {
    pub files: Arc<Files>,
    pub plan: Mutex<Plan>,
    /// `None` once the load is over and nothing more may be declared.
    pub callbacks: Mutex<Option<Vec<Callback>>>,
    pub sources: Mutex<HashMap<PathBuf, Arc<SourceFile>>>,
    pub cache: Mutex<Cache>,
    pub printed: Mutex<Vec<String>>,
    pub main: Arc<SourceFile>,
    /// The signature of each script function, for the error about a call that matches none.
    pub signatures: Vec<&'static str>,
}

pub struct Callback {
    pub function: FnPtr,
    /// Keeps the imports and constants that the script had when it handed the callback over.
    #[expect(deprecated, reason = "Rhai marks its advanced interfaces so")]
    pub context: rhai::NativeCallContextStore,
    pub site: Site,
    pub backoff: Mutex<Option<Backoff>>,
}

/// After a slow failure, the callback is skipped and its error repeated for `length`, or until a param changes.
pub struct Backoff {
    pub error: Diagnostic,
    pub params: Params,
    pub began: Instant,
    pub length: Duration,
}

impl Callback {
    pub fn new(function: FnPtr, context: &NativeCallContext, site: Site) -> Self {
        #[expect(deprecated, reason = "Rhai marks its advanced interfaces so")]
        let context = context.store_data();
        Self { function, context, site, backoff: Mutex::default() }
    }
}
