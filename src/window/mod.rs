//! The window: it sends input to the session, which draws in it through a `Painter`.

mod frame_callback;
mod keys;
mod painter;

use std::sync::Arc;
use std::sync::mpsc::Sender;
use std::time::{Duration, Instant};

use winit::application::ApplicationHandler;
use winit::dpi::PhysicalSize;
use winit::event::{MouseButton, MouseScrollDelta, WindowEvent};
use winit::event_loop::{ActiveEventLoop, ControlFlow, EventLoop, EventLoopProxy};
use winit::raw_window_handle::{HasDisplayHandle, RawDisplayHandle};
use winit::window::{Fullscreen, Window, WindowId};

use crate::diagnostic::{Diagnostic, Result};
use crate::gpu::{Instance, Surface, faults};
use crate::live::{Event, Input, Key, Pointer};
use crate::plan::Size;
use crate::threads::guarded;

use frame_callback::FrameCallback;
use painter::{Painter, WindowRequest};

const VISIBILITY_POLL: Duration = Duration::from_millis(400);

pub struct WindowSettings {
    pub title: String,
    pub size: Size,
    pub fullscreen: bool,
}

/// A connection to the display. It must be made and run on the main thread.
pub struct Display(EventLoop<WindowRequest>);

fn failed(why: impl std::fmt::Display) -> Diagnostic {
    // winit's messages start with a file and line of its own source, which mean nothing to a user.
    let message = why.to_string();
    let after_file = message.rsplit(".rs:").next().unwrap_or_default();
    Diagnostic::error(after_file.trim_start_matches(|c: char| c.is_ascii_digit() || ": ".contains(c)))
}

impl Display {
    pub fn connect() -> Result<Self> {
        // winit panics where a library that it loads is missing.
        guarded(|| EventLoop::with_user_event().build().map(Self).map_err(failed))
    }

    pub fn handle(&self) -> Option<RawDisplayHandle> {
        self.0.display_handle().ok().map(|handle| handle.as_raw())
    }

    /// Gives a function that makes `run` return.
    pub fn closer(&self) -> impl Fn() + Send + use<> {
        let proxy = self.0.create_proxy();
        move || drop(proxy.send_event(WindowRequest::Close))
    }

    /// On macOS, Cmd-Q, the Dock and logging out end the process from inside this. `on_terminate` is called just before.
    pub fn run(
        self,
        instance: Arc<Instance>,
        settings: WindowSettings,
        session: Sender<Input>,
        on_terminate: &dyn Fn(),
    ) -> Result<()> {
        let mut app = App {
            first_instance: Some(instance),
            requests: self.0.create_proxy(),
            settings,
            session,
            on_terminate,
            keys: keys::Keys::default(),
            hidden: false,
            next_poll: Instant::now(),
            window: None,
            outcome: Ok(()),
        };
        self.0.run_app(&mut app).map_err(failed).and(app.outcome)
    }
}

struct App<'a> {
    /// It is given up once the window is open, so that it can be destroyed with a lost device.
    first_instance: Option<Arc<Instance>>,
    requests: EventLoopProxy<WindowRequest>,
    settings: WindowSettings,
    session: Sender<Input>,
    on_terminate: &'a dyn Fn(),
    keys: keys::Keys,
    /// Whether the session was last told that the window is minimised or covered.
    hidden: bool,
    next_poll: Instant,
    window: Option<(Arc<Window>, Arc<FrameCallback>)>,
    outcome: Result<()>,
}

impl App<'_> {
    fn send(&self, input: Input) {
        // A session that has ended also closes the window.
        let _ = self.session.send(input);
    }

    fn send_refresh(&self, window: &Window) {
        let millihertz = window.current_monitor().and_then(|monitor| monitor.refresh_rate_millihertz());
        // Virtual displays can report implausible rates.
        if let Some(millihertz) = millihertz.filter(|rate| (20_000..=1_000_000).contains(rate)) {
            self.send(Input::Refresh(Duration::from_secs(1000) / millihertz));
        }
    }

    fn open(&mut self, event_loop: &ActiveEventLoop) -> Result<()> {
        let WindowSettings { title, size, fullscreen } = &self.settings;
        let attributes =
            Window::default_attributes().with_title(title).with_inner_size(PhysicalSize::<u32>::from(*size));
        let attributes = attributes.with_fullscreen(fullscreen.then_some(Fullscreen::Borderless(None)));
        // Focus stays with the terminal or the editor, where the user is typing.
        let window = Arc::new(event_loop.create_window(attributes.with_active(false)).map_err(failed)?);
        let frame_callback = Arc::new(FrameCallback::of(&window));
        self.send(Input::Resized(window.inner_size().into(), window.scale_factor()));
        self.send_refresh(&window);
        self.window = Some((window, frame_callback));
        self.first_instance.take().map_or(Ok(()), |instance| self.connect(&instance))
    }

    /// Sends the session a painter with a surface on `instance`.
    fn connect(&self, instance: &Arc<Instance>) -> Result<()> {
        let Some((window, frame_callback)) = &self.window else { return Ok(()) };
        let surface = Surface::new(instance, window.clone())?;
        let painter = Painter::new(surface, window.clone(), frame_callback.clone(), self.requests.clone());
        self.send(Input::Attach(Box::new(painter)));
        Ok(())
    }
}

impl ApplicationHandler<WindowRequest> for App<'_> {
    fn resumed(&mut self, event_loop: &ActiveEventLoop) {
        if self.window.is_none() {
            self.outcome = self.open(event_loop);
        }
        if self.outcome.is_err() {
            event_loop.exit();
        }
    }

    fn exiting(&mut self, event_loop: &ActiveEventLoop) {
        // After an exit that was asked for here, `run` returns as usual.
        if !event_loop.exiting() {
            (self.on_terminate)();
        }
    }

    fn about_to_wait(&mut self, event_loop: &ActiveEventLoop) {
        if faults::take("terminate") {
            self.exiting(event_loop);
            std::process::exit(0);
        }
        // Neither X11 nor Wayland sends an event when a window is minimised.
        if let Some((window, frame_callback)) = &self.window
            && Instant::now() >= self.next_poll
        {
            let hidden = window.is_minimized() == Some(true) || frame_callback.has_stopped();
            self.next_poll = Instant::now() + VISIBILITY_POLL;
            if self.hidden != hidden {
                self.hidden = hidden;
                self.send(Input::Visible(!hidden));
            }
        }
        event_loop.set_control_flow(ControlFlow::wait_duration(VISIBILITY_POLL));
    }

    fn user_event(&mut self, event_loop: &ActiveEventLoop, request: WindowRequest) {
        match request {
            WindowRequest::Close => event_loop.exit(),
            WindowRequest::Connect(instance) => {
                if let Err(error) = self.connect(&instance) {
                    self.send(Input::Tell(Event::Problem(error)));
                }
            }
        }
    }

    fn window_event(&mut self, _: &ActiveEventLoop, _: WindowId, event: WindowEvent) {
        let Some((window, frame_callback)) = &self.window else { return };
        // Wayland names the display only after the window has been shown, and reports no moves.
        if matches!(event, WindowEvent::Moved(_) | WindowEvent::Resized(_) | WindowEvent::Focused(_)) {
            self.send_refresh(window);
        }
        let input = match event {
            WindowEvent::CloseRequested | WindowEvent::Destroyed => Input::Quit,
            WindowEvent::Resized(size) => Input::Resized(size.into(), window.scale_factor()),
            WindowEvent::ScaleFactorChanged { scale_factor, .. } => {
                Input::Resized(window.inner_size().into(), scale_factor)
            }
            WindowEvent::Occluded(hidden) => Input::Visible(!hidden),
            WindowEvent::RedrawRequested if frame_callback.take_pending() => match self.hidden {
                true => Input::Visible(true),
                false => return,
            },
            WindowEvent::RedrawRequested => Input::Redraw,
            WindowEvent::CursorMoved { position, .. } => Input::Pointer(Pointer::Moved(position.into())),
            WindowEvent::MouseInput { state, button: button @ (MouseButton::Left | MouseButton::Right), .. } => {
                Input::Pointer(Pointer::Button { right: button == MouseButton::Right, down: state.is_pressed() })
            }
            WindowEvent::MouseWheel { delta, .. } => Input::Pointer(Pointer::Wheel(match delta {
                MouseScrollDelta::LineDelta(_, lines) => lines.into(),
                MouseScrollDelta::PixelDelta(pixels) => pixels.y / 40.0,
            })),
            WindowEvent::KeyboardInput { event, is_synthetic: false, .. } => {
                let Some(input) = self.keys.input(&event, window.fullscreen().is_some()) else { return };
                input
            }
            WindowEvent::ModifiersChanged(held) => {
                self.keys.control = held.state().control_key() || held.state().super_key();
                return;
            }
            WindowEvent::Focused(false) => Input::Key(Key::AllUp),
            _ => return,
        };
        // The session takes both to mean that the window can be seen.
        if matches!(input, Input::Resized(..) | Input::Visible(true)) {
            self.hidden = false;
        }
        self.send(input);
    }
}
