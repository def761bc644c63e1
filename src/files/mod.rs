//! Every read of a user's file: confined, limited, decoded and recorded.

mod asset_cache;
mod assets;
mod gltf;
mod memory_budget;
mod mutex;
pub mod npy;
mod obj;
mod omissions;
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
pub mod text_image;
mod wav;

pub use asset_cache::AssetCache;
pub use assets::{is_mesh, is_video};
pub use memory_budget::MemoryBudget;
pub use mutex::lock;
pub use omissions::Omissions;
pub use paths::{absolute, cache_folder, expand_home, extension};
pub use picture::is_image;
pub use pixels::Pixels;
pub use read::read_limited;
pub use record::{FileRecord, Record, Role, Stamp, sha256};
pub use redirects::{Lookup, PACK_NAME, Redirects};
pub use sketch_files::Files;
pub use sound_file::is_sound;
pub use text::decode_text;
