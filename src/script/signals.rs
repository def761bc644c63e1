//! Live textures in Shadertoy's layout.

use std::sync::Arc;

use rhai::Dynamic;

use super::call::{Call, Options};
use super::handle::Handle;
use super::resources::add;
use crate::diagnostic::{Result, Site};
use crate::plan::{Bound, FrameInputs, Image, Picture, Plan, Resource, Sampling, Signal, Size, Texels, Voice};
use crate::sound::{self, Track, microphone};

/// `signal` gives RGBA bytes.
fn add_live(plan: &mut Plan, site: &Site, name: &str, size: Size, signal: Arc<dyn Signal>) -> Resource {
    let picture = Arc::new(Picture::new(size, Texels::Bytes(vec![0; 4 * (size[0] * size[1]) as usize])));
    let image =
        Image { name: name.into(), picture, signal: Some(signal), frames: None, srgb: false, site: site.clone() };
    Resource::Image(add(&mut plan.images, image))
}

fn declare_sound(call: &Call, name: &str, signal: Arc<dyn Signal>) -> Dynamic {
    Dynamic::from(Handle::of(add_live(&mut call.plan(), &call.site, name, sound::SIZE, signal)))
}

/// A column for each key code. Its rows are the first of: held, pressed in this frame, toggled, released in this frame.
#[derive(Debug)]
struct Keyboard {
    rows: u32,
}

impl Signal for Keyboard {
    fn bytes_at(&self, FrameInputs { keys, .. }: &FrameInputs) -> Vec<u8> {
        let rows = [&keys.down, &keys.pressed, &keys.toggled, &keys.released].into_iter().take(self.rows as usize);
        rows.flat_map(|row| (0..=255).flat_map(|code| [255 * u8::from(row.contains(&code)), 0, 0, 255])).collect()
    }
}

/// Shadertoy's keyboard has three rows, and that of `#iKeyboard` four.
pub fn add_keyboard(plan: &mut Plan, site: &Site, rows: u32) -> Bound {
    let resource = add_live(plan, site, "keyboard", [256, rows], Arc::new(Keyboard { rows }));
    Bound { resource, sampling: Sampling::EXACT }
}

pub fn volume(options: &Options) -> Result<f32> {
    options.or("volume", 1.0, |volume| match volume.number()? {
        factor @ 0.0..=100.0 => Ok(factor as f32),
        _ => Err(volume.expected("a factor from 0 to 100")),
    })
}

pub fn audio(call: &Call) -> Result<Dynamic> {
    let path = call.argument(0, "the path");
    let volume = volume(&call.options(1, &[&["volume"]])?)?;
    let sound = call.state.files.sound(&path.path()?)?;
    {
        // A file that is declared for several passes is heard once.
        let voices = &mut call.plan().voices;
        if volume > 0.0 && voices.iter().all(|known| !Arc::ptr_eq(&known.sound, &sound)) {
            voices.push(Voice { sound: sound.clone(), volume });
        }
    }
    let track = Track::new(sound);
    Ok(declare_sound(call, &path.text()?, Arc::new(track)))
}

pub fn microphone(call: &Call) -> Result<Dynamic> {
    Ok(declare_sound(call, microphone::NAME, Arc::<microphone::Microphone>::default()))
}

pub fn keyboard(call: &Call) -> Result<Dynamic> {
    Ok(Dynamic::from(Handle::Bound(add_keyboard(&mut call.plan(), &call.site, 3))))
}
