//! CUDA's driver interface, as far as the CUDA process needs it.
//!
//! There is one context, which lives as long as the process. Objects may be dropped only when no launch uses them.
#![expect(unsafe_code, reason = "this module wraps CUDA")]

use std::collections::HashMap;
use std::ffi::{CStr, CString, c_void};
use std::mem::zeroed;
use std::ptr::{null, null_mut, without_provenance_mut};

use cudarc::driver::result::{self, DriverError};
use cudarc::driver::sys::{self, CUdevice_attribute as OfDevice, CUfunction_attribute as OfFunction, CUresult};

use super::protocol::{Attributes, ImageLayout, Launch, Layout, View};
use crate::gpu::Handle;
use crate::plan::interface::Scalar;
use crate::plan::limits::CudaLimits;
use crate::plan::{Filter, Sampling, Shape, Wrap};

pub type Result<T, E = DriverError> = std::result::Result<T, E>;

const HOW_TO_GET: &str = "it comes with NVIDIA's driver";

pub fn describe(error: DriverError) -> String {
    let text = |text: Result<&CStr>| text.unwrap_or_default().to_string_lossy().into_owned();
    format!("{} ({})", text(error.error_string()), text(error.error_name()))
}

/// The card, with the stream that all kernels run on.
pub struct Device {
    pub limits: CudaLimits,
    stream: sys::CUstream,
}

impl Device {
    pub fn open(uuid: [u8; 16]) -> Result<Self, String> {
        // SAFETY: the system's driver is trusted to initialise safely.
        if !unsafe { sys::is_culib_present() } {
            return Err(format!("CUDA's driver library is not installed; {HOW_TO_GET}"));
        }
        let failed = |error: DriverError| format!("CUDA does not start: {}", describe(error));
        result::init().map_err(failed)?;
        let is_wanted = |&device: &sys::CUdevice| {
            result::device::get_uuid(device).is_ok_and(|found| found.bytes.map(|byte| byte as u8) == uuid)
        };
        let mut devices = (0..result::device::get_count().map_err(failed)?).flat_map(result::device::get);
        let device = devices.find(is_wanted).ok_or("CUDA does not list this GPU; is CUDA_VISIBLE_DEVICES set?")?;
        Self::start(device).map_err(failed)
    }

    fn start(device: sys::CUdevice) -> Result<Self> {
        // SAFETY: the device is one that the driver listed, and its context is never released.
        unsafe {
            result::ctx::set_current(result::primary_ctx::retain(device)?)?;
            let attribute = |which: OfDevice| result::device::get_attribute(device, which).map(|value| value as u32);
            let major = attribute(OfDevice::CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR)?;
            let minor = attribute(OfDevice::CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR)?;
            let shared_bytes = attribute(OfDevice::CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK_OPTIN)?;
            let limits = CudaLimits { architecture: 10 * major + minor, shared_bytes };
            Ok(Self { limits, stream: result::stream::create(result::stream::StreamKind::NonBlocking)? })
        }
    }

    /// Waits for all launches, and writes out what they printed.
    pub fn synchronize(&self) -> Result<()> {
        unsafe extern "C" {
            fn fflush(stream: *mut c_void) -> std::ffi::c_int;
        }
        // SAFETY: the stream lives as long as the process, and a null stream has the C library flush all of its own.
        unsafe {
            let outcome = result::stream::synchronize(self.stream);
            fflush(null_mut());
            outcome
        }
    }

    pub fn wait(&self, semaphore: &Semaphore, value: u64) -> Result<()> {
        // SAFETY: zeros are valid for all other fields, and the semaphore lives as long as the process.
        unsafe {
            let mut wait: sys::CUDA_EXTERNAL_SEMAPHORE_WAIT_PARAMS = zeroed();
            wait.params.fence.value = value;
            sys::cuWaitExternalSemaphoresAsync(&semaphore.0, &wait, 1, self.stream).result()
        }
    }

    pub fn signal(&self, semaphore: &Semaphore, value: u64) -> Result<()> {
        // SAFETY: as for `wait`.
        unsafe {
            let mut signal: sys::CUDA_EXTERNAL_SEMAPHORE_SIGNAL_PARAMS = zeroed();
            signal.params.fence.value = value;
            sys::cuSignalExternalSemaphoresAsync(&semaphore.0, &signal, 1, self.stream).result()
        }
    }

    /// The launch's references must have been written into its parameters.
    pub fn launch(&self, function: &Function, launch: &mut Launch) -> Result<()> {
        let mut size = launch.parameters.len();
        let mut extras: [*mut c_void; 5] = [
            without_provenance_mut(sys::CU_LAUNCH_PARAM_BUFFER_POINTER_AS_INT as usize),
            launch.parameters.as_mut_ptr().cast(),
            without_provenance_mut(sys::CU_LAUNCH_PARAM_BUFFER_SIZE_AS_INT as usize),
            (&raw mut size).cast(),
            null_mut(),
        ];
        let [gx, gy, gz] = launch.grid;
        let [bx, by, bz] = launch.block;
        let shared = launch.shared_bytes;
        // SAFETY: the driver copies `size` bytes before it returns. What the kernel does is why this process is apart.
        unsafe {
            sys::cuLaunchKernel(
                function.raw,
                gx,
                gy,
                gz,
                bx,
                by,
                bz,
                shared,
                self.stream,
                null_mut(),
                extras.as_mut_ptr(),
            )
        }
        .result()
    }
}

pub struct Semaphore(sys::CUexternalSemaphore);

impl Semaphore {
    pub fn import(handle: Handle) -> Result<Self> {
        use sys::CUexternalSemaphoreHandleType as Kind;
        #[cfg(unix)]
        let (type_, handle) = (
            Kind::CU_EXTERNAL_SEMAPHORE_HANDLE_TYPE_TIMELINE_SEMAPHORE_FD,
            sys::CUDA_EXTERNAL_SEMAPHORE_HANDLE_DESC_st__bindgen_ty_1 {
                fd: std::os::fd::IntoRawFd::into_raw_fd(handle),
            },
        );
        #[cfg(windows)]
        let (type_, handle) = (
            Kind::CU_EXTERNAL_SEMAPHORE_HANDLE_TYPE_TIMELINE_SEMAPHORE_WIN32,
            sys::CUDA_EXTERNAL_SEMAPHORE_HANDLE_DESC_st__bindgen_ty_1 {
                win32: sys::CUDA_EXTERNAL_SEMAPHORE_HANDLE_DESC_st__bindgen_ty_1__bindgen_ty_1 {
                    handle: std::os::windows::io::AsRawHandle::as_raw_handle(&handle),
                    name: null(),
                },
            },
        );
        let description = sys::CUDA_EXTERNAL_SEMAPHORE_HANDLE_DESC { type_, handle, flags: 0, reserved: [0; 16] };
        let mut raw = null_mut();
        // SAFETY: the handle is open, and is of a timeline semaphore on this card.
        unsafe { sys::cuImportExternalSemaphore(&mut raw, &description) }.result().map(|()| Self(raw))
    }
}

pub struct Function {
    module: sys::CUmodule,
    raw: sys::CUfunction,
}

impl Function {
    /// The error has the log of the driver's compiler, if that ran.
    pub fn load(device: &Device, image: &[u8], symbol: &str) -> Result<(Self, Attributes), String> {
        use sys::CUjit_option::{CU_JIT_ERROR_LOG_BUFFER, CU_JIT_ERROR_LOG_BUFFER_SIZE_BYTES};
        // The driver needs binaries to be aligned, and PTX to end in a zero.
        let mut words = vec![0_u64; image.len() / 8 + 1];
        bytemuck::cast_slice_mut(&mut words)[..image.len()].copy_from_slice(image);
        let mut log = [0_u8; 2048];
        let mut options = [CU_JIT_ERROR_LOG_BUFFER, CU_JIT_ERROR_LOG_BUFFER_SIZE_BYTES];
        let mut values = [log.as_mut_ptr().cast(), without_provenance_mut(log.len() - 1)];
        let mut module = null_mut();
        // SAFETY: the log has the stated room. An image that misleads the driver costs only this process.
        let loaded = unsafe {
            sys::cuModuleLoadDataEx(&mut module, words.as_ptr().cast(), 2, options.as_mut_ptr(), values.as_mut_ptr())
        };
        let log = CStr::from_bytes_until_nul(&log).unwrap_or_default().to_string_lossy();
        loaded.result().map_err(|error| explain_load(device, error, log.trim()))?;
        let mut function = Self { module, raw: null_mut() };
        let attributes = function.find(device, symbol).map_err(describe)?;
        Ok((function, attributes))
    }

    fn find(&mut self, device: &Device, symbol: &str) -> Result<Attributes> {
        // SAFETY: the module is loaded, and stays so while the function is used.
        unsafe {
            self.raw = result::module::get_function(self.module, CString::new(symbol).unwrap_or_default())?;
            let attribute =
                |which: OfFunction| result::function::get_function_attribute(self.raw, which).map(|value| value as u32);
            let static_shared_bytes = attribute(OfFunction::CU_FUNC_ATTRIBUTE_SHARED_SIZE_BYTES)?;
            let most_dynamic_shared_bytes = device.limits.shared_bytes.saturating_sub(static_shared_bytes);
            // Without this a kernel gets 48 KiB at most.
            let which = OfFunction::CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES;
            result::function::set_function_attribute(self.raw, which, most_dynamic_shared_bytes as i32)?;
            Ok(Attributes {
                most_threads: attribute(OfFunction::CU_FUNC_ATTRIBUTE_MAX_THREADS_PER_BLOCK)?,
                registers: attribute(OfFunction::CU_FUNC_ATTRIBUTE_NUM_REGS)?,
                static_shared_bytes,
                most_dynamic_shared_bytes,
            })
        }
    }
}

fn explain_load(device: &Device, error: DriverError, log: &str) -> String {
    let architecture = device.limits.architecture;
    match error.0 {
        CUresult::CUDA_ERROR_NO_BINARY_FOR_GPU => {
            format!("it has no code for this GPU; compile it with `-arch=sm_{architecture}`")
        }
        CUresult::CUDA_ERROR_UNSUPPORTED_PTX_VERSION => {
            "its PTX is from a newer CUDA than the driver's; update the driver, or use an older compiler".into()
        }
        _ if !log.is_empty() => log.into(),
        _ => format!("{}; it may be damaged, or from a newer CUDA than the driver's", describe(error)),
    }
}

impl Drop for Function {
    fn drop(&mut self) {
        // SAFETY: each launch is done before the next request is read.
        let _ = unsafe { result::module::unload(self.module) };
    }
}

/// A buffer or an image of Vulkan's.
pub struct Import {
    memory: sys::CUexternalMemory,
    mapping: Mapping,
    /// Its surface and texture objects.
    objects: HashMap<View, u64>,
}

#[derive(Clone, Copy)]
enum Mapping {
    None,
    Buffer(sys::CUdeviceptr),
    Image(sys::CUmipmappedArray, ImageLayout),
}

impl Import {
    pub fn new(handle: Handle, size: u64, layout: Layout) -> Result<Self> {
        use sys::CUexternalMemoryHandleType as Kind;
        #[cfg(unix)]
        let (type_, handle) = (
            Kind::CU_EXTERNAL_MEMORY_HANDLE_TYPE_OPAQUE_FD,
            sys::CUDA_EXTERNAL_MEMORY_HANDLE_DESC_st__bindgen_ty_1 { fd: std::os::fd::IntoRawFd::into_raw_fd(handle) },
        );
        #[cfg(windows)]
        let (type_, handle) = (
            Kind::CU_EXTERNAL_MEMORY_HANDLE_TYPE_OPAQUE_WIN32,
            sys::CUDA_EXTERNAL_MEMORY_HANDLE_DESC_st__bindgen_ty_1 {
                win32: sys::CUDA_EXTERNAL_MEMORY_HANDLE_DESC_st__bindgen_ty_1__bindgen_ty_1 {
                    handle: std::os::windows::io::AsRawHandle::as_raw_handle(&handle),
                    name: null(),
                },
            },
        );
        let flags = sys::CUDA_EXTERNAL_MEMORY_DEDICATED;
        let description = sys::CUDA_EXTERNAL_MEMORY_HANDLE_DESC { type_, handle, size, flags, reserved: [0; 16] };
        let mut memory = null_mut();
        // SAFETY: the handle is open, and is of this card's memory with this size and layout.
        unsafe {
            sys::cuImportExternalMemory(&mut memory, &description).result()?;
            let mut import = Self { memory, mapping: Mapping::None, objects: HashMap::new() };
            import.mapping = match layout {
                Layout::Buffer { bytes } => {
                    Mapping::Buffer(result::external_memory::get_mapped_buffer(memory, 0, bytes)?)
                }
                Layout::Image(image) => {
                    let mut array = null_mut();
                    sys::cuExternalMemoryGetMappedMipmappedArray(&mut array, memory, &array_of(image)).result()?;
                    Mapping::Image(array, image)
                }
            };
            Ok(import)
        }
    }

    /// What a kernel's parameter holds.
    pub fn handle(&mut self, view: View) -> Result<u64> {
        if let Some(&known) = self.objects.get(&view) {
            return Ok(known);
        }
        let mut object = 0;
        // SAFETY: zeros are a valid description, the type names the field that is set, and the array is mapped.
        unsafe {
            let mut resource: sys::CUDA_RESOURCE_DESC = zeroed();
            match (self.mapping, view) {
                (Mapping::Buffer(address), View::Pointer) => return Ok(address),
                (Mapping::Image(array, _), View::Surface) => {
                    resource.resType = sys::CUresourcetype::CU_RESOURCE_TYPE_ARRAY;
                    sys::cuMipmappedArrayGetLevel(&mut resource.res.array.hArray, array, 0).result()?;
                    sys::cuSurfObjectCreate(&mut object, &resource).result()?;
                }
                (Mapping::Image(array, image), View::Texture(sampling)) => {
                    resource.resType = sys::CUresourcetype::CU_RESOURCE_TYPE_MIPMAPPED_ARRAY;
                    resource.res.mipmap.hMipmappedArray = array;
                    sys::cuTexObjectCreate(&mut object, &resource, &texture_of(image, sampling), null()).result()?;
                }
                _ => return Err(DriverError(CUresult::CUDA_ERROR_INVALID_HANDLE)),
            }
        }
        self.objects.insert(view, object);
        Ok(object)
    }
}

impl Drop for Import {
    fn drop(&mut self) {
        // SAFETY: each launch is done before the next request is read.
        unsafe {
            for (view, &object) in &self.objects {
                if *view == View::Surface {
                    sys::cuSurfObjectDestroy(object)
                } else {
                    sys::cuTexObjectDestroy(object)
                };
            }
            match self.mapping {
                Mapping::None => CUresult::CUDA_SUCCESS,
                Mapping::Buffer(address) => sys::cuMemFree_v2(address),
                Mapping::Image(array, _) => sys::cuMipmappedArrayDestroy(array),
            };
            sys::cuDestroyExternalMemory(self.memory);
        }
    }
}

fn array_of(image: ImageLayout) -> sys::CUDA_EXTERNAL_MEMORY_MIPMAPPED_ARRAY_DESC {
    use sys::CUarray_format as Format;
    let [width, height, slices] = image.size.map(|side| side as usize);
    let (depth, mut flags) = match image.shape {
        Shape::Flat => (0, sys::CUDA_ARRAY3D_SURFACE_LDST),
        Shape::Cube => (slices, sys::CUDA_ARRAY3D_CUBEMAP),
        Shape::Volume => (slices, 0),
    };
    if image.is_attachment {
        flags |= sys::CUDA_ARRAY3D_COLOR_ATTACHMENT;
    }
    let array = sys::CUDA_ARRAY3D_DESCRIPTOR {
        Width: width,
        Height: height,
        Depth: depth,
        Format: match image.format.scalar() {
            Scalar::Unorm8 => Format::CU_AD_FORMAT_UNSIGNED_INT8,
            Scalar::F16 => Format::CU_AD_FORMAT_HALF,
            Scalar::U32 => Format::CU_AD_FORMAT_UNSIGNED_INT32,
            Scalar::I32 => Format::CU_AD_FORMAT_SIGNED_INT32,
            _ => Format::CU_AD_FORMAT_FLOAT,
        },
        NumChannels: image.format.channels() as u32,
        Flags: flags,
    };
    sys::CUDA_EXTERNAL_MEMORY_MIPMAPPED_ARRAY_DESC {
        offset: 0,
        arrayDesc: array,
        numLevels: image.levels,
        reserved: [0; 16],
    }
}

/// It samples as a shader's sampler does, at coordinates from 0 to 1.
fn texture_of(image: ImageLayout, sampling: Sampling) -> sys::CUDA_TEXTURE_DESC {
    use sys::{CUaddress_mode as Address, CUfilter_mode as Mode};
    let mode = |is_linear: bool| if is_linear { Mode::CU_TR_FILTER_MODE_LINEAR } else { Mode::CU_TR_FILTER_MODE_POINT };
    let [u, v] = sampling.wraps.map(|wrap| match wrap {
        Wrap::Clamp => Address::CU_TR_ADDRESS_MODE_CLAMP,
        Wrap::Repeat => Address::CU_TR_ADDRESS_MODE_WRAP,
        Wrap::Mirror => Address::CU_TR_ADDRESS_MODE_MIRROR,
        Wrap::Border => Address::CU_TR_ADDRESS_MODE_BORDER,
    });
    let flags = [
        (true, sys::CU_TRSF_NORMALIZED_COORDINATES),
        (true, sys::CU_TRSF_DISABLE_TRILINEAR_OPTIMIZATION),
        (image.format.scalar().is_integer(), sys::CU_TRSF_READ_AS_INTEGER),
        (image.is_srgb, sys::CU_TRSF_SRGB),
        (image.shape == Shape::Cube, sys::CU_TRSF_SEAMLESS_CUBEMAP),
    ];
    sys::CUDA_TEXTURE_DESC {
        // Seamless cubes must clamp.
        addressMode: if image.shape == Shape::Cube { [Address::CU_TR_ADDRESS_MODE_CLAMP; 3] } else { [u, v, u] },
        filterMode: mode(sampling.filter == Filter::Linear),
        flags: flags.into_iter().filter(|(is_set, _)| *is_set).fold(0, |all, (_, flag)| all | flag),
        maxAnisotropy: 1,
        mipmapFilterMode: mode(sampling.mipmaps && sampling.mip_filter == Filter::Linear),
        mipmapLevelBias: 0.0,
        minMipmapLevelClamp: 0.0,
        maxMipmapLevelClamp: if sampling.mipmaps { (image.levels - 1) as f32 } else { 0.0 },
        borderColor: [0.0; 4],
        reserved: [0; 12],
    }
}

/// Ends the process at once. An orderly exit would wait for a kernel that may never end.
pub fn exit() -> ! {
    unsafe extern "C" {
        safe fn _exit(status: std::ffi::c_int) -> !;
    }
    _exit(0)
}
