//! The Vulkan instance, and validation.

use std::env::consts::OS;
use std::ffi::{CStr, CString, c_void};
use std::path::PathBuf;
use std::sync::Arc;

use ash::{ext, khr, vk};
use winit::raw_window_handle::RawDisplayHandle;

use super::{DeviceInfo, Doing, loader};
use crate::diagnostic::{Diagnostic, Result, bail};

const VALIDATION_LAYER: &CStr = c"VK_LAYER_KHRONOS_validation";

pub struct Instance {
    pub(super) entry: ash::Entry,
    pub(super) raw: ash::Instance,
    /// Those that make surfaces on the display. It is empty with no display.
    pub(super) surface_extensions: Vec<CString>,
    messenger: Option<(ext::debug_utils::Instance, vk::DebugUtilsMessengerEXT)>,
}

pub(super) fn is_set(variable: &str) -> bool {
    std::env::var_os(variable).is_some_and(|value| !value.is_empty() && value != "0")
}

fn no_driver(why: impl std::fmt::Display) -> Diagnostic {
    Diagnostic::error(format!("there is no Vulkan driver ({why}); {}", loader::advice(OS)))
}

impl Instance {
    /// With a display, the instance can make surfaces on it.
    pub fn new(display: Option<RawDisplayHandle>) -> Result<Arc<Self>> {
        let required = display.map(ash_window::enumerate_required_extensions).transpose().doing("use this display")?;
        // SAFETY: ash-window gives static strings that end in a zero.
        let owned = |&name: &*const std::ffi::c_char| unsafe { CStr::from_ptr(name) }.to_owned();
        Self::with_extensions(required.unwrap_or_default().iter().map(owned).collect())
    }

    pub(super) fn has_display(&self) -> bool {
        !self.surface_extensions.is_empty()
    }

    pub(super) fn with_extensions(surface_extensions: Vec<CString>) -> Result<Arc<Self>> {
        let sdk = std::env::var_os("VULKAN_SDK").map(PathBuf::from).filter(|sdk| sdk.is_absolute());
        let mut load_error = None;
        let mut start_error = None;
        for library in loader::libraries(OS, sdk.as_deref()) {
            // SAFETY: the system's Vulkan loader is trusted to initialise safely, and `entry` outlives all that it loads.
            match unsafe { ash::Entry::load_from(library) }.map(|entry| Self::start(entry, surface_extensions.clone()))
            {
                Ok(Ok(instance)) => return Ok(instance),
                // A loader may know of no driver, while a later library is one.
                Ok(Err(error)) => start_error = start_error.or(Some(error)),
                Err(why) => load_error = load_error.or(Some(no_driver(why))),
            }
        }
        Err(start_error.or(load_error).unwrap_or_else(|| no_driver("no library")))
    }

    fn start(entry: ash::Entry, surface_extensions: Vec<CString>) -> Result<Arc<Self>> {
        let mut extensions: Vec<_> = surface_extensions.iter().map(|name| name.as_ptr()).collect();
        // SAFETY: a query with no arguments to keep valid.
        let offered = unsafe { entry.enumerate_instance_extension_properties(None) }.unwrap_or_default();
        let mut flags = vk::InstanceCreateFlags::empty();
        // Without this, MoltenVK's devices are hidden.
        if offered.iter().any(|one| one.extension_name_as_c_str() == Ok(khr::portability_enumeration::NAME)) {
            extensions.push(khr::portability_enumeration::NAME.as_ptr());
            flags |= vk::InstanceCreateFlags::ENUMERATE_PORTABILITY_KHR;
        }
        let validate = is_set("PUPIL_VALIDATE");
        let layers = [VALIDATION_LAYER.as_ptr()];
        let checks = [vk::ValidationFeatureEnableEXT::SYNCHRONIZATION_VALIDATION];
        let mut features = vk::ValidationFeaturesEXT::default().enabled_validation_features(&checks);
        let application = vk::ApplicationInfo::default().application_name(c"Pupil").api_version(vk::API_VERSION_1_3);
        let mut info = vk::InstanceCreateInfo::default().application_info(&application).flags(flags);
        if validate {
            extensions.push(ext::debug_utils::NAME.as_ptr());
            info = info.enabled_layer_names(&layers).push_next(&mut features);
        }
        // SAFETY: everything that `info` points to lives until the call returns.
        let raw = match unsafe { entry.create_instance(&info.enabled_extension_names(&extensions), None) } {
            Err(vk::Result::ERROR_LAYER_NOT_PRESENT) => {
                bail!("PUPIL_VALIDATE is set, but the validation layer is missing")
            }
            created => created.map_err(no_driver)?,
        };
        let mut instance = Self { entry, raw, surface_extensions, messenger: None };
        if validate {
            instance.listen()?;
        }
        Ok(Arc::new(instance))
    }

    fn listen(&mut self) -> Result<()> {
        use vk::DebugUtilsMessageSeverityFlagsEXT as Severity;
        let utilities = ext::debug_utils::Instance::new(&self.entry, &self.raw);
        let info = vk::DebugUtilsMessengerCreateInfoEXT::default()
            .message_severity(Severity::ERROR | Severity::WARNING)
            .message_type(vk::DebugUtilsMessageTypeFlagsEXT::VALIDATION)
            .pfn_user_callback(Some(stop_on_message));
        // SAFETY: the extension is enabled, and the callback uses no user data.
        let messenger = unsafe { utilities.create_debug_utils_messenger(&info, None) }.doing("start validation")?;
        self.messenger = Some((utilities, messenger));
        Ok(())
    }

    pub fn devices(self: &Arc<Self>) -> Result<Vec<DeviceInfo>> {
        // SAFETY: the instance is live.
        let found = unsafe { self.raw.enumerate_physical_devices() }.unwrap_or_default();
        if found.is_empty() {
            bail!("Vulkan found no device; {}", loader::advice(OS));
        }
        Ok(found.into_iter().map(|physical| DeviceInfo::query(self, physical)).collect())
    }
}

impl Drop for Instance {
    fn drop(&mut self) {
        // SAFETY: devices and surfaces hold the instance, so none is left.
        unsafe {
            if let Some((utilities, messenger)) = &self.messenger {
                utilities.destroy_debug_utils_messenger(*messenger, None);
            }
            self.raw.destroy_instance(None);
        }
    }
}

/// Validation is for tests, and any message must fail the test that caused it.
unsafe extern "system" fn stop_on_message(
    _: vk::DebugUtilsMessageSeverityFlagsEXT,
    _: vk::DebugUtilsMessageTypeFlagsEXT,
    data: *const vk::DebugUtilsMessengerCallbackDataEXT<'_>,
    _: *mut c_void,
) -> vk::Bool32 {
    // SAFETY: the layer passes valid data for the length of the call.
    let message = unsafe { data.as_ref().and_then(|data| data.message_as_c_str()) }.unwrap_or_default();
    let line = format!("Vulkan validation: {}\n", message.to_string_lossy());
    let _ = std::io::Write::write_all(&mut std::io::stderr(), line.as_bytes());
    std::process::abort()
}
