//! The back ends for matrix hardware, `coopmat` and `coopvec`, and what they share.
//!
//! The f32 master weights stay in the network's flat layout, so checkpoints and saving are the same as everywhere.
//! The kernels read a copy of the layers in f16, the halves, in a layout that the back end chooses.

mod coopmat;
mod coopvec;
#[cfg(test)]
mod tests;
mod trainer;

use std::sync::Arc;

use super::{Workshop, defines, groups, words};
use crate::diagnostic::{Result, bail};
use crate::gpu::{Binding, Buffer, Commands, Descriptor, DeviceInfo, Image, Layout, Pipeline};
use crate::network::twin::LEAK;
use crate::network::{Layer, Network, glsl};
use crate::plan::{Activation, Backend, Format, Named, Sampling, Size};

pub use trainer::Cooperative;

const HALVES: &str = include_str!("../../../shaders/cooperative/halves.glsl");

/// Why `backend` cannot run `network` on this device.
pub fn obstacle(device: &DeviceInfo, backend: Backend, network: &Network) -> Option<String> {
    let lacks = |extension: &str| Some(format!("{} lacks {extension}", device.name));
    let widest = network.layers.iter().map(Layer::stride).max().unwrap_or(0);
    match (backend, device.vectors) {
        (Backend::Coopmat, _) if device.matrices.is_none() => {
            lacks("VK_KHR_cooperative_matrix with f16 inputs, f32 sums and sides of 8 or 16")
        }
        (Backend::Coopvec, None) => lacks("VK_NV_cooperative_vector with training in f16"),
        (Backend::Coopvec, _) if !network.levels.is_empty() => Some("it takes no network with a grid".into()),
        (Backend::Coopvec, Some(vectors)) if widest > vectors.most_components as usize => Some(format!(
            "a layer has {widest} inputs, and the vectors of {} hold {}",
            device.name, vectors.most_components
        )),
        _ => None,
    }
}

/// Where a back end keeps the layers among its halves.
#[derive(Default)]
struct Placement {
    /// For each of the flat weights' layer values; −1 for padding.
    places: Vec<i32>,
    /// Each layer's matrix and biases.
    starts: Vec<[usize; 2]>,
    len: usize,
}

impl Placement {
    /// Every matrix and every list of biases starts on 64 bytes.
    const ALIGNMENT: usize = 32;

    /// Appends a layer whose matrix takes `size` halves, with the weight of a row and column at `place`.
    fn add(&mut self, layer: &Layer, size: usize, place: impl Fn(usize, usize) -> usize) {
        let (matrix, bias) = (self.len, self.len + size.next_multiple_of(Self::ALIGNMENT));
        self.places.resize(layer.bias() + layer.rows(), -1);
        for row in 0..layer.outputs {
            for column in 0..layer.inputs {
                self.places[layer.matrix + row * layer.stride() + column] = (matrix + place(row, column)) as i32;
            }
            self.places[layer.bias() + row] = (bias + row) as i32;
        }
        self.starts.push([matrix, bias]);
        self.len = bias + layer.outputs.next_multiple_of(Self::ALIGNMENT);
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Job {
    Training,
    Picture,
}

/// A back end's part of a kernel, for one network, job and device.
struct Design {
    placement: Placement,
    /// Samples or pixels in a workgroup.
    tile: u32,
    /// Goes before the declarations of the batch or the picture, and `main` after them.
    layers: String,
    main: &'static str,
    /// Device memory that each workgroup needs, for a tile that shared memory cannot hold.
    spill_bytes: u64,
}

impl Design {
    fn new(workshop: &Workshop, backend: Backend, network: &Network, job: Job) -> Result<Self> {
        let device = workshop.gpu.info();
        match (obstacle(device, backend, network), device.matrices, device.vectors) {
            (None, Some(matrices), _) if backend == Backend::Coopmat => {
                Ok(coopmat::design(network, job, matrices, &device.limits, device.software))
            }
            (None, _, Some(vectors)) if vectors.stand_in => {
                coopvec::design(network, job, true, |size, matrix| Ok(coopvec::stand_in_layout(size, matrix)))
            }
            (None, ..) => {
                coopvec::design(network, job, false, |size, matrix| workshop.gpu.training_optimal(size, matrix))
            }
            (Some(why), ..) => bail!("the `{}` back end cannot run: {why}; use `auto` or `portable`", backend.name()),
        }
    }

    /// The whole kernel. Bindings 0 and 1 are the flat weights, for the grid, and 2 is the halves.
    fn source(&self, network: &Network, job: Job, declarations: &str) -> String {
        let shared = defines(&[
            ("TRAINS", u8::from(job == Job::Training).to_string()),
            ("HALVES", format!("{}u", self.placement.len)),
        ]);
        let (weights, helpers) = (glsl::weight_buffers(network, false, 0), glsl::helpers(network));
        [HALVES, &shared, &weights, &helpers, &slope(network), &self.layers, declarations, self.main].join("\n")
    }

    fn picture_source(&self, network: &Network, format: Format) -> String {
        let picture = include_str!("../../../shaders/cooperative/picture.glsl");
        self.source(network, Job::Picture, &(defines(&[("OUTPUT_FORMAT", format.name().into())]) + picture))
    }
}

/// Defines `vec4 NET_slope(vec4 z)`, the activation's.
fn slope(network: &Network) -> String {
    let slope = match network.architecture.activation {
        Activation::Relu => "vec4(greaterThan(z, vec4(0.0)))".into(),
        Activation::LeakyRelu => format!("max(vec4(greaterThan(z, vec4(0.0))), {})", glsl::float(LEAK)),
        Activation::Silu => "mix(NET_activate(z), vec4(1.0), 1.0 / (1.0 + exp(min(-z, 80.0))))".into(),
        Activation::Sine => "cos(z)".to_owned(),
    };
    format!("vec4 NET_slope(vec4 z) {{ return {slope}; }}\n")
}

/// Defines `NET_encode`, which gives the features, padded with zeros to `quads` times four.
fn encoder(network: &Network, quads: usize) -> String {
    let (statements, mut values) = glsl::features(network);
    values.resize(quads, "vec4(0.0)".into());
    format!(
        "void NET_encode(vec3 point, vec4 inputs, out vec4 features[{quads}]) {{\n{statements}    features = vec4[]({});\n}}\n",
        values.join(", ")
    )
}

/// The layers in f16, on the device.
struct Halves {
    pack: Arc<Pipeline>,
    places: Arc<Buffer>,
    values: Arc<Buffer>,
}

impl Halves {
    fn new(workshop: &Workshop, placement: &Placement) -> Result<Self> {
        let pack = [HALVES, include_str!("../../../shaders/cooperative/pack.comp")];
        Ok(Self {
            pack: workshop.kernel("pack.comp", &pack, &[Descriptor::Storage; 3], 0)?,
            places: workshop.gpu.buffer_with(bytemuck::cast_slice(&placement.places))?,
            values: workshop.gpu.buffer(2 * placement.len as u64)?,
        })
    }

    fn fill(&self, commands: &mut Commands, weights: &Arc<Buffer>) -> Result<()> {
        let bindings = commands.bind(&self.pack, &[weights, &self.places, &self.values].map(Binding::Buffer))?;
        commands.dispatch(&bindings, &[], groups(self.places.bytes as u32 / 4));
        Ok(())
    }
}

/// Inference.
pub struct Painter {
    pipeline: Arc<Pipeline>,
    halves: Halves,
    tile: u32,
}

impl Painter {
    pub fn new(workshop: &Workshop, backend: Backend, network: &Network, format: Format) -> Result<Self> {
        use Descriptor::Storage;
        let design = Design::new(workshop, backend, network, Job::Picture)?;
        let layout = Layout { descriptors: vec![Storage, Storage, Storage, Descriptor::Image], push_bytes: 28 };
        let (name, source) = (format!("{}.comp", backend.name()), design.picture_source(network, format));
        Ok(Self {
            pipeline: workshop.pipeline_for(backend, &words(&workshop.compiler, &name, &[&source])?, &layout)?,
            halves: Halves::new(workshop, &design.placement)?,
            tile: design.tile,
        })
    }

    /// `view` is the push block of `picture.glsl`.
    pub fn draw(
        &self,
        commands: &mut Commands,
        weights: &Arc<Buffer>,
        picture: &Arc<Image>,
        [width, height]: Size,
        view: &[u8],
    ) -> Result<()> {
        self.halves.fill(commands, weights)?;
        let [weights, halves] = [weights, &self.halves.values].map(Binding::Buffer);
        let resources = [weights, weights, halves, Binding::Image(picture, Sampling::EXACT)];
        let bindings = commands.bind(&self.pipeline, &resources)?;
        commands.dispatch(&bindings, view, [width.div_ceil(self.tile), height, 1]);
        Ok(())
    }
}
