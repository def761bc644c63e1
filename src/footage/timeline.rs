//! When each frame of a video file is shown.

use std::path::Path;
use std::process::Stdio;
use std::time::Duration;

use super::ffmpeg::{self, Captured, words};
use crate::child::ProcessLimits;
use crate::files::Omissions;

/// Matroska rounds a frame's time to a millisecond.
pub const ROUNDING: f64 = 0.000_501;
/// A packet's flag for a frame that an edit list cuts away.
const DISCARDED: u32 = 4;

#[derive(Debug)]
pub struct Timeline {
    /// As the file has them, in seconds and in order.
    pub stamps: Vec<f64>,
    /// The same from 0. Where the rate is a usual one, they are without the file's rounding.
    starts: Vec<f64>,
    seconds: f64,
}

impl Timeline {
    /// From the file's packets, with no decoding.
    pub fn read(path: &Path, omissions: &mut Omissions) -> Result<Self, String> {
        let (listing, to_listing) = Captured::new()?;
        let (log, to_log) = Captured::new()?;
        let mut command = ffmpeg::command();
        command
            .args(words("-nostdin -copyts"))
            .args(ffmpeg::input(path))
            .args(words("-map 0:V:0 -c copy -f framecrc pipe:1"));
        let process =
            command.stdin(Stdio::null()).stdout(to_listing).stderr(to_log).spawn().map_err(ffmpeg::missing)?;
        let status = ProcessLimits::new(Duration::from_secs(60), 4 << 30)
            .wait(process, |_| {})
            .map_err(|why| format!("ffmpeg {why}"))?;
        let why = ffmpeg::complaint(&log.read());
        match Self::parse(&String::from_utf8_lossy(&listing.read())).filter(|_| status.success()) {
            Some(timeline) => {
                if !why.is_empty() {
                    omissions.add(format!("damaged parts of the video ({why})"));
                }
                Ok(timeline)
            }
            None if why.contains("whitelist") => {
                Err("this is no video file, but a playlist, a picture or a sound".into())
            }
            None if why.contains("matches no streams") || why.is_empty() => Err("the file has no video in it".into()),
            None => Err(format!("ffmpeg cannot read this as a video: {why}")),
        }
    }

    /// A line of `framecrc` has the stream, the times of decoding and showing, the duration, the size, a checksum and flags.
    fn parse(listing: &str) -> Option<Self> {
        let (above, below) = listing.lines().find_map(|line| line.strip_prefix("#tb 0: "))?.split_once('/')?;
        let tick = above.parse::<f64>().ok()? / below.trim().parse::<f64>().ok()?;
        let packet = |line: &str| {
            let fields: Vec<&str> = line.split(',').map(str::trim).collect();
            let number = |at: usize| fields.get(at)?.parse::<i64>().ok().filter(|&number| number != i64::MIN);
            let flags = fields.iter().find_map(|field| u32::from_str_radix(field.strip_prefix("F=0x")?, 16).ok());
            (flags.unwrap_or(0) & DISCARDED == 0).then_some((number(2).or(number(1))?, number(3).unwrap_or(0)))
        };
        let mut packets: Vec<(i64, i64)> =
            listing.lines().filter(|line| !line.starts_with('#')).filter_map(packet).collect();
        packets.sort_unstable();
        packets.dedup_by_key(|(stamp, _)| *stamp);
        let last_duration = packets.last()?.1 as f64 * tick;
        (tick.is_finite() && tick > 0.0)
            .then(|| Self::new(packets.iter().map(|&(stamp, _)| stamp as f64 * tick).collect(), last_duration))
    }

    fn new(stamps: Vec<f64>, last_duration: f64) -> Self {
        let starts: Vec<f64> = stamps.iter().map(|stamp| stamp - stamps[0]).collect();
        let count = starts.len() as f64;
        let last = starts[starts.len() - 1];
        let mean_rate = if last > 0.0 { (count - 1.0) / last } else { 1.0 };
        let suits = |rate: &f64| {
            let is_last_usual = last_duration <= 0.0 || (last_duration - rate.recip()).abs() <= 2.0 * ROUNDING;
            is_last_usual && starts.iter().zip(0..).all(|(start, at)| (start - f64::from(at) / rate).abs() <= ROUNDING)
        };
        match [mean_rate.round(), (1.001 * mean_rate).round() / 1.001].into_iter().find(suits) {
            Some(rate) => {
                Self { starts: (0..stamps.len()).map(|at| at as f64 / rate).collect(), seconds: count / rate, stamps }
            }
            None => Self {
                seconds: last + if last_duration > 0.0 { last_duration } else { mean_rate.recip() },
                starts,
                stamps,
            },
        }
    }

    /// The frame that has begun last by `time`. The video repeats.
    pub fn frame_at(&self, time: f64) -> usize {
        // A time that is meant to be a frame's start must not fall just short of it.
        let within = (time + 1e-7).rem_euclid(self.seconds);
        self.starts.partition_point(|&start| start <= within).saturating_sub(1)
    }

    pub fn last_time(&self) -> f64 {
        self.starts[self.starts.len() - 1]
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn timeline(packets: impl IntoIterator<Item = (i64, i64, &'static str)>) -> Timeline {
        let lines =
            packets.into_iter().map(|(stamp, duration, flags)| format!("0, 0, {stamp}, {duration}, 9, 0x1{flags}\n"));
        Timeline::parse(&format!("#tb 0: 1/1000\n{}", lines.collect::<String>())).unwrap()
    }

    #[test]
    fn rounded_times_do_not_drift_over_many_laps() {
        let clip = timeline((0..24).map(|at| ((f64::from(at) / 0.024).round() as i64, 41, "")));
        assert!((0..24_000).all(|at| clip.frame_at(f64::from(at) / 24.0) == at as usize % 24));
        assert_eq!(clip.frame_at(-0.01), 23);
    }

    #[test]
    fn uneven_frames_are_sorted_and_those_that_are_cut_are_left_out() {
        let clip = timeline([(900, 100, ", F=0x5"), (1000, 100, ""), (1500, 250, ", F=0x0"), (1100, 400, ", F=0x0")]);
        assert_eq!([0.0, 0.099, 0.1, 0.499, 0.5, 0.749, 0.75].map(|time| clip.frame_at(time)), [0, 0, 1, 1, 2, 2, 0]);
    }
}
