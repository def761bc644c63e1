//! Ray tracing: acceleration structures and pipelines.

use std::sync::Arc;

use ash::{khr, vk};

use super::commands::DeviceObject;
use super::device::Device;
use super::pipeline::only;
use super::{Bindings, Buffer, Commands, Doing, Gpu, Instance, Layout, Memory, Pipeline};
use crate::diagnostic::{Diagnostic, Result, bail};
use crate::plan::Vertex;

pub(super) struct Functions {
    scenes: khr::acceleration_structure::Device,
    pipelines: khr::ray_tracing_pipeline::Device,
    handle_bytes: usize,
    /// The spacing of the shader table's records, which suits both the records and the starts of its regions.
    record_bytes: usize,
    most_rays: u32,
}

impl Functions {
    pub fn load(instance: &Instance, device: &ash::Device, physical: vk::PhysicalDevice) -> Self {
        let mut rays = vk::PhysicalDeviceRayTracingPipelinePropertiesKHR::default();
        // SAFETY: the device has the extension.
        unsafe {
            instance.raw.get_physical_device_properties2(
                physical,
                &mut vk::PhysicalDeviceProperties2::default().push_next(&mut rays),
            )
        };
        let alignment = rays.shader_group_base_alignment.max(rays.shader_group_handle_alignment);
        Self {
            scenes: khr::acceleration_structure::Device::new(&instance.raw, device),
            pipelines: khr::ray_tracing_pipeline::Device::new(&instance.raw, device),
            handle_bytes: rays.shader_group_handle_size as usize,
            record_bytes: rays.shader_group_handle_size.next_multiple_of(alignment) as usize,
            most_rays: rays.max_ray_dispatch_invocation_count,
        }
    }
}

fn functions(device: &Device) -> Result<&Functions> {
    let missing = || format!("ray tracing needs VK_KHR_ray_tracing_pipeline, which {} does not have", device.info.name);
    device.rays.as_ref().ok_or_else(|| Diagnostic::error(missing()))
}

fn address(buffer: &Buffer) -> vk::DeviceAddress {
    // SAFETY: on a device with ray tracing, every buffer is made with an address.
    unsafe { buffer.device.raw.get_buffer_device_address(&vk::BufferDeviceAddressInfo::default().buffer(buffer.raw)) }
}

struct Structure {
    raw: vk::AccelerationStructureKHR,
    storage: Arc<Buffer>,
}

impl Drop for Structure {
    fn drop(&mut self) {
        if let Some(rays) = &self.storage.device.rays {
            // SAFETY: submissions hold the structures that they use, so this one is idle.
            unsafe { rays.scenes.destroy_acceleration_structure(self.raw, None) };
        }
    }
}

impl DeviceObject for Structure {
    fn device(&self) -> &Arc<Device> {
        &self.storage.device
    }
}

pub struct Scene {
    top: Arc<Structure>,
    /// One for each mesh. `top` refers to them by address.
    _meshes: Vec<Arc<Structure>>,
}

impl DeviceObject for Scene {
    fn device(&self) -> &Arc<Device> {
        self.top.device()
    }
}

impl Scene {
    pub(super) fn top(&self) -> vk::AccelerationStructureKHR {
        self.top.raw
    }
}

/// The records of the ray generation, miss and hit shaders.
pub(super) struct ShaderTable {
    _records: Arc<Buffer>,
    regions: [vk::StridedDeviceAddressRegionKHR; 3],
}

impl Commands {
    /// `vertices` has three for each triangle; `triangles` counts those of each mesh.
    pub fn build_scene(&mut self, vertices: &Arc<Buffer>, triangles: &[u32]) -> Result<Arc<Scene>> {
        let device = self.recorder.device.clone();
        let rays = functions(&device)?;
        let stride = size_of::<Vertex>() as u64;
        let needed_bytes: u64 = triangles.iter().map(|&count| 3 * u64::from(count) * stride).sum();
        if triangles.contains(&0) || needed_bytes > vertices.bytes {
            bail!("each mesh of a scene needs triangles, and three vertices for each");
        }
        let mut structures = Vec::new();
        let mut instances = Vec::<u8>::new();
        let mut first = 0_u32;
        for &count in triangles {
            let mesh = vk::AccelerationStructureGeometryTrianglesDataKHR::default()
                .vertex_format(vk::Format::R32G32B32_SFLOAT)
                .vertex_data(vk::DeviceOrHostAddressConstKHR {
                    device_address: address(self.keep(vertices)) + 3 * u64::from(first) * stride,
                })
                .vertex_stride(stride)
                .max_vertex(3 * count - 1)
                .index_type(vk::IndexType::NONE_KHR);
            let structure = self.build(
                vk::GeometryTypeKHR::TRIANGLES,
                vk::AccelerationStructureGeometryDataKHR { triangles: mesh },
                count,
            )?;
            let info = vk::AccelerationStructureDeviceAddressInfoKHR::default().acceleration_structure(structure.raw);
            // SAFETY: the structure is live.
            let reference = unsafe { rays.scenes.get_acceleration_structure_device_address(&info) };
            // A VkAccelerationStructureInstanceKHR: no transform, the first triangle as its custom index, any mask.
            instances.extend_from_slice(bytemuck::cast_slice(&[
                1_f32, 0.0, 0.0, 0.0, 0.0, 1.0, 0.0, 0.0, 0.0, 0.0, 1.0, 0.0,
            ]));
            instances.extend_from_slice(bytemuck::cast_slice(&[first | 0xff << 24, 0]));
            instances.extend(reference.to_ne_bytes());
            structures.push(structure);
            first += count;
        }
        let list = self.gpu.staged(&instances)?;
        let instances = vk::AccelerationStructureGeometryInstancesDataKHR::default()
            .data(vk::DeviceOrHostAddressConstKHR { device_address: address(self.keep(&list)) });
        let all = vk::AccelerationStructureGeometryDataKHR { instances };
        let top = self.build(vk::GeometryTypeKHR::INSTANCES, all, triangles.len() as u32)?;
        Ok(Arc::new(Scene { top, _meshes: structures }))
    }

    fn build(
        &mut self,
        kind: vk::GeometryTypeKHR,
        data: vk::AccelerationStructureGeometryDataKHR,
        count: u32,
    ) -> Result<Arc<Structure>> {
        let device = self.recorder.device.clone();
        let scenes = &functions(&device)?.scenes;
        let level = match kind {
            vk::GeometryTypeKHR::INSTANCES => vk::AccelerationStructureTypeKHR::TOP_LEVEL,
            _ => vk::AccelerationStructureTypeKHR::BOTTOM_LEVEL,
        };
        let geometry = [vk::AccelerationStructureGeometryKHR::default()
            .geometry_type(kind)
            .geometry(data)
            .flags(vk::GeometryFlagsKHR::OPAQUE)];
        let build = vk::AccelerationStructureBuildGeometryInfoKHR::default().ty(level).geometries(&geometry);
        let build = build.flags(vk::BuildAccelerationStructureFlagsKHR::PREFER_FAST_TRACE);
        let mut sizes = vk::AccelerationStructureBuildSizesInfoKHR::default();
        // SAFETY: the buffers have the sizes that the driver asks for, and all are kept until the submission ends.
        let structure = unsafe {
            scenes.get_acceleration_structure_build_sizes(
                vk::AccelerationStructureBuildTypeKHR::DEVICE,
                &build,
                &[count],
                &mut sizes,
            );
            let storage = Buffer::new(&device, sizes.acceleration_structure_size, Memory::Device)?;
            let scratch = Buffer::new(&device, sizes.build_scratch_size, Memory::Device)?;
            let info =
                vk::AccelerationStructureCreateInfoKHR::default().buffer(storage.raw).size(storage.bytes).ty(level);
            let structure = Arc::new(Structure {
                raw: scenes.create_acceleration_structure(&info, None).doing("create a scene")?,
                storage,
            });
            let build = build.dst_acceleration_structure(self.keep(&structure).raw);
            let build = build.scratch_data(vk::DeviceOrHostAddressKHR { device_address: address(self.keep(&scratch)) });
            let range = vk::AccelerationStructureBuildRangeInfoKHR::default().primitive_count(count);
            scenes.cmd_build_acceleration_structures(self.raw, &[build], &[&[range]]);
            structure
        };
        self.barrier();
        Ok(structure)
    }

    pub fn trace(&mut self, bindings: &Bindings, push: &[u8], [x, y, z]: [u32; 3]) -> Result<()> {
        let rays = functions(&bindings.pipeline.device)?;
        let Some(ShaderTable { regions: [generation, miss, hit], .. }) = &bindings.pipeline.shader_table else {
            bail!("this is not a ray tracing pipeline")
        };
        if u128::from(x) * u128::from(y) * u128::from(z) > rays.most_rays.into() {
            bail!("`over` asks for more rays than the device's limit of {}", rays.most_rays);
        }
        let count = u64::from(x) * u64::from(y) * u64::from(z);
        self.make_room(&bindings.pipeline, count.div_ceil(super::watchdog::ITEMS_PER_GROUP));
        self.use_pipeline(bindings, vk::PipelineBindPoint::RAY_TRACING_KHR, push);
        // SAFETY: the pipeline is bound with all its resources, and keeps its table.
        unsafe { rays.pipelines.cmd_trace_rays(self.raw, generation, miss, hit, &Default::default(), x, y, z) };
        self.barrier();
        Ok(())
    }
}

impl Gpu {
    pub fn check_ray_tracing(&self) -> Result<()> {
        functions(self.device()).map(drop)
    }

    pub fn ray_pipeline(
        &self,
        generation: &[u32],
        misses: &[&[u32]],
        hit: Option<&[u32]>,
        layout: &Layout,
    ) -> Result<Arc<Pipeline>> {
        use vk::{RayTracingShaderGroupTypeKHR as Group, ShaderStageFlags as Stage};
        let rays = functions(self.device())?;
        self.pipeline((generation, misses, hit), layout, vk::PipelineBindPoint::RAY_TRACING_KHR, |pipeline| {
            let general = std::iter::once((Stage::RAYGEN_KHR, generation))
                .chain(misses.iter().map(|&miss| (Stage::MISS_KHR, miss)));
            let all = general.chain(hit.map(|hit| (Stage::CLOSEST_HIT_KHR, hit)));
            let stages = all.map(|(stage, words)| pipeline.stage(stage, words)).collect::<Result<Vec<_>>>()?;
            let unused = vk::SHADER_UNUSED_KHR;
            let count = 1 + misses.len() as u32;
            let empty =
                vk::RayTracingShaderGroupCreateInfoKHR::default().general_shader(unused).closest_hit_shader(unused);
            let empty = empty.any_hit_shader(unused).intersection_shader(unused);
            let mut groups: Vec<_> = (0..count).map(|stage| empty.ty(Group::GENERAL).general_shader(stage)).collect();
            groups.push(empty.ty(Group::TRIANGLES_HIT_GROUP).closest_hit_shader(hit.map_or(unused, |_| count)));
            let info = vk::RayTracingPipelineCreateInfoKHR::default().stages(&stages).groups(&groups);
            let info = [info.max_pipeline_ray_recursion_depth(1).layout(pipeline.raw_layout)];
            // SAFETY: the arrays outlive the calls, and the handles asked for are those of the groups above.
            let handles = unsafe {
                pipeline.raw = only(rays.pipelines.create_ray_tracing_pipelines(
                    Default::default(),
                    pipeline.device.pipeline_cache.raw,
                    &info,
                    None,
                ))?;
                rays.pipelines.get_ray_tracing_shader_group_handles(
                    pipeline.raw,
                    0,
                    count + 1,
                    groups.len() * rays.handle_bytes,
                )
            };
            pipeline.shader_table =
                Some(self.shader_table(rays, &handles.doing("read shader handles")?, misses.len())?);
            Ok(())
        })
    }

    fn shader_table(&self, rays: &Functions, handles: &[u8], misses: usize) -> Result<ShaderTable> {
        // One empty record after the handles stands in where there is no miss shader.
        let mut bytes = vec![0; (misses + 3) * rays.record_bytes];
        for (record, handle) in bytes.chunks_mut(rays.record_bytes).zip(handles.chunks(rays.handle_bytes)) {
            record[..handle.len()].copy_from_slice(handle);
        }
        let records = self.buffer_with(&bytes)?;
        let stride = rays.record_bytes as u64;
        let miss = if misses == 0 { (2, 1) } else { (1, misses) };
        let regions = [(0, 1), miss, (misses + 1, 1)].map(|(first, count)| vk::StridedDeviceAddressRegionKHR {
            device_address: address(&records) + first as u64 * stride,
            stride,
            size: count as u64 * stride,
        });
        Ok(ShaderTable { _records: records, regions })
    }
}
