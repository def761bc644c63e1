//! Live textures in Shadertoy's layout.

use std::sync::Arc;

use rhai::Dynamic;

use super::call::Call;
use super::handle::Handle;
use super::resources::add;
use crate::diagnostic::Result;
use crate::plan::{Bound, FrameInputs, Image, Picture, Resource, Sampling, Signal, Size, Texels};
use crate::sound::{self, Track, microphone};

/// `signal` gives RGBA bytes.
fn declare(call: &Call, name: &str, size: Size, sampling: Sampling, signal: Arc<dyn Signal>) -> Dynamic {
    let picture = Arc::new(Picture::new(size, Texels::Bytes(vec![0; 4 * (size[0] * size[1]) as usize])));
    let image = Image { name: name.into(), picture, signal: Some(signal), srgb: false, site: call.site.clone() };
    let resource = Resource::Image(add(&mut call.plan().images, image));
    Dynamic::from(Handle::Bound(Bound { resource, sampling }))
}

/// A column for each key code. The rows are: held, pressed in this frame, toggled.
#[derive(Debug)]
struct Keyboard;

impl Signal for Keyboard {
    fn bytes_at(&self, FrameInputs { keys, .. }: &FrameInputs) -> Vec<u8> {
        let rows = [&keys.down, &keys.pressed, &keys.toggled].into_iter();
        rows.flat_map(|row| (0..=255).flat_map(|code| [255 * u8::from(row.contains(&code)), 0, 0, 255])).collect()
    }
}

pub fn audio(call: &Call) -> Result<Dynamic> {
    let path = call.argument(0, "the path");
    let track = Track::new(call.state.files.sound(&path.path()?)?);
    Ok(declare(call, &path.text()?, sound::SIZE, Sampling::TARGET, Arc::new(track)))
}

pub fn microphone(call: &Call) -> Result<Dynamic> {
    Ok(declare(call, microphone::NAME, sound::SIZE, Sampling::TARGET, Arc::<microphone::Microphone>::default()))
}

pub fn keyboard(call: &Call) -> Result<Dynamic> {
    Ok(declare(call, "keyboard", [256, 3], Sampling::EXACT, Arc::new(Keyboard)))
}
