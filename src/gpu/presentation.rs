//! Whether a device can show a window on a display, asked before there is a window.

use ash::khr;
use winit::raw_window_handle::RawDisplayHandle;

use super::{DeviceInfo, Instance, faults};

/// `display` is the one that the device's instance was made for. Where the system cannot be asked, the answer is yes.
pub fn can_present(device: &DeviceInfo, display: RawDisplayHandle) -> bool {
    if !device.offers(khr::swapchain::NAME) || faults::take("cannot-present") {
        return false;
    }
    let Instance { entry, raw, .. } = &*device.instance;
    match display {
        RawDisplayHandle::Windows(_) => {
            let functions = khr::win32_surface::Instance::new(entry, raw);
            // SAFETY: the instance has this display's extension.
            unsafe { functions.get_physical_device_win32_presentation_support(device.physical, device.family) }
        }
        RawDisplayHandle::Wayland(mut handle) => {
            let functions = khr::wayland_surface::Instance::new(entry, raw);
            // SAFETY: the instance has this display's extension, and the connection lives as long as the event loop.
            unsafe {
                let connection = handle.display.as_mut();
                functions.get_physical_device_wayland_presentation_support(device.physical, device.family, connection)
            }
        }
        #[cfg(target_os = "linux")]
        RawDisplayHandle::Xlib(handle) => {
            let (Some(connection), Ok(xlib)) = (handle.display, x11_dl::xlib::Xlib::open()) else { return true };
            let functions = khr::xlib_surface::Instance::new(entry, raw);
            // SAFETY: as for Wayland, and the screen is one of this connection's.
            unsafe {
                let visual =
                    (xlib.XVisualIDFromVisual)((xlib.XDefaultVisual)(connection.as_ptr().cast(), handle.screen));
                let (physical, family) = (device.physical, device.family);
                functions.get_physical_device_xlib_presentation_support(
                    physical,
                    family,
                    connection.as_ptr(),
                    visual as u32,
                )
            }
        }
        _ => true,
    }
}
