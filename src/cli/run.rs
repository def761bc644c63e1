//! `pupil run`: wires the session to its front ends.

use std::io::IsTerminal;
use std::net::{SocketAddr, UdpSocket};
use std::sync::mpsc::{Sender, channel};

use super::options::SketchOptions;
use super::signals;
use crate::console::lines::{self, Printer};
use crate::console::{self, Message};
use crate::control::osc;
use crate::diagnostic::{Diagnostic, Result, printable, shown};
use crate::engine::Context;
use crate::gpu::{Gpu, Instance, choose_device, choose_device_for};
use crate::kernel::KernelContext;
use crate::live::{Controller, Ending, Event, Events, Inbox, Input, PeripheralChoices, Session, Settings};
use crate::shader::Compiler;
use crate::threads::{Thread, guarded};
use crate::watch;
use crate::window::{Display, WindowSettings};

#[derive(clap::Args)]
pub struct Arguments {
    #[command(flatten)]
    sketch: SketchOptions,
    /// Open no window
    #[arg(long)]
    headless: bool,
    /// Start with the window filling the screen
    #[arg(long, conflicts_with = "headless")]
    fullscreen: bool,
    /// Let OSC messages to this UDP port set params; on loopback, unless an address comes first
    #[arg(long, value_name = "[ADDRESS:]PORT", value_parser = osc::address)]
    osc: Option<SocketAddr>,
    /// Take MIDI only from the ports with this in their names, or from the raw device or pipe at this path, such as ./pipe
    #[arg(long, value_name = "PORT")]
    midi: Option<String>,
    /// Play no sound; a recording still carries it
    #[arg(long)]
    mute: bool,
    /// The camera for `webcam()`, or a video file to play in its place
    #[arg(long, value_name = "DEVICE")]
    webcam: Option<String>,
    /// Print events as JSON lines, and read commands as lines
    #[arg(long)]
    pub json: bool,
}

pub fn run(arguments: Arguments) -> Result<()> {
    let options = &arguments.sketch;
    // The compiler warms up while the device starts.
    let compiler = Compiler::start();
    if !options.sketch.exists() {
        return Err(Diagnostic::in_file(
            &options.sketch,
            "there is no such folder or file; `pupil new` makes a sketch",
        ));
    }
    let connect = || Display::connect().and_then(|display| Ok((Instance::new(display.handle())?, display)));
    let (instance, display, no_display) = match (!arguments.headless).then(connect) {
        Some(Ok((instance, display))) => (instance, Some(display), None),
        other => (Instance::new(None)?, None, other.and_then(Result::err)),
    };
    let wanted = options.device.device.as_deref();
    let (device, passed_over) = match display.as_ref().and_then(Display::handle) {
        Some(handle) => choose_device_for(&instance, wanted, handle)?,
        None => (choose_device(&instance, wanted)?, None),
    };
    let context = Context::live(KernelContext { gpu: Gpu::open(device.serving_cuda(options.cuda))?, compiler });

    // Only a window may hold on to the instance, so that it can be destroyed with a lost device.
    let display = display.zip(Some(instance));

    let session_inbox = Inbox::new();
    let (messages, console_inbox) = channel();
    let inputs = session_inbox.sender();
    arguments.osc.map(|address| listen_to_osc(address, inputs.clone())).transpose()?;
    let has_terminal = !arguments.json && std::io::stdin().is_terminal() && std::io::stdout().is_terminal();
    signals::abort_on_signals(inputs.clone());
    let console = console(has_terminal, Printer { json: arguments.json }, console_inbox, &messages, &inputs)?;
    if !has_terminal {
        lines::read(inputs.clone(), display.is_none());
    }
    let headless = no_display.map(|why| {
        Diagnostic::warning(format!("there is no display ({}), so the session goes on headless", why.message))
    });
    if let Some(warning) = headless.or(passed_over) {
        let _ = messages.send(Message::Event(Event::Problem(warning)));
    }

    let watch = watch::start(inputs.clone());
    let to_console = messages.clone();
    let events = Events::new(move |event| match event {
        Event::Files(record) => watch(record),
        event => drop(to_console.send(Message::Event(event))),
    });
    let settings = Settings {
        request: options.request(),
        size: options.size,
        params: options.params(),
        midi: arguments.midi.clone(),
        peripherals: PeripheralChoices { is_muted: arguments.mute, webcam: arguments.webcam.clone() },
        is_scripted: !has_terminal,
    };
    let title = format!("{} – Pupil", printable(&shown(&settings.request.folder())));
    let close_window = display.as_ref().map(|(display, _)| display.closer());
    let session = Thread::spawn("session", move || {
        let outcome = guarded(|| Session::new(context, settings, session_inbox, events).map(Session::run));
        close_window.inspect(|close| close());
        outcome
    });

    let display = display.filter(|_| session.is_ok());
    // It has a thread of its own, since on macOS the window's may never come back from its event loop.
    let (is_running, has_ended) = channel::<()>();
    let shutdown = Thread::spawn("shutdown", move || {
        let _until_the_end = is_running;
        shut_down(session, console, &messages, has_terminal)
    });

    let window = display.map_or(Ok(()), |(display, instance)| {
        #[cfg(target_os = "linux")]
        signals::abort_on_lost_x_server(inputs.clone());
        let settings = WindowSettings { title, size: options.size, fullscreen: arguments.fullscreen };
        let on_terminate = || signals::quit_before_termination(&inputs, &has_ended);
        guarded(|| display.run(instance, settings, inputs.clone(), &on_terminate))
            .inspect_err(|_| signals::abort(&inputs))
    });
    let failure = shutdown?.join()?;
    window?;
    failure.map_or(Ok(()), Err)
}

/// Waits for the session to end, closes the console, and says farewell. Gives what the exit status should report.
fn shut_down(
    session: Result<Thread<Ending>>,
    console: Thread<()>,
    messages: &Sender<Message>,
    has_terminal: bool,
) -> Result<Option<Diagnostic>> {
    let ending = session.and_then(Thread::join);
    let _ = messages.send(Message::End);
    let console = console.join();
    let ending = ending?;
    // The console's screen has gone, and with it the reply to `quit`.
    if has_terminal || !ending.was_told {
        ending.farewell.iter().for_each(|line| lines::say_to_stderr(&printable(line)));
    }
    Ok(console.err().or(ending.failure))
}

fn listen_to_osc(address: SocketAddr, session: Sender<Input>) -> Result<()> {
    let bound = UdpSocket::bind(address).and_then(|socket| Ok((socket.local_addr()?, socket)));
    let (address, socket) =
        bound.map_err(|why| Diagnostic::error(format!("--osc: cannot listen on {address}: {why}")))?;
    // The session's inbox outlives this call.
    let _ = session.send(Input::Tell(Event::Note(format!("OSC: listening on {address}"))));
    // Its large stack also holds the most deeply nested bundle that fits a datagram.
    let listener = Thread::spawn("osc", move || {
        osc::serve(&socket, |change| drop(session.send(Input::Controller(Controller::Osc(change)))));
        Ok(())
    });
    listener.map(drop)
}

fn console(
    has_terminal: bool,
    printer: Printer,
    inbox: std::sync::mpsc::Receiver<Message>,
    messages: &Sender<Message>,
    session: &Sender<Input>,
) -> Result<Thread<()>> {
    let messages = messages.clone();
    let session = session.clone();
    Thread::spawn("console", move || {
        if has_terminal {
            return guarded(|| console::run(&inbox, messages, &session)).inspect_err(|_| signals::abort(&session));
        }
        while let Ok(Message::Event(event)) = inbox.recv() {
            printer.print(&event);
        }
        Ok(())
    })
}
