//! Finds an OBJ file's materials and their textures. What is missing costs a warning, and never the geometry.

use std::collections::{BTreeMap, HashMap};
use std::path::{Path, PathBuf};

use glam::Vec2;

use super::mtl::{self, Definition, Map};
use super::parse::Name;
use super::statements::{Faults, bare};
use crate::diagnostic::{Diagnostic, shown};
use crate::files::omissions::{Omissions, quote};
use crate::files::{Files, Role, decode_text};
use crate::plan::{Alpha, Material, Wrap, limits};

/// What exporters call the material of faces that have none.
const NO_MATERIAL: [&str; 6] = ["", "(null)", "none", "default", "off", "-"];

/// A material, and how it moves the texture coordinates.
#[derive(Clone)]
pub struct Surface {
    pub material: Material,
    scale: Vec2,
    offset: Vec2,
}

impl Default for Surface {
    fn default() -> Self {
        Self { material: Material::default(), scale: Vec2::ONE, offset: Vec2::ZERO }
    }
}

impl Surface {
    /// OBJ's v runs upwards, and pictures start at the top.
    pub fn uv(&self, stated: [f32; 2]) -> [f32; 2] {
        let moved = Vec2::from(stated) * self.scale + self.offset;
        [moved.x, 1.0 - moved.y]
    }
}

struct Library {
    path: PathBuf,
    text: String,
    definitions: BTreeMap<String, Definition>,
    faults: Faults,
}

pub struct Libraries<'a> {
    files: &'a Files,
    found: Vec<Library>,
    /// Whether one could not be read, which explains any material that is missing.
    lacks_one: bool,
    /// By the name after `usemtl`.
    surfaces: HashMap<String, Surface>,
}

fn described(error: &Diagnostic) -> String {
    let file = error.place.as_ref().map_or(String::new(), |place| format!("{}: ", shown(&place.file)));
    file + error.message.as_str()
}

/// A `#` in a file's name may or may not start a comment.
fn locate(files: &Files, from: &Path, name: &str) -> PathBuf {
    let whole = files.locate_exported(from, name);
    if whole.is_file() { whole } else { files.locate_exported(from, bare(name)) }
}

/// A space after a backslash is part of its word.
fn words_with_escapes(text: &str) -> Vec<String> {
    text.replace("\\ ", "\0").split_ascii_whitespace().map(|word| word.replace('\0', " ")).collect()
}

impl<'a> Libraries<'a> {
    /// `names` are the `mtllib` statements of the file at `path`, and `faults` are that file's.
    pub fn read(files: &'a Files, path: &Path, names: &[Name], faults: &mut Faults) -> Self {
        let mut libraries = Self { files, found: Vec::new(), lacks_one: false, surfaces: HashMap::new() };
        for name in names.iter().filter(|name| !bare(&name.text).is_empty()) {
            // The specification has a list here, and exporters write one name with spaces in it.
            let whole = locate(files, path, &name.text);
            let words = words_with_escapes(bare(&name.text));
            let is_list = !whole.is_file() && words.iter().all(|word| word.contains('.'));
            let paths =
                if is_list { words.iter().map(|word| locate(files, path, word)).collect() } else { vec![whole] };
            for path in paths {
                if let Err(error) = libraries.add(path) {
                    libraries.lacks_one = true;
                    faults.add(name.line, &format!("{}; its materials are white", described(&error)));
                }
            }
        }
        libraries
    }

    fn add(&mut self, path: PathBuf) -> Result<(), Diagnostic> {
        if self.found.iter().all(|library| library.path != path) {
            let text = decode_text(&self.files.bytes(&path, Role::Source, limits::TEXT_BYTES)?);
            let mut faults = Faults::default();
            let definitions = mtl::parse(&text, &mut faults);
            self.found.push(Library { path, text, definitions, faults });
        }
        Ok(())
    }

    /// The first library with exactly that name wins. Failing that, comments and letter case do not count.
    fn find(&self, name: &str) -> Option<(usize, Definition)> {
        let libraries = || self.found.iter().enumerate();
        let exact = libraries().find_map(|(at, library)| Some((at, library.definitions.get(name)?.clone())));
        let alike = |simplify: fn(&str) -> String| {
            libraries().find_map(|(at, library)| {
                let found = library.definitions.iter().find(|(known, _)| simplify(known) == simplify(name));
                Some((at, found?.1.clone()))
            })
        };
        // `Material #25` and `Material #26` are two materials, but `# red` is a comment.
        let uncommented =
            |name: &str| name.split(" # ").next().unwrap_or_default().trim_ascii().trim_matches('"').to_lowercase();
        exact.or_else(|| alike(str::to_lowercase)).or_else(|| alike(uncommented))
    }

    pub fn surface(&mut self, name: &Name, faults: &mut Faults, omissions: &mut Omissions) -> Surface {
        if let Some(known) = self.surfaces.get(&name.text) {
            return known.clone();
        }
        let found = self.find(&name.text);
        if found.is_none() && !self.lacks_one && !NO_MATERIAL.contains(&name.text.to_lowercase().as_str()) {
            faults.add(name.line, &format!("no material library defines {}, so it is white", quote(&name.text)));
        }
        let surface =
            found.map(|(library, definition)| self.build(library, &definition, omissions)).unwrap_or_default();
        self.surfaces.insert(name.text.clone(), surface.clone());
        surface
    }

    fn build(&mut self, library: usize, definition: &Definition, omissions: &mut Omissions) -> Surface {
        let mut surface = Surface::default();
        for keyword in &definition.ignored {
            omissions.add(format!("the materials' {}", quote(keyword)));
        }
        if let Some(map) = &definition.diffuse_map {
            self.add_texture(library, map, &mut surface);
            map.ignored.iter().for_each(|option| omissions.add(format!("the option `{option}` of `map_Kd`")));
        }
        let material = &mut surface.material;
        // An alpha map is most often the diffuse map again, for its alpha channel.
        let has_alpha = material.texture.as_ref().is_some_and(|texture| texture.channels == 4);
        let file_of = |map: &Option<Map>| map.as_ref().map(|map| map.file.text.clone());
        let shares_alpha = has_alpha && file_of(&definition.alpha_map) == file_of(&definition.diffuse_map);
        omissions.add_present([(definition.alpha_map.is_some() && !shares_alpha, "the materials' `map_d`")]);
        // Maya writes a black `Kd` for a colour that a map replaces.
        let diffuse = definition.diffuse.filter(|&diffuse| diffuse != [0.0; 3] || definition.diffuse_map.is_none());
        let [red, green, blue] = diffuse.unwrap_or([1.0; 3]);
        material.base_color = [red, green, blue, definition.opacity()];
        if shares_alpha || definition.opacity() < 1.0 {
            material.alpha = Alpha::Blend;
        }
        surface
    }

    fn add_texture(&mut self, library: usize, map: &Map, surface: &mut Surface) {
        let library = &mut self.found[library];
        match self.files.picture(&locate(self.files, &library.path, &map.file.text)) {
            Ok(picture) => surface.material.texture = Some(picture),
            Err(error) => library.faults.add(map.file.line, &format!("{}; the texture is left out", described(&error))),
        }
        surface.scale = map.scale;
        surface.offset = map.offset;
        if map.clamps {
            surface.material.sampling.wraps = [Wrap::Clamp; 2];
        }
    }

    pub fn warnings(self) -> impl Iterator<Item = Diagnostic> {
        self.found.into_iter().flat_map(|library| library.faults.warnings(&library.path, &library.text))
    }
}
