//! What a device offers, and the logical device.

use std::collections::{BTreeSet, HashMap};
use std::ffi::CStr;
use std::mem::ManuallyDrop;
use std::sync::atomic::{AtomicBool, AtomicU64};
use std::sync::{Arc, Mutex};

use ash::{khr, vk};
use gpu_allocator::vulkan::{Allocator, AllocatorCreateDesc};

use super::cache::PipelineCache;
use super::features::Features;
use super::instance::is_set;
use super::{Cache, Doing, Instance, Matrices, Tuning, Vectors, memory, nvidia};
use crate::diagnostic::{Diagnostic, Result};
use crate::plan::limits::{self, DeviceLimits};
use crate::plan::{Sampling, fingerprint};

const RAY_EXTENSIONS: [&CStr; 3] =
    [khr::ray_tracing_pipeline::NAME, khr::acceleration_structure::NAME, khr::deferred_host_operations::NAME];

#[derive(Clone)]
pub struct DeviceInfo {
    pub name: String,
    pub driver: String,
    pub kind: &'static str,
    pub version: String,
    pub limits: DeviceLimits,
    pub tuning: Tuning,
    pub ray_tracing: bool,
    /// Arithmetic in f16, and buffers of it.
    pub has_f16: bool,
    pub matrices: Option<Matrices>,
    pub vectors: Option<Vectors>,
    pub cache: Cache,
    /// Why Pupil cannot use it.
    pub lacks: Option<&'static str>,
    /// The features and extensions that shaders can use, by their names in Vulkan.
    pub features: BTreeSet<&'static str>,
    /// Whether it is to be opened with what CUDA needs.
    pub(super) serves_cuda: bool,
    pub(super) vendor: u32,
    /// Lower is better.
    pub(super) rank: u8,
    /// It keeps `physical` valid.
    pub(super) instance: Arc<Instance>,
    pub(super) physical: vk::PhysicalDevice,
    /// The same for this device on any instance, and in CUDA.
    pub uuid: [u8; vk::UUID_SIZE],
    pub(super) family: u32,
    pub(super) raw_limits: vk::PhysicalDeviceLimits,
    /// The mask of a timestamp's valid bits; 0 without timestamps.
    pub(super) timestamp_mask: u64,
    extensions: Vec<vk::ExtensionProperties>,
}

impl DeviceInfo {
    pub(super) fn query(instance: &Arc<Instance>, physical: vk::PhysicalDevice) -> Self {
        let mut driver = vk::PhysicalDeviceDriverProperties::default();
        let mut ids = vk::PhysicalDeviceIDProperties::default();
        let mut chain = vk::PhysicalDeviceProperties2::default().push_next(&mut driver).push_next(&mut ids);
        // SAFETY: queries on a device of this instance; a driver skips structures that it does not know.
        let (families, extensions) = unsafe {
            instance.raw.get_physical_device_properties2(physical, &mut chain);
            let extensions = instance.raw.enumerate_device_extension_properties(physical).unwrap_or_default();
            (instance.raw.get_physical_device_queue_family_properties(physical), extensions)
        };
        let properties = chain.properties;
        let text = |text: Result<&CStr, _>| text.unwrap_or_default().to_string_lossy().into_owned();
        let family = families
            .iter()
            .position(|family| family.queue_flags.contains(vk::QueueFlags::GRAPHICS | vk::QueueFlags::COMPUTE));
        let (rank, kind) = match properties.device_type {
            vk::PhysicalDeviceType::DISCRETE_GPU => (0, "discrete GPU"),
            vk::PhysicalDeviceType::INTEGRATED_GPU => (1, "integrated GPU"),
            vk::PhysicalDeviceType::CPU => (3, "software"),
            _ => (2, "virtual or other"),
        };
        let version = properties.api_version;
        let timestamp_bits = family.map_or(0, |family| families[family].timestamp_valid_bits);
        let driver_name = format!("{} {}", text(driver.driver_name_as_c_str()), text(driver.driver_info_as_c_str()));
        let tuning = Tuning::of(properties.device_type == vk::PhysicalDeviceType::CPU, &driver_name);
        let memory_bytes = memory::capacity(instance, physical, properties.device_type, tuning);
        let mut info = Self {
            name: text(properties.device_name_as_c_str()),
            driver: driver_name,
            kind,
            version: format!(
                "{}.{}.{}",
                vk::api_version_major(version),
                vk::api_version_minor(version),
                vk::api_version_patch(version)
            ),
            limits: if is_set("PUPIL_MINIMUM_LIMITS") {
                DeviceLimits { memory_bytes, ..DeviceLimits::GUARANTEED }
            } else {
                plain_limits(&properties.limits, tuning, memory_bytes)
            },
            tuning,
            ray_tracing: false,
            has_f16: false,
            matrices: None,
            vectors: None,
            cache: Cache::of(fingerprint((
                [properties.vendor_id, properties.device_id, properties.driver_version],
                (properties.pipeline_cache_uuid, properties.device_name, driver.driver_info),
            ))),
            lacks: (version < vk::API_VERSION_1_3)
                .then_some("Vulkan 1.3")
                .or(family.is_none().then_some("a graphics queue")),
            features: BTreeSet::new(),
            serves_cuda: false,
            vendor: properties.vendor_id,
            rank,
            instance: instance.clone(),
            physical,
            uuid: ids.device_uuid,
            family: family.unwrap_or(0) as u32,
            raw_limits: properties.limits,
            timestamp_mask: u64::MAX.checked_shr(64 - timestamp_bits).unwrap_or(0),
            extensions,
        };
        if info.lacks.is_none() {
            info.ray_tracing = RAY_EXTENSIONS.iter().all(|name| info.offers(name));
            let features = Features::query(instance, &info);
            info.find_matrix_hardware(instance, &features);
            info.features = features.enabled(instance, &info);
            info.features.retain(|feature| !is_hidden(feature));
            info.ray_tracing &= features.ray_pipeline.ray_tracing_pipeline != vk::FALSE;
        }
        info
    }

    fn find_matrix_hardware(&mut self, instance: &Instance, features: &Features) {
        let Features { v11, v12, v13, matrices, matrices_2, vectors, replication, .. } = features;
        let all = |needed: &[vk::Bool32]| !needed.contains(&vk::FALSE);
        self.has_f16 = all(&[v11.storage_buffer16_bit_access, v12.shader_float16]) && !is_hidden("f16");
        if !self.has_f16 || v12.vulkan_memory_model == vk::FALSE {
            return;
        }
        if all(&[matrices.cooperative_matrix, v13.compute_full_subgroups]) && !is_hidden("coopmat") {
            let converts = all(&[matrices_2.conversions]) && !is_hidden("coopmat2");
            self.matrices = Matrices::query(instance, self.physical).map(|found| Matrices { converts, ..found });
        }
        if is_set("PUPIL_COOPVEC_STAND_IN") {
            self.vectors = Some(Vectors::STAND_IN);
        } else if all(&[vectors.vectors, vectors.training, replication.replicated_composites]) && !is_hidden("coopvec")
        {
            self.vectors = nvidia::query(instance, self.physical);
        }
    }

    pub(super) fn offers_vectors(&self) -> bool {
        nvidia::VECTOR_EXTENSIONS.iter().all(|name| self.offers(name))
    }

    pub fn is(&self, other: &Self) -> bool {
        self.physical == other.physical
    }

    /// Makes every span read as no time at all.
    #[cfg(test)]
    pub fn stop_clock(&mut self) {
        self.raw_limits.timestamp_period = 0.0;
    }

    pub fn offers(&self, extension: &CStr) -> bool {
        self.extensions.iter().any(|offered| offered.extension_name_as_c_str() == Ok(extension))
    }

    pub(super) fn open(self) -> Result<Device> {
        let instance = &self.instance.clone();
        let mut wanted = vec![khr::portability_subset::NAME, khr::cooperative_matrix::NAME, nvidia::MATRICES_2];
        wanted.extend(nvidia::VECTOR_EXTENSIONS.into_iter().filter(|_| self.offers_vectors()));
        wanted.extend(instance.has_display().then_some(khr::swapchain::NAME));
        wanted.extend(RAY_EXTENSIONS.into_iter().chain([khr::ray_query::NAME]).filter(|_| self.ray_tracing));
        wanted.extend(self.cuda_extensions());
        let mut features = Features::query(instance, &self);
        wanted.extend(features.shader_extensions());
        let extensions: Vec<_> = wanted.into_iter().filter(|name| self.offers(name)).map(CStr::as_ptr).collect();
        let mut chain = features.chain(&self);
        let queues = [vk::DeviceQueueCreateInfo::default().queue_family_index(self.family).queue_priorities(&[1.0])];
        let info = vk::DeviceCreateInfo::default().queue_create_infos(&queues).enabled_extension_names(&extensions);
        // SAFETY: only features and extensions that the device reported are enabled.
        let raw = unsafe { instance.raw.create_device(self.physical, &info.push_next(&mut chain), None) }
            .doing("open the device")?;
        let allocator = Allocator::new(&AllocatorCreateDesc {
            instance: instance.raw.clone(),
            device: raw.clone(),
            physical_device: self.physical,
            debug_settings: Default::default(),
            buffer_device_address: self.ray_tracing,
            allocation_sizes: gpu_allocator::AllocationSizes::new(64 << 20, 16 << 20),
        });
        let allocator =
            allocator.map_err(|why| Diagnostic::error(format!("cannot manage the device's memory: {why}")))?;
        Ok(Device {
            // SAFETY: this queue was asked for above.
            queue: Mutex::new(unsafe { raw.get_device_queue(self.family, 0) }),
            rays: self.ray_tracing.then(|| super::rays::Functions::load(instance, &raw, self.physical)),
            allocator: ManuallyDrop::new(Mutex::new(allocator)),
            allocated: AtomicU64::new(0),
            allocations: AtomicU64::new(0),
            lost: AtomicBool::new(false),
            samplers: Mutex::default(),
            pipeline_cache: PipelineCache::load(&raw, &self.cache),
            info: self,
            raw,
        })
    }
}

/// Whether `PUPIL_WITHOUT` lists `feature`, so that one device can show what a plainer one would do.
fn is_hidden(feature: &str) -> bool {
    std::env::var("PUPIL_WITHOUT").is_ok_and(|list| list.split(',').any(|name| name.trim() == feature))
}

fn plain_limits(raw: &vk::PhysicalDeviceLimits, tuning: Tuning, memory_bytes: u64) -> DeviceLimits {
    DeviceLimits {
        block: raw.max_compute_work_group_size,
        block_threads: raw.max_compute_work_group_invocations,
        grid: raw.max_compute_work_group_count,
        shared_bytes: raw.max_compute_shared_memory_size,
        push_bytes: raw.max_push_constants_size,
        uniform_bytes: raw.max_uniform_buffer_range.min(65_536),
        storage_bytes: raw.max_storage_buffer_range.min(limits::BUFFER_BYTES as u32),
        image_side: raw.max_image_dimension2_d.min(limits::IMAGE_SIDE),
        loop_budget: tuning.loop_budget,
        memory_bytes,
    }
}

pub(super) struct Device {
    pub raw: ash::Device,
    pub info: DeviceInfo,
    pub queue: Mutex<vk::Queue>,
    pub rays: Option<super::rays::Functions>,
    pub allocator: ManuallyDrop<Mutex<Allocator>>,
    /// Bytes in all live allocations.
    pub allocated: AtomicU64,
    pub allocations: AtomicU64,
    /// Once this is set, nothing is submitted.
    pub lost: AtomicBool,
    pub samplers: Mutex<HashMap<Sampling, vk::Sampler>>,
    pub pipeline_cache: PipelineCache,
}

impl Drop for Device {
    fn drop(&mut self) {
        // SAFETY: every object holds the device, so none is left; the allocator is not used after it is dropped.
        unsafe {
            let _ = self.raw.device_wait_idle();
            crate::files::lock(&self.samplers).values().for_each(|&sampler| self.raw.destroy_sampler(sampler, None));
            self.pipeline_cache.close(&self.raw, &self.info.cache);
            ManuallyDrop::drop(&mut self.allocator);
            self.raw.destroy_device(None);
        }
    }
}
