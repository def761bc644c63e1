//! What changes params from outside a sketch: sliders, OSC, MIDI, and values kept in its folder.

mod kept;
mod knob;
pub mod midi;
pub mod osc;
pub mod ports;

pub use kept::{Binding, KeptValues, VALUES_NAME};
pub use knob::{Knob, Motion, travel};
