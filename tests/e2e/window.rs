//! The window under Xvfb, and the console in a real terminal.

use crate::support::*;

const SCRIPT: &str = r#"let source = target("source", #{ size: [32, 18] });
draw(source, #{ fragment: "a.frag" });
show(learn(source, #{ slices: 3 }));"#;
/// The middle of each panel in a window of 900×200.
const SOURCE: [u32; 2] = [150, 110];
const LEARNED: [u32; 2] = [450, 110];
const ERROR: [u32; 2] = [750, 110];

fn on_desktop(folder: Folder, desktop: &Desktop) -> Folder {
    folder.with_env("DISPLAY", &desktop.display)
}

/// Runs Pupil in the terminal's shell, which afterwards says whether the terminal's modes are as before.
fn launch(terminal: &Terminal, arguments: &str) {
    let pupil = pupil();
    terminal.enter(&format!("a=$(stty -g); sh -c 'echo $$ >pid; exec {pupil} {arguments}'; echo status=$?; [ $a = $(stty -g) ] && echo modes-$((1+1))"));
}

pub fn windowed(folder: &Folder, options: &str) -> Session {
    let mut session = Session::start(folder.command(&format!("s --json {options}")));
    session.loaded();
    session
}

#[test]
fn the_whole_loop_in_a_window_and_a_terminal() {
    need!("vulkan", "Xvfb", "xdotool", "tmux");
    let desktop = Desktop::start();
    let folder = on_desktop(Folder::sketch(SCRIPT, &[("a.frag", &fragment("", "vec4(0.5, 0.2, 0.8, 1)"))]), &desktop);
    let terminal = Terminal::start(&folder);
    launch(&terminal, "s --size 900x200");
    desktop.shows(&[(SOURCE, [128, 51, 204])], 1);
    desktop.shows(&[(LEARNED, [128, 51, 204]), (ERROR, [0; 3])], 8);
    let screen = terminal.shows("held-out");
    assert!(
        ["generation 1", "llvmpipe", "back end", "step", "loss", " ms", "1e-"].iter().all(|part| screen.contains(part)),
        "{screen}"
    );

    folder.edit("s/a.frag", "0.5, 0.2, 0.8", "0, 1, 0");
    desktop.shows(&[(SOURCE, [0, 255, 0]), (LEARNED, [0, 255, 0])], 8);
    terminal.shows("generation 2");

    folder.edit("s/a.frag", "0, 1, 0", "oops");
    assert!(terminal.shows("^^^^").contains("a.frag:5:"));
    desktop.shows(&[([898, 198], [176, 32, 40]), (SOURCE, [0, 255, 0]), (LEARNED, [0, 255, 0])], 8);

    ["learn off", "parameter 0", "reset"].iter().for_each(|line| terminal.enter(line));
    desktop.shows(&[(LEARNED, [0; 3])], 60);
    terminal.enter("learn 120");
    terminal.shows("at step 120");
    desktop.shows(&[(LEARNED, [0, 255, 0])], 8);
    terminal.press(&["sa", "Tab", "Enter"]);
    terminal.shows("fits/001");
    terminal.press(&["Up", "Enter"]);
    terminal.shows("fits/002");
    assert_eq!(folder.read("s/fits/001/weights.f16").len(), 3456);
    terminal.enter("help");
    let help = terminal.shows("`help COMMAND`");
    assert!(["reset ", "start the fit again", "speed ", "quit "].iter().all(|part| help.contains(part)), "{help}");
    terminal.enter("qiut");
    terminal.shows("did you mean `quit`");

    desktop.window();
    desktop.act("key 2");
    desktop.shows(&[(LEARNED, [0, 255, 0]), (SOURCE, [19, 20, 24])], 1);
    terminal.enter("quit");
    assert!(terminal.shows("modes-2").contains("status=0"));
}

#[test]
fn the_terminal_is_restored_and_no_process_is_left_however_it_ends() {
    need!("vulkan", "tmux", "pgrep");
    let folder = Folder::sketch("target(\"out\");", &[]);
    for signal in ["TERM", "HUP", "INT"] {
        let terminal = Terminal::start(&folder);
        launch(&terminal, "s --headless");
        terminal.shows("generation 1");
        let pid = folder.text("pid").trim().to_owned();
        let children = Run::of(folder.program("pgrep").args(["-P", &pid])).ok().stdout;
        Run::of(folder.program("kill").args(["-s", signal, &pid])).ok();
        assert!(!terminal.shows("modes-2").contains("generation"));
        let is_gone = |child: &str| {
            std::fs::read_to_string(format!("/proc/{child}/stat")).map_or(true, |stat| stat.contains(") Z"))
        };
        eventually("the compiler to end", || children.lines().all(is_gone).then_some(()));
    }
    let folder = folder.with_env("PUPIL_FAULTS", ".");
    let terminal = Terminal::start(&folder);
    launch(&terminal, "s --headless");
    terminal.shows("generation 1");
    folder.write("panic", "");
    terminal.enter("probe 0 0");
    let screen = terminal.shows("modes-2");
    assert!(screen.contains("a bug in Pupil: an injected fault") && screen.contains("status=1"), "{screen}");
    drop(terminal);

    let folder = folder.without_driver();
    let terminal = Terminal::start(&folder);
    launch(&terminal, "s");
    let screen = terminal.shows("modes-2");
    assert!(screen.contains("Vulkan") && screen.contains("status=1"), "{screen}");
}

#[test]
fn a_lost_x_server_costs_neither_the_terminal_nor_the_fit() {
    need!("vulkan", "Xvfb", "tmux");
    let desktop = Desktop::start();
    let script = SCRIPT.replace("slices: 3", "slices: 1, steps: 0");
    let folder = on_desktop(Folder::sketch(&script, &[("a.frag", &fragment("", "vec4(1)"))]), &desktop);
    let terminal = Terminal::start(&folder);
    launch(&terminal, "s --size 90x20");
    terminal.shows("generation 1");
    terminal.enter("learn 6");
    terminal.shows("off at step 6");
    drop(desktop);
    let screen = terminal.shows("modes-2");
    assert!(screen.contains("status=1") && screen.contains("error"), "{screen}");
    assert!(folder.live("").events[0]["message"].as_str().unwrap().contains("step 6 is in s/fits/rescued-001"));
}

#[test]
fn fast_resizes_end_at_the_right_size_and_keep_what_is_fixed() {
    need!("vulkan", "Xvfb", "xdotool");
    let desktop = Desktop::start();
    let script = r#"let out = target("out"); draw(out, #{ fragment: "a.frag" }); learn(out, #{ slices: 1 }); show(out);
        dispatch(#{ shader: "k.comp", bind: #{ B: buffer("b", #{ len: 1 }) } });"#;
    let kernel = "layout(local_size_x = 1) in; buffer B { float b[]; }; void main() { b[0] += 1.0; }";
    let folder = on_desktop(
        Folder::sketch(script, &[("a.frag", &fragment("", "vec4(step(0.5, uv), 0, 1)")), ("k.comp", kernel)]),
        &desktop,
    );
    let mut session = windowed(&folder, "--size 200x100");
    session.ask_all(&["pause", "reset all", "step 3", "learn 5"]);
    let window = desktop.window();
    let step = session.status("step");
    let resizes: Vec<String> = (0..100)
        .map(|n| format!("windowsize {window} {} {} sleep 0.004", 1 + n * 37 % 400, 1 + n * 53 % 300))
        .collect();
    desktop.act(&format!("{} windowunmap {window} windowmap {window} windowsize {window} 321 123", resizes.join(" ")));
    eventually("the final size", || (session.ask("status")["size"] == json!([321, 123])).then_some(()));
    desktop.shows(&[([320, 122], [255, 255, 0]), ([320, 0], [255, 0, 0]), ([159, 122], [0, 255, 0])], 0);
    session.ask("snap out.npy");
    assert_eq!(Array::parse(&folder.read("out.npy")).shape, [123, 321, 4]);
    assert_eq!((session.probe("0 0 b")[0], session.status("step"), session.count("error")), (4.0, step, 0));
}

#[test]
fn at_scale_2_the_centre_is_the_centre_and_a_drag_orbits_the_camera() {
    need!("vulkan", "Xvfb", "xdotool");
    let desktop = Desktop::start();
    let shader = fragment("layout(push_constant) uniform P { vec4 mouse; vec3 eye; };", "vec4(mouse.xy, eye.x, 1)");
    let script = r#"let out = target("out"); draw(out, #{ fragment: "a.frag", camera: camera() }); learn(out, #{ slices: 1 }); show(out);"#;
    let folder =
        on_desktop(Folder::sketch(script, &[("a.frag", &shader)]), &desktop).with_env("WINIT_X11_SCALE_FACTOR", "2");
    let mut session = windowed(&folder, "--size 200x100");
    session.ask("learn 5");
    let step = session.status("step");
    desktop.window();
    eventually("the mouse", || {
        desktop.act("mousemove 90 40 mousemove 100 50");
        (session.probe("0 0") == [100.0, 50.0, 0.0, 1.0]).then_some(())
    });
    session.ask("snap a.png");
    assert_eq!(image::image_dimensions(folder.path("a.png")).unwrap(), (200, 100));
    desktop.act("mousedown 1 mousemove 140 50 mouseup 1");
    eventually("the orbit", || (session.probe("0 0")[2] < -1.0).then_some(()));
    assert_eq!((session.status("step"), session.status("generation")), (step, 1.0));
}

#[test]
fn paused_or_minimised_with_learning_off_the_session_sleeps() {
    need!("vulkan", "Xvfb", "xdotool", "xprop");
    let desktop = Desktop::start();
    let folder = on_desktop(Folder::sketch(SCRIPT, &[("a.frag", &fragment("", "vec4(1)"))]), &desktop);
    let mut session = windowed(&folder, "--size 900x200");
    session.ask_all(&["learn off", "pause"]);
    desktop.shows(&[(SOURCE, [255; 3])], 0);
    session.falls_asleep();

    // There is no window manager, so the test marks the window as one would.
    let window = desktop.window();
    let frame = session.ask("play")["frame"].as_f64().unwrap();
    eventually("the sketch to play", || (session.status("frame") > frame).then_some(()));
    let hidden = ["-f", "_NET_WM_STATE", "32a", "-set", "_NET_WM_STATE", "_NET_WM_STATE_HIDDEN"];
    Run::of(folder.program("xprop").args(["-id", &window]).args(hidden)).ok();
    session.falls_asleep();
    folder.edit("s/a.frag", "vec4(1)", "vec4(0, 0, 1, 1)");
    session.loaded();
    Run::of(folder.program("xprop").args(["-id", &window, "-remove", "_NET_WM_STATE"])).ok();
    desktop.shows(&[(SOURCE, [0, 0, 255])], 0);
}

#[test]
fn a_lost_device_comes_back_in_the_same_window() {
    need!("vulkan", "Xvfb", "xdotool");
    let desktop = Desktop::start();
    let shader = fragment("layout(push_constant) uniform P { float parameter; };", "vec4(parameter, 1, 0, 1)");
    let folder = on_desktop(Folder::sketch(SCRIPT, &[("a.frag", &shader)]), &desktop).with_env("PUPIL_FAULTS", ".");
    let mut session = windowed(&folder, "--size 900x200");
    desktop.shows(&[(SOURCE, [0, 255, 0])], 0);
    folder.write("device-lost", "");
    assert!(session.warning().contains("rebuilt"));
    session.ask("parameter 1");
    desktop.shows(&[(SOURCE, [255, 255, 0])], 0);

    folder.write("device-away", "");
    folder.write("device-lost", "");
    assert!(session.wait(&["warning"])["message"].as_str().unwrap().contains("keeps trying"));
    std::fs::remove_file(folder.path("device-away")).unwrap();
    assert!(session.wait(&["warning"])["message"].as_str().unwrap().contains("rebuilt"));
    session.ask("parameter 0");
    desktop.shows(&[(SOURCE, [0, 255, 0])], 0);
}

#[test]
fn a_system_that_ends_the_process_from_the_event_loop_costs_neither_the_terminal_nor_a_recording() {
    need!("vulkan", "Xvfb", "tmux", "ffmpeg", "ffprobe");
    let desktop = Desktop::start();
    let folder = Folder::sketch(SCRIPT, &[("a.frag", &fragment("", "vec4(1)"))]).with_env("PUPIL_FAULTS", ".");
    let folder = on_desktop(folder, &desktop);
    let terminal = Terminal::start(&folder);
    launch(&terminal, "s --size 96x32");
    terminal.shows("generation 1");
    ["pause", "record clip.mp4", "step 7"].iter().for_each(|line| terminal.enter(line));
    terminal.enter("snap stepped.png");
    eventually("the snapshot", || folder.path("stepped.png").exists().then_some(()));
    folder.write("terminate", "");
    let screen = terminal.shows("modes-2");
    assert!(screen.contains("status=0") && !screen.contains("generation"), "{screen}");
    let count = "-v error -count_frames -show_entries stream=nb_read_frames -of csv=p=0 clip.mp4";
    let frames: u32 = Run::of(folder.program("ffprobe").args(count.split(' '))).ok().stdout.trim().parse().unwrap();
    assert!((1..=7).contains(&frames), "{frames}");
}

#[test]
fn a_device_that_cannot_present_is_passed_over_for_a_window() {
    need!("vulkan", "Xvfb", "software", "once", "VK_ICD_FILENAMES");
    let manifest = std::env::var("VK_ICD_FILENAMES").unwrap();
    let desktop = Desktop::start();
    let folder = Folder::sketch(SCRIPT, &[("a.frag", &fragment("", "vec4(0.5, 0.2, 0.8, 1)"))]);
    // A copy of the driver is a second device.
    let mut second: Value = serde_json::from_slice(&std::fs::read(&manifest).unwrap()).unwrap();
    let library = std::path::PathBuf::from(second["ICD"]["library_path"].as_str().unwrap());
    folder.copy_in(&library, "second.so");
    second["ICD"]["library_path"] = folder.path("second.so").to_str().into();
    folder.write("second.json", second.to_string());
    let both = format!("{manifest}:{}", folder.path("second.json").display());
    let folder = on_desktop(folder.with_env("VK_ICD_FILENAMES", &both).with_env("PUPIL_FAULTS", "."), &desktop);
    assert_eq!(windowed(&folder, "").count("warning"), 0);
    folder.write("cannot-present", "");
    let session = windowed(&folder, "--size 900x200");
    let warning = session.events[0]["message"].as_str().unwrap();
    assert!(warning.contains("cannot show a window") && warning.contains("--device 0 --headless"), "{warning}");
    desktop.shows(&[(SOURCE, [128, 51, 204])], 1);
}
