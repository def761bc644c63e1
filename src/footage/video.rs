//! MP4, WebM and GIF. The file appears under its name only when it is complete.

use std::ffi::OsString;
use std::path::{Path, PathBuf};

use image::{RgbaImage, imageops};
use tempfile::TempDir;

use super::ffmpeg::{self, Ffmpeg};
use crate::diagnostic::{Diagnostic, Result};
use crate::files::{Pixels, absolute, output};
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

/// A stretch of a sound file, which repeats as it does in `audio()`.
pub struct Soundtrack {
    pub path: PathBuf,
    pub start: f64,
    pub seconds: f64,
}

pub struct Video {
    /// The first frame starts the encoder and sets the size. It is declared first, to be dropped before `scratch`.
    encoder: Option<(Ffmpeg, Size)>,
    scratch: TempDir,
    path: PathBuf,
    container: Container,
    fps: f64,
    soundtrack: Option<Soundtrack>,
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

    fn options(self, [width, height]: Size) -> String {
        // H.264 can halve the colour planes only where both sides are even.
        let planes = if width % 2 + height % 2 == 0 { "yuv420p" } else { "yuv444p" };
        match self {
            Self::Mp4 => format!("{COLOUR} -pix_fmt {planes} -crf 16 -movflags +faststart -f mp4 video"),
            Self::Webm => format!("{COLOUR} -pix_fmt yuv420p -crf 20 -b:v 0 -cpu-used 4 -row-mt 1 -f webm video"),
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

fn words(text: &str) -> Vec<OsString> {
    text.split_whitespace().map(Into::into).collect()
}

impl Soundtrack {
    fn arguments(&self, encoder: &str) -> Vec<OsString> {
        let mut input = OsString::from("file:");
        input.push(absolute(&self.path));
        let start = self.start.max(0.0);
        let delay = 1e3 * (-self.start).max(0.0);
        let seconds = self.seconds;
        let cut = format!(
            "asetpts=N/SR/TB,atrim=start={start:.6},asetpts=N/SR/TB,adelay=delays={delay:.3}:all=1,atrim=end={seconds:.6}"
        );
        // The whitelists keep ffmpeg from following a playlist that is named like a sound.
        let before = words("-protocol_whitelist file -format_whitelist wav,mp3,flac,ogg -stream_loop -1 -i");
        let after = words(&format!("-map 0:v -map 1:a:0 -af {cut} -ac 2 -ar 48000 -c:a {encoder} -b:a 192k"));
        [before, vec![input], after].concat()
    }
}

impl Video {
    pub fn new(path: &Path, container: Container, fps: f64, soundtrack: Option<Soundtrack>) -> Result<Self> {
        let found = ffmpeg::encoders().map_err(|why| Diagnostic::in_file(path, why))?;
        let (picture, sound) = container.encoders();
        let mut needed = std::iter::once(picture).chain(sound.filter(|_| soundtrack.is_some()));
        if let Some(lacking) = needed.find(|name| !found.iter().any(|known| known == name)) {
            return Err(Diagnostic::in_file(path, format!("this ffmpeg was built without the encoder {lacking}")));
        }
        Ok(Self {
            encoder: None,
            scratch: output::scratch_beside(path)?,
            path: path.into(),
            container,
            fps,
            soundtrack,
        })
    }

    fn start(&self, size @ [width, height]: Size) -> Result<Ffmpeg, String> {
        let (picture, sound) = self.container.encoders();
        // Alpha is ignored, as in the window.
        let input = format!("-f rawvideo -pix_fmt rgb0 -video_size {width}x{height} -framerate {} -i pipe:0", self.fps);
        let sound = self.soundtrack.as_ref().zip(sound).map(|(soundtrack, encoder)| soundtrack.arguments(encoder));
        let output = format!("{REPEATABLE} -c:v {picture} {}", self.container.options(size));
        Ffmpeg::start(self.scratch.path(), [words(&input), sound.unwrap_or_default(), words(&output)].concat())
    }

    /// A frame of another size than the first is stretched to fit.
    pub fn add(&mut self, pixels: &Pixels) -> Result<()> {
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
        if self.container == Container::Gif {
            for step in GIF_STEPS {
                Ffmpeg::start(self.scratch.path(), words(step)).and_then(|mut step| step.finish()).map_err(failed)?;
            }
        }
        let moved = std::fs::rename(self.scratch.path().join("video"), &self.path);
        moved.map_err(|why| failed(format!("cannot write here: {why}")))
    }
}
