//! The textures and sounds that a shader names. Its JSON holds none of them.

use std::path::Path;

use super::draft::{Draft, safe_name};
use super::json::Input;
use super::stand_ins;
use crate::files::{Files, Role, is_sound};
use crate::plan::limits;
use crate::script::quoted;
use crate::sketch::SCRIPT_NAME;

/// The folder of the JSON file, where the user may have put the media.
pub struct Library<'a> {
    pub files: &'a Files,
    pub json: &'a Path,
}

/// How the script declares an input.
pub struct Declaration {
    /// The variable's name, before any number is added to make it unique.
    pub stem: &'static str,
    pub call: String,
    /// The wrap mode that the call gives by default.
    pub wrap: &'static str,
}

impl Library<'_> {
    /// Adds an input's files to the draft. Gives `None` for an input of an unknown type.
    pub fn declare(&self, input: &Input, draft: &mut Draft) -> Result<Option<Declaration>, String> {
        let kind = input.kind();
        let path = input.path();
        let file = path.rsplit(['/', '\\']).next().unwrap_or_default();
        let (stem, extension) = file.rsplit_once('.').unwrap_or((file, "png"));
        let stem = safe_name(stem);
        let extension = safe_name(extension);
        let upright = input.sampler.vflip != "false";
        let srgb = input.sampler.srgb == "true";
        let call = |function: &str, paths: String, flip: bool, more: &str| {
            let options = [(flip, "flip: true"), (srgb, "srgb: true"), (!more.is_empty(), more)];
            let options: Vec<&str> = options.into_iter().filter_map(|(on, option)| on.then_some(option)).collect();
            let options = if options.is_empty() { String::new() } else { format!("#{{ {} }}", options.join(", ")) };
            let comma = if paths.is_empty() || options.is_empty() { "" } else { ", " };
            format!("{function}({paths}{comma}{options})")
        };
        let image = |paths: String, flip: bool, more: &str| call("image", paths, flip, more);
        let original = format!("{stem}.{extension}");
        let replace_hint = format!("replace it with Shadertoy's {path}");
        Ok(Some(match kind {
            "keyboard" => Declaration { stem: "keys", call: "keyboard()".into(), wrap: "clamp" },
            "texture" => {
                let name = format!("{stem}.{extension}");
                let file = self.supply(draft, &name, &replace_hint, || stand_ins::texture(&name))?;
                Declaration { stem: "texture", call: image(file, !upright, ""), wrap: "repeat" }
            }
            "webcam" => {
                draft.warn(SCRIPT_NAME, "the shader opens the camera while it runs live, through `webcam()`".into());
                Declaration {
                    stem: "camera_picture",
                    call: call("webcam", String::new(), !upright, ""),
                    wrap: "repeat",
                }
            }
            "video" if self.find(&original).is_some() => {
                let file = self.supply(draft, &original, "", || Ok(Vec::new()))?;
                Declaration { stem: "clip", call: call("video", file, !upright, ""), wrap: "repeat" }
            }
            "video" => {
                let name = format!("{stem}.png");
                let hint = format!(
                    "put Shadertoy's {path} beside the JSON file and import it again, or write `video(…)` for its `image(…)`"
                );
                let file = self.supply(draft, &name, &hint, || stand_ins::texture(&name))?;
                Declaration { stem: "still", call: image(file, !upright, ""), wrap: "repeat" }
            }
            "cubemap" => {
                let face = |face: usize| {
                    let suffix = if face == 0 { String::new() } else { format!("_{face}") };
                    let name = format!("{stem}{suffix}.{extension}");
                    let hint = format!("replace it with face {face} of Shadertoy's {path}, which has the same name");
                    self.supply(draft, &name, &hint, || stand_ins::cube_face(&name, face))
                };
                let faces = (0..6).map(face).collect::<Result<Vec<_>, _>>()?;
                let list = format!("[\n    {},\n]", faces.join(",\n    "));
                Declaration { stem: "cube_map", call: image(list, input.sampler.vflip == "true", ""), wrap: "repeat" }
            }
            "volume" => {
                let name = format!("{stem}.png");
                if let Some(bytes) = self.find(&original).filter(|_| !draft.has(&format!("media/{name}"))) {
                    let slices =
                        volume(&bytes).ok_or(format!("{original} is no volume of bytes with square slices"))?;
                    draft.add(&format!("media/{name}"), stand_ins::encode(&name, slices)?);
                }
                let hint = format!("put Shadertoy's {path} beside the JSON file, and import it again");
                let file = self.supply(draft, &name, &hint, || stand_ins::volume(&name))?;
                Declaration { stem: "volume", call: image(file, false, "shape: \"volume\""), wrap: "repeat" }
            }
            "music" | "musicstream" | "mic" => {
                // An imported shader does not get to switch the microphone on.
                let hint = match kind {
                    "mic" => "to listen instead, write `microphone()` for its `audio(…)` in the script".into(),
                    _ => format!("replace it with {path}, which may keep its format under this name"),
                };
                let is_here = is_sound(Path::new(&original)) && self.find(&original).is_some();
                let name = if is_here { original } else { format!("{stem}.wav") };
                let file = self.supply(draft, &name, &hint, || Ok(stand_ins::sound()))?;
                Declaration { stem: "sound", call: format!("audio({file})"), wrap: "clamp" }
            }
            _ => return Ok(None),
        }))
    }

    fn find(&self, name: &str) -> Option<Vec<u8>> {
        let mut places =
            ["", "media/", "media/a/"].iter().map(|folder| self.json.with_file_name(format!("{folder}{name}")));
        places.find_map(|path| self.files.bytes(&path, Role::Texture, limits::ASSET_BYTES).ok())
    }

    /// Adds the file `name` to the draft, or a stand-in if it is not found. Gives its path, quoted for the script.
    fn supply(
        &self,
        draft: &mut Draft,
        name: &str,
        hint: &str,
        stand_in: impl FnOnce() -> Result<Vec<u8>, String>,
    ) -> Result<String, String> {
        let path = format!("media/{name}");
        if !draft.has(&path) {
            let found = self.find(name);
            if found.is_none() {
                draft.warn(&path, format!("this is a stand-in; {hint}"));
            }
            draft.add(&path, found.map_or_else(stand_in, Ok)?);
        }
        Ok(quoted(&path))
    }
}

/// Shadertoy's volume file as a picture of its slices. After a signature come the three sides, the number of
/// channels, a layout and a format, and then the texels.
fn volume(bytes: &[u8]) -> Option<image::RgbaImage> {
    let (header, texels) = bytes.split_first_chunk::<20>()?;
    let side = |at: usize| u32::from_le_bytes(header.as_chunks().0[at]);
    let width = side(1);
    let height = side(2).checked_mul(side(3))?;
    let channels = usize::from(header[16]);
    let is_whole = (width as usize * height as usize).checked_mul(channels) == Some(texels.len());
    if !header.starts_with(b"BIN") || width != side(2) || !(1..=4).contains(&channels) || !is_whole || texels.is_empty()
    {
        return None;
    }
    let widened = texels.chunks(channels).flat_map(|texel| texel.iter().chain(&[0, 0, 0, 255][channels..]).copied());
    image::RgbaImage::from_raw(width, height, widened.collect())
}
