//! Compute and graphics pipelines.

use std::sync::Arc;

use ash::vk;

use super::device::Device;
use super::{Descriptor, Doing, Gpu, ImageFormat};
use crate::diagnostic::{Result, bail};
use crate::files::lock;
use crate::plan::{Blend, Cull, Topology, fingerprint};

/// One descriptor set, whose bindings count from 0, and one push block, both seen by every stage.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Layout {
    pub descriptors: Vec<Descriptor>,
    pub push_bytes: u32,
}

/// Floats that a vertex shader reads from a mesh's vertex.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct VertexInput {
    pub location: u32,
    pub offset: u32,
    pub floats: u32,
}

#[derive(Clone, Debug, Hash)]
pub struct Graphics<'a> {
    pub vertex: &'a [u32],
    pub fragment: &'a [u32],
    pub inputs: &'a [VertexInput],
    /// The bytes from one vertex to the next.
    pub vertex_stride: u32,
    pub formats: &'a [ImageFormat],
    pub has_depth: bool,
    pub tests_depth: bool,
    pub writes_colour: bool,
    pub topology: Topology,
    pub blend: Blend,
    pub cull: Cull,
}

pub struct Pipeline {
    pub(super) device: Arc<Device>,
    pub(super) raw: vk::Pipeline,
    pub(super) raw_layout: vk::PipelineLayout,
    pub(super) set_layout: vk::DescriptorSetLayout,
    pub(super) layout: Layout,
    pub(super) point: vk::PipelineBindPoint,
    /// For a graphics pipeline, the formats that it draws to, and whether a depth image goes with them.
    pub(super) attachments: Option<(Vec<ImageFormat>, bool)>,
    pub(super) reads_vertices: bool,
    pub(super) shader_table: Option<super::rays::ShaderTable>,
    pub(super) allowance: Arc<super::watchdog::Allowance>,
    modules: Vec<vk::ShaderModule>,
}

impl Pipeline {
    /// With its layouts, and no code yet.
    fn empty(device: &Arc<Device>, layout: &Layout, point: vk::PipelineBindPoint) -> Result<Self> {
        if layout.push_bytes > device.info.raw_limits.max_push_constants_size || !layout.push_bytes.is_multiple_of(4) {
            bail!("the device cannot take a push block of {} bytes", layout.push_bytes);
        }
        let mut pipeline = Self {
            device: device.clone(),
            raw: vk::Pipeline::null(),
            raw_layout: vk::PipelineLayout::null(),
            set_layout: vk::DescriptorSetLayout::null(),
            layout: layout.clone(),
            point,
            attachments: None,
            reads_vertices: false,
            shader_table: None,
            allowance: Arc::default(),
            modules: Vec::new(),
        };
        let binding = |(descriptor, at): (&Descriptor, u32)| {
            let binding = vk::DescriptorSetLayoutBinding::default().binding(at).descriptor_type(descriptor.raw());
            binding.descriptor_count(1).stage_flags(vk::ShaderStageFlags::ALL)
        };
        let bindings: Vec<_> = layout.descriptors.iter().zip(0..).map(binding).collect();
        let push = [vk::PushConstantRange::default().stage_flags(vk::ShaderStageFlags::ALL).size(layout.push_bytes)];
        // SAFETY: the arrays outlive the calls, and `pipeline` owns what they create.
        unsafe {
            let info = vk::DescriptorSetLayoutCreateInfo::default().bindings(&bindings);
            pipeline.set_layout = device.raw.create_descriptor_set_layout(&info, None).doing("create a set layout")?;
            let sets = [pipeline.set_layout];
            let info = vk::PipelineLayoutCreateInfo::default().set_layouts(&sets);
            let info = info.push_constant_ranges(&push[..usize::from(layout.push_bytes > 0)]);
            pipeline.raw_layout = device.raw.create_pipeline_layout(&info, None).doing("create a pipeline layout")?;
        }
        Ok(pipeline)
    }

    pub(super) fn stage(
        &mut self,
        stage: vk::ShaderStageFlags,
        words: &[u32],
    ) -> Result<vk::PipelineShaderStageCreateInfo<'static>> {
        let info = vk::ShaderModuleCreateInfo::default().code(words);
        // SAFETY: modules come from the compiler or have passed the validator.
        let module = unsafe { self.device.raw.create_shader_module(&info, None) }.doing("load a shader")?;
        self.modules.push(module);
        Ok(vk::PipelineShaderStageCreateInfo::default().stage(stage).module(module).name(c"main"))
    }
}

impl Drop for Pipeline {
    fn drop(&mut self) {
        let device = &self.device.raw;
        // SAFETY: submissions hold the pipelines that they use, so this one is idle. Null handles are allowed.
        unsafe {
            device.destroy_pipeline(self.raw, None);
            self.modules.iter().for_each(|&module| device.destroy_shader_module(module, None));
            device.destroy_pipeline_layout(self.raw_layout, None);
            device.destroy_descriptor_set_layout(self.set_layout, None);
        }
    }
}

pub(super) fn only(created: Result<Vec<vk::Pipeline>, (Vec<vk::Pipeline>, vk::Result)>) -> Result<vk::Pipeline> {
    created.map(|pipelines| pipelines[0]).map_err(|(_, code)| code).doing("build the pipeline")
}

impl Gpu {
    /// The live pipeline made from `recipe`, or a new one that `build` gives its code.
    pub(super) fn pipeline(
        &self,
        recipe: impl std::hash::Hash,
        layout: &Layout,
        point: vk::PipelineBindPoint,
        build: impl FnOnce(&mut Pipeline) -> Result<()>,
    ) -> Result<Arc<Pipeline>> {
        let key = fingerprint((recipe, layout));
        if let Some(live) = lock(&self.0.pipelines).get(&key).and_then(std::sync::Weak::upgrade) {
            return Ok(live);
        }
        let mut pipeline = Pipeline::empty(self.device(), layout, point)?;
        build(&mut pipeline)?;
        let pipeline = Arc::new(pipeline);
        let mut known = lock(&self.0.pipelines);
        known.retain(|_, pipeline| pipeline.strong_count() > 0);
        known.insert(key, Arc::downgrade(&pipeline));
        Ok(pipeline)
    }

    pub fn compute_pipeline(&self, words: &[u32], layout: &Layout) -> Result<Arc<Pipeline>> {
        self.compute_pipeline_with(words, layout, vk::PipelineShaderStageCreateFlags::empty())
    }

    /// For cooperative matrices. The group's width is a multiple of the subgroup size that the device reports.
    pub fn compute_pipeline_on_full_subgroups(&self, words: &[u32], layout: &Layout) -> Result<Arc<Pipeline>> {
        self.compute_pipeline_with(words, layout, vk::PipelineShaderStageCreateFlags::REQUIRE_FULL_SUBGROUPS)
    }

    fn compute_pipeline_with(
        &self,
        words: &[u32],
        layout: &Layout,
        flags: vk::PipelineShaderStageCreateFlags,
    ) -> Result<Arc<Pipeline>> {
        self.pipeline((words, flags), layout, vk::PipelineBindPoint::COMPUTE, |pipeline| {
            let stage = pipeline.stage(vk::ShaderStageFlags::COMPUTE, words)?.flags(flags);
            let info = vk::ComputePipelineCreateInfo::default().stage(stage).layout(pipeline.raw_layout);
            // SAFETY: the module and layout are live.
            pipeline.raw = only(unsafe {
                pipeline.device.raw.create_compute_pipelines(pipeline.device.pipeline_cache.raw, &[info], None)
            })?;
            Ok(())
        })
    }

    pub(super) fn check_attachments(&self, count: usize) -> Result<()> {
        let most = self.info().raw_limits.max_color_attachments;
        if count > most as usize {
            bail!("the device draws to at most {most} targets at once, not {count}");
        }
        Ok(())
    }

    pub fn graphics_pipeline(&self, graphics: &Graphics, layout: &Layout) -> Result<Arc<Pipeline>> {
        self.check_attachments(graphics.formats.len())?;
        self.pipeline(graphics, layout, vk::PipelineBindPoint::GRAPHICS, |pipeline| build_graphics(pipeline, graphics))
    }
}

fn build_graphics(pipeline: &mut Pipeline, graphics: &Graphics) -> Result<()> {
    pipeline.attachments = Some((graphics.formats.into(), graphics.has_depth));
    pipeline.reads_vertices = !graphics.inputs.is_empty();
    let stages = [
        pipeline.stage(vk::ShaderStageFlags::VERTEX, graphics.vertex)?,
        pipeline.stage(vk::ShaderStageFlags::FRAGMENT, graphics.fragment)?,
    ];
    let formats = [
        vk::Format::R32_SFLOAT,
        vk::Format::R32G32_SFLOAT,
        vk::Format::R32G32B32_SFLOAT,
        vk::Format::R32G32B32A32_SFLOAT,
    ];
    let attribute = |&VertexInput { location, offset, floats }: &VertexInput| vk::VertexInputAttributeDescription {
        location,
        binding: 0,
        format: formats[floats as usize - 1],
        offset,
    };
    let attributes: Vec<_> = graphics.inputs.iter().map(attribute).collect();
    let buffers = [vk::VertexInputBindingDescription::default().stride(graphics.vertex_stride)];
    let inputs = vk::PipelineVertexInputStateCreateInfo::default()
        .vertex_binding_descriptions(&buffers[..attributes.len().min(1)])
        .vertex_attribute_descriptions(&attributes);
    let assembly = vk::PipelineInputAssemblyStateCreateInfo::default().topology(match graphics.topology {
        Topology::Triangles => vk::PrimitiveTopology::TRIANGLE_LIST,
        Topology::Lines => vk::PrimitiveTopology::LINE_LIST,
        Topology::Points => vk::PrimitiveTopology::POINT_LIST,
    });
    let raster = vk::PipelineRasterizationStateCreateInfo::default().line_width(1.0).cull_mode(match graphics.cull {
        Cull::None => vk::CullModeFlags::NONE,
        Cull::Back => vk::CullModeFlags::BACK,
        Cull::Front => vk::CullModeFlags::FRONT,
    });
    // Added light has no order, so it is hidden by what is solid but hides nothing.
    let depth = vk::PipelineDepthStencilStateCreateInfo::default()
        .depth_test_enable(graphics.tests_depth)
        .depth_write_enable(graphics.tests_depth && graphics.blend != Blend::Add)
        .depth_compare_op(vk::CompareOp::LESS_OR_EQUAL);
    let attachment = if graphics.writes_colour { blend_state(graphics.blend) } else { Default::default() };
    let attachments = vec![attachment; graphics.formats.len()];
    let blend = vk::PipelineColorBlendStateCreateInfo::default().attachments(&attachments);
    let viewport = vk::PipelineViewportStateCreateInfo::default().viewport_count(1).scissor_count(1);
    let samples = vk::PipelineMultisampleStateCreateInfo::default().rasterization_samples(vk::SampleCountFlags::TYPE_1);
    let dynamic = vk::PipelineDynamicStateCreateInfo::default().dynamic_states(&[
        vk::DynamicState::VIEWPORT,
        vk::DynamicState::SCISSOR,
        vk::DynamicState::FRONT_FACE,
    ]);
    let colors: Vec<_> = graphics.formats.iter().map(|format| format.raw()).collect();
    let mut rendering = vk::PipelineRenderingCreateInfo::default()
        .color_attachment_formats(&colors)
        .depth_attachment_format(if graphics.has_depth { ImageFormat::Depth.raw() } else { vk::Format::UNDEFINED });
    let info = vk::GraphicsPipelineCreateInfo::default()
        .stages(&stages)
        .vertex_input_state(&inputs)
        .input_assembly_state(&assembly)
        .viewport_state(&viewport)
        .rasterization_state(&raster)
        .multisample_state(&samples)
        .depth_stencil_state(&depth)
        .color_blend_state(&blend)
        .dynamic_state(&dynamic)
        .layout(pipeline.raw_layout)
        .push_next(&mut rendering);
    // SAFETY: everything that `info` points to lives until the call returns.
    pipeline.raw = only(unsafe {
        pipeline.device.raw.create_graphics_pipelines(pipeline.device.pipeline_cache.raw, &[info], None)
    })?;
    Ok(())
}

/// Both modes leave an opaque background opaque, so that the result can be a teacher.
fn blend_state(blend: Blend) -> vk::PipelineColorBlendAttachmentState {
    use vk::BlendFactor as Factor;
    let adds = blend == Blend::Add;
    vk::PipelineColorBlendAttachmentState::default()
        .color_write_mask(vk::ColorComponentFlags::RGBA)
        .blend_enable(blend != Blend::None)
        .src_color_blend_factor(if adds { Factor::ONE } else { Factor::SRC_ALPHA })
        .dst_color_blend_factor(if adds { Factor::ONE } else { Factor::ONE_MINUS_SRC_ALPHA })
        .src_alpha_blend_factor(Factor::ONE)
        .dst_alpha_blend_factor(Factor::ONE_MINUS_SRC_ALPHA)
}
