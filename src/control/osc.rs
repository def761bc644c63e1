//! Open Sound Control over UDP. A message can name a param and give it numbers, and nothing else.

use std::io::ErrorKind;
use std::net::{Ipv4Addr, SocketAddr, UdpSocket};

use rosc::{OscMessage, OscPacket, OscType};

use super::{Knob, Motion};

pub type Change = Result<(Knob, Motion), String>;

/// A port alone means loopback.
pub fn address(text: &str) -> Result<SocketAddr, String> {
    let on_loopback = text.parse().map(|port: u16| (Ipv4Addr::LOCALHOST, port).into());
    on_loopback.or_else(|_| text.parse()).map_err(|_| "write PORT, or ADDRESS:PORT such as 0.0.0.0:9000".into())
}

/// Passes on each message, until the socket fails.
pub fn serve(socket: &UdpSocket, report: impl Fn(Change)) {
    let mut datagram = vec![0; 1 << 16];
    loop {
        match socket.recv(&mut datagram) {
            Ok(len) => changes(&datagram[..len]).into_iter().for_each(&report),
            Err(why) if matches!(why.kind(), ErrorKind::Interrupted | ErrorKind::ConnectionReset) => {}
            Err(why) => return report(Err(format!("the socket failed: {why}"))),
        }
    }
}

/// Bundles apply at once, whatever their time tags say.
fn changes(datagram: &[u8]) -> Vec<Change> {
    let Ok((_, packet)) = rosc::decoder::decode_udp(datagram) else {
        return vec![Err("a packet came that is not OSC".into())];
    };
    let mut stack = vec![packet];
    let mut changes = Vec::new();
    while let Some(packet) = stack.pop() {
        match packet {
            OscPacket::Message(message) => changes.push(change(&message)),
            OscPacket::Bundle(bundle) => stack.extend(bundle.content.into_iter().rev()),
        }
    }
    changes
}

fn change(OscMessage { addr, args }: &OscMessage) -> Change {
    let name = addr.strip_prefix("/pupil/").unwrap_or(addr.trim_start_matches('/'));
    let knob = Knob::try_from(name.chars().take(200).collect::<String>().replace('/', "."));
    let knob = knob.map_err(|_| format!("`{addr:.200}` names no param; write /NAME or /NAME/x"))?;
    let numbers = args.iter().map(numbers).collect::<Option<Vec<_>>>();
    let numbers = numbers.ok_or_else(|| format!("`{knob}` takes numbers, true or false"))?;
    Ok((knob, Motion::To(numbers.concat())))
}

fn numbers(argument: &OscType) -> Option<Vec<f64>> {
    Some(match argument {
        // Converting through text keeps 0.1 as 0.1, which widening to f64 would not.
        OscType::Float(number) => vec![number.to_string().parse().ok()?],
        OscType::Double(number) => vec![*number],
        OscType::Int(number) => vec![(*number).into()],
        OscType::Long(number) => vec![*number as f64],
        OscType::Bool(flag) => vec![(*flag).into()],
        OscType::Color(colour) => {
            [colour.red, colour.green, colour.blue, colour.alpha].map(|level| f64::from(level) / 255.0).into()
        }
        OscType::Array(array) => array.content.iter().map(numbers).collect::<Option<Vec<_>>>()?.concat(),
        _ => return None,
    })
}

#[cfg(test)]
mod tests {
    use super::*;
    use proptest::prelude::*;

    #[test]
    fn a_port_alone_stays_on_this_machine() {
        assert_eq!(address("9000").unwrap().to_string(), "127.0.0.1:9000");
        assert_eq!(address("[::1]:9000").unwrap().to_string(), "[::1]:9000");
        assert!(address("90000").is_err());
    }

    proptest! {
        #![proptest_config(crate::properties::seeded())]

        #[test]
        fn a_damaged_packet_gives_at_most_one_change(at in 0..20_usize, byte: u8, len in 0..=20_usize) {
            let mut packet = *b"/tint/x\0,[f]\0\0\0\0\x3f\0\0\0";
            packet[at] = byte;
            prop_assert!(changes(&packet[..len]).len() <= 1);
        }
    }
}
