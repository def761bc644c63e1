//! What the tests share: folders to work in, runs of the binary, and the arrays that it writes.

mod desktop;
mod session;
mod weston;

use std::io::Write;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::sync::OnceLock;
use std::time::{Duration, Instant};

pub use desktop::{Desktop, Terminal};
pub use serde_json::{Value, json};
pub use session::{Session, wait_for_exit};
pub use weston::Weston;

/// How long anything may take before it counts as hung. No test measures time.
pub const TIMEOUT: Duration = Duration::from_secs(120);

/// Skips the test with a message if something is missing. In CI the test fails instead.
macro_rules! need {
    ($($what:literal),+) => {
        if !($(crate::support::have($what))&&+) {
            return;
        }
    };
}

/// `what` is "vulkan", "python", "slangc", "wayland", a program on PATH, or "new: " and words that `pupil devices` must print.
/// It is "python: " and modules for those, and "once" for a test that one of the two drivers' runs is enough for.
/// It is "software" for what only a software driver does, such as being interrupted in a frame that would take hours.
/// It is "nvrtc" for the compiler of `.cu` files, and "cuda" for a card that runs them.
pub fn have(what: &str) -> bool {
    let found = match what {
        "vulkan" => devices().contains("back ends"),
        "python" => can_import("safetensors"),
        _ if what.starts_with("python: ") => can_import(&what["python: ".len()..]),
        "once" if std::env::var("PUPIL_TEST_DRIVER").is_ok_and(|driver| driver == "new") => {
            let _ = writeln!(std::io::stderr(), "\nSKIPPED on this driver; the other run covers it");
            return false;
        }
        "wayland" if std::env::var("PUPIL_TEST_DRIVER").is_ok_and(|driver| driver == "new") => {
            let _ =
                writeln!(std::io::stderr(), "\nSKIPPED on this driver, which has no Wayland; the other run covers it");
            return false;
        }
        "wayland" | "once" => true,
        "software" if has_gpu() => {
            let _ = writeln!(std::io::stderr(), "\nSKIPPED on a GPU; the runs on a software driver cover it");
            return false;
        }
        "software" => true,
        "cuda" if cuda_architecture().is_none() => {
            let _ =
                writeln!(std::io::stderr(), "\nSKIPPED, for lack of an NVIDIA GPU; `scripts/bundle` takes it to one");
            return false;
        }
        "cuda faults" if std::env::var_os("PUPIL_TEST_CUDA_FAULTS").is_none() => {
            let _ = writeln!(
                std::io::stderr(),
                "\nSKIPPED without PUPIL_TEST_CUDA_FAULTS: a fault can stop a card from drawing"
            );
            return false;
        }
        "cuda faults" => true,
        "cuda" | "nvrtc" => {
            static IS_THERE: OnceLock<bool> = OnceLock::new();
            *IS_THERE.get_or_init(|| !Folder::starter("cuda").run("check s --cuda").stderr.contains("PUPIL_NVRTC"))
        }
        "VK_ICD_FILENAMES" => std::env::var_os(what).is_some(),
        "slangc" if std::env::var_os("PUPIL_SLANGC").is_some() => true,
        _ => match what.strip_prefix("new: ") {
            // The other run of the suite covers these.
            Some(words)
                if !devices().contains(words)
                    && std::env::var("PUPIL_TEST_DRIVER").is_ok_and(|driver| driver == "old") =>
            {
                let _ = writeln!(std::io::stderr(), "\nSKIPPED on this driver, which lacks: {words}");
                return false;
            }
            Some(words) => devices().contains(words),
            None => std::env::split_paths(&std::env::var_os("PATH").unwrap()).any(|folder| folder.join(what).is_file()),
        },
    };
    if !found {
        assert!(std::env::var_os("CI").is_none(), "CI must have {what}");
        // Written directly, because the test runner hides what a passing test prints.
        let _ = writeln!(std::io::stderr(), "\nSKIPPED, for lack of {what}");
    }
    found
}

fn can_import(modules: &str) -> bool {
    python_command().args(["-c", &format!("import numpy, {modules}")]).output().is_ok_and(|run| run.status.success())
}

pub fn devices() -> &'static str {
    static LIST: OnceLock<String> = OnceLock::new();
    LIST.get_or_init(|| Folder::new().run("devices").stdout)
}

/// Such as "90".
pub fn cuda_architecture() -> Option<&'static str> {
    devices().split_once(" sm_")?.1.split(',').next()
}

pub fn has_gpu() -> bool {
    devices().contains(" GPU)")
}

fn python_command() -> Command {
    Command::new(std::env::var_os("PUPIL_TEST_PYTHON").unwrap_or("python3".into()))
}

/// A bundle has the program in another place than the build had.
pub fn pupil() -> String {
    std::env::var("PUPIL_TEST_PROGRAM").unwrap_or(env!("CARGO_BIN_EXE_pupil").into())
}

/// Cargo and a bundle both run the tests in the project's root.
pub fn project(path: &str) -> PathBuf {
    std::env::current_dir().unwrap().join(path)
}

/// Tries until `attempt` gives something.
#[track_caller]
pub fn eventually<T>(what: &str, mut attempt: impl FnMut() -> Option<T>) -> T {
    let began = Instant::now();
    loop {
        if let Some(found) = attempt() {
            return found;
        }
        assert!(began.elapsed() < TIMEOUT, "gave up waiting for {what}");
        std::thread::sleep(Duration::from_millis(20));
    }
}

#[track_caller]
pub fn assert_near(found: &[f64], wanted: &[f64], tolerance: f64) {
    let near = found.len() == wanted.len()
        && found.iter().zip(wanted).all(|(found, wanted)| (found - wanted).abs() <= tolerance);
    assert!(
        near,
        "{:?} is not within {tolerance} of {:?}",
        &found[..found.len().min(24)],
        &wanted[..wanted.len().min(24)]
    );
}

pub fn number(event: &Value, field: &str) -> f64 {
    event[field].as_f64().unwrap_or_else(|| panic!("no `{field}` in {event}"))
}

/// A fragment shader that writes `colour`, an expression of `uv`, after `declarations`.
pub fn fragment(declarations: &str, colour: &str) -> String {
    format!(
        "#version 460\nlayout(location = 0) in vec2 uv;\nlayout(location = 0) out vec4 result;\n{declarations}\nvoid main() {{ result = {colour}; }}\n"
    )
}

/// A temporary working directory. The sketch is its folder `s`.
pub struct Folder {
    root: tempfile::TempDir,
    environment: Vec<(String, String)>,
}

impl Folder {
    pub fn new() -> Self {
        Self { root: tempfile::tempdir().unwrap(), environment: Vec::new() }
    }

    /// With a script, and further files of the sketch.
    pub fn sketch(script: &str, files: &[(&str, &str)]) -> Self {
        let folder = Self::new();
        folder.write("s/sketch.rhai", script);
        files.iter().for_each(|(name, text)| folder.write(&format!("s/{name}"), text));
        folder
    }

    pub fn starter(name: &str) -> Self {
        let folder = Self::new();
        folder.run(&format!("new s --from {name}")).ok();
        folder
    }

    pub fn with_env(mut self, name: &str, value: &str) -> Self {
        self.environment.push((name.into(), value.into()));
        self
    }

    pub fn without_driver(self) -> Self {
        self.with_env("VK_ICD_FILENAMES", "/no/such/driver.json").with_env("VK_DRIVER_FILES", "/no/such/driver.json")
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.root.path().join(name)
    }

    pub fn write(&self, name: &str, content: impl AsRef<[u8]>) {
        std::fs::create_dir_all(self.path(name).parent().unwrap()).unwrap();
        std::fs::write(self.path(name), content).unwrap();
    }

    /// Makes `name` a symbolic link. On Windows that needs developer mode.
    pub fn link(&self, name: &str, to: impl AsRef<Path>) {
        #[cfg(unix)]
        std::os::unix::fs::symlink(to, self.path(name)).unwrap();
        #[cfg(windows)]
        if self.path(name).with_file_name(to.as_ref()).is_dir() {
            std::os::windows::fs::symlink_dir(to, self.path(name)).unwrap();
        } else {
            std::os::windows::fs::symlink_file(to, self.path(name)).unwrap();
        }
    }

    #[track_caller]
    pub fn read(&self, name: &str) -> Vec<u8> {
        std::fs::read(self.path(name)).unwrap()
    }

    pub fn text(&self, name: &str) -> String {
        String::from_utf8(self.read(name)).unwrap()
    }

    /// The `weights.json` of the fit in the folder `fit`.
    #[track_caller]
    pub fn manifest(&self, fit: &str) -> Value {
        serde_json::from_slice(&self.read(&format!("{fit}/weights.json"))).unwrap()
    }

    /// Sorted, and empty where there is no such folder.
    pub fn names_in(&self, path: &str) -> Vec<String> {
        let entries = std::fs::read_dir(self.path(path)).into_iter().flatten();
        let mut names: Vec<_> = entries.map(|entry| entry.unwrap().file_name().into_string().unwrap()).collect();
        names.sort();
        names
    }

    /// Copies a file, or a folder with all that is in it.
    pub fn copy_in(&self, from: &Path, to: &str) {
        let Ok(entries) = std::fs::read_dir(from) else { return self.write(to, std::fs::read(from).unwrap()) };
        for entry in entries.map(Result::unwrap) {
            self.copy_in(&entry.path(), Path::new(to).join(entry.file_name()).to_str().unwrap());
        }
    }

    #[track_caller]
    pub fn edit(&self, name: &str, from: &str, to: &str) {
        assert!(self.text(name).contains(from), "{name} has no {from}");
        self.write(name, self.text(name).replace(from, to));
    }

    /// Runs `program` here, with no display and a cache of its own.
    pub fn program(&self, program: &str) -> Command {
        let mut command = Command::new(program);
        command.current_dir(self.root.path()).env_remove("DISPLAY").env_remove("WAYLAND_DISPLAY").stdin(Stdio::null());
        command.env("PUPIL_CACHE_DIR", self.path(".cache")).envs(self.environment.iter().cloned());
        command
    }

    /// `arguments` are separated by spaces; `␣` stands for a space inside one.
    pub fn command(&self, arguments: &str) -> Command {
        let mut command = self.program(&pupil());
        command.args(arguments.split_whitespace().map(|argument| argument.replace('␣', " ")));
        command
    }

    #[track_caller]
    pub fn run(&self, arguments: &str) -> Run {
        Run::of(&mut self.command(arguments))
    }

    /// Runs a headless session on the sketch, with all of `lines` as its input at once.
    #[track_caller]
    pub fn pipe(&self, lines: &str) -> Run {
        self.write("commands.txt", lines);
        Run::of(self.command("s --headless --json").stdin(std::fs::File::open(self.path("commands.txt")).unwrap()))
    }

    #[track_caller]
    pub fn python(&self, arguments: &[&str]) -> String {
        Run::of(python_command().current_dir(self.root.path()).args(arguments)).ok().stdout
    }

    /// Runs a subcommand that takes `--out`, and reads the array that it writes.
    #[track_caller]
    pub fn array(&self, arguments: &str) -> Array {
        self.run(&format!("{arguments} --out out.npy")).ok();
        Array::parse(&self.read("out.npy"))
    }

    #[track_caller]
    pub fn render(&self, options: &str) -> Array {
        self.array(&format!("render s {options}"))
    }
}

#[derive(Debug)]
pub struct Run {
    pub code: Option<i32>,
    pub stdout: String,
    pub stderr: String,
}

impl Run {
    #[track_caller]
    pub fn of(command: &mut Command) -> Self {
        let output = command.output().unwrap();
        let [stdout, stderr] = [output.stdout, output.stderr].map(|bytes| String::from_utf8_lossy(&bytes).into_owned());
        assert!(!stderr.contains("Vulkan validation") && !stderr.contains("a bug in Pupil"), "{stderr}");
        Self { code: output.status.code(), stdout, stderr }
    }

    #[track_caller]
    pub fn ok(self) -> Self {
        assert_eq!(self.code, Some(0), "{}{}", self.stdout, self.stderr);
        self
    }

    /// Checks that the run ended with status 1, and printed each of `parts`.
    #[track_caller]
    pub fn fails(self, parts: &[&str]) -> Self {
        assert_eq!(self.code, Some(1), "expected {parts:?}: {}{}", self.stdout, self.stderr);
        self.says(parts)
    }

    #[track_caller]
    pub fn says(self, parts: &[&str]) -> Self {
        let all = format!("{}{}", self.stdout, self.stderr);
        parts.iter().for_each(|part| assert!(all.contains(part), "{part:?} is not in:\n{all}"));
        self
    }

    pub fn events(&self) -> Vec<Value> {
        self.stdout.lines().map(|line| serde_json::from_str(line).unwrap()).collect()
    }
}

#[derive(Clone, Debug, PartialEq)]
pub struct Array {
    pub dtype: String,
    pub shape: Vec<usize>,
    pub values: Vec<f64>,
}

impl Array {
    pub fn parse(npy: &[u8]) -> Self {
        let (header, data) = npy[10..].split_at(u16::from_le_bytes([npy[8], npy[9]]).into());
        let header = std::str::from_utf8(header).unwrap();
        let dtype = header.split('\'').nth(3).unwrap().to_owned();
        let shape =
            header.split(['(', ')']).nth(1).unwrap().split(',').filter_map(|side| side.trim().parse().ok()).collect();
        let values = data.as_chunks().0.iter().map(|&bytes| match dtype.as_str() {
            "<u4" => f64::from(u32::from_le_bytes(bytes)),
            "<i4" => i32::from_le_bytes(bytes).into(),
            _ => f32::from_le_bytes(bytes).into(),
        });
        Self { values: values.collect(), dtype, shape }
    }

    pub fn pixel(&self, x: usize, y: usize) -> &[f64] {
        &self.values[(y * self.shape[1] + x) * self.shape[2]..][..self.shape[2]]
    }
}
