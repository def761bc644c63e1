//! How the window shows a picture, from `inspect`. It changes nothing that passes, learners or files see.

use serde_json::json;

use super::event::Reply;
use crate::diagnostic::{Result, bail};
use crate::plan::Size;

pub const CHANNELS: [&str; 4] = ["r", "g", "b", "a"];
pub const MOST_STOPS: f64 = 100.0;
pub const MOST_ZOOM: f64 = 1024.0;

/// What `inspect` or a key does to the lens. A `None` switches, or steps to the next setting.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum LensChange {
    Report,
    Off,
    Exposure(f64),
    Brighten(f64),
    Channel(Option<usize>),
    AllChannels,
    Signed(Option<bool>),
    /// The factor, and the pixel in the middle.
    Zoom(f64, Option<[u32; 2]>),
    /// From a key: further in at the mouse, and in the end out again.
    NextZoom,
    Nan(Option<bool>),
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Lens {
    /// In stops.
    pub exposure: f64,
    pub channel: Option<usize>,
    /// Whether −1…1 is shown, with zero as grey.
    pub is_signed: bool,
    pub zoom: f64,
    /// In fractions of the picture.
    centre: [f64; 2],
    pub marks_nan: bool,
}

impl Default for Lens {
    fn default() -> Self {
        Self { exposure: 0.0, channel: None, is_signed: false, zoom: 1.0, centre: [0.5; 2], marks_nan: true }
    }
}

impl Lens {
    /// The place in the picture that a place in its panel shows. Both are in fractions.
    pub fn place(&self, in_panel: [f64; 2]) -> [f64; 2] {
        let half = 0.5 / self.zoom;
        [0, 1].map(|axis| self.centre[axis].clamp(half, 1.0 - half) - half + in_panel[axis] / self.zoom)
    }

    /// `picture` is the size of what is in view, and `mouse` a place in it.
    pub fn change(&mut self, change: LensChange, picture: Size, mouse: [f64; 2]) -> Result<Reply> {
        match change {
            LensChange::Report => {}
            LensChange::Off => *self = Self { marks_nan: self.marks_nan, ..Self::default() },
            LensChange::Exposure(stops) => self.exposure = stops,
            LensChange::Brighten(stops) => self.exposure = (self.exposure + stops).clamp(-MOST_STOPS, MOST_STOPS),
            LensChange::Channel(None) => {
                self.channel = Some(self.channel.map_or(0, |last| last + 1)).filter(|&next| next < CHANNELS.len())
            }
            LensChange::Channel(channel) => self.channel = channel,
            LensChange::AllChannels => self.channel = None,
            LensChange::Signed(wanted) => self.is_signed = wanted.unwrap_or(!self.is_signed),
            LensChange::Zoom(_, Some([x, y])) if x >= picture[0] || y >= picture[1] => {
                bail!("({x}, {y}) is outside the picture, which is {}×{}", picture[0], picture[1])
            }
            LensChange::Zoom(factor, pixel) => {
                self.zoom = factor;
                self.centre = pixel.map_or(self.centre, |pixel| {
                    [0, 1].map(|axis| (f64::from(pixel[axis]) + 0.5) / f64::from(picture[axis]))
                });
            }
            LensChange::NextZoom => {
                self.zoom = if self.zoom < 64.0 { 4.0 * self.zoom } else { 1.0 };
                self.centre = mouse;
            }
            LensChange::Nan(wanted) => self.marks_nan = wanted.unwrap_or(!self.marks_nan),
        }
        let settings = self.describe().unwrap_or("the picture as it is".into());
        let marks = if self.marks_nan { "marked" } else { "not marked" };
        Ok(Reply::text(format!("showing {settings}; NaN is {marks}")).with(self.fields()))
    }

    pub fn fields(&self) -> serde_json::Value {
        let channel = self.channel.map(|channel| CHANNELS[channel]);
        json!({ "exposure": self.exposure, "channel": channel, "signed": self.is_signed, "zoom": self.zoom, "nan": self.marks_nan })
    }

    /// `None` where the picture is as it is.
    pub fn describe(&self) -> Option<String> {
        let parts = [
            self.channel.map(|channel| format!("channel {}", CHANNELS[channel])),
            (self.exposure != 0.0).then(|| format!("{:+} stops", self.exposure)),
            self.is_signed.then(|| "signed".into()),
            (self.zoom != 1.0).then(|| format!("zoom {}", self.zoom)),
        ];
        parts.into_iter().flatten().reduce(|all, part| format!("{all}, {part}"))
    }
}
