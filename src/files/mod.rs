//! Every read of a user's file: confined, limited, decoded and recorded.

mod allowance;
mod asset_cache;
mod assets;
mod gltf_file;
pub mod lettering;
mod mutex;
pub mod npy;
mod obj_file;
pub mod output;
mod paths;
mod picture;
mod pixels;
mod read;
mod record;
mod redirects;
mod sketch_files;
mod sound_file;
pub mod stored;
#[cfg(test)]
mod tests;
mod text;

pub use allowance::Allowance;
pub use asset_cache::Decoded;
pub use mutex::lock;
pub use paths::{absolute, cache_folder, extension};
pub use pixels::Pixels;
pub use read::read_limited;
pub use record::{Record, Role, Seen, Stamp, sha256};
pub use redirects::{Lookup, PACK_NAME, Redirects};
pub use sketch_files::Files;
pub use sound_file::Sound;
pub use text::decode_text;
