//! A pass that does nothing but call a fit, as `fits` would have it, in the place of its teacher.

use std::sync::Arc;

use crate::diagnostic::Result;
use crate::gpu::{Binding, Buffer, Commands, Descriptor, Graphics, Image, Layout, Pipeline, Vertices};
use crate::kernel::{KernelContext, Template, shader};
use crate::nn::{Function, PackedWeights};
use crate::passes::fits;
use crate::plan::launch::Dimensions;
use crate::plan::{Blend, Coordinates, Cull, Domain, Named, Sampling, Topology};
use crate::shader::{Glsl, Stage};

pub struct FitPass {
    pipeline: Arc<Pipeline>,
    weights: PackedWeights,
    target: Arc<Image>,
    /// The grid of a dispatch; `None` for a draw.
    groups: Option<[u32; 3]>,
}

impl FitPass {
    /// It writes to an image like `teacher`, from `stage`, which is the fragment or the compute stage.
    pub fn new(
        kernels: &KernelContext,
        function: Function,
        domain: &Domain,
        flat: &Arc<Buffer>,
        teacher: &Image,
        stage: Stage,
    ) -> Result<Self> {
        let gpu = &kernels.gpu;
        let [block_x, block_y, _] = Dimensions::new(&[1, 1]).default_block(&gpu.info().limits);
        let inputs: String = (1..=domain.inputs.len()).map(|n| format!(", coordinates[{n}]")).collect();
        let main = Template::default()
            .flag("DRAWS", stage == Stage::Fragment)
            .with("FORMAT", teacher.format.layout().name())
            .with("BLOCK_X", block_x)
            .with("BLOCK_Y", block_y)
            .with("FURTHER_INPUTS", inputs)
            .fill(shader!("nn/infer/fit_pass.glsl"));
        let source = fits::of_picture("fit", &function, domain, 0) + main.as_str();
        let words = Glsl::built_in("fit", source, stage).words(&kernels.compiler)?;
        let descriptors = [&function.descriptors()[..], &[Descriptor::Image]].concat();
        let layout = Layout { descriptors, push_bytes: 8 + size_of::<Coordinates>() as u32 };
        let (pipeline, groups) = if stage == Stage::Fragment {
            let vertex = Glsl::built_in("full_screen.vert", shader!("draw/full_screen.vert"), Stage::Vertex);
            let graphics = Graphics {
                vertex: &vertex.words(&kernels.compiler)?,
                fragment: &words,
                inputs: &[],
                vertex_stride: 0,
                formats: &[teacher.format],
                has_depth: false,
                tests_depth: false,
                writes_colour: true,
                topology: Topology::Triangles,
                blend: Blend::None,
                cull: Cull::None,
            };
            (gpu.graphics_pipeline(&graphics, &Layout { descriptors: function.descriptors().into(), ..layout })?, None)
        } else {
            let groups = [teacher.size[0].div_ceil(block_x), teacher.size[1].div_ceil(block_y), 1];
            (gpu.compute_pipeline(&words, &layout)?, Some(groups))
        };
        let weights = function.weights(kernels, flat, &vec![0.0; function.model.len])?;
        Ok(Self { pipeline, weights, target: gpu.image(teacher.size, teacher.format, false, None)?, groups })
    }

    /// Takes the fit's present weights.
    pub fn refresh(&self, commands: &mut Commands) -> Result<()> {
        self.weights.refresh(commands)
    }

    /// Gives the picture. The further inputs are in their own units.
    pub fn record(&self, commands: &mut Commands, arguments: Coordinates) -> Result<&Arc<Image>> {
        let push = [bytemuck::bytes_of(&self.target.size), bytemuck::bytes_of(&arguments)].concat();
        let weights = Binding::Buffer(&self.weights.buffer);
        if let Some(groups) = self.groups {
            let bindings =
                commands.bind(&self.pipeline, &[weights, weights, Binding::Image(&self.target, Sampling::EXACT)])?;
            commands.dispatch(&bindings, &push, groups);
        } else {
            commands.render(&[(&(&self.target).into(), Some([0.0; 4]))], None, |render_pass| {
                let bindings = render_pass.bind(&self.pipeline, &[weights, weights])?;
                render_pass.draw(&bindings, &push, Vertices::Count(3), 1);
                Ok(())
            })?;
        }
        Ok(&self.target)
    }
}
