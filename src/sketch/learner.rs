//! What a learner needs from the sketch's files: its own loss or optimizer, and the digest of its teacher.

use super::{Hooks, Loaded, Loading, Sketch};
use crate::diagnostic::Result;
use crate::files::sha256;
use crate::fit::Origin;
use crate::nn::Model;
use crate::plan::{Backend, Domain, Extent, Learn, Pass, Training};

pub struct Teaching {
    pub model: Model,
    pub training: Training,
    pub domain: Domain,
    pub hooks: Option<Hooks>,
    pub origin: Origin,
}

impl Loading<'_> {
    pub(super) fn teaching(&mut self, pass: &Pass, learn: &Learn) -> Result<Teaching> {
        let site = pass.site.key("custom");
        let hooks = match &learn.custom {
            Some(_) if learn.backend == Backend::Cpu => {
                return Err(site.error("`custom` is GLSL, so the `cpu` back end cannot run it"));
            }
            Some(path) => Some(
                self.files
                    .source(path)
                    .and_then(|source| self.hooks(pass, source))
                    .map_err(|error| error.or_at(&site))?,
            ),
            None => None,
        };
        let mut training = learn.training();
        if let Extent::Fixed([width, height]) = self.plan.targets[learn.teacher].extent {
            training = training.for_pixels(width * height);
        }
        let origin = Origin { digest: String::new(), note: learn.note.clone() };
        Ok(Teaching {
            model: Model::of_picture(&learn.architecture()),
            training,
            domain: learn.domain.clone(),
            hooks,
            origin,
        })
    }
}

impl Sketch {
    /// The digest covers the content of every file that the load read. Names and line ends do not count.
    pub(super) fn digest_teachers(&mut self) {
        let mut digests: Vec<&str> = self.record.values().filter_map(|seen| seen.digest.as_deref()).collect();
        digests.sort_unstable();
        let digest = sha256(digests.concat().as_bytes());
        for pass in &mut self.passes {
            if let Loaded::Learn(teaching) = pass {
                teaching.origin.digest = digest.clone();
            }
        }
    }
}
