//! `video()` and `webcam()`.

use super::*;

const FRAMES: usize = 60;

/// Shows `source` in 4×4 pixels.
fn showing(source: &str) -> Folder {
    let script =
        format!(r#"draw(target("out", #{{ size: [4, 4] }}), #{{ fragment: "a.frag", bind: #{{ clip: {source} }} }});"#);
    Folder::sketch(&script, &[("a.frag", &fragment("uniform sampler2D clip;", "texture(clip, uv)"))])
}

impl Folder {
    /// A clip whose upper half is a grey that tells the frame's number. Its lower half is blue.
    fn write_clip(&self, name: &str, fps: &str, encoding: &str) {
        let frame = |number: usize| [[10 + 4 * number as u8; 3].repeat(512), [0, 0, 255].repeat(512)].concat();
        self.write("frames.rgb", (0..FRAMES).flat_map(frame).collect::<Vec<u8>>());
        let options = format!("-v error -y -f rawvideo -pix_fmt rgb24 -s 32x32 -r {fps} -i frames.rgb {encoding}");
        Run::of(self.program("ffmpeg").args(options.split_whitespace()).arg(self.path(name))).ok();
    }
}

/// With reordered frames and few key frames, as cameras and editors write them.
const H264: &str = "-c:v libx264 -crf 4 -bf 3 -g 25 -pix_fmt yuv420p";

fn number_in(pixel: &[f64]) -> usize {
    ((255.0 * pixel[1] - 10.0) / 4.0).round() as usize
}

#[test]
fn each_frame_of_an_export_shows_the_clips_frame_for_its_time() {
    need!("vulkan", "ffmpeg");
    let clips = [
        ("a.mp4", [24, 1], H264),
        ("a.mkv", [30_000, 1001], H264),
        ("a.webm", [25, 1], "-c:v libvpx-vp9 -lossless 1 -pix_fmt yuv420p"),
        ("a.avi", [10, 1], H264),
        ("a.ts", [25, 1], H264),
    ];
    for (name, [frames, seconds], encoding) in clips {
        let folder = showing(&format!("video({name:?})"));
        folder.write_clip(&format!("s/{name}"), &format!("{frames}/{seconds}"), encoding);
        let own_rate = (frames as f64 / seconds as f64).round() as usize;
        for (fps, first, end) in [(own_rate, 0, 8), (60, 95, 105), (7, 3, 22)] {
            folder.run(&format!("render s --fps {fps} --first-frame {first} --frames {end} --out f%d.npy")).ok();
            let shown = |at: usize| number_in(Array::parse(&folder.read(&format!("f{at}.npy"))).pixel(0, 0));
            let wanted = (first..end).map(|at| at * frames / (fps * seconds) % FRAMES);
            assert_eq!((first..end).map(shown).collect::<Vec<_>>(), wanted.collect::<Vec<_>>(), "{name} at {fps}");
        }
    }
}

#[test]
fn a_live_clip_follows_jumps_of_the_clock_and_a_save() {
    need!("vulkan", "ffmpeg");
    let folder = showing(r#"video("a.mp4")"#);
    folder.write_clip("s/a.mp4", "10", H264);
    let mut session = folder.live("");
    session.ask("pause");
    for number in [55, 3, 26, 24, 59, 0] {
        session.ask(&format!("time {}", number as f64 / 10.0));
        assert_eq!(number_in(&session.probe("0 0")), number);
    }
    assert_near(&session.probe("0 3"), &[0.0, 0.0, 1.0, 1.0], 0.03);
    session.ask("time 1");
    folder.write_clip("fast.mp4", "20", H264);
    std::fs::rename(folder.path("fast.mp4"), folder.path("s/a.mp4")).unwrap();
    session.loaded();
    assert_eq!(number_in(&session.probe("0 0")), 20);
}

#[test]
fn a_name_is_only_a_name_and_a_playlist_leads_nowhere() {
    need!("vulkan", "ffmpeg");
    let folder = showing(r#"video("NAME")"#);
    folder.write_clip("outside.ts", "10", H264);
    let script = folder.text("s/sketch.rhai");
    let name_it = |name: &str, content: &[u8]| {
        folder.write(&format!("s/{name}"), content);
        folder.write("s/sketch.rhai", script.replace("NAME", name));
    };
    for name in ["-version", "concat:a|b.ts", "pipe:0", "f%03d ü.ts"] {
        name_it(name, &folder.read("outside.ts"));
        assert_eq!(number_in(folder.render("--time 0.7").pixel(0, 0)), 7, "{name}");
    }
    let outside = folder.path("outside.ts");
    let hls = format!("#EXTM3U\n#EXT-X-TARGETDURATION:6\n#EXTINF:6,\n{}\n#EXT-X-ENDLIST\n", outside.display());
    folder.link("s/link.ts", &outside);
    for (name, content) in
        [("a.m3u8", &hls[..]), ("a.mp4", &hls), ("b.mp4", "ffconcat version 1.0\nfile link.ts\n"), ("c.mp4", "")]
    {
        name_it(name, content.as_bytes());
        folder.run("render s --out a.png").fails(&["sketch.rhai:1:", name]);
    }
    for name in ["../outside.ts", "link.ts"] {
        folder.write("s/sketch.rhai", script.replace("NAME", name));
        folder.run("render s --out a.png").fails(&["sketch.rhai:1:", "-I"]);
    }
    name_it("good.ts", &folder.read("outside.ts"));
    folder.with_env("PUPIL_FFMPEG", "/no/such/ffmpeg").run("check s").fails(&["sketch.rhai:1:", "install it"]);
}

#[test]
fn a_file_that_is_cut_short_plays_what_it_has_with_a_warning() {
    need!("vulkan", "ffmpeg");
    let folder = showing(r#"video("a.mkv")"#);
    folder.write_clip("s/a.mkv", "10", H264);
    assert_eq!(folder.run("check s").ok().stderr.matches("warning").count(), 0);
    let whole = folder.read("s/a.mkv");
    folder.write("s/a.mkv", &whole[..whole.len() * 4 / 5]);
    folder.run("check s").ok().says(&["a.mkv: warning: left out: damaged parts of the video"]);
    assert_eq!(number_in(folder.render("--time 0.3").pixel(0, 0)), 3);
}

#[test]
fn a_short_clip_is_a_teacher_over_its_time() {
    need!("vulkan", "ffmpeg");
    let folder = Folder::sketch(r#"learn(video("a.mp4"), #{ slices: 6 });"#, &[]);
    folder.write_clip("s/a.mp4", "20", H264);
    for (teacher, fit) in [("s", "one"), ("s/a.mp4", "other")] {
        folder.run(&format!("learn {teacher} --steps 500 --out {fit}")).ok();
        for (time, number) in [(0.5, 10.0), (2.5, 50.0)] {
            let picture = folder.array(&format!("eval {fit} --time {time} --size 4x4"));
            assert_near(&picture.pixel(1, 0)[..3], &[(10.0 + 4.0 * number) / 255.0; 3], 0.08);
        }
    }
}

#[test]
fn shadertoys_video_inputs_play_upright() {
    need!("vulkan", "ffmpeg");
    let folder = Folder::new();
    folder.write_clip("film.webm", "10", "-c:v libvpx-vp9 -lossless 1 -pix_fmt yuv420p");
    let code = "void mainImage(out vec4 c, in vec2 p) { c = texture(iChannel0, p / iResolution.xy); }";
    folder.write("lone.glsl", format!("#iChannel0 \"file://film.webm\"\n{code}"));
    for kind in ["video", "webcam"] {
        let input = json!({ "channel": 0, "ctype": kind, "src": "/media/a/film.webm", "sampler": { "vflip": "true" } });
        let pass = json!({ "type": "image", "name": "Image", "code": code, "inputs": [input], "outputs": [] });
        folder.write("toy.json", json!({ "info": { "name": "Film" }, "renderpass": [pass] }).to_string());
        folder.run(&format!("import toy.json --out {kind}")).ok();
    }
    for sketch in ["video", "lone.glsl"] {
        assert_eq!(number_in(folder.array(&format!("render {sketch} --size 4x4 --time 1.25")).pixel(0, 0)), 12);
    }
    assert!(folder.text("webcam/sketch.rhai").contains("webcam("));
    folder.run("check webcam").ok();
}

#[test]
fn only_a_live_session_opens_the_camera() {
    need!("vulkan", "ffmpeg");
    let folder = showing("webcam()");
    folder.write_clip("camera.mp4", "10", H264);
    folder.run("render s --out a.npy").ok().says(&["webcam()"]);
    assert_eq!(Array::parse(&folder.read("a.npy")).pixel(0, 3), [0.0, 0.0, 0.0, 1.0]);
    folder.run("learn s --steps 1 --size 8x8 --out fit").ok().says(&["`webcam()` is black outside a live session"]);
    folder.live("--webcam no-such-device").wait_for_message("`webcam()` is black");

    let mut session = folder.live("--webcam camera.mp4");
    session.wait_for_message("looking through the camera");
    eventually("the camera's picture", || (session.probe("0 3")[2] > 0.9).then_some(()));
    let first = number_in(&session.probe("0 0"));
    eventually("a later picture", || (number_in(&session.probe("0 0")) != first).then_some(()));
}
