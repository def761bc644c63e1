//! Endings that the user did not ask Pupil for: signals, a display that goes away, and macOS's Quit. No work is lost to them.

use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::mpsc::{Receiver, RecvTimeoutError, Sender, channel};
use std::time::{Duration, Instant};

use crate::console;
use crate::live::Input;

const TIMEOUT: Duration = Duration::from_secs(5);
/// Long enough for ffmpeg to finish a recording.
const QUIT_TIMEOUT: Duration = Duration::from_secs(60);
/// A terminal that closes, or a wrapper such as `timeout`, delivers one signal twice within this time.
const ECHO_TIME: Duration = Duration::from_millis(500);

/// Calls `first` on the first signal, and `again` on each later one. Without a handler the signals still end the process.
fn on_signals(first: impl Fn() + Send + 'static, again: impl Fn() + Send + 'static) {
    let mut first_came: Option<Instant> = None;
    let _ = ctrlc::set_handler(move || match first_came {
        None => {
            first_came = Some(Instant::now());
            first();
        }
        Some(time) if time.elapsed() > ECHO_TIME => again(),
        Some(_) => {}
    });
}

/// For a job with no session. The first signal raises the flag, so that the job can end in order. A second ends the process.
pub fn flag_on_signal() -> &'static AtomicBool {
    static INTERRUPTED: AtomicBool = AtomicBool::new(false);
    on_signals(|| INTERRUPTED.store(true, Ordering::Relaxed), || std::process::exit(1));
    &INTERRUPTED
}

/// Ends a session, whose fits stay for the next one. Returns when the fits are on the disk, or the session does not answer.
pub fn abort(session: &Sender<Input>) {
    let (receipt, done) = channel();
    let _ = session.send(Input::Abort(receipt));
    let _ = done.recv_timeout(TIMEOUT);
}

/// Ends a session in order, for a system that ends the process when this returns. `has_ended` closes once all is done.
pub fn quit_before_termination(session: &Sender<Input>, has_ended: &Receiver<()>) {
    let _ = session.send(Input::Quit);
    // A driver may be waiting for this very thread, so the wait has a limit.
    if has_ended.recv_timeout(QUIT_TIMEOUT) == Err(RecvTimeoutError::Timeout) {
        console::restore_terminal();
    }
}

/// The first signal asks the session to end. A second one, or a session that does not answer, ends the process.
pub fn abort_on_signals(session: Sender<Input>) {
    let leave = || {
        console::restore_terminal();
        std::process::exit(1)
    };
    let ask = move || {
        if session.send(Input::Abort(channel().0)).is_err() {
            leave();
        }
        std::thread::spawn(move || {
            std::thread::sleep(TIMEOUT);
            leave()
        });
    };
    on_signals(ask, leave);
}

/// When its server goes away, Xlib calls this handler and then `exit`, so the event loop never returns.
#[cfg(target_os = "linux")]
#[expect(unsafe_code, reason = "winit does not offer this handler")]
pub fn abort_on_lost_x_server(session: Sender<Input>) {
    use std::io::Write;
    use std::sync::OnceLock;
    use x11_dl::xlib::{Display, Xlib};

    static SESSION: OnceLock<Sender<Input>> = OnceLock::new();
    extern "C" fn lost(_: *mut Display) -> std::ffi::c_int {
        SESSION.get().into_iter().for_each(abort);
        console::restore_terminal();
        let _ = writeln!(std::io::stderr(), "error: the connection to the display was lost");
        // SAFETY: it ends the process at once. `exit` would take the driver apart under the other threads.
        unsafe { libc::_exit(1) }
    }
    if let (Ok(xlib), Ok(())) = (Xlib::open(), SESSION.set(session)) {
        // SAFETY: the handler has the signature that Xlib asks for, and neither returns nor unwinds.
        unsafe { (xlib.XSetIOErrorHandler)(Some(lost)) };
    }
}
