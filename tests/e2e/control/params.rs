//! Kept values, the clock, OSC, MIDI and sliders.

use std::io::Write;
use std::net::UdpSocket;

use super::*;

#[test]
fn kept_values_apply_everywhere_and_keeping_loads_nothing() {
    need!("vulkan");
    let folder = with_params();
    folder.write(
        "s/sketch.rhai",
        format!("{PARAMS} learn(out, #{{ recipe: \"classic\", backend: \"portable\" }}); show(out);"),
    );
    let mut session = folder.live("--set lit=on");
    let step = session.ask_all(&["learn 2", "set gain 1.5", "status"])["step"].as_f64().unwrap();
    session.ask("keep");
    session.settle();
    assert_eq!((session.count("loaded"), session.status("step")), (1, step));
    assert!(step >= 2.0);
    drop(session);

    assert_eq!(folder.render("").pixel(0, 0), [1.5, 0.5, 0.5, 1.0]);
    assert_eq!(folder.render("--set gain=2").pixel(0, 0), [2.0, 0.5, 0.5, 1.0]);
    let weights = |out: &str, options: &str| {
        folder.run(&format!("learn s --steps 2 --out {out} {options}")).ok();
        folder.read(&format!("{out}/weights.f16"))
    };
    let kept = weights("kept", "");
    assert!(kept == weights("same", "--set gain=1.5"));
    assert!(kept != weights("default", "--set gain=0.25"));

    let mut session = folder.live("");
    assert_eq!(session.probe("0 0"), [1.5, 0.5, 0.5, 1.0]);
    session.refuses("unset gian", "did you mean `gain`");
    session.ask_all(&["unset gain", "reload", "keep"]);
    assert_eq!(folder.render("").pixel(0, 0), [0.25, 0.5, 0.5, 1.0]);
}

#[test]
fn version_1_of_the_values_file_opens_and_nothing_in_it_is_lost() {
    need!("vulkan");
    let folder = with_params();
    let file = r#"{ "version": 1, "params": { "tint": [1, 0], "lit": true, "gone": 7 }, "note": "mine",
        "midi": [{ "channel": 2, "kind": "cc", "number": 74, "param": "tint.y" }] }"#;
    folder.write("s/values.json", format!("\u{feff}{}", file.replace('\n', "\r\n")));
    folder.write("no-bytes", "");
    folder.run("check s").ok().says(&["values.json: warning: the sketch has no param `gone`"]);
    let mut session = folder.live("--midi ./no-bytes");
    assert_eq!(session.probe("0 0"), [0.25, 1.0, 0.0, 1.0]);
    assert_eq!(session.ask("midi")["text"], "cc 74 on channel 2 moves `tint.y`");
    session.ask_all(&["set gain 1", "keep"]);
    let written: Value = serde_json::from_str(&folder.text("s/values.json")).unwrap();
    assert_eq!(written["params"], json!({ "gain": 1.0, "gone": 7.0, "lit": true, "tint": [1.0, 0.0] }));
    assert_eq!((&written["note"], &written["midi"][0]["number"]), (&json!("mine"), &json!(74)));

    for (file, cause) in
        [("{ \"version\": 1,\n  \"params\": oops }", "values.json:2:13"), ("{ \"version\": 2 }", "update Pupil")]
    {
        folder.write("s/values.json", file);
        folder.run("check s").fails(&[cause]);
        session.refuses("keep", cause);
        assert_eq!(folder.text("s/values.json"), file);
    }
}

#[test]
fn each_lone_script_in_a_folder_keeps_its_own_values() {
    need!("vulkan");
    let folder = with_params();
    folder.write("s/other.rhai", PARAMS);
    let mut session = Session::start(folder.command("s/other.rhai --headless --json"));
    session.ask_all(&["set gain 1", "keep"]);
    assert!(folder.path("s/other.rhai.values.json").exists());
    folder.run("pack s/other.rhai --set lit=on --out p").ok();
    assert_eq!(folder.array("render p").pixel(0, 0), [1.0, 0.5, 0.5, 1.0]);
    assert_eq!(folder.array("render s/sketch.rhai").pixel(0, 0), [0.25, 0.5, 0.5, 0.0]);
}

#[test]
fn the_clock_has_a_speed_and_a_loop() {
    need!("vulkan");
    let folder = counting();
    let mut session = folder.live("--size 4x4");
    session.ask_all(&["pause", "time 1", "speed 6", "step 2"]);
    assert_near(&session.probe("0 0")[1..2], &[1.2], 1e-6);
    session.ask_all(&["loop 1 1.5", "step 3"]);
    assert_near(&session.probe("0 0")[1..2], &[1.0], 1e-6);
    session.ask_all(&["reload", "speed -6", "step"]);
    assert_near(&[session.status("time")], &[1.4], 1e-9);
    session.ask_all(&["loop off", "step 5"]);
    assert_near(&[session.status("time")], &[0.9], 1e-9);
    session.refuses("loop 2 1", "after the start");
}

/// Written from the OSC 1.0 specification, and not with the library that decodes it.
fn osc(address: &str, tags: &str, data: &[[u8; 4]]) -> Vec<u8> {
    let padded = |text: &str| [text.as_bytes(), &[0; 4][text.len() % 4..]].concat();
    [padded(address), padded(&format!(",{tags}")), data.concat()].concat()
}

fn bundle(packets: &[Vec<u8>]) -> Vec<u8> {
    let sized = packets.iter().flat_map(|packet| [&(packet.len() as u32).to_be_bytes(), &packet[..]].concat());
    b"#bundle\0\0\0\0\0\0\0\0\x01".iter().copied().chain(sized).collect()
}

#[test]
fn osc_sets_params_and_nothing_else() {
    need!("vulkan");
    let folder = with_params();
    let mut session = folder.live("--osc 0");
    let note = session.wait_for_message("OSC: listening on 127.0.0.1:");
    let address = note.rsplit(' ').next().unwrap();
    let socket = UdpSocket::bind("127.0.0.1:0").unwrap();
    let send = |packet: Vec<u8>| socket.send_to(&packet, address).unwrap();
    session.ask("pause");
    send(osc("/gain", "f", &[0.75_f32.to_be_bytes()]));
    session.wait_for_pixel([0.75, 0.5, 0.5, 0.0]);
    send(bundle(&[
        osc("/pupil/gain", "i", &[9_i32.to_be_bytes()]),
        osc("/tint/y", "f", &[[0; 4]]),
        osc("/lit", "T", &[]),
    ]));
    session.wait_for_pixel([2.0, 0.5, 0.0, 1.0]);

    for _ in 0..3 {
        send(osc("/quit", "", &[]));
    }
    send(b"quit\n".into());
    send(osc("/gain", "f", &[f32::NAN.to_be_bytes()]));
    send(osc("/tint", "s", &[*b"red\0"]));
    send((0..3000).fold(osc("/lit", "F", &[]), |inner, _| bundle(&[inner])));
    session.wait_for_pixel([2.0, 0.5, 0.0, 0.0]);
    session.wait_for_message("no param `quit`");
    assert_eq!(session.count("warning"), 4, "{:#?}", session.events);
    folder.run(&format!("s --headless --osc {address}")).fails(&["cannot listen on"]);
}

#[test]
fn a_midi_control_is_learned_by_moving_it_and_can_be_kept() {
    need!("vulkan", "mkfifo");
    let folder = with_params();
    Run::of(folder.program("mkfifo").arg("wire")).ok();
    let plug_in = || std::fs::OpenOptions::new().write(true).open(folder.path("wire")).unwrap();
    let mut session = folder.live("--midi ./wire");
    let mut wire = plug_in();
    session.refuses("midi learn tint.z", "no component");
    session.ask("midi learn gain");
    wire.write_all(&[0xb3, 21, 127]).unwrap();
    session.wait_for_pixel([2.0, 0.5, 0.5, 0.0]);
    session.ask("midi learn lit");
    // A pad is tapped. Then come the knob's number on another channel, and the knob itself.
    wire.write_all(&[0x99, 36, 100, 36, 0, 0xb3, 21, 0, 0xb4, 21, 127]).unwrap();
    session.wait_for_pixel([0.0, 0.5, 0.5, 1.0]);
    session.ask_all(&["midi forget lit", "keep"]);
    drop((session, wire));

    let mut session = folder.live("--midi ./wire");
    let mut wire = plug_in();
    wire.write_all(&[0x99, 36, 100, 0xb3, 21, 64]).unwrap();
    session.wait_for_pixel([128.0 / 127.0, 0.5, 0.5, 1.0]);
}

#[test]
fn arrow_keys_move_the_sliders() {
    need!("vulkan", "tmux");
    let folder = with_params();
    let terminal = Terminal::start(&folder);
    terminal.enter(&format!("'{}' s --headless", pupil()));
    terminal.shows("gain      ━━●────────── 0.25");
    terminal.press(&["Right", "Right", "S-Left", "S-Down", "S-Down", "Left", "BTab", "Right"]);
    terminal.shows("lit       ━━━━━━━━━━━━● true");
    terminal.enter("probe 0 0");
    terminal.shows("0.32600, 0.50000, 0.48000, 1");
}
