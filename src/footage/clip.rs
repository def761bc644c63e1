//! A video file whose frames can be had in any order. The same time always gives the same frame.

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};

use super::decoder::{Decoder, Frame, Start};
use super::timeline::{ROUNDING, Timeline};
use crate::files::{Omissions, Stamp, lock};
use crate::plan::{FrameInputs, Frames, Picture, Size, Texels};

/// The first frames that are read are kept, up to this. A short clip then loops, and is learned, with no more decoding.
const CACHE_BYTES: usize = 256 << 20;
/// It decodes on to a frame that lies up to this many seconds ahead, and jumps to any other.
const NEAR: f64 = 2.0;
/// A jump starts this many seconds early, in case the wanted frame is damaged and the one before it must stay.
const LEAD: f64 = 0.1;

#[derive(Debug)]
pub struct Clip {
    path: PathBuf,
    /// Of the file that was checked to lie in the sketch.
    stamp: Option<Stamp>,
    fingerprint: u64,
    size: Size,
    timeline: Timeline,
    /// By how much decoded frames are later than their packets say, as in an AVI with reordered frames.
    delay: f64,
    reading: Mutex<Reading>,
}

#[derive(Debug, Default)]
struct Reading {
    kept: HashMap<u64, Arc<[u8]>>,
    cursor: Option<Cursor>,
}

#[derive(Debug)]
struct Cursor {
    decoder: Decoder,
    /// The latest frame that has begun by the time that was last asked for, and the one after it, if that has come.
    shown: Option<Frame>,
    coming: Option<Frame>,
}

impl Cursor {
    fn advance_to(&mut self, stamp: f64) -> Result<Option<&Frame>, String> {
        while self.shown.as_ref().is_none_or(|shown| shown.stamp < stamp - ROUNDING) {
            if self.coming.is_none() {
                self.coming = self.decoder.next()?;
            }
            let Some(next) = self.coming.take_if(|next| next.stamp <= stamp + ROUNDING) else { break };
            self.shown = Some(next);
        }
        Ok(self.shown.as_ref())
    }

    fn is_near(&self, stamp: f64) -> bool {
        self.shown.as_ref().is_some_and(|shown| (-ROUNDING..NEAR).contains(&(stamp - shown.stamp)))
    }
}

impl Clip {
    pub fn open(path: &Path, fingerprint: u64, omissions: &mut Omissions) -> Result<Self, String> {
        let stamp = Stamp::of(path);
        let timeline = Timeline::read(path, omissions)?;
        let first = Decoder::start(path, None, Start::First)?.next()?;
        let first = first
            .ok_or("ffmpeg can decode no frame of this; it must be of version 5.1 or later, and have the codec")?;
        let delay = first.stamp - timeline.stamps[0];
        let reading = Mutex::new(Reading { kept: [(0, first.texels)].into(), cursor: None });
        Ok(Self { path: path.into(), stamp, fingerprint, size: first.size, timeline, delay, reading })
    }

    /// It gives the size and the format, and its fingerprint is the whole file's.
    pub fn picture(&self) -> Picture {
        let texels = Texels::Bytes(vec![0; 4 * self.size[0] as usize * self.size[1] as usize]);
        Picture { fingerprint: self.fingerprint, ..Picture::new(self.size, texels) }
    }

    fn decode(&self, cursor: &mut Option<Cursor>, stamp: f64) -> Result<Arc<[u8]>, String> {
        let near = cursor.as_mut().filter(|cursor| cursor.is_near(stamp));
        if let Some(frame) = near.map(|cursor| cursor.advance_to(stamp)).transpose()?.flatten() {
            return Ok(frame.texels.clone());
        }
        if Stamp::of(&self.path) != self.stamp {
            return Err("the file has changed since the sketch was loaded".into());
        }
        for start in [Start::Seek(stamp - LEAD), Start::Skip(stamp - LEAD), Start::First] {
            let decoder = Decoder::start(&self.path, Some(self.size), start)?;
            if let Some(frame) = cursor.insert(Cursor { decoder, shown: None, coming: None }).advance_to(stamp)? {
                return Ok(frame.texels.clone());
            }
        }
        Err(format!("ffmpeg can decode no frame at {stamp:.3} s"))
    }
}

impl Frames for Clip {
    fn number_at(&self, frame_inputs: &FrameInputs) -> u64 {
        self.timeline.frame_at(frame_inputs.time) as u64
    }

    fn read(&self, number: u64) -> Result<Arc<[u8]>, String> {
        let Reading { kept, cursor } = &mut *lock(&self.reading);
        if let Some(texels) = kept.get(&number) {
            return Ok(texels.clone());
        }
        let texels = self.decode(cursor, self.timeline.stamps[number as usize] + self.delay)?;
        if (kept.len() + 1) * texels.len() <= CACHE_BYTES {
            kept.insert(number, texels.clone());
        }
        Ok(texels)
    }

    fn last_time(&self) -> Option<f64> {
        Some(self.timeline.last_time())
    }
}
