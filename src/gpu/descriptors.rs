//! Descriptor sets and samplers.

use std::sync::Arc;

use ash::vk;

use super::device::Device;
use super::{Buffer, Commands, Doing, Image, Pipeline, Scene};
use crate::diagnostic::{Result, bail};
use crate::files::lock;
use crate::plan::{Filter, Sampling, Wrap};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Descriptor {
    Uniform,
    Storage,
    Sampled,
    Texture,
    Sampler,
    Image,
    Scene,
}

impl Descriptor {
    const ALL: [Self; 7] =
        [Self::Uniform, Self::Storage, Self::Sampled, Self::Texture, Self::Sampler, Self::Image, Self::Scene];

    pub(super) fn raw(self) -> vk::DescriptorType {
        match self {
            Self::Uniform => vk::DescriptorType::UNIFORM_BUFFER,
            Self::Storage => vk::DescriptorType::STORAGE_BUFFER,
            Self::Sampled => vk::DescriptorType::COMBINED_IMAGE_SAMPLER,
            Self::Texture => vk::DescriptorType::SAMPLED_IMAGE,
            Self::Sampler => vk::DescriptorType::SAMPLER,
            Self::Image => vk::DescriptorType::STORAGE_IMAGE,
            Self::Scene => vk::DescriptorType::ACCELERATION_STRUCTURE_KHR,
        }
    }
}

/// What to put in one binding. The pipeline's layout says as which kind of descriptor.
#[derive(Clone, Copy)]
pub enum Binding<'a> {
    Buffer(&'a Arc<Buffer>),
    /// Bytes for a uniform block, copied now.
    Bytes(&'a [u8]),
    Image(&'a Arc<Image>, Sampling),
    Sampler(Sampling),
    Scene(&'a Arc<Scene>),
}

impl Binding<'_> {
    fn suits(&self, kind: Descriptor, device: &Device) -> bool {
        match (self, kind) {
            (Self::Buffer(_), Descriptor::Uniform | Descriptor::Storage) => true,
            (Self::Bytes(bytes), Descriptor::Uniform) => {
                (1..=device.info.raw_limits.max_uniform_buffer_range as usize).contains(&bytes.len())
            }
            (Self::Image(image, _), Descriptor::Sampled | Descriptor::Texture) => {
                image.usage.contains(vk::ImageUsageFlags::SAMPLED)
            }
            (Self::Image(image, _), Descriptor::Image) => image.usage.contains(vk::ImageUsageFlags::STORAGE),
            (Self::Image(..) | Self::Sampler(_), Descriptor::Sampler) => true,
            (Self::Scene(_), Descriptor::Scene) => true,
            _ => false,
        }
    }
}

/// A pipeline with its resources. Only the `Commands` that made it will take it, and only until they are flushed.
pub struct Bindings {
    /// The `id` of those commands.
    pub(super) commands: u64,
    pub(super) pipeline: Arc<Pipeline>,
    pub(super) set: vk::DescriptorSet,
}

const SETS_IN_A_POOL: u32 = 256;

fn create_pool(device: &Device) -> Result<vk::DescriptorPool> {
    let kinds = Descriptor::ALL.into_iter().filter(|&kind| kind != Descriptor::Scene || device.rays.is_some());
    let sizes: Vec<_> =
        kinds.map(|kind| vk::DescriptorPoolSize { ty: kind.raw(), descriptor_count: 4 * SETS_IN_A_POOL }).collect();
    let info = vk::DescriptorPoolCreateInfo::default().max_sets(SETS_IN_A_POOL).pool_sizes(&sizes);
    // SAFETY: `sizes` outlives the call.
    unsafe { device.raw.create_descriptor_pool(&info, None) }.doing("create a descriptor pool")
}

pub(super) fn sampler(device: &Device, sampling: Sampling) -> Result<vk::Sampler> {
    let mut samplers = lock(&device.samplers);
    if let Some(&known) = samplers.get(&sampling) {
        return Ok(known);
    }
    let filter = |filter: Filter| if filter == Filter::Linear { vk::Filter::LINEAR } else { vk::Filter::NEAREST };
    let blends_levels = sampling.mipmaps && sampling.mip_filter == Filter::Linear;
    let [u, v] = sampling.wraps.map(|wrap| match wrap {
        Wrap::Clamp => vk::SamplerAddressMode::CLAMP_TO_EDGE,
        Wrap::Repeat => vk::SamplerAddressMode::REPEAT,
        Wrap::Mirror => vk::SamplerAddressMode::MIRRORED_REPEAT,
        Wrap::Border => vk::SamplerAddressMode::CLAMP_TO_BORDER,
    });
    let max_lod = match sampling.mipmaps {
        true => vk::LOD_CLAMP_NONE,
        // At a level of exactly 0, a texture always counts as magnified.
        false if sampling.min_filter != sampling.filter => 0.25,
        false => 0.0,
    };
    let info = vk::SamplerCreateInfo::default()
        .mag_filter(filter(sampling.filter))
        .min_filter(filter(sampling.min_filter))
        .mipmap_mode(if blends_levels { vk::SamplerMipmapMode::LINEAR } else { vk::SamplerMipmapMode::NEAREST })
        .address_mode_u(u)
        .address_mode_v(v)
        .address_mode_w(u)
        .compare_enable(sampling.compares)
        .compare_op(vk::CompareOp::LESS_OR_EQUAL)
        .max_lod(max_lod);
    // SAFETY: plain values; the device destroys the sampler.
    let sampler = unsafe { device.raw.create_sampler(&info, None) }.doing("create a sampler")?;
    samplers.insert(sampling, sampler);
    Ok(sampler)
}

impl Commands {
    /// The resources of `bound` for another pipeline, which has the same layout.
    pub fn bind_alike(&mut self, pipeline: &Arc<Pipeline>, bound: &Bindings) -> Result<Bindings> {
        if (pipeline.point, &pipeline.layout) != (bound.pipeline.point, &bound.pipeline.layout) {
            bail!("two kernels that share their resources differ in layout");
        }
        Ok(Bindings { commands: bound.commands, pipeline: self.keep(pipeline).clone(), set: bound.set })
    }

    fn allocate_set(&mut self, pipeline: &Pipeline) -> Result<vk::DescriptorSet> {
        let device = &pipeline.device;
        let recorder = &mut self.recorder;
        // Counted here, since drivers may or may not report a full pool.
        let needed = (pipeline.layout.descriptors.len() as u32).div_ceil(4).max(1);
        if needed > SETS_IN_A_POOL {
            bail!("a pass may bind at most {} resources", 4 * SETS_IN_A_POOL);
        }
        if recorder.sets_used % SETS_IN_A_POOL + needed > SETS_IN_A_POOL {
            recorder.sets_used = recorder.sets_used.next_multiple_of(SETS_IN_A_POOL);
        }
        let pool = (recorder.sets_used / SETS_IN_A_POOL) as usize;
        recorder.sets_used += needed;
        if pool == recorder.descriptor_pools.len() {
            recorder.descriptor_pools.push(create_pool(device)?);
        }
        let layouts = [pipeline.set_layout];
        let info = vk::DescriptorSetAllocateInfo::default()
            .descriptor_pool(recorder.descriptor_pools[pool])
            .set_layouts(&layouts);
        // SAFETY: only this recorder uses the pool.
        Ok(unsafe { device.raw.allocate_descriptor_sets(&info) }.doing("allocate a descriptor set")?[0])
    }

    /// `bindings` are in the order of the pipeline's layout.
    pub fn bind(&mut self, pipeline: &Arc<Pipeline>, bindings: &[Binding]) -> Result<Bindings> {
        assert_eq!(bindings.len(), pipeline.layout.descriptors.len(), "the bindings must match the layout");
        let device = &self.keep(pipeline).device;
        let set = self.allocate_set(pipeline)?;
        for ((binding, &kind), at) in bindings.iter().zip(&pipeline.layout.descriptors).zip(0..) {
            if !binding.suits(kind, device) {
                bail!("the device cannot take the resource at binding {at} as a descriptor of the kind {kind:?}");
            }
            let mut buffers = [vk::DescriptorBufferInfo::default()];
            let mut images = [vk::DescriptorImageInfo::default()];
            let mut scenes = [vk::AccelerationStructureKHR::null()];
            match *binding {
                Binding::Buffer(buffer) => {
                    let limits = &device.info.limits;
                    let most = if kind == Descriptor::Uniform { limits.uniform_bytes } else { limits.storage_bytes };
                    buffers[0] = buffers[0].buffer(self.keep(buffer).raw).range(buffer.bytes.clamp(1, most.into()));
                }
                Binding::Bytes(bytes) => {
                    let (buffer, offset) = self.stage(bytes)?;
                    buffers[0] = buffers[0].buffer(buffer).offset(offset).range(bytes.len() as u64);
                }
                Binding::Image(image, sampling) => {
                    let sampling = image.possible_sampling(sampling);
                    let view = self.keep(image).views[usize::from(kind == Descriptor::Image)];
                    images[0] = images[0].image_view(view).image_layout(vk::ImageLayout::GENERAL);
                    images[0].sampler = sampler(device, sampling)?;
                }
                Binding::Sampler(sampling) => images[0].sampler = sampler(device, sampling)?,
                Binding::Scene(scene) => scenes[0] = self.keep(scene).top(),
            }
            let mut scene_info =
                vk::WriteDescriptorSetAccelerationStructureKHR::default().acceleration_structures(&scenes);
            let write = vk::WriteDescriptorSet::default().dst_set(set).dst_binding(at).descriptor_type(kind.raw());
            let write = match kind {
                Descriptor::Uniform | Descriptor::Storage => write.buffer_info(&buffers),
                Descriptor::Scene => write.descriptor_count(1).push_next(&mut scene_info),
                _ => write.image_info(&images),
            };
            // SAFETY: the set is new and unused, and the resources are kept until the submission ends.
            unsafe { device.raw.update_descriptor_sets(&[write], &[]) };
        }
        Ok(Bindings { commands: self.id, pipeline: pipeline.clone(), set })
    }
}
