//! What a learner needs from the sketch's files: its own loss or optimizer, and the digest of its teacher.

use std::sync::Arc;

use super::{Loaded, Loading, Sketch};
use crate::diagnostic::{Diagnostic, Result, SourceFile};
use crate::files::sha256;
use crate::fit::Origin;
use crate::network::Network;
use crate::network::glsl::Custom;
use crate::plan::{Backend, Domain, Extent, Learn, Pass, Training};
use crate::shader::{Glsl, Stage};

pub struct Teaching {
    pub network: Network,
    pub training: Training,
    pub domain: Domain,
    pub custom: Option<Custom>,
    pub origin: Origin,
}

/// Each function that `custom` may define, and a call that checks its signature.
const HOOKS: [(&str, &str, &str); 3] = [
    ("loss", "float loss(vec3 predicted, vec3 wanted)", "float a = loss(vec3(0), vec3(0));"),
    ("loss_gradient", "vec3 loss_gradient(vec3 predicted, vec3 wanted)", "vec3 b = loss_gradient(vec3(0), vec3(0));"),
    (
        "optimize",
        "float optimize(float weight, float gradient, inout vec2 moments, float rate, float step)",
        "vec2 m; float c = optimize(0.0, 0.0, m, 0.0, 0.0);",
    ),
];

impl Loading<'_> {
    pub(super) fn teaching(&mut self, pass: &Pass, learn: &Learn) -> Result<Teaching> {
        let site = pass.site.key("custom");
        let custom = match &learn.custom {
            Some(_) if learn.backend == Backend::Cpu => {
                return Err(site.error("`custom` is GLSL, so the `cpu` back end cannot run it"));
            }
            Some(path) => Some(
                self.files.source(path).and_then(|source| self.custom(source)).map_err(|error| error.or_at(&site))?,
            ),
            None => None,
        };
        let mut training = learn.training();
        // A small teacher has no use for a large pool.
        if let Extent::Fixed([width, height]) = self.plan.targets[learn.teacher].extent {
            training.per_slice = training.per_slice.min((4 * width * height).max(1024));
        }
        let origin = Origin { digest: String::new(), note: learn.note.clone() };
        Ok(Teaching {
            network: Network::new(learn.architecture()),
            training,
            domain: learn.domain.clone(),
            custom,
            origin,
        })
    }

    fn custom(&mut self, source: Arc<SourceFile>) -> Result<Custom> {
        let mut glsl = Glsl::new(source, Stage::Compute, Some(self.files));
        let expanded = glsl.preprocess(self.compiler)?;
        let code: String =
            expanded.lines().filter(|line| !line.trim_start().starts_with('#')).flat_map(|line| [line, "\n"]).collect();
        glsl.epilogue = "void main() {}".into();
        let module = self.compile(&glsl)?;
        if !module.interface().slots.is_empty() {
            return Err(Diagnostic::in_file(&glsl.source.path, "this file may declare no uniforms or buffers"));
        }
        let mut defined = [false; 3];
        for ((name, signature, call), defined) in HOOKS.iter().zip(&mut defined) {
            let words: Vec<&str> =
                code.split(|c: char| c.is_whitespace() || c == '(').filter(|word| !word.is_empty()).collect();
            *defined =
                words.windows(3).any(|three| three[1] == *name && three[2] != "=" && signature.starts_with(three[0]));
            glsl.epilogue = format!("void main() {{ {call} }}");
            if *defined && glsl.compile(self.compiler).is_err() {
                return Err(Diagnostic::in_file(&glsl.source.path, format!("`{name}` must be `{signature}`")));
            }
        }
        let [loss, loss_gradient, optimize] = defined;
        if !defined.contains(&true) {
            let wanted = crate::diagnostic::listed(HOOKS.map(|(_, signature, _)| signature));
            return Err(Diagnostic::in_file(&glsl.source.path, format!("define at least one of {wanted}")));
        }
        Ok(Custom { code, loss, loss_gradient, optimize })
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
