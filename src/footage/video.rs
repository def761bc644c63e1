//! MP4, WebM and GIF. The file appears under its name only when it is complete.

use std::fs::File;
use std::io::{Seek, SeekFrom, Write};
use std::path::{Path, PathBuf};

use image::{RgbaImage, imageops};
use tempfile::TempDir;

use super::ffmpeg::{self, Ffmpeg, words};
use crate::diagnostic::{Diagnostic, Result};
use crate::files::{Pixels, output};
use crate::plan::{Size, named_enum};

named_enum!(Container { Mp4 = "mp4", Webm = "webm", Gif = "gif" });

/// Tags the colour space. Without tags, players guess it and the colours shift. Newer versions of ffmpeg take the
/// tags from the frames, and older ones from the options.
const COLOUR: &str = "-vf scale=out_color_matrix=bt709:out_range=tv:flags=accurate_rnd+full_chroma_int,\
    setparams=range=tv:colorspace=bt709:color_primaries=bt709:color_trc=iec61966-2-1 \
    -color_range tv -colorspace bt709 -color_primaries bt709 -color_trc iec61966-2-1";
/// Leaves out version strings and random ids.
const REPEATABLE: &str = "-fflags +bitexact -flags +bitexact -map_metadata -1";
/// A GIF's palette needs every frame, so they wait in a lossless file and not in memory.
const GIF_STEPS: [&str; 2] = [
    "-i frames -vf palettegen=reserve_transparent=0 -frames:v 1 palette.png",
    "-i frames -i palette.png -lavfi paletteuse=dither=bayer:bayer_scale=4 -f gif video",
];

/// Samples a second.
const SOUND_RATE: f64 = 48_000.0;
const SAMPLE_BYTES: u64 = size_of::<[f32; 2]>() as u64;

fn first_sample(frame: u32, fps: f64) -> u64 {
    (f64::from(frame) * SOUND_RATE / fps).round() as u64
}

/// For each sample that goes with a file's frame, its seconds since that frame began.
pub fn sample_offsets(frame: u32, fps: f64) -> impl Iterator<Item = f64> {
    (first_sample(frame, fps)..first_sample(frame + 1, fps))
        .map(move |sample| sample as f64 / SOUND_RATE - f64::from(frame) / fps)
}

pub struct Video {
    /// The first frame starts the encoder and sets the size. It is declared first, to be dropped before `scratch`.
    encoder: Option<(Ffmpeg, Size)>,
    /// Raw samples, from the first frame that has any. They join the pictures at the end, so a sound may come with a reload.
    sound: Option<File>,
    scratch: TempDir,
    path: PathBuf,
    container: Container,
    fps: f64,
    frames: u32,
}

impl Container {
    /// The names of ffmpeg's video encoder and audio encoder.
    fn encoders(self) -> (&'static str, Option<&'static str>) {
        match self {
            Self::Mp4 => ("libx264", Some("aac")),
            Self::Webm => ("libvpx-vp9", Some("libopus")),
            Self::Gif => ("ffv1", None),
        }
    }

    fn muxer(self) -> &'static str {
        if self == Self::Mp4 { "-movflags +faststart -f mp4" } else { "-f webm" }
    }

    fn options(self, [width, height]: Size) -> String {
        // H.264 can halve the colour planes only where both sides are even.
        let planes = if width % 2 + height % 2 == 0 { "yuv420p" } else { "yuv444p" };
        match self {
            Self::Mp4 => format!("{COLOUR} -pix_fmt {planes} -crf 16 {} video", self.muxer()),
            Self::Webm => {
                format!("{COLOUR} -pix_fmt yuv420p -crf 20 -b:v 0 -cpu-used 4 -row-mt 1 {} video", self.muxer())
            }
            Self::Gif => "-pix_fmt bgr0 -f nut frames".into(),
        }
    }
}

pub fn check_path(path: &Path) -> Result<()> {
    if path.metadata().is_ok_and(|found| !found.is_file() && !found.is_dir()) {
        return Err(Diagnostic::in_file(path, "a video cannot be written to a pipe or a device"));
    }
    output::check_writable(path)
}

impl Video {
    pub fn new(path: &Path, container: Container, fps: f64, has_sound: bool) -> Result<Self> {
        let found = ffmpeg::encoders().map_err(|why| Diagnostic::in_file(path, why))?;
        let (picture, sound) = container.encoders();
        let mut needed = std::iter::once(picture).chain(sound.filter(|_| has_sound));
        if let Some(lacking) = needed.find(|name| !found.iter().any(|known| known == name)) {
            return Err(Diagnostic::in_file(path, format!("this ffmpeg was built without the encoder {lacking}")));
        }
        Ok(Self {
            encoder: None,
            sound: None,
            scratch: output::scratch_beside(path)?,
            path: path.into(),
            container,
            fps,
            frames: 0,
        })
    }

    fn start(&self, size @ [width, height]: Size) -> Result<Ffmpeg, String> {
        let (picture, _) = self.container.encoders();
        // Alpha is ignored, as in the window.
        let input = format!("-f rawvideo -pix_fmt rgb0 -video_size {width}x{height} -framerate {} -i pipe:0", self.fps);
        let output = format!("{REPEATABLE} -c:v {picture} {}", self.container.options(size));
        Ffmpeg::start(self.scratch.path(), [words(&input), words(&output)].concat())
    }

    /// Frames with no sound are silence.
    fn add_sound(&mut self, samples: &[[f32; 2]]) -> std::io::Result<()> {
        let start = SAMPLE_BYTES * first_sample(self.frames, self.fps);
        self.frames += 1;
        if self.sound.is_none() && !samples.is_empty() {
            self.sound = Some(File::create(self.scratch.path().join("sound"))?);
        }
        let Some(file) = &mut self.sound else { return Ok(()) };
        file.set_len(SAMPLE_BYTES * first_sample(self.frames, self.fps))?;
        file.seek(SeekFrom::Start(start))?;
        file.write_all(&samples.as_flattened().iter().flat_map(|level| level.to_le_bytes()).collect::<Vec<_>>())
    }

    /// A frame of another size than the first is stretched to fit.
    pub fn add(&mut self, pixels: &Pixels, sound: &[[f32; 2]]) -> Result<()> {
        self.add_sound(sound).map_err(|why| Diagnostic::in_file(&self.path, format!("cannot write here: {why}")))?;
        let failed = |why: String| Diagnostic::in_file(&self.path, why);
        let frame = pixels.size.and_then(|[width, height]| RgbaImage::from_raw(width, height, pixels.rgba8()));
        let mut frame = frame.ok_or_else(|| failed("a buffer can only be saved as .npy".into()))?;
        let frame_size: Size = frame.dimensions().into();
        let running = match self.encoder.take() {
            Some(running) => running,
            None => (self.start(frame_size).map_err(failed)?, frame_size),
        };
        let (encoder, size) = self.encoder.insert(running);
        if frame_size != *size {
            frame = imageops::resize(&frame, size[0], size[1], imageops::FilterType::Triangle);
        }
        encoder.write(&frame).map_err(failed)
    }

    /// With no frames, no file is made.
    pub fn finish(mut self) -> Result<()> {
        let failed = |why: String| Diagnostic::in_file(&self.path, why);
        let Some((encoder, _)) = &mut self.encoder else { return Ok(()) };
        encoder.finish().map_err(failed)?;
        let run = |step: &str| {
            Ffmpeg::start(self.scratch.path(), words(step)).and_then(|mut step| step.finish()).map_err(failed)
        };
        let mut result = "video";
        if self.container == Container::Gif {
            GIF_STEPS.into_iter().try_for_each(run)?;
        } else if let Some((_, encoder)) = self.sound.take().zip(self.container.encoders().1) {
            let inputs = format!("-i video -f f32le -ar {SOUND_RATE} -ac 2 -i sound -map 0:v -map 1:a");
            run(&format!("{inputs} {REPEATABLE} -c:v copy -c:a {encoder} -b:a 192k {} both", self.container.muxer()))?;
            result = "both";
        }
        let moved = std::fs::rename(self.scratch.path().join(result), &self.path);
        moved.map_err(|why| failed(format!("cannot write here: {why}")))
    }
}
