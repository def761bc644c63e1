//! Tests of the real binary, with real files, on a real Vulkan driver.
#![allow(clippy::unwrap_used, clippy::expect_used, reason = "the helpers here are test code too")]

#[macro_use]
mod support;

mod backends;
mod calling;
mod cases;
mod commands;
mod compiling;
mod compute;
mod control;
mod cuda;
mod dialects;
mod features;
mod fits;
mod inspecting;
mod learning;
mod mistakes;
mod models;
mod released;
mod saving;
mod scenes;
mod shipping;
mod soak;
mod speed;
mod survival;
mod teachers;
mod tuned;
mod wayland;
mod window;
