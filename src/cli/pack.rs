//! `pupil pack`.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use super::new::DEFINITIONS_NAME;
use super::opening;
use super::options::SketchOptions;
use crate::console::lines::{Printer, say};
use crate::control::{KeptValues, VALUES_NAME};
use crate::diagnostic::{Diagnostic, Result, listed, printable, shown};
use crate::files::{self, Files, Lookup, PACK_NAME, Record, Redirects, absolute, output};
use crate::fit::Fit;
use crate::live::Event;
use crate::nn::ShaderTarget;
use crate::plan::limits;
use crate::shader::Compiler;
use crate::sketch::{Loader, Request, SCRIPT_NAME, Sketch};

/// Where files from other folders go.
const OUTSIDE: &str = "outside";
/// Files that travel with the code that they are about, by the start of their names.
const NOTICES: [&str; 6] = ["license", "licence", "copying", "notice", "authors", "readme"];

#[derive(clap::Args)]
pub struct Arguments {
    #[command(flatten)]
    sketch: SketchOptions,
    /// The folder to make; it may exist if it is empty
    #[arg(long, value_name = "DIR")]
    out: PathBuf,
    /// Take the saved fits along too; those that the sketch uses always go
    #[arg(long)]
    fits: bool,
}

/// The folders that files come from, each with its place in the pack. The sketch's own is first.
struct Places(Vec<(PathBuf, PathBuf)>);

impl Places {
    fn new(request: &Request, used: &[&PathBuf]) -> Self {
        let root = request.folder();
        let mut places = Self(vec![(root.clone(), PathBuf::new())]);
        for file in used {
            if places.of(file).is_some() {
                continue;
            }
            let included = request.include_folders.iter().map(PathBuf::as_path).find(|folder| file.starts_with(folder));
            let folder = included.or(file.parent()).unwrap_or(file);
            let name = folder.file_name().map_or("root".into(), |name| name.to_string_lossy());
            // Some file systems ignore case.
            let taken = |place: &PathBuf| {
                let mut known = places.0.iter().map(|(_, known)| known.as_os_str());
                root.join(place).exists() || known.any(|known| known.eq_ignore_ascii_case(place))
            };
            let names = std::iter::once(name.to_string()).chain((2..).map(|number| format!("{name}-{number}")));
            let free = names.map(|name| Path::new(OUTSIDE).join(name)).find(|place| !taken(place));
            places.0.extend(free.map(|place| (folder.into(), place)));
        }
        places
    }

    fn of(&self, path: &Path) -> Option<PathBuf> {
        self.0.iter().find_map(|(folder, place)| Some(place.iter().chain(path.strip_prefix(folder).ok()?).collect()))
    }

    /// Licences and notes beside the used files, or above them as far as the folder that they came from.
    fn notices(&self, used: &[&PathBuf], allowed: &Files) -> Vec<PathBuf> {
        let folders = used.iter().flat_map(|file| file.ancestors().skip(1)).filter(|folder| self.of(folder).is_some());
        let entries = folders.collect::<BTreeSet<_>>().into_iter().flat_map(std::fs::read_dir).flatten().flatten();
        let is_notice = |entry: &std::fs::DirEntry| {
            let name = entry.file_name().to_string_lossy().to_lowercase();
            entry.file_type().is_ok_and(|kind| kind.is_file())
                && (name == DEFINITIONS_NAME || NOTICES.iter().any(|start| name.starts_with(start)))
        };
        // One of those folders may be a link, with the sketch's own folder somewhere below it.
        entries.filter(is_notice).map(|entry| entry.path()).filter(|path| allowed.confine(path).is_ok()).collect()
    }

    /// For the names that would not lead to their files in a pack at `out`.
    fn redirects(&self, record: &Record, out: &Path) -> Redirects {
        let moved = record.values().flat_map(|file| &file.lookups).filter_map(|Lookup { folder, name, found }| {
            Some(Lookup { folder: self.of(folder)?, name: name.clone(), found: self.of(found)? })
        });
        // A name that leaves the folder and comes back would break when the pack is renamed, so it is tried twice.
        let holds = |Lookup { folder, name, found }: &Lookup| {
            ["a", "b"]
                .map(|root| out.join(root))
                .iter()
                .all(|root| absolute(&root.join(folder).join(name)) == absolute(&root.join(found)))
        };
        Redirects::new(moved.filter(|lookup| !holds(lookup)))
    }
}

/// The script that the load began with, where that is not `sketch.rhai`: another script, or one made for a lone shader.
fn stand_in_script(request: &Request, sketch: &Sketch) -> Result<Option<Vec<u8>>> {
    Ok(match files::extension(&request.path).as_str() {
        _ if sketch.record.get(&request.folder().join(SCRIPT_NAME)).is_some_and(|file| file.digest.is_some()) => None,
        "rhai" => Some(files::read_limited(&request.path, limits::TEXT_BYTES)?),
        _ => sketch.plan.passes.first().map(|pass| pass.site.source.text.clone().into()),
    })
}

/// The folders of the sketch's saved fits, but for those that its load has read.
fn unused_fits(request: &Request, used: &[&PathBuf]) -> Vec<PathBuf> {
    let entries = std::fs::read_dir(request.folder().join("fits")).into_iter().flatten().flatten();
    // A hidden one is what a `save` that was killed has left.
    let visible = entries.filter(|entry| !entry.file_name().to_string_lossy().starts_with('.'));
    let is_unused_fit =
        |folder: &PathBuf| Fit::files_in(folder).iter().all(|file| file.is_file() && !used.contains(&file));
    let mut fits: Vec<PathBuf> = visible.map(|entry| entry.path()).filter(is_unused_fit).collect();
    fits.sort();
    fits
}

/// The files in these folders, such as a fit's two and its pictures. A link that leads outside the sketch is refused.
fn files_of(folders: &[PathBuf], allowed: &Files) -> Result<Vec<PathBuf>> {
    let entries = folders.iter().flat_map(std::fs::read_dir).flatten().flatten();
    let files: Vec<PathBuf> = entries.map(|entry| entry.path()).filter(|path| path.is_file()).collect();
    files.iter().try_for_each(|file| allowed.confine(file))?;
    Ok(files)
}

pub fn pack(Arguments { sketch: options, out, fits: takes_fits }: &Arguments) -> Result<()> {
    output::check_new_folder(out)?;
    let request = options.request();
    let compiler = Compiler::start();
    let (sketch, _) = opening::load(options, &request, compiler.clone(), ShaderTarget::GENEROUS)?;
    sketch.warnings.iter().for_each(|warning| Printer { json: false }.print(&Event::Problem(warning.clone())));

    let used: Vec<_> = sketch.record.iter().filter(|(_, file)| file.digest.is_some()).map(|(path, _)| path).collect();
    let places = Places::new(&request, &used);
    let unused_fits = unused_fits(&request, &used);
    let fit_files = if *takes_fits { files_of(&unused_fits, &request.files())? } else { Vec::new() };
    let mut contents = BTreeMap::new();
    for path in places.notices(&used, &request.files()).iter().chain(&fit_files).chain(used) {
        let bytes = files::read_limited(path, limits::ASSET_BYTES)?;
        contents.extend(places.of(path).map(|place| (place, bytes)));
    }
    let mut kept = KeptValues::read(&request)?;
    kept.params = kept.with_overrides(&options.params());
    let written = [
        (SCRIPT_NAME, stand_in_script(&request, &sketch)?),
        (PACK_NAME, places.redirects(&sketch.record, out).text().map(Into::into)),
        (VALUES_NAME, (kept != KeptValues::default()).then(|| kept.text().into())),
    ];
    contents.extend(written.into_iter().filter_map(|(name, bytes)| Some((name.into(), bytes?))));
    output::write_folder(out, &contents.iter().map(|(path, bytes)| (&**path, &**bytes)).collect::<Vec<_>>())?;

    let alone = Request { path: absolute(out), include_folders: Vec::new(), ..request };
    Loader::new(compiler).load(&alone, ShaderTarget::GENEROUS).0.map_err(|error| Diagnostic {
        message: format!("the pack was written but does not load by itself: {}", error.message),
        ..error
    })?;
    if !takes_fits && !unused_fits.is_empty() {
        let names = listed(unused_fits.iter().map(|fit| fit.file_name().unwrap_or_default().to_string_lossy()));
        say(&printable(&format!("these saved fits stay behind: {names}; --fits takes them along")));
    }
    let count = contents.len();
    let outside = contents.keys().filter(|path| path.starts_with(OUTSIDE)).count();
    let flag = if sketch.flow.passes.iter().any(|usage| usage.is_cuda) { " --cuda" } else { "" };
    say(&printable(&format!("packed {count} files, {outside} from outside; run it with `pupil {}{flag}`", shown(out))));
    Ok(())
}
