//! What the user asks to have loaded.

use std::path::{Path, PathBuf};

use crate::diagnostic::{Diagnostic, Result};
use crate::files::{self, AssetCache, Files};
use crate::plan::{Backend, Choices, Optimizer, Recipe};

pub const SCRIPT_NAME: &str = "sketch.rhai";

/// What to load, and what the command line puts in place of the script's choices.
#[derive(Clone, Debug, Default)]
pub struct Request {
    /// A folder, a script, a shader, a mesh or an image.
    pub path: PathBuf,
    /// The others of a set of images.
    pub more_images: Vec<PathBuf>,
    pub include_folders: Vec<PathBuf>,
    pub allows_cuda: bool,
    /// Add a learner if there is none.
    pub learn: bool,
    pub loop_seconds: Option<f64>,
    pub overrides: Overrides,
}

#[derive(Clone, Copy, Debug, Default)]
pub struct Overrides {
    pub recipe: Option<Recipe>,
    pub batch: Option<u32>,
    pub seed: Option<u32>,
    pub holdout: Option<f32>,
    pub backend: Option<Backend>,
    pub budget: Option<u64>,
    pub optimizer: Option<Optimizer>,
}

impl Overrides {
    pub fn apply(&self, choices: &mut Choices) {
        choices.recipe = self.recipe.unwrap_or(choices.recipe);
        choices.batch = self.batch.or(choices.batch);
        choices.budget = self.budget.or(choices.budget);
        choices.optimizer = self.optimizer.or(choices.optimizer);
        choices.seed = self.seed.or(choices.seed);
        choices.holdout = self.holdout.or(choices.holdout);
    }
}

impl Request {
    /// The script or shader that the load starts from. A folder that is missing for a moment is still a folder.
    pub fn entry(&self) -> PathBuf {
        let path = files::absolute(&self.path);
        let named_as_file = ["rhai", "frag", "glsl", "fs", "fsh"].contains(&files::extension(&path).as_str())
            || files::is_mesh(&path)
            || files::is_image(&path)
            || files::is_video(&path);
        if path.is_file() || named_as_file && !path.is_dir() { path } else { path.join(SCRIPT_NAME) }
    }

    pub fn folder(&self) -> PathBuf {
        self.entry().parent().map(Path::to_owned).unwrap_or_default()
    }

    /// What the sketch may read.
    pub fn files(&self) -> Files {
        Files::new(&self.folder(), &self.include_folders, AssetCache::default())
    }

    /// Where fits are saved. A link in a stranger's sketch must not send them elsewhere.
    pub fn fits_folder(&self) -> Result<PathBuf> {
        let fits = self.folder().join("fits");
        if fits.is_symlink() {
            let with_cure = |error: Diagnostic| format!("{}, or remove the link and save again", error.message);
            self.files().confine(&fits).map_err(|error| Diagnostic::in_file(&fits, with_cure(error)))?;
        }
        Ok(fits)
    }
}
