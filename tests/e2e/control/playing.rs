//! Sound that is heard, recorded and exported.

use super::*;

const RATE: f64 = 48_000.0;

fn stereo(floats: &[u8]) -> Vec<[f64; 2]> {
    let levels: Vec<f64> = floats.as_chunks().0.iter().map(|&bytes| f32::from_le_bytes(bytes).into()).collect();
    levels.as_chunks().0.to_vec()
}

impl Folder {
    fn soundtrack(&self, name: &str) -> Vec<[f64; 2]> {
        stereo(&self.decoded(name, "-vn -f f32le -ac 2 -ar 48000"))
    }
}

/// The picture flashes for the first tenth of each second, and `clicks.wav` sounds then.
fn click_track() -> Folder {
    let script = r#"audio("clicks.wav"); draw(target("out", #{ size: [16, 16] }), #{ fragment: "a.frag" });"#;
    let folder = Folder::sketch(
        script,
        &[("a.frag", &fragment("uniform P { float time; };", "vec4(fract(time + 0.001) < 0.1)"))],
    );
    let click = |time: f64| if time.fract() < 0.1 { 0.5 * (6000.0 * time).sin() } else { 0.0 };
    folder.write("s/clicks.wav", wav_of(44_100, 2, |time| [click(time); 2]));
    folder
}

/// Checks that each flash has its click within a frame, and that there are `count` of both.
#[track_caller]
fn assert_in_step(folder: &Folder, name: &str, fps: f64, count: usize) {
    let starts = folder.ffprobe(name, "start_time");
    let starts: Vec<f64> = starts.lines().filter_map(|line| line.trim_end_matches(',').parse().ok()).collect();
    assert_near(&starts, &[0.0; 2], 0.01);
    let onsets = |is_on: Vec<bool>, rate: f64| -> Vec<f64> {
        let times: Vec<f64> = (0..is_on.len()).filter(|&at| is_on[at]).map(|at| at as f64 / rate).collect();
        times.chunk_by(|one, next| next - one < 0.2).map(|burst| burst[0]).collect()
    };
    let frames = folder.decoded(name, "-an -fps_mode passthrough -f rawvideo -pix_fmt gray");
    let mut flashes = onsets(frames.chunks(256).map(|frame| frame[0] > 128).collect(), fps);
    // In WebM, ffmpeg 5 starts the picture later by Opus's delay.
    flashes.iter_mut().for_each(|flash| *flash += starts[0]);
    let clicks = onsets(folder.soundtrack(name).iter().map(|[left, _]| left.abs() > 0.2).collect(), RATE);
    assert_eq!(flashes.len(), count, "{flashes:?}");
    assert_near(&clicks, &flashes, 1.0 / fps);
}

#[test]
fn a_recordings_sound_stays_with_its_picture_through_jumps_and_loops() {
    need!("vulkan", "ffmpeg", "ffprobe");
    let folder = click_track();
    let mut session = folder.live("--mute");
    for name in ["take.mp4", "take.webm"] {
        session.ask_all(&[
            "pause",
            "loop off",
            "time 0.5",
            &format!("record {name}"),
            "step 50",
            "time 1.7",
            "step 40",
        ]);
        session.ask_all(&["loop 0.8 1.3", "time 0.8", "step 60", "record stop"]);
        assert_in_step(&folder, name, 60.0, 4);
    }
}

#[test]
fn an_exports_sound_stays_with_its_picture() {
    need!("vulkan", "ffmpeg", "ffprobe");
    let folder = click_track();
    folder.run("render s --fps 25 --time 0.2 --first-frame 5 --frames 80 --out a.mp4").ok();
    assert_in_step(&folder, "a.mp4", 25.0, 3);
}

const TONES: &str = "vec2 mainSound(int samp, float time) {
    return vec2(0.5 * sin(6.2831853 * 440.0 * time), 0.25 * sin(6.2831853 * 1000.0 * float(samp) / iSampleRate));
}";

/// The amplitude of each channel at its own frequency in `TONES`.
fn tones(samples: &[[f64; 2]]) -> Vec<f64> {
    let amplitude = |(channel, hertz): (usize, f64)| {
        let wave = |phase: f64| {
            let turn = |at: usize| (std::f64::consts::TAU * hertz * at as f64 / RATE + phase).sin();
            samples.iter().enumerate().map(|(at, sample)| sample[channel] * turn(at)).sum::<f64>()
        };
        2.0 * wave(0.0).hypot(wave(std::f64::consts::FRAC_PI_2)) / samples.len() as f64
    };
    [440.0, 1000.0].into_iter().enumerate().map(amplitude).collect()
}

#[test]
fn a_sound_shader_exports_from_a_sketch_a_lone_file_and_an_import() {
    need!("vulkan", "ffmpeg");
    let image = "void mainImage(out vec4 c, in vec2 p) { c = vec4(1); }";
    let folder = Folder::sketch(r#"sound(#{ fragment: "tones.glsl" }); target("out");"#, &[("tones.glsl", TONES)]);
    folder.write("both.glsl", format!("{TONES}\n{image}"));
    let passes = [("image", image), ("sound", TONES)]
        .map(|(kind, code)| json!({ "type": kind, "name": kind, "code": code, "inputs": [], "outputs": [] }));
    folder.write("toy.json", json!({ "info": { "name": "Tones" }, "renderpass": passes }).to_string());
    folder.run("import toy.json --out toy").ok();
    for sketch in ["s", "s/tones.glsl", "both.glsl", "toy"] {
        folder.run(&format!("render {sketch} --size 16x16 --fps 10 --time 3 --frames 12 --out a.mp4")).ok();
        assert_near(&tones(&folder.soundtrack("a.mp4")[4800..52_800]), &[0.5, 0.25], 0.02);
    }
    folder.edit("s/tones.glsl", "0.25 *", "quarter *");
    folder.run("check s").fails(&["tones.glsl:2:", "quarter"]);
}

#[cfg(all(target_os = "linux", feature = "speaker"))]
mod aloud {
    use super::*;

    /// ALSA's own `file` plug-in stands in for the hardware. Offered every format, cpal takes stereo floats at 48 kHz.
    fn with_speaker(folder: Folder) -> Folder {
        folder.write("alsa.conf", r#"pcm.default { type file, slave.pcm { type null }, file "heard" }"#);
        let config = folder.path("alsa.conf");
        folder.with_env("ALSA_CONFIG_PATH", config.to_str().unwrap())
    }

    /// Waits until the latest `seconds` of sound pass `test`.
    #[track_caller]
    fn hears(folder: &Folder, what: &str, seconds: f64, test: impl Fn(&[[f64; 2]]) -> bool) {
        eventually(what, || {
            let heard = std::fs::read(folder.path("heard")).ok()?;
            let start = (heard.len() / 8).checked_sub((seconds * RATE) as usize)?;
            test(&stereo(&heard[8 * start..])).then_some(())
        });
    }

    #[test]
    fn a_file_is_heard_at_the_clocks_time_through_pause_time_and_loop() {
        need!("vulkan");
        let script = r#"audio("ramp.wav"); target("out", #{ size: [4, 4] });"#;
        let folder = with_speaker(Folder::sketch(script, &[]));
        // The ratio of the channels tells the time, also in a fade.
        folder.write("s/ramp.wav", wav_of(8000, 500, |time| [time / 500.0, -0.5]));
        let times = |heard: &[[f64; 2]]| -> Vec<f64> {
            heard.iter().filter(|[_, right]| *right < -0.1).map(|[left, right]| -250.0 * left / right).collect()
        };
        let is_within = |heard: &[[f64; 2]], low: f64, high: f64| {
            let times = times(heard);
            times.len() > heard.len() / 2 && times.iter().all(|time| (low - 0.05..high + 0.05).contains(time))
        };
        let mut session = folder.live("");
        hears(&folder, "the start", 0.2, |heard| is_within(heard, 0.0, 125.0));
        session.ask_all(&["pause", "time 300"]);
        hears(&folder, "silence", 0.2, |heard| heard.iter().all(|sample| *sample == [0.0; 2]));
        session.ask("play");
        hears(&folder, "the new time", 0.5, |heard| is_within(heard, 300.0, 425.0));
        let paused = session.ask_all(&["pause", "status"])["time"].as_f64().unwrap();
        hears(&folder, "silence", 0.2, |heard| heard.iter().all(|sample| *sample == [0.0; 2]));
        assert_near(&[*times(&stereo(&folder.read("heard"))).last().unwrap()], &[paused], 0.5);
        session.ask_all(&["loop 200 200.4", "time 200", "play"]);
        hears(&folder, "the loop", 1.5, |heard| {
            is_within(heard, 200.0, 200.4) && times(heard).windows(2).any(|pair| pair[1] < pair[0] - 0.1)
        });
        assert_eq!(session.count("warning"), 0);
    }

    #[test]
    fn a_sound_shader_is_heard_and_follows_a_save() {
        need!("vulkan");
        let script = r#"sound(#{ fragment: "tones.glsl" }); target("out", #{ size: [4, 4] });"#;
        let folder = with_speaker(Folder::sketch(script, &[("tones.glsl", TONES)]));
        let _session = folder.live("");
        let is_near = |found: Vec<f64>, left: f64| (found[0] - left).abs() < 0.03 && (found[1] - 0.25).abs() < 0.03;
        hears(&folder, "the tones", 0.05, |heard| is_near(tones(heard), 0.5));
        folder.edit("s/tones.glsl", "0.5 *", "0.1 *");
        hears(&folder, "the quieter tone", 0.05, |heard| is_near(tones(heard), 0.1));
    }

    #[test]
    fn with_no_output_device_it_says_so_once_and_goes_on() {
        need!("vulkan");
        let folder = click_track().with_env("ALSA_CONFIG_PATH", "/no/such/alsa.conf");
        let mut session = folder.live("");
        session.wait_for_message("goes on with no sound");
        session.ask_all(&["reload", "step 3"]);
        assert_eq!(session.count("warning"), 1);
        let mut muted = folder.live("--mute");
        muted.ask("step 3");
        muted.settle();
        assert_eq!(muted.count("warning"), 0);
    }
}
