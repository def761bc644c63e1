//! `video` and `webcam`.

use std::sync::Arc;

use rhai::Dynamic;

use super::call::{Argument, Call, Options};
use super::handle::Handle;
use super::resources::{SAMPLING, add, sampling};
use crate::diagnostic::Result;
use crate::footage::{Clip, webcam};
use crate::plan::{
    Bound, Draw, Extent, Format, FrameInputs, Frames, Harness, Image, Inputs, Pass, PassKind, Picture, Resource,
    Sampling, Target, fingerprint,
};

const OPTIONS: &[&[&str]] = &[&["srgb", "flip"], SAMPLING];

/// The same frames, upside down.
#[derive(Debug)]
struct Flipped {
    frames: Arc<dyn Frames>,
    row_bytes: usize,
}

impl Frames for Flipped {
    fn number_at(&self, frame_inputs: &FrameInputs) -> u64 {
        self.frames.number_at(frame_inputs)
    }

    fn read(&self, number: u64) -> Result<Arc<[u8]>, String> {
        Ok(self.frames.read(number)?.rchunks(self.row_bytes).collect::<Vec<_>>().concat().into())
    }

    fn last_time(&self) -> Option<f64> {
        self.frames.last_time()
    }
}

fn declare(
    call: &Call,
    options: &Options,
    name: String,
    picture: Picture,
    mut frames: Arc<dyn Frames>,
) -> Result<Dynamic> {
    let flip = options.or("flip", false, Argument::flag)?;
    if flip {
        frames = Arc::new(Flipped { frames, row_bytes: 4 * picture.size[0] as usize });
    }
    let picture = Arc::new(Picture { fingerprint: fingerprint((picture.fingerprint, flip)), ..picture });
    let srgb = options.or("srgb", false, Argument::flag)?;
    let image = Image { name, picture, signal: None, frames: Some(frames), srgb, site: call.site.clone() };
    let sampling = sampling(options, Sampling { mipmaps: false, ..Sampling::IMAGE })?;
    let resource = Resource::Image(add(&mut call.plan().images, image));
    Ok(Dynamic::from(Handle::Bound(Bound { resource, sampling })))
}

pub fn video(call: &Call) -> Result<Dynamic> {
    let path = call.argument(0, "the path");
    let options = call.options(1, OPTIONS)?;
    let clip = call.state.files.opened(&path.path()?, Clip::open)?;
    declare(call, &options, path.text()?, clip.picture(), clip)
}

pub fn webcam(call: &Call) -> Result<Dynamic> {
    declare(call, &call.options(0, OPTIONS)?, webcam::NAME.into(), webcam::picture(), Arc::<webcam::Webcam>::default())
}

const COPY: &str = "uniform sampler2D frames;
layout(location = 0) out vec4 pupil_result;
void main() { pupil_result = texelFetch(frames, ivec2(gl_FragCoord.xy), 0); }";

/// For a video as a teacher: adds a target that shows it. Gives that, and the span of the video's time.
pub fn as_target(call: &Call, argument: &Argument) -> Option<(usize, Option<[f64; 2]>)> {
    let mut plan = call.plan();
    let bound = argument.handle()?.bound(&plan)?;
    let Resource::Image(id) = bound.resource else { return None };
    let Image { name, picture, frames, srgb, .. } = plan.images[id].clone();
    let span = frames?.last_time().filter(|&last| last > 0.0).map(|last| [0.0, last]);
    let site = call.site.clone();
    let extent = Extent::Fixed(picture.size);
    let own_name = super::learners::free_name(&plan, "video");
    let target = Target {
        name: own_name,
        extent,
        format: Format::Rgba16f,
        depth: None,
        srgb,
        network: None,
        site: site.clone(),
    };
    let target = add(&mut plan.targets, target);
    let harness = Harness { code: COPY.into(), writes_rows: false, unread: &["pupil_orbit"], callee: None, network: 0 };
    let inputs =
        Inputs { bind: [("frames".into(), bound)].into(), harness: Some(Arc::new(harness)), ..Inputs::default() };
    plan.passes.push(Pass { name, site, kind: PassKind::Draw(Draw::full_screen(target, Default::default())), inputs });
    Some((target, span))
}
