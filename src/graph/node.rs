//! One piece of a frame's work.

use std::sync::Arc;

use crate::plan::launch::Triple;
use crate::plan::{Bound, Coordinates, Resource, Size, fingerprint};

/// What a draw does with the content that an attachment has from the last frame.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum LoadOp {
    Clear,
    Keep,
    /// It is kept, and blending reads it.
    Blend,
}

/// How a pass uses resources. It is the same in every frame.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Usage {
    pub reads: Vec<Resource>,
    pub writes: Vec<Resource>,
    /// Those that it samples with mipmaps.
    pub mipmapped: Vec<Resource>,
    /// It runs only when its inputs change, and what it writes may be the start of feedback.
    pub once: bool,
    /// It leaves part of its outputs alone.
    pub partial: bool,
    /// For a draw, each of its targets, and its depth buffer. They are also the first of `writes`.
    pub attachments: Vec<(Resource, LoadOp)>,
    /// It is a CUDA kernel, so all that it reads and writes must be in shared memory.
    pub is_cuda: bool,
}

impl Usage {
    pub fn add(&mut self, bound: Bound, reads: bool, writes: bool) {
        // A resource that is only measured counts as read, since its size can change.
        if reads || !writes {
            self.reads.push(bound.resource);
        }
        if writes && !self.writes.contains(&bound.resource) {
            self.writes.push(bound.resource);
        }
        if bound.sampling.mipmaps {
            self.mipmapped.push(bound.resource);
        }
    }

    pub fn is_draw(&self) -> bool {
        !self.attachments.is_empty()
    }
}

/// A shader's blocks, as bytes.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Packed {
    pub push: Vec<u8>,
    /// One for each binding. It is empty unless that is a uniform block which is filled by name.
    pub uniforms: Vec<Vec<u8>>,
    /// Whether the `transform` in them is a mirror.
    pub is_mirrored: bool,
}

/// What a pass is given in one frame, after its callbacks have run.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct PassArguments {
    /// One, or one for each primitive where the shader takes a member of its material.
    pub packed: Vec<Packed>,
    /// Groups; or rays; or vertices, instances and 1.
    pub counts: Triple,
    /// The part of its output that the pass fills, where that is not all of it.
    pub extent: Option<Size>,
    /// A network's `Coordinates`, as bits, so that they can be hashed.
    pub coordinate_bits: [u32; 5],
    /// Whether a pass with `replace` runs the user's own functions.
    pub calls_originals: bool,
    /// A CUDA kernel's dynamic shared memory.
    pub shared_bytes: u32,
}

impl PassArguments {
    pub fn coordinates(&self) -> Coordinates {
        self.coordinate_bits.map(f32::from_bits)
    }
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Work {
    /// Bytes from the host, for the node's one output.
    Upload(Arc<[u8]>),
    /// The frame with this number, for the moving picture that is the node's one output.
    Frame { image: usize, number: u64 },
    /// The sketch's pass with this index.
    Pass { index: usize, arguments: PassArguments },
    /// The watch's pass with this index.
    Watch { index: usize, arguments: PassArguments },
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Node {
    pub usage: Arc<Usage>,
    /// A fingerprint of its code and its arguments.
    pub signature: u64,
    pub work: Work,
}

impl Node {
    /// `content` is a fingerprint of all frames together.
    pub fn frame(image: usize, content: u64, number: u64) -> Self {
        let usage = Usage { writes: vec![Resource::Image(image)], ..Usage::default() };
        Self { usage: Arc::new(usage), signature: fingerprint((content, number)), work: Work::Frame { image, number } }
    }

    pub fn upload(resource: Resource, bytes: Arc<[u8]>) -> Self {
        let usage = Usage { writes: vec![resource], once: true, ..Usage::default() };
        Self { usage: Arc::new(usage), signature: fingerprint(&bytes), work: Work::Upload(bytes) }
    }
}
