//! `watch`: finds its file in the sketch, and follows its line through saves.

use std::path::Path;
use std::sync::Arc;

use serde_json::json;
use similar::{Algorithm, DiffTag, capture_diff_slices};

use super::event::{Events, Reply};
use super::player::Player;
use crate::diagnostic::{Diagnostic, Result, SourceFile, bail, choices, listed, shown};
use crate::engine::inspection;
use crate::files::absolute;
use crate::sketch::{Sketch, WatchPoint};

/// How alike an edited line must be to what it was, from 0 to 1.
const LIKENESS: f64 = 0.4;

/// The watch that the user has asked for. It outlasts a save in which it does not compile.
#[derive(Default)]
pub struct Watcher(Option<WatchPoint>);

impl Watcher {
    pub fn start(
        &mut self,
        player: &mut Player,
        folder: &Path,
        file: &str,
        line: u32,
        expression: String,
    ) -> Result<Reply> {
        let source = find(player.running()?.sketch(), folder, file)?;
        let point = WatchPoint { source, line, expression };
        attach(player, &point)?;
        self.0 = Some(point);
        Ok(self.report(player))
    }

    pub fn stop(&mut self, player: &mut Player) -> Reply {
        player.engine.iter_mut().for_each(inspection::unwatch);
        self.0 = None;
        self.report(player)
    }

    pub fn report(&self, player: &Player) -> Reply {
        let Some(watch) = player.engine.as_ref().and_then(inspection::watched) else {
            let waiting =
                self.0.as_ref().map(|point| format!("the watch of {point} waits for a save in which it compiles"));
            return Reply::text(waiting.unwrap_or("nothing is watched".into())).with(json!({ "watch": null }));
        };
        let WatchPoint { source, line, expression } = &watch.point;
        let ty = watch.ty.name();
        let names: Vec<&str> = watch.passes.iter().map(|pass| pass.plan.passes[pass.index].name.as_str()).collect();
        let fields =
            json!({ "file": shown(&source.path), "line": line, "expression": expression, "type": ty, "passes": names });
        Reply::text(format!("watching {}, of type {ty}; `watch off` ends that", watch.point))
            .with(json!({ "watch": fields }))
    }

    /// Call this for each new engine.
    pub fn follow(&mut self, player: &mut Player, events: &Events) -> Result<()> {
        let Some((point, engine)) = self.0.as_mut().zip(player.engine.as_ref()) else { return Ok(()) };
        let source = engine.sketch().sources().into_iter().find(|source| source.path == point.source.path);
        let moved = source.and_then(|source| Some((moved_line(&point.source.text, point.line, &source.text)?, source)));
        let attached =
            moved.ok_or_else(|| Diagnostic::error(format!("{point}: the line is gone"))).and_then(|(line, source)| {
                *point = WatchPoint { source, line, ..point.clone() };
                attach(player, point)
            });
        match attached {
            Err(error) if !error.is_device_lost() => {
                events.problem(Diagnostic::warning(format!("the watch waits for the next save: {}", error.message)));
                Ok(())
            }
            outcome => outcome,
        }
    }
}

fn attach(player: &mut Player, point: &WatchPoint) -> Result<()> {
    let inputs = player.settled_inputs()?;
    let viewed = player.engine.as_ref().map(|engine| player.viewport.chosen(engine)).unwrap_or_default();
    inspection::watch(player.running()?, point.clone(), &viewed, &inputs)
}

/// By its path from the sketch's folder or from here, or by the end of its path.
fn find(sketch: &Sketch, folder: &Path, file: &str) -> Result<Arc<SourceFile>> {
    let sources = sketch.sources();
    let exact = [folder.join(file), file.into()]
        .into_iter()
        .find_map(|path| sources.iter().find(|source| source.path == absolute(&path)));
    let alike: Vec<&Arc<SourceFile>> = sources.iter().filter(|source| source.path.ends_with(file)).collect();
    let name = |source: &Arc<SourceFile>| {
        source.path.strip_prefix(folder).unwrap_or(&source.path).to_string_lossy().into_owned()
    };
    match (exact, &alike[..]) {
        (Some(source), _) | (None, &[source]) => Ok(source.clone()),
        (None, []) => bail!("the sketch has read no source file `{file}`; {}", choices(file, sources.iter().map(name))),
        (None, several) => bail!("`{file}` could be any of {}", listed(several.iter().copied().map(name))),
    }
}

/// The number that a line of `old` has in `new`, where it may have moved or been edited.
fn moved_line(old: &str, line: u32, new: &str) -> Option<u32> {
    let [old, new] = [old, new].map(|text| text.lines().map(str::trim).collect::<Vec<_>>());
    let at = line as usize - 1;
    let operations = capture_diff_slices(Algorithm::Patience, &old, &new);
    let own = operations.iter().find(|operation| operation.old_range().contains(&at))?;
    let offset = at - own.old_range().start;
    let added = operations
        .iter()
        .filter(|operation| operation.tag() != DiffTag::Equal)
        .flat_map(|operation| operation.new_range());
    let likeness = |index: usize| strsim::sorensen_dice(old[at], new[index]);
    let found = match own.tag() {
        DiffTag::Equal => Some(own.new_range().start + offset),
        _ => added
            .filter(|&index| new[index] == old[at])
            .min_by_key(|index| index.abs_diff(at))
            .or_else(|| {
                own.new_range()
                    .filter(|&index| likeness(index) >= LIKENESS)
                    .max_by(|&a, &b| likeness(a).total_cmp(&likeness(b)))
            })
            .or_else(|| (own.new_range().len() == own.old_range().len()).then(|| own.new_range().start + offset)),
    };
    found.map(|index| index as u32 + 1)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_line_is_followed_when_it_moves_or_is_edited_and_not_when_it_goes() {
        let old = "void main() {\nfloat d = length(p);\nfloat e = 2.0;\nfloat f = 3.0;\n}";
        let follow = |new: &str| moved_line(old, 2, new);
        assert_eq!(follow(&format!("// a\n// b\n{old}")), Some(4));
        assert_eq!(
            follow(&old.replace("float d = length(p);", "int i;\n  float d = length(p) - 1.0;\nint j;")),
            Some(3)
        );
        assert_eq!(follow(&old.replace("float d = length(p);", "vec2 d;")), Some(2));
        assert_eq!(follow("void main() {\nfloat e = 2.0;\nfloat f = 3.0;\nfloat d = length(p);\n}"), Some(4));
        assert_eq!(follow(&old.replace("float d = length(p);\n", "")), None);
    }
}
