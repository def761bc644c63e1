//! The pictures, sounds and other shaders that a lone shader names, as expressions of a script.

use std::path::{Path, PathBuf};

use crate::diagnostic::{Result, Site};
use crate::files::{Files, extension, is_image, is_sound, is_video};
use crate::footage::Clip;
use crate::plan::{Named, Wrap};
use crate::script::quoted;
use crate::shader::Channel;

/// What may take the place of `{}` in the name of a cube map: +x, −x, +y, −y, +z and −z.
const FACE_NAMES: [[&str; 6]; 4] = [
    ["e", "w", "u", "d", "n", "s"],
    ["east", "west", "up", "down", "north", "south"],
    ["px", "nx", "py", "ny", "pz", "nz"],
    ["posx", "negx", "posy", "negy", "posz", "negz"],
];

/// A comment that ends like one of these is always a file's name.
const USUAL_FORMATS: [&str; 6] = ["png", "jpg", "jpeg", "exr", "hdr", "wav"];

pub enum Input {
    /// A declaration.
    Resource(String),
    /// The picture that another shader draws, or with its own path, the shader's last frame.
    Shader(PathBuf),
}

pub struct Inputs<'a> {
    pub files: &'a Files,
    /// The lone file, beside which the script stands.
    pub main: &'a Path,
}

impl Inputs<'_> {
    /// A path as the script must write it.
    pub fn written(&self, path: &Path) -> String {
        quoted(&path.strip_prefix(self.main.with_file_name("")).unwrap_or(path).to_string_lossy())
    }

    /// The same for a name in the file of `site`.
    fn rewritten(&self, name: &str, site: &Site) -> String {
        let from = &site.source.path;
        if from.parent() == self.main.parent() { quoted(name) } else { self.written(&self.files.locate(from, name)) }
    }

    /// Decodes it now, so that an error points at the line that names it.
    fn picture(&self, name: &str, site: &Site) -> Result<String> {
        self.files.picture(&self.files.locate(&site.source.path, name)).map_err(|error| error.or_at(site))?;
        Ok(self.rewritten(name, site))
    }

    /// `None` unless `name` is the keyboard, or is named as a picture, a video or a sound.
    fn by_name(&self, name: &str, site: &Site) -> Result<Option<String>> {
        let path = Path::new(name);
        Ok(Some(match name {
            "keyboard" => "keyboard()".into(),
            _ if name.contains("://") => return Ok(None),
            _ if is_video(path) => {
                self.files
                    .opened(&self.files.locate(&site.source.path, name), Clip::open)
                    .map_err(|error| error.or_at(site))?;
                format!("video({})", self.rewritten(name, site))
            }
            _ if is_sound(path) => {
                self.files.sound(&self.files.locate(&site.source.path, name)).map_err(|error| error.or_at(site))?;
                format!("audio({})", self.rewritten(name, site))
            }
            _ if is_image(path) => format!("image({}, #{{ mipmaps: true }})", self.picture(name, site)?),
            _ => return Ok(None),
        }))
    }

    /// The same for a comment. One that ends like a rarer format may be a remark, as in `// was clip.gif`.
    pub fn by_comment(&self, comment: &str, site: &Site) -> Result<Option<String>> {
        match self.by_name(comment, site) {
            Err(error) if !USUAL_FORMATS.contains(&extension(Path::new(comment)).as_str()) => {
                self.files.warn(error.into_warning());
                Ok(None)
            }
            found => found,
        }
    }

    fn cube(&self, pattern: &str, site: &Site) -> Result<String> {
        let exists = |name: &String| self.files.locate(&site.source.path, name).exists();
        let mut sets = FACE_NAMES.iter().map(|faces| faces.map(|face| pattern.replace("{}", face)));
        let Some(names) = sets.find(|names| names.iter().all(exists)) else {
            let sets = FACE_NAMES.map(|faces| faces.join(" ")).join("; ");
            return Err(site.error(format!("a cube map needs six files, with one of these sets for `{{}}`: {sets}")));
        };
        let faces = names.iter().map(|name| self.picture(name, site)).collect::<Result<Vec<_>>>()?;
        Ok(format!("image([{}], #{{ mipmaps: true }})", faces.join(", ")))
    }

    /// What a channel of the shader at `owner` reads.
    pub fn of_channel(&self, owner: &Path, channel: &Channel, name: &str, site: &Site) -> Result<Input> {
        let path = self.files.locate(&site.source.path, name);
        let resource = match name {
            "webcam" if !path.exists() => "webcam()".into(),
            "self" => return Ok(Input::Shader(owner.into())),
            _ if name.contains("://") => {
                return Err(site.error("Pupil downloads nothing; save the file beside the shader"));
            }
            _ if name.contains("{}") => self.cube(name, site)?,
            _ if channel.is_cube => {
                format!("image({}, #{{ shape: \"cube\", mipmaps: true }})", self.picture(name, site)?)
            }
            // The extension hands a DDS file's first row to v = 0, as lookup tables expect.
            _ if extension(&path) == "dds" => format!("image({}, #{{ flip: true }})", self.picture(name, site)?),
            _ => match self.by_name(name, site)? {
                Some(resource) => resource,
                None if self.files.source(&path).is_ok() => return Ok(Input::Shader(path)),
                None => format!("image({}, #{{ mipmaps: true }})", self.picture(name, site)?),
            },
        };
        Ok(Input::Resource(resource))
    }
}

/// `resource` with the channel's settings. `wrap` is for a channel that states none.
pub fn sampled(resource: &str, channel: &Channel, wrap: Option<Wrap>) -> String {
    let option = |key: &str, word: &str| format!("{key}: \"{word}\"");
    let mut options = Vec::new();
    options.extend(channel.wrap.or(wrap).map(|wrap| option("wrap", wrap.name())));
    if let Some(filter) = channel.mag_filter {
        options.push(option("filter", filter.name()));
        options.extend(channel.min_filter.is_none().then(|| option("min_filter", "linear")));
    }
    if let Some((filter, between_levels)) = channel.min_filter {
        options.push(option("min_filter", filter.name()));
        options.push(format!("mipmaps: {}", between_levels.is_some()));
        options.extend(between_levels.map(|filter| option("mip_filter", filter.name())));
    }
    if options.is_empty() { resource.into() } else { format!("sampled({resource}, #{{ {} }})", options.join(", ")) }
}
