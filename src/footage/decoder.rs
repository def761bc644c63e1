//! An ffmpeg process that gives a file's frames in order, each with its time.

use std::io::{BufRead, BufReader, Read};
use std::path::Path;
use std::process::{Child, Stdio};
use std::sync::Arc;
use std::sync::mpsc::{Receiver, RecvTimeoutError, Sender, SyncSender, channel, sync_channel};
use std::time::Duration;

use super::ffmpeg::{self, words};
use crate::child;
use crate::plan::{Size, limits};

const DEADLINE: Duration = Duration::from_secs(60);

#[derive(Clone, Debug)]
pub struct Frame {
    /// In seconds, as the file has it.
    pub stamp: f64,
    pub size: Size,
    pub texels: Arc<[u8]>,
}

/// Where in the file it starts.
#[derive(Clone, Copy)]
pub enum Start {
    First,
    /// It jumps to a key frame before this time. Some files have no good index, and it then lands too late.
    Seek(f64),
    /// It decodes all that comes before this time.
    Skip(f64),
}

#[derive(Debug)]
pub struct Decoder {
    process: Child,
    frames: Receiver<Result<Frame, String>>,
}

impl Decoder {
    /// With no `size`, frames have their own.
    pub fn start(path: &Path, size: Option<Size>, start: Start) -> Result<Self, String> {
        let mut command = ffmpeg::command();
        command.args(words("-nostdin -nostats -loglevel info -copyts"));
        let mut filters = String::from("settb=AVTB");
        if let Start::Seek(time) = start {
            command.args(words(&format!("-seek_timestamp 1 -noaccurate_seek -ss {time:.6}")));
        }
        if let Start::Seek(time) | Start::Skip(time) = start {
            filters += &format!(",trim=start_pts={}", (1e6 * time) as i64);
        }
        let sides = size.map_or("iw:ih".into(), |[width, height]| format!("{width}:{height}"));
        // Raw frames carry no times, so `showinfo` logs them.
        filters +=
            &format!(",scale={sides}:flags=bicubic+accurate_rnd+full_chroma_int,format=rgba,showinfo=checksum=0");
        command
            .args(ffmpeg::input(path))
            .args(words(&format!("-map 0:V:0 -vf {filters} -fps_mode passthrough -f rawvideo pipe:1")));
        let mut process = command
            .stdin(Stdio::null())
            .stdout(Stdio::piped())
            .stderr(Stdio::piped())
            .spawn()
            .map_err(ffmpeg::missing)?;
        let (to_headers, headers) = channel();
        let (to_frames, frames) = sync_channel(1);
        if let Some((log, output)) = process.stderr.take().zip(process.stdout.take()) {
            std::thread::spawn(move || read_log(log, &to_headers));
            std::thread::spawn(move || read_frames(output, &headers, &to_frames));
        }
        Ok(Self { process, frames })
    }

    /// `None` at the end.
    pub fn next(&mut self) -> Result<Option<Frame>, String> {
        match self.frames.recv_timeout(DEADLINE) {
            Ok(frame) => frame.map(Some),
            Err(RecvTimeoutError::Disconnected) => Ok(None),
            Err(RecvTimeoutError::Timeout) => Err(format!("ffmpeg gave no frame in {} s", DEADLINE.as_secs())),
        }
    }
}

impl Drop for Decoder {
    fn drop(&mut self) {
        child::end(&mut self.process);
    }
}

fn read_log(log: impl Read, headers: &Sender<(f64, Size)>) {
    for line in BufReader::new(log).split(b'\n').map_while(Result::ok) {
        let line = String::from_utf8_lossy(&line);
        let field = |name: &str| line.split_once(name)?.1.split_whitespace().next();
        let header = || {
            let (width, height) = field(" s:")?.split_once('x')?;
            Some((1e-6 * field(" pts:")?.parse::<f64>().ok()?, [width.parse().ok()?, height.parse().ok()?]))
        };
        // The file's own tags are logged too, and are indented.
        if let Some(header) = header().filter(|_| !line.starts_with(' ')) {
            // The other thread has gone if nobody wants frames.
            let _ = headers.send(header);
        }
    }
}

fn read_frames(mut output: impl Read, headers: &Receiver<(f64, Size)>, frames: &SyncSender<Result<Frame, String>>) {
    for (stamp, size) in headers {
        if let Err(why) = limits::check_image(size) {
            return drop(frames.send(Err(why)));
        }
        let mut texels = vec![0; 4 * size[0] as usize * size[1] as usize];
        if output.read_exact(&mut texels).is_err()
            || frames.send(Ok(Frame { stamp, size, texels: texels.into() })).is_err()
        {
            return;
        }
    }
}
