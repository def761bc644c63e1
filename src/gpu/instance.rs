//! The Vulkan instance, validation, and the choice of a device.

use std::ffi::{CStr, CString, c_void};
use std::sync::Arc;

use ash::{ext, khr, vk};
use winit::raw_window_handle::RawDisplayHandle;

use super::{DeviceInfo, Doing};
use crate::diagnostic::{Diagnostic, Result, bail, listed};

const VALIDATION_LAYER: &CStr = c"VK_LAYER_KHRONOS_validation";
const HOW_TO_GET: &str =
    "install your GPU's Vulkan driver, or a software one (on Debian: libvulkan1 and mesa-vulkan-drivers)";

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
        let missing =
            |why: &dyn std::fmt::Display| Diagnostic::error(format!("there is no Vulkan driver ({why}); {HOW_TO_GET}"));
        // SAFETY: the system's Vulkan loader is trusted to initialise safely, and `entry` outlives all that it loads.
        let entry = unsafe { ash::Entry::load() }.map_err(|why| missing(&why))?;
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
            created => created.map_err(|why| missing(&why))?,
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
            bail!("Vulkan found no device; {HOW_TO_GET}");
        }
        Ok(found.into_iter().map(|physical| DeviceInfo::query(self, physical)).collect())
    }

    pub fn choose(self: &Arc<Self>, choice: Option<&str>) -> Result<DeviceInfo> {
        let devices = self.devices()?;
        let names = listed(devices.iter().enumerate().map(|(index, device)| format!("{index}: {}", device.name)));
        let named = |(index, device): &(usize, DeviceInfo)| match choice.map(|choice| (choice, choice.parse::<usize>()))
        {
            Some((_, Ok(wanted))) if wanted < 10 => wanted == *index,
            Some((part, _)) => device.name.to_lowercase().contains(&part.to_lowercase()),
            None => true,
        };
        let best = devices
            .into_iter()
            .enumerate()
            .filter(named)
            .min_by_key(|(_, device)| (device.lacks.is_some(), device.rank));
        let Some((_, device)) = best else {
            bail!("no device matches `{}`; there are {names}", choice.unwrap_or_default())
        };
        match device.lacks {
            Some(what) => bail!("{} cannot be used: it lacks {what}", device.name),
            None => Ok(device),
        }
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
