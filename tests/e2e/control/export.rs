//! `pupil render` to sequences and videos, and `record`.

use super::*;

impl Folder {
    /// What ffprobe finds, with the frames counted by decoding them.
    pub(super) fn ffprobe(&self, name: &str, entries: &str) -> String {
        let options = format!("-v error -count_frames -show_entries stream={entries} -of csv=p=0");
        Run::of(self.program("ffprobe").args(options.split(' ')).arg(self.path(name))).ok().stdout.trim().into()
    }

    /// The stream as ffmpeg decodes it with `options`.
    pub(super) fn decoded(&self, name: &str, options: &str) -> Vec<u8> {
        let mut command = self.program("ffmpeg");
        command.arg("-i").arg(self.path(name)).args(options.split(' ')).arg("-").output().unwrap().stdout
    }

    fn names(&self) -> Vec<String> {
        let names =
            std::fs::read_dir(self.path("")).unwrap().map(|entry| entry.unwrap().file_name().into_string().unwrap());
        let mut names: Vec<_> = names.filter(|name| name != ".cache").collect();
        names.sort();
        names
    }
}

#[test]
fn videos_have_the_frames_size_and_colours_asked_for() {
    need!("vulkan", "ffmpeg", "ffprobe");
    let folder = counting();
    for (name, width, height) in
        [("-a b:%d.MP4", 32, 18), ("odd.mp4", 33, 17), ("odd.webm", 33, 17), ("odd.gif", 33, 17)]
    {
        let out = name.replace(' ', "␣");
        let run = folder
            .run(&format!("render s --size {width}x{height} --frames 9 --first-frame 2 --fps 10 --out={out}"))
            .ok();
        assert_eq!(run.stderr.contains("odd side"), name == "odd.mp4");
        assert_eq!(
            folder.ffprobe(name, "width,height,r_frame_rate,nb_read_frames"),
            format!("{width},{height},10/1,7")
        );
        if !name.ends_with("gif") {
            assert_eq!(
                folder.ffprobe(name, "color_range,color_space,color_transfer,color_primaries"),
                "tv,bt709,iec61966-2-1,bt709"
            );
        }
        let frames = folder.decoded(name, "-f rawvideo -pix_fmt rgb24");
        let found: Vec<f64> =
            frames.chunks(3 * width * height).flat_map(|frame| &frame[..3]).map(|&level| level.into()).collect();
        let wanted = (2..9).map(f64::from).flat_map(|frame| [(frame + 1.0) / 16.0, frame / 10.0, 0.5]);
        assert_near(&found, &wanted.map(|level| 255.0 * level).collect::<Vec<_>>(), 5.0);
    }
    assert_eq!(folder.names(), ["-a b:%d.MP4", "odd.gif", "odd.mp4", "odd.webm", "s"]);
    folder.run("render s --size 33x17 --frames 9 --first-frame 2 --fps 10 --out again.webm").ok();
    assert!(folder.read("again.webm") == folder.read("odd.webm"));
}

#[test]
fn a_video_carries_the_stretch_of_sound_that_its_frames_saw() {
    need!("vulkan", "ffmpeg", "ffprobe");
    let folder = counting();
    folder.write("s/late.wav", wav(44_100, 1000.0, 0.5));
    folder.edit("s/sketch.rhai", "let out", "audio(\"late.wav\"); let out");
    for name in ["a.mp4", "a.webm"] {
        folder.run(&format!("render s --size 16x16 --fps 4 --time 0.5 --first-frame 1 --frames 5 --out {name}")).ok();
        let samples = folder.decoded(name, "-ac 1 -ar 8000 -f s16le");
        let loud = |quarter: &[[u8; 2]]| quarter[500..1500].iter().any(|&bytes| i16::from_le_bytes(bytes) > 1000);
        assert_eq!(
            samples.as_chunks().0.chunks(1990).take(4).map(loud).collect::<Vec<_>>(),
            [true, false, false, true]
        );
        assert!(samples.len() < 2 * 8400, "{name}");
    }
    folder.run("render s --size 16x16 --out mute.mp4 --mute").ok();
    assert_eq!(folder.ffprobe("mute.mp4", "codec_type"), "video");
}

#[test]
#[cfg(unix)]
fn a_sounds_name_is_neither_an_option_nor_a_protocol_to_ffmpeg() {
    need!("vulkan", "ffmpeg", "ffprobe");
    for name in ["-an -y stray.wav", "concat:a.wav|b.wav"] {
        let folder = counting();
        folder.write(&format!("s/{name}"), wav(44_100, 1000.0, 0.5));
        folder.edit("s/sketch.rhai", "let out", &format!("audio(\"{name}\"); let out"));
        Run::of(
            folder.command("render . --size 16x16 --fps 4 --frames 4 --out ../a.mp4").current_dir(folder.path("s")),
        )
        .ok();
        let samples = folder.decoded("a.mp4", "-ac 1 -ar 8000 -f s16le");
        assert!(samples.as_chunks().0.iter().any(|&bytes| i16::from_le_bytes(bytes) > 1000), "{name}");
    }
}

#[test]
fn a_job_split_by_frames_gives_the_same_files() {
    need!("vulkan");
    let folder = counting();
    folder.run("render s --size 3x2 --frames 4 --out whole%02d.exr").ok();
    folder.run("render s --size 3x2 --frames 4 --first-frame 2 --out part%02d.exr").ok();
    folder.run("render s --size 3x2 --frames 4 --out last.exr").ok();
    assert!(!folder.path("part01.exr").exists());
    for (part, whole) in [("part02.exr", "whole02.exr"), ("part03.exr", "whole03.exr"), ("last.exr", "whole03.exr")] {
        assert!(folder.read(part) == folder.read(whole), "{part}");
    }
    assert_eq!(image::open(folder.path("last.exr")).unwrap().into_rgba32f()[(2, 1)].0, [0.25, 0.05, 0.5, 0.0]);
}

#[test]
fn a_size_that_no_target_follows_gets_a_warning() {
    need!("vulkan");
    with_params().run("render s --size 9x9 --out a.png").ok().says(&["sketch.rhai:5:", "--size changes nothing"]);
}

#[test]
fn a_bad_path_or_a_missing_ffmpeg_fails_before_the_first_frame() {
    need!("vulkan");
    let folder = counting().with_env("PUPIL_FFMPEG", "no-such-ffmpeg");
    folder.edit("s/sketch.rhai", "bind:", "push: |f| { if f.frame > 0 { throw \"work began\"; } #{} }, bind:");
    folder.edit("s/sketch.rhai", "let out", "buffer(\"b\", #{ len: 1 }); let out");
    for (options, cause) in [
        ("a.mp4", "video needs ffmpeg"),
        ("nowhere/a.webm", "cannot write here"),
        ("nowhere/%04d.png", "cannot write here"),
        ("a.avi", ".mp4, .webm or .gif"),
        ("a.png --target b", "only be saved as .npy"),
        ("a.png", "work began"),
    ] {
        folder.run(&format!("render s --size 4x4 --frames 3 --out {options}")).fails(&[cause]);
    }
    assert_eq!(folder.names(), ["s"]);
}

#[test]
fn a_failed_or_interrupted_video_leaves_the_earlier_file_and_no_litter() {
    need!("vulkan", "ffmpeg");
    let folder = counting();
    folder.write("a.mp4", "earlier");
    let mut job = folder
        .command("render s --size 8x8 --frames 100000000 --out a.mp4")
        .stderr(std::process::Stdio::null())
        .spawn()
        .unwrap();
    eventually("ffmpeg", || folder.names().iter().any(|name| folder.path(name).join("log.txt").exists()).then_some(()));
    Run::of(folder.program("kill").args(["-TERM", &job.id().to_string()])).ok();
    assert_eq!(job.wait().unwrap().code(), Some(1));

    folder.edit("s/sketch.rhai", "bind:", "push: |f| { if f.frame == 3 { throw \"frame three\"; } #{} }, bind:");
    folder.run("render s --size 8x8 --frames 9 --out a.mp4").fails(&["frame three"]);
    assert_eq!((folder.text("a.mp4"), folder.names()), ("earlier".into(), vec!["a.mp4".into(), "s".into()]));
}

#[test]
fn record_writes_each_frame_that_runs_and_quitting_finishes_the_file() {
    need!("vulkan", "ffmpeg", "ffprobe");
    let folder = counting();
    let mut session = folder.live("--size 16x10");
    session.ask_all(&["pause", "reset all", "record %d.npy", "step 2", "reload", "step"]);
    session.refuses("record b.mp4", "already recording");
    assert_eq!(session.ask("record stop")["frames"], 3);
    assert_eq!(Array::parse(&folder.read("2.npy")), folder.render("--size 16x10 --frames 4"));
    session.refuses("record stop", "nothing is being recorded");
    session.refuses("record a.png", "`snap` writes one picture");
    session.refuses("record nowhere/a.mp4", "cannot write here");

    session.ask_all(&["record a.mp4", "step 3"]);
    folder.edit("s/sketch.rhai", "format:", "size: [7, 7], format:");
    session.loaded();
    session.ask("step 2");
    drop(session);
    assert_eq!(folder.ffprobe("a.mp4", "width,height,r_frame_rate,nb_read_frames"), "16,10,60/1,5");
}
