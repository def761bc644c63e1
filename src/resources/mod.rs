//! A sketch's targets, buffers, images, meshes and weights on the device.

pub mod allocate;
mod assets;
mod fit;
mod object;
mod store;

pub use assets::{Assets, Geometry};
pub use fit::DeviceFit;
pub use object::Object;
pub use store::Store;
