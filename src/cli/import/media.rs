//! The textures and sounds that a shader names. Its JSON holds none of them.

use std::path::Path;

use super::json::Input;
use super::{Draft, safe_name, stand_ins};
use crate::files::{Files, Role};
use crate::plan::limits;
use crate::script::quoted;

/// The folder of the JSON file, where the user may have put the media.
pub struct Library<'a> {
    pub files: &'a Files,
    pub json: &'a Path,
}

impl Library<'_> {
    /// Adds an input's files to the draft. Gives a name for it, the call that declares it, and that call's own
    /// `wrap`; or `None` for an unknown type.
    pub fn declare(
        &self,
        input: &Input,
        draft: &mut Draft,
    ) -> Result<Option<(&'static str, String, &'static str)>, String> {
        let (kind, path) = (input.kind(), input.path());
        let file = path.rsplit(['/', '\\']).next().unwrap_or_default();
        let (stem, ending) = file.rsplit_once('.').unwrap_or((file, "png"));
        let (stem, ending) = (safe_name(stem), safe_name(ending));
        let (upright, srgb) = (input.sampler.vflip != "false", input.sampler.srgb == "true");
        let image = |paths: String, flip: bool, more: &str| {
            let options = [(flip, "flip: true"), (srgb, "srgb: true"), (!more.is_empty(), more)];
            let options: Vec<&str> = options.into_iter().filter_map(|(on, option)| on.then_some(option)).collect();
            match options.join(", ") {
                none if none.is_empty() => format!("image({paths})"),
                options => format!("image({paths}, #{{ {options} }})"),
            }
        };
        let copy_of = format!("replace it with Shadertoy's {path}");
        Ok(Some(match kind {
            "keyboard" => ("keys", "keyboard()".into(), "clamp"),
            "texture" => {
                let name = format!("{stem}.{ending}");
                let file = self.supply(draft, &name, &copy_of, || stand_ins::texture(&name))?;
                ("texture", image(file, !upright, ""), "repeat")
            }
            "video" | "webcam" => {
                let name = format!("{stem}.png");
                let cure = format!("a {kind} cannot be played, so replace it with a still picture");
                let file = self.supply(draft, &name, &cure, || stand_ins::texture(&name))?;
                ("still", image(file, !upright, ""), "repeat")
            }
            "cubemap" => {
                let face = |face: usize| {
                    let name = format!("{stem}{}.{ending}", if face == 0 { String::new() } else { format!("_{face}") });
                    let cure = format!("replace it with face {face} of Shadertoy's {path}, which has the same name");
                    self.supply(draft, &name, &cure, || stand_ins::cube_face(&name, face))
                };
                let faces = (0..6).map(face).collect::<Result<Vec<_>, _>>()?;
                let list = format!("[\n    {},\n]", faces.join(",\n    "));
                ("cube_map", image(list, input.sampler.vflip == "true", ""), "repeat")
            }
            "volume" => {
                let (name, original) = (format!("{stem}.png"), format!("{stem}.{ending}"));
                if let Some(bytes) = self.find(&original).filter(|_| !draft.has(&format!("media/{name}"))) {
                    let slices =
                        volume(&bytes).ok_or(format!("{original} is no volume of bytes with square slices"))?;
                    draft.add(&format!("media/{name}"), stand_ins::encode(&name, slices)?);
                }
                let cure = format!("put Shadertoy's {path} beside the JSON file, and import it again");
                let file = self.supply(draft, &name, &cure, || stand_ins::volume(&name))?;
                ("volume", image(file, false, "shape: \"volume\""), "repeat")
            }
            "music" | "musicstream" | "mic" => {
                // An imported shader does not get to switch the microphone on.
                let cure = match kind {
                    "mic" => "to listen instead, write `microphone()` for its `audio(…)` in the script".into(),
                    _ => format!("replace it with {path} as a WAV file"),
                };
                let file = self.supply(draft, &format!("{stem}.wav"), &cure, || Ok(stand_ins::sound()))?;
                ("sound", format!("audio({file})"), "clamp")
            }
            _ => return Ok(None),
        }))
    }

    fn find(&self, name: &str) -> Option<Vec<u8>> {
        let mut places =
            ["", "media/", "media/a/"].iter().map(|folder| self.json.with_file_name(format!("{folder}{name}")));
        places.find_map(|path| self.files.bytes(&path, Role::Texture, limits::ASSET_BYTES).ok())
    }

    /// Sees to it that the sketch has the file `name`, and gives its path as the script writes it.
    fn supply(
        &self,
        draft: &mut Draft,
        name: &str,
        cure: &str,
        stand_in: impl FnOnce() -> Result<Vec<u8>, String>,
    ) -> Result<String, String> {
        let path = format!("media/{name}");
        if !draft.has(&path) {
            let found = self.find(name);
            if found.is_none() {
                draft.warn(&path, format!("this is a stand-in; {cure}"));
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
    let (width, height, channels) = (side(1), side(2).checked_mul(side(3))?, usize::from(header[16]));
    let is_whole = (width as usize * height as usize).checked_mul(channels) == Some(texels.len());
    if !header.starts_with(b"BIN") || width != side(2) || !(1..=4).contains(&channels) || !is_whole || texels.is_empty()
    {
        return None;
    }
    let widened = texels.chunks(channels).flat_map(|texel| texel.iter().chain(&[0, 0, 0, 255][channels..]).copied());
    image::RgbaImage::from_raw(width, height, widened.collect())
}
