//! Showing images in a window.

use std::sync::Arc;
use std::time::Duration;

use ash::{khr, vk};
use winit::raw_window_handle::{HasDisplayHandle, HasWindowHandle};

use super::draw::AttachmentOwner;
use super::image::{create_view, level_range};
use super::{Attachment, Commands, DeviceInfo, Doing, Gpu, ImageFormat, Instance, Submission};
use crate::diagnostic::{Diagnostic, Result, bail};
use crate::files::lock;
use crate::plan::Size;

pub struct Surface {
    functions: khr::surface::Instance,
    raw: vk::SurfaceKHR,
    instance: Arc<Instance>,
    _window: Arc<dyn Send + Sync>,
}

impl Surface {
    pub fn new(
        instance: &Arc<Instance>,
        window: Arc<impl HasDisplayHandle + HasWindowHandle + Send + Sync + 'static>,
    ) -> Result<Self> {
        let handles =
            window.display_handle().and_then(|display| Ok((display.as_raw(), window.window_handle()?.as_raw())));
        let (display, handle) =
            handles.map_err(|why| Diagnostic::error(format!("the window cannot be drawn in: {why}")))?;
        if !instance.has_display() {
            bail!("the window cannot be drawn in: Vulkan was started with no display");
        }
        // SAFETY: the instance has this display's extensions, and the surface keeps the window alive.
        let raw = unsafe { ash_window::create_surface(&instance.entry, &instance.raw, display, handle, None) };
        let functions = khr::surface::Instance::new(&instance.entry, &instance.raw);
        Ok(Self { functions, raw: raw.doing("draw in the window")?, instance: instance.clone(), _window: window })
    }

    /// Whether it was made on the instance of `gpu`.
    pub fn belongs_to(&self, gpu: &Gpu) -> bool {
        Arc::ptr_eq(&self.instance, gpu.instance())
    }

    fn suits(&self, device: &DeviceInfo) -> bool {
        // SAFETY: a query on a live surface, and a device of the same instance.
        unsafe { self.functions.get_physical_device_surface_support(device.physical, device.family, self.raw) }
            .unwrap_or(false)
    }
}

impl Drop for Surface {
    fn drop(&mut self) {
        // SAFETY: swapchains hold their surface, so none is left.
        unsafe { self.functions.destroy_surface(self.raw, None) };
    }
}

struct Frame {
    image: vk::Image,
    view: vk::ImageView,
    /// One for each image, because presenting is known to be done with it only when that image comes back.
    drawn: vk::Semaphore,
}

pub struct Swapchain {
    gpu: Gpu,
    surface: Arc<Surface>,
    functions: khr::swapchain::Device,
    raw: vk::SwapchainKHR,
    frames: Vec<Frame>,
    /// Waited for on the host, which spares a semaphore whose reuse would have to be tracked.
    acquired: vk::Fence,
    /// An image that was asked for and is not yet free.
    awaited: Option<u32>,
    in_flight: Option<Submission>,
    surface_format: vk::SurfaceFormatKHR,
    /// The window's size when the images were made, and their own.
    made_for: Option<(Size, Size)>,
}

impl Swapchain {
    pub fn new(gpu: &Gpu, surface: Arc<Surface>) -> Result<Self> {
        let device = gpu.device();
        if !device.info.offers(khr::swapchain::NAME) || !surface.belongs_to(gpu) || !surface.suits(&device.info) {
            bail!("{} cannot show this window; choose another with --device", device.info.name);
        }
        // SAFETY: a query on a live surface.
        let formats =
            unsafe { surface.functions.get_physical_device_surface_formats(device.info.physical, surface.raw) };
        let formats = formats.doing("list the window's formats")?;
        // An sRGB format would convert colours behind the user's back.
        let plain = [
            vk::Format::B8G8R8A8_UNORM,
            vk::Format::R8G8B8A8_UNORM,
            vk::Format::A2B10G10R10_UNORM_PACK32,
            vk::Format::A2R10G10B10_UNORM_PACK32,
        ];
        let found = plain.iter().find_map(|&plain| formats.iter().find(|offered| offered.format == plain));
        let Some(&surface_format) = found else { bail!("the window offers no plain 8-bit or 10-bit format") };
        // SAFETY: a plain fence, which the swapchain destroys.
        let acquired = unsafe { device.raw.create_fence(&Default::default(), None) }.doing("create a fence")?;
        Ok(Self {
            gpu: gpu.clone(),
            surface,
            functions: khr::swapchain::Device::new(&gpu.instance().raw, &device.raw),
            raw: vk::SwapchainKHR::null(),
            frames: Vec::new(),
            acquired,
            awaited: None,
            in_flight: None,
            surface_format,
            made_for: None,
        })
    }

    pub fn format(&self) -> ImageFormat {
        ImageFormat::Window(self.surface_format.format.as_raw())
    }

    fn release(&mut self) {
        self.in_flight = None;
        let device = self.gpu.device();
        // SAFETY: after the waits nothing uses the views and semaphores. Null handles are allowed.
        unsafe {
            if self.awaited.take().is_some() {
                let _ = device.raw.wait_for_fences(&[self.acquired], true, 1_000_000_000);
            }
            let _ = device.raw.queue_wait_idle(*lock(&device.queue));
            for frame in self.frames.drain(..) {
                device.raw.destroy_image_view(frame.view, None);
                device.raw.destroy_semaphore(frame.drawn, None);
            }
        }
        self.made_for = None;
    }

    fn rebuild(&mut self, window: Size) -> Result<()> {
        self.release();
        let device = self.gpu.device().clone();
        let surface = self.surface.clone();
        // SAFETY: queries on a live surface.
        let (offered, modes) = unsafe {
            let offered = surface.functions.get_physical_device_surface_capabilities(device.info.physical, surface.raw);
            let modes = surface.functions.get_physical_device_surface_present_modes(device.info.physical, surface.raw);
            (offered.doing("measure the window")?, modes.unwrap_or_default())
        };
        // Wayland leaves the size to the program; elsewhere both bounds are the window's size.
        let least = offered.min_image_extent;
        let most = offered.max_image_extent;
        let [width, height] =
            [window[0].max(least.width).min(most.width), window[1].max(least.height).min(most.height)];
        if width == 0 || height == 0 {
            return Ok(());
        }
        // A mailbox never blocks, even when nobody can see the window.
        let mode = if modes.contains(&vk::PresentModeKHR::MAILBOX) {
            vk::PresentModeKHR::MAILBOX
        } else {
            vk::PresentModeKHR::FIFO
        };
        let alpha = vk::CompositeAlphaFlagsKHR::from_raw(
            1 << offered.supported_composite_alpha.as_raw().trailing_zeros().min(3),
        );
        let info = vk::SwapchainCreateInfoKHR::default()
            .surface(surface.raw)
            .min_image_count(
                (offered.min_image_count + 1).min(offered.max_image_count.wrapping_sub(1).saturating_add(1)),
            )
            .image_format(self.surface_format.format)
            .image_color_space(self.surface_format.color_space)
            .image_extent(vk::Extent2D { width, height })
            .image_array_layers(1)
            .image_usage(vk::ImageUsageFlags::COLOR_ATTACHMENT)
            .pre_transform(offered.current_transform)
            .composite_alpha(alpha)
            .present_mode(mode)
            .clipped(true)
            .old_swapchain(self.raw);
        // SAFETY: the old swapchain is idle and retired by the call, whether or not it succeeds.
        unsafe {
            let created = self.functions.create_swapchain(&info, None);
            self.functions.destroy_swapchain(std::mem::take(&mut self.raw), None);
            self.raw = created.doing("create the window's images")?;
            for image in self.functions.get_swapchain_images(self.raw).doing("list the window's images")? {
                let drawn = device.raw.create_semaphore(&Default::default(), None).doing("create a semaphore")?;
                self.frames.push(Frame { image, view: create_view(&device, image, self.format(), 1)?, drawn });
            }
        }
        self.made_for = Some((window, [width, height]));
        Ok(())
    }

    /// `None` if no image is free at once.
    fn acquire(&mut self) -> Result<Option<u32>> {
        let device = &self.gpu.device().raw;
        // SAFETY: the fence is given to one acquire at a time, and reset only once that has signalled it.
        unsafe {
            if self.awaited.is_none() {
                device.reset_fences(&[self.acquired]).doing("reset a fence")?;
                match self.functions.acquire_next_image(self.raw, 0, vk::Semaphore::null(), self.acquired) {
                    Err(vk::Result::NOT_READY | vk::Result::TIMEOUT) => return Ok(None),
                    Err(vk::Result::ERROR_OUT_OF_DATE_KHR) => {
                        self.made_for = None;
                        return Ok(None);
                    }
                    acquired => self.awaited = Some(acquired.doing("get an image of the window")?.0),
                }
            }
            match device.wait_for_fences(&[self.acquired], true, 2_000_000) {
                Err(vk::Result::TIMEOUT) => Ok(None),
                waited => waited.doing("wait for the window").map(|()| self.awaited.take()),
            }
        }
    }

    /// Draws and shows one image. Gives false, without waiting, if the window cannot take one now.
    pub fn present(
        &mut self,
        window: Size,
        draw: impl FnOnce(&mut Commands, &Attachment) -> Result<()>,
    ) -> Result<bool> {
        if window.contains(&0) || !self.in_flight.as_ref().map_or(Ok(true), |last| last.wait_for(Duration::ZERO))? {
            return Ok(false);
        }
        if self.made_for.is_none_or(|(made_for, _)| made_for != window) {
            self.rebuild(window)?;
        }
        let Some((_, size)) = self.made_for else { return Ok(false) };
        let Some(index) = self.acquire()? else { return Ok(false) };
        let frame = &self.frames[index as usize];
        let format = self.format();
        let mut commands = self.gpu.commands()?;
        let owner = AttachmentOwner::Swapchain { commands: commands.id };
        commands.transition(frame.image, level_range(format, 1), vk::ImageLayout::UNDEFINED, vk::ImageLayout::GENERAL);
        let drawn = draw(&mut commands, &Attachment { view: frame.view, owner, size, format });
        commands.transition(
            frame.image,
            level_range(format, 1),
            vk::ImageLayout::GENERAL,
            vk::ImageLayout::PRESENT_SRC_KHR,
        );
        let semaphores = [frame.drawn];
        let swapchains = [self.raw];
        let indices = [index];
        self.in_flight = Some(commands.submit_signalling(&semaphores)?);
        let info =
            vk::PresentInfoKHR::default().wait_semaphores(&semaphores).swapchains(&swapchains).image_indices(&indices);
        // SAFETY: the queue is locked, and the image was acquired and is drawn before the semaphore signals.
        match unsafe { self.functions.queue_present(*lock(&self.gpu.device().queue), &info) } {
            Ok(true) | Err(vk::Result::ERROR_OUT_OF_DATE_KHR) => {
                self.made_for = None;
                drawn.map(|()| false)
            }
            presented => presented.doing("show the picture").and(drawn).map(|()| true),
        }
    }
}

impl Drop for Swapchain {
    fn drop(&mut self) {
        self.release();
        // SAFETY: `release` has waited for all use of both.
        unsafe {
            self.functions.destroy_swapchain(self.raw, None);
            self.gpu.device().raw.destroy_fence(self.acquired, None);
        }
    }
}
