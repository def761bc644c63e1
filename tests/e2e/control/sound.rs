//! `audio()` and `microphone()`.

use super::*;

/// Shows the texture of `source` texel for texel.
fn showing_sound(source: &str) -> Folder {
    let script = format!(
        r#"let out = target("out", #{{ size: [512, 2], format: "rgba32f" }});
        draw(out, #{{ fragment: "a.frag", bind: #{{ sound: {source} }} }});"#
    );
    let shader = fragment(
        "layout(binding = 0) uniform sampler2D sound;",
        "round(255 * texelFetch(sound, ivec2(gl_FragCoord), 0))",
    );
    Folder::sketch(&script, &[("a.frag", &shader)])
}

fn row(texture: &Array, y: usize) -> Vec<f64> {
    (0..512).map(|x| texture.pixel(x, y)[0]).collect()
}

fn peak(texture: &Array) -> usize {
    (0..512).max_by_key(|&x| texture.pixel(x, 0)[0] as u8).unwrap()
}

const BIN_100: f64 = 100.0 * 44_100.0 / 2048.0;

#[test]
fn a_tone_peaks_in_its_bin_at_any_sample_rate() {
    need!("vulkan");
    let folder = showing_sound(r#"audio("tone.wav")"#);
    for rate in [8000, 48_000, 96_000, 44_100] {
        folder.write("s/tone.wav", wav(rate, BIN_100, 0.0));
        let texture = folder.render("--time 0.9");
        assert_eq!(peak(&texture), 100, "{rate}");
        assert!(row(&texture, 0)[110..].iter().all(|&level| level == 0.0), "{rate}");
    }
    // By the Web Audio specification: half the amplitude, times the window's mean, on a scale from -100 to -30 dB.
    let texture = folder.render("--time 0.9");
    let level = 255.0 * (20.0 * (0.0625_f64 / 2.0 * 0.42).log10() + 100.0) / 70.0;
    assert_near(&row(&texture, 0)[100..=100], &[level], 1.0);
    let wave = (0..512).map(|x| 128.0 + 8.0 * (std::f64::consts::TAU * 100.0 * f64::from(39_690 + x) / 2048.0).sin());
    assert_near(&row(&texture, 1), &wave.collect::<Vec<_>>(), 1.01);
}

#[test]
fn a_files_texture_depends_on_the_time_alone() {
    need!("vulkan");
    let folder = showing_sound(r#"audio("late.wav")"#);
    folder.write("s/late.wav", wav(44_100, BIN_100, 0.5));
    let before = folder.render("--time 0.5");
    assert_eq!((row(&before, 0), row(&before, 1)), (vec![0.0; 512], vec![128.0; 512]));
    let after = folder.render("--time 0.625");
    assert_eq!(peak(&after), 100);
    assert_eq!(after, folder.render("--frames 6 --fps 8"));
    assert_eq!(peak(&folder.render("--time 7.75")), 100);
}

#[test]
fn compressed_files_are_heard_and_other_files_are_named() {
    need!("vulkan", "ffmpeg");
    let folder = showing_sound(r#"audio("tone")"#);
    folder.write("tone.wav", wav(44_100, BIN_100, 0.0));
    Run::of(folder.program("ffmpeg").args("-v error -i tone.wav tone.mp3 tone.flac tone.ogg".split(' '))).ok();
    for name in ["tone.mp3", "tone.flac", "tone.ogg"] {
        folder.write("s/tone", folder.read(name));
        assert_eq!(peak(&folder.render("--time 0.9")), 100, "{name}");
    }
    for bytes in [&b"not a sound"[..], &[], &folder.read("tone.wav")[..44]] {
        folder.write("s/tone", bytes);
        folder.run("check s").fails(&["sketch.rhai:2:", "s/tone: "]);
    }
}

/// ALSA's own `file` plug-in stands in for the hardware.
#[cfg(all(target_os = "linux", feature = "microphone"))]
#[test]
fn only_a_live_session_opens_the_microphone() {
    need!("vulkan", "mkfifo");
    use std::io::Write;

    let folder = showing_sound("microphone()").with_env("ALSA_CONFIG_PATH", "/no/such/alsa.conf");
    folder.run("render s --out a.png").ok().says(&["is silent in `pupil render`"]);
    folder.live("").wait_for_message("`microphone()` is silent");

    let config = folder.path("alsa.conf");
    let folder = folder.with_env("ALSA_CONFIG_PATH", config.to_str().unwrap());
    folder.write("alsa.conf", r#"pcm.default { type file, slave.pcm { type null }, file "/dev/null", infile "air" }"#);
    Run::of(folder.program("mkfifo").arg("air")).ok();
    // Open for reading too, so that neither end waits for the other.
    let mut air = std::fs::OpenOptions::new().read(true).write(true).open(folder.path("air")).unwrap();
    let mut session = folder.live("");
    session.wait_for_message("listening to the microphone");
    // Offered every format, cpal takes stereo floats at 48 kHz.
    let tone = wav(48_000, BIN_100, 0.0);
    let floats = tone[44..].as_chunks().0.iter().map(|&bytes| f32::from(i16::from_le_bytes(bytes)) / 32768.0);
    air.write_all(&floats.flat_map(f32::to_ne_bytes).collect::<Vec<_>>()).unwrap();
    eventually("the tone", || {
        session.ask("snap heard.npy");
        (peak(&Array::parse(&folder.read("heard.npy"))) == 100).then_some(())
    });
}
