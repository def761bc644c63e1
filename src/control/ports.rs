//! Where MIDI bytes come from: the system's ports, or a raw device or pipe.

use std::io::{BufReader, Read};
use std::path::Path;
use std::sync::Arc;

use super::Motion;
use super::midi::{Control, Decoder};

pub enum News {
    Moved(Control, Motion),
    Connected(String),
    #[cfg_attr(not(feature = "midi"), expect(dead_code, reason = "only the system's ports have troubles that pass"))]
    Trouble(String),
    /// Nothing more will come, for this reason.
    Ended(String),
}

type Tell = Arc<dyn Fn(News) + Send + Sync>;

/// Listens to `source`, which is a path or part of a port's name, or else to every port.
pub fn listen(source: Option<String>, tell: impl Fn(News) + Send + Sync + 'static) {
    let tell: Tell = Arc::new(tell);
    std::thread::spawn(move || {
        let cause = match source.unwrap_or_default() {
            path if path.contains('/') && Path::new(&path).exists() => match read(&path, &tell) {
                Ok(()) => format!("{path} has ended"),
                Err(why) => format!("{path}: {why}"),
            },
            part => follow_ports(&part, &tell),
        };
        tell(News::Ended(cause));
    });
}

fn feed(decoder: &mut Decoder, bytes: &[u8], tell: &Tell) {
    bytes
        .iter()
        .filter_map(|&byte| decoder.take(byte))
        .for_each(|(control, motion)| tell(News::Moved(control, motion)));
}

fn read(path: &str, tell: &Tell) -> std::io::Result<()> {
    let (device, mut decoder) = (BufReader::new(std::fs::File::open(path)?), Decoder::default());
    tell(News::Connected(path.into()));
    device.bytes().try_for_each(|byte| byte.map(|byte| feed(&mut decoder, &[byte], tell)))
}

#[cfg(not(feature = "midi"))]
fn follow_ports(_: &str, _: &Tell) -> String {
    "this build of Pupil lacks the `midi` feature; `--midi` can still name a raw device".into()
}

/// Connects to ports as they are plugged in. It returns only with the reason why it cannot.
#[cfg(feature = "midi")]
fn follow_ports(part: &str, tell: &Tell) -> String {
    use std::collections::HashMap;

    use midir::{MidiInput, MidiInputPort};

    crate::sound::hush_alsa();
    let client = || MidiInput::new("Pupil").map_err(|why| why.to_string());
    let connect = |port: &MidiInputPort| {
        let tell = tell.clone();
        let hear = move |_, bytes: &[u8], decoder: &mut Decoder| feed(decoder, bytes, &tell);
        client()?.connect(port, "params", hear, Decoder::default()).map_err(|why| why.to_string())
    };
    let Ok(lister) = client() else { return "the system's MIDI service cannot be reached".into() };
    let (mut tried, mut first_look) = (HashMap::new(), true);
    loop {
        let named = lister.ports().into_iter().filter_map(|port| Some((lister.port_name(&port).ok()?, port)));
        let (ports, others): (Vec<_>, Vec<_>) =
            named.partition(|(name, _)| name.to_lowercase().contains(&part.to_lowercase()));
        if std::mem::take(&mut first_look) && ports.is_empty() {
            let wanted = if part.is_empty() { String::new() } else { format!(" with `{part}` in its name") };
            let others = crate::diagnostic::listed(others.iter().map(|(name, _)| name));
            tell(News::Trouble(format!("waiting for a port{wanted}; the system has {others}")));
        }
        tried.retain(|id, _| ports.iter().any(|(_, port)| port.id() == *id));
        for (name, port) in ports {
            tried.entry(port.id()).or_insert_with(|| {
                connect(&port)
                    .inspect(|_| tell(News::Connected(name.clone())))
                    .map_err(|why| tell(News::Trouble(format!("{name}: {why}"))))
            });
        }
        std::thread::sleep(std::time::Duration::from_secs(2));
    }
}
