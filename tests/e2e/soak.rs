//! Many random saves, good and bad, with resizes and commands. `PUPIL_SOAK_SAVES=2000` gives the long run.

use std::fs;

use crate::support::*;

const COMMANDS: [&str; 14] = [
    "reset",
    "reset all",
    "undo",
    "learn on",
    "learn off",
    "learn 3",
    "view error",
    "view compare",
    "view trail",
    "pause",
    "play",
    "step 2",
    "set gain 0.5",
    "coverage",
];

fn script(variant: usize) -> String {
    let size = ["size: [24, 16]", "scale: 0.1", "size: [31, 9]"][variant % 3];
    let hidden = [16, 20][variant / 3 % 2];
    format!(
        r#"param("gain", 1);
        let source = target("source", #{{ {size}, format: "rgba32f" }}); let trail = target("trail", #{{ scale: 0.2 }});
        draw(source, #{{ fragment: "a.frag", mesh: quad() }});
        dispatch(#{{ shader: "k.comp", bind: #{{ result: trail, before: trail.previous }} }});
        show(learn(source, #{{ slices: 2, hidden: [{hidden}], batch: 64, iterations_per_frame: 2, backend: "portable" }}));"#
    )
}

fn shader(mark: usize, body: &str) -> String {
    let declarations =
        format!("layout(push_constant) uniform P {{ float gain; }}; float f() {{ float x = 0.; {body} return x; }}");
    fragment(&declarations, &format!("vec4({mark}, gain * f(), uv.x, 1)"))
}

/// Device objects and bytes, file descriptors, and threads, at rest on the first sketch.
fn baseline(folder: &Folder, session: &mut Session, desktop: &Desktop, window: &str) -> [f64; 4] {
    desktop.act(&format!("windowsize {window} 300 200"));
    folder.write("s/a.frag", shader(0, ""));
    folder.write("s/sketch.rhai", script(0));
    session.settle();
    session.ask_all(&["pause", "view compare", "reload", "learn 20"]);
    session.falls_asleep();
    let tasks = fs::read_dir(format!("/proc/{}/task", session.process.id())).unwrap();
    // The driver starts threads for its disk cache as it sees fit, up to a few.
    let threads = tasks
        .filter(|task| !fs::read_to_string(task.as_ref().unwrap().path().join("comm")).unwrap().contains("disk$"))
        .count() as f64;
    let descriptors = fs::read_dir(format!("/proc/{}/fd", session.process.id())).unwrap().count() as f64;
    let status = session.ask("status");
    [status["device_objects"].as_f64().unwrap(), status["device_bytes"].as_f64().unwrap(), descriptors, threads]
}

fn resident_mebibytes(session: &Session) -> f64 {
    let status = fs::read_to_string(format!("/proc/{}/status", session.process.id())).unwrap();
    status.split_once("VmRSS:").unwrap().1.split_whitespace().next().unwrap().parse::<f64>().unwrap() / 1024.0
}

#[test]
fn the_last_good_save_always_wins_and_nothing_piles_up() {
    need!("vulkan", "Xvfb", "xdotool");
    let saves: usize = std::env::var("PUPIL_SOAK_SAVES").map_or(30, |count| count.parse().unwrap());
    // A larger step makes the window's sizes repeat, which tells a driver's cache of them from a leak.
    let step: usize = std::env::var("PUPIL_SOAK_SIZE_STEP").map_or(1, |step| step.parse().unwrap());
    let mut state = 0x2545_f491_4f6c_dd1d_u64;
    let mut random = |bound: usize| {
        state = state.wrapping_mul(6_364_136_223_846_793_005).wrapping_add(1);
        (state >> 33) as usize % bound
    };
    let kernel = "layout(rgba16f) uniform image2D result; uniform sampler2D before;
        void main() { ivec2 at = ivec2(gl_GlobalInvocationID.xy); imageStore(result, at, 0.5 * texelFetch(before, at, 0) + 0.25); }";
    let desktop = Desktop::start();
    let folder = Folder::sketch(&script(0), &[("a.frag", &shader(0, "")), ("k.comp", kernel)])
        .with_env("DISPLAY", &desktop.display);
    let mut session = Session::start(folder.command("s --json --size 300x200"));
    session.loaded();
    let window = desktop.window();
    let first = baseline(&folder, &mut session, &desktop, &window);
    let mut good = 0;
    let mut memory_before_the_last_quarter = 0.0;
    for save in 1..=saves {
        let (name, text, is_good) = match random(10) {
            0 => ("a.frag", shader(save, "oops"), false),
            1 => ("a.frag", shader(save, "while (x >= 0.) x = abs(sin(x));"), false),
            2 => ("a.frag", shader(save, "").replace("gain", "unknown"), false),
            3 => ("sketch.rhai", script(0)[..30 + random(40)].into(), false),
            4 => ("sketch.rhai", script(random(6)), true),
            _ => ("a.frag", shader(save, "for (int n = 0; n < 3; n++) x += 0.1;"), true),
        };
        let before = folder.text(&format!("s/{name}"));
        let path = format!("s/{name}");
        folder.write("s/saving.tmp", text);
        fs::rename(folder.path("s/saving.tmp"), folder.path(&path)).unwrap();
        if is_good {
            session.loaded();
            good = if name == "a.frag" { save } else { good };
        } else {
            session.failed();
        }
        match random(4) {
            0 => {
                let [width, height] = [400, 300].map(|range| 40 + random(range) / step * step);
                desktop.act(&format!("windowsize {window} {width} {height}"));
            }
            _ => {
                session.send(COMMANDS[random(COMMANDS.len())]);
                session.wait(&["reply"]);
            }
        }
        assert_eq!(session.probe("0 0 source")[0], good as f64, "after save {save}");
        if !is_good {
            folder.write(&path, before);
            session.loaded();
        }
        if save == saves * 3 / 4 {
            memory_before_the_last_quarter = resident_mebibytes(&session);
        }
        session.events.clear();
    }
    let growth = resident_mebibytes(&session) - memory_before_the_last_quarter;
    let last = baseline(&folder, &mut session, &desktop, &window);
    println!(
        "{saves} saves: objects, bytes, descriptors, threads went from {first:?} to {last:?}; memory grew {growth:.1} MiB in the last quarter"
    );
    assert_eq!(last, first);
}
