//! Where MIDI bytes come from: the system's ports, or a raw device or pipe.

use std::io::{BufReader, Read};
use std::path::Path;
use std::sync::Arc;

use super::Motion;
use super::midi::{Control, Decoder};

pub enum MidiEvent {
    Moved(Control, Motion),
    Connected(String),
    #[cfg_attr(not(feature = "midi"), expect(dead_code, reason = "only the system's ports have recoverable errors"))]
    Warning(String),
    /// Nothing more will come, for this reason.
    Ended(String),
}

type Callback = Arc<dyn Fn(MidiEvent) + Send + Sync>;

/// Listens to `source`, which is a path or part of a port's name, or else to every port.
pub fn listen(source: Option<String>, report: impl Fn(MidiEvent) + Send + Sync + 'static) {
    let report: Callback = Arc::new(report);
    std::thread::spawn(move || {
        let cause = match source.unwrap_or_default() {
            path if path.contains('/') && Path::new(&path).exists() => match read(&path, &report) {
                Ok(()) => format!("{path} has ended"),
                Err(why) => format!("{path}: {why}"),
            },
            name_filter => follow_ports(&name_filter, &report),
        };
        report(MidiEvent::Ended(cause));
    });
}

fn feed(decoder: &mut Decoder, bytes: &[u8], report: &Callback) {
    for &byte in bytes {
        if let Some((control, motion)) = decoder.decode(byte) {
            report(MidiEvent::Moved(control, motion));
        }
    }
}

fn read(path: &str, report: &Callback) -> std::io::Result<()> {
    let device = BufReader::new(std::fs::File::open(path)?);
    let mut decoder = Decoder::default();
    report(MidiEvent::Connected(path.into()));
    for byte in device.bytes() {
        feed(&mut decoder, &[byte?], report);
    }
    Ok(())
}

#[cfg(not(feature = "midi"))]
fn follow_ports(_: &str, _: &Callback) -> String {
    "this build of Pupil lacks the `midi` feature; `--midi` can still name a raw device".into()
}

/// Connects to ports as they are plugged in. It returns only on failure, with the reason.
#[cfg(feature = "midi")]
fn follow_ports(name_filter: &str, report: &Callback) -> String {
    use std::collections::HashMap;

    use midir::{MidiInput, MidiInputPort};

    if let Err(why) = crate::sound::prepare_thread() {
        return why;
    }
    // CoreMIDI updates the list of ports through the process's first client, and only if that takes notifications.
    #[cfg(target_os = "macos")]
    let _first_client = coremidi::Client::new_with_notifications("Pupil", |_: &coremidi::Notification| {});
    let client = || MidiInput::new("Pupil").map_err(|why| why.to_string());
    let connect = |port: &MidiInputPort| {
        let report = report.clone();
        let on_message = move |_, bytes: &[u8], decoder: &mut Decoder| feed(decoder, bytes, &report);
        client()?.connect(port, "params", on_message, Decoder::default()).map_err(|why| why.to_string())
    };
    let Ok(lister) = client() else { return "the system's MIDI service cannot be reached".into() };
    let mut tried = HashMap::new();
    let mut is_first_scan = true;
    loop {
        let named = lister.ports().into_iter().filter_map(|port| Some((lister.port_name(&port).ok()?, port)));
        let (ports, others): (Vec<_>, Vec<_>) =
            named.partition(|(name, _)| name.to_lowercase().contains(&name_filter.to_lowercase()));
        if is_first_scan && ports.is_empty() {
            let wanted =
                if name_filter.is_empty() { String::new() } else { format!(" with `{name_filter}` in its name") };
            let others = crate::diagnostic::listed(others.iter().map(|(name, _)| name));
            report(MidiEvent::Warning(format!("waiting for a port{wanted}; the system has {others}")));
        }
        is_first_scan = false;
        tried.retain(|id, _| ports.iter().any(|(_, port)| port.id() == *id));
        for (name, port) in ports {
            tried.entry(port.id()).or_insert_with(|| {
                let connection = connect(&port);
                match &connection {
                    Ok(_) => report(MidiEvent::Connected(name)),
                    Err(why) => report(MidiEvent::Warning(format!("{name}: {why}"))),
                }
                connection.ok()
            });
        }
        wait_for_next_scan();
    }
}

#[cfg(feature = "midi")]
fn wait_for_next_scan() {
    let interval = std::time::Duration::from_secs(2);
    let began = std::time::Instant::now();
    // CoreMIDI's notifications come through this thread's run loop, which returns at once if it has no source.
    #[cfg(target_os = "macos")]
    {
        use core_foundation::runloop::CFRunLoop;
        #[expect(unsafe_code, reason = "the name of the mode is a foreign static")]
        // SAFETY: it is a constant of CoreFoundation's.
        let mode = unsafe { core_foundation::runloop::kCFRunLoopDefaultMode };
        CFRunLoop::run_in_mode(mode, interval, false);
    }
    std::thread::sleep(interval.saturating_sub(began.elapsed()));
}
