//! A CUDA kernel that Vulkan launches itself, through `VK_NVX_binary_import`.

use std::ffi::{CString, c_void};
use std::sync::Arc;

use ash::{nvx, vk};

use super::commands::DeviceObject;
use super::descriptors::sampler;
use super::device::Device;
use super::external::{CudaLaunch, Operand};
use super::{Commands, Doing, Gpu};
use crate::diagnostic::{Result, bail};

/// The keys of `cuLaunchKernel`'s list of extras.
const BUFFER_POINTER: usize = 1;
const BUFFER_SIZE: usize = 2;

/// `vkGetImageViewHandle64NVX`, which is newer than ash. A handle of 32 bits loses its sampler in a kernel.
type GetHandle = unsafe extern "system" fn(vk::Device, *const vk::ImageViewHandleInfoNVX) -> u64;

/// `VkCuModuleTexturingModeCreateInfoNVX`, likewise.
#[repr(C)]
struct TexturingMode {
    s_type: vk::StructureType,
    p_next: *const c_void,
    uses_64_bits: vk::Bool32,
}

const TEXTURING_MODE: vk::StructureType = vk::StructureType::from_raw(1_000_029_004);

pub struct CudaFunction {
    device: Arc<Device>,
    launches: nvx::binary_import::Device,
    get_handle: GetHandle,
    module: vk::CuModuleNVX,
    raw: vk::CuFunctionNVX,
}

impl DeviceObject for CudaFunction {
    fn device(&self) -> &Arc<Device> {
        &self.device
    }
}

impl CudaFunction {
    /// `image` is trusted as SPIR-V is: CUDA must have loaded it, and must have found `symbol` in it.
    pub fn new(gpu: &Gpu, image: &[u8], symbol: &str) -> Result<Arc<Self>> {
        let device = gpu.device();
        let instance = &device.info.instance.raw;
        // SAFETY: a query on a live device.
        let get_handle =
            unsafe { instance.get_device_proc_addr(device.raw.handle(), c"vkGetImageViewHandle64NVX".as_ptr()) };
        let Some(get_handle) = get_handle.filter(|_| gpu.info().launches_cuda()) else {
            bail!("`isolate: false` needs VK_NVX_binary_import with 64-bit handles; update the driver");
        };
        let mode = TexturingMode { s_type: TEXTURING_MODE, p_next: std::ptr::null(), uses_64_bits: vk::TRUE };
        let mut new = Self {
            device: device.clone(),
            launches: nvx::binary_import::Device::new(instance, &device.raw),
            // SAFETY: this is the function's type in the specification.
            get_handle: unsafe { std::mem::transmute::<unsafe extern "system" fn(), GetHandle>(get_handle) },
            module: vk::CuModuleNVX::null(),
            raw: vk::CuFunctionNVX::null(),
        };
        let name = CString::new(symbol).unwrap_or_default();
        let functions = new.launches.fp();
        // SAFETY: the extension is enabled, the arguments outlive the calls, and `new` owns what they create.
        unsafe {
            let info = vk::CuModuleCreateInfoNVX { p_next: (&raw const mode).cast(), ..Default::default() }.data(image);
            let created =
                (functions.create_cu_module_nvx)(device.raw.handle(), &info, std::ptr::null(), &mut new.module);
            created.result().doing("load a CUDA module")?;
            let info = vk::CuFunctionCreateInfoNVX::default().module(new.module).name(&name);
            let created =
                (functions.create_cu_function_nvx)(device.raw.handle(), &info, std::ptr::null(), &mut new.raw);
            created.result().doing("find a CUDA kernel")?;
        }
        Ok(Arc::new(new))
    }

    /// The caller has checked the launch against the kernel's parameters and limits.
    pub fn launch(self: &Arc<Self>, commands: &mut Commands, launch: &CudaLaunch) -> Result<()> {
        let mut parameters = launch.parameters.clone();
        for (offset, operand) in &launch.operands {
            // Only shared buffers have an address.
            operand.memory()?;
            parameters[*offset..][..8].copy_from_slice(&self.handle(commands, operand)?.to_le_bytes());
        }
        let size = parameters.len();
        let extras: [*const c_void; 5] = [
            std::ptr::without_provenance(BUFFER_POINTER),
            parameters.as_ptr().cast(),
            std::ptr::without_provenance(BUFFER_SIZE),
            (&raw const size).cast(),
            std::ptr::null(),
        ];
        let info = vk::CuLaunchInfoNVX {
            function: commands.keep(self).raw,
            grid_dim_x: launch.grid[0],
            grid_dim_y: launch.grid[1],
            grid_dim_z: launch.grid[2],
            block_dim_x: launch.block[0],
            block_dim_y: launch.block[1],
            block_dim_z: launch.block[2],
            shared_mem_bytes: launch.shared_bytes,
            extra_count: 1,
            p_extras: extras.as_ptr(),
            ..Default::default()
        };
        // SAFETY: the command buffer is recording, outside a render pass, and keeps all that the kernel is given.
        unsafe { (self.launches.fp().cmd_cu_launch_kernel_nvx)(commands.raw, &info) };
        commands.forget_bindings();
        commands.barrier();
        Ok(())
    }

    /// What the kernel's parameter holds.
    fn handle(&self, commands: &mut Commands, operand: &Operand) -> Result<u64> {
        let info = vk::ImageViewHandleInfoNVX::default();
        let info = match operand {
            Operand::Pointer(buffer) => {
                let info = vk::BufferDeviceAddressInfo::default().buffer(commands.keep(buffer).raw);
                // SAFETY: a shared buffer and its memory are made for addresses.
                return Ok(unsafe { self.device.raw.get_buffer_device_address(&info) });
            }
            Operand::Surface(image) if !image.usage.contains(vk::ImageUsageFlags::STORAGE) => {
                bail!("the device cannot use this format as a surface")
            }
            Operand::Surface(image) => {
                info.descriptor_type(vk::DescriptorType::STORAGE_IMAGE).image_view(commands.keep(image).views[1])
            }
            Operand::Texture(image, sampling) => {
                let sampler = sampler(&self.device, image.possible_sampling(*sampling))?;
                let info = info.descriptor_type(vk::DescriptorType::COMBINED_IMAGE_SAMPLER).sampler(sampler);
                info.image_view(commands.keep(image).views[0])
            }
        };
        // SAFETY: the extension is enabled, and the view is kept and has the usage that it is asked for.
        Ok(unsafe { (self.get_handle)(self.device.raw.handle(), &info) })
    }
}

impl Drop for CudaFunction {
    fn drop(&mut self) {
        let functions = self.launches.fp();
        // SAFETY: submissions hold the functions that they launch, so this one is idle.
        unsafe {
            if self.raw != vk::CuFunctionNVX::null() {
                (functions.destroy_cu_function_nvx)(self.device.raw.handle(), self.raw, std::ptr::null());
            }
            if self.module != vk::CuModuleNVX::null() {
                (functions.destroy_cu_module_nvx)(self.device.raw.handle(), self.module, std::ptr::null());
            }
        }
    }
}
