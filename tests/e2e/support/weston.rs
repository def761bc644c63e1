//! A headless Wayland compositor.

use std::process::{Child, Command, Stdio};

use super::{Folder, Run, eventually};

/// Its output is 320×200 at a scale of 1.
pub struct Weston(Child);

impl Weston {
    /// Also returns the folder, set up so that programs run in it connect to this compositor.
    pub fn start(folder: Folder, shell: &str, scale: u32) -> (Self, Folder) {
        let runtime = folder.path("").display().to_string();
        let folder = folder.with_env("XDG_RUNTIME_DIR", &runtime).with_env("WAYLAND_DISPLAY", "wayland");
        let mut command = folder.program("weston");
        command.args(["--backend=headless-backend.so", "--use-pixman", "--socket=wayland", "--no-config", "--debug"]);
        command.args([
            "--width=320",
            "--height=200",
            &format!("--shell={shell}-shell.so"),
            &format!("--scale={scale}"),
        ]);
        // Weston 10 sometimes crashes in pixman's fast paths while a scaled window changes size.
        command.env("PIXMAN_DISABLE", "fast mmx sse2 ssse3");
        let weston = Self(command.stdout(Stdio::null()).stderr(Stdio::null()).spawn().unwrap());
        eventually("Weston's socket", || folder.path("wayland").exists().then_some(()));
        (weston, folder)
    }

    pub fn signal(&self, name: &str) {
        Run::of(Command::new("kill").args(["-s", name, &self.0.id().to_string()])).ok();
    }

    /// Waits until the pixel at each place has its colour.
    #[track_caller]
    pub fn shows(&self, folder: &Folder, wanted: &[([u32; 2], [u8; 3])]) {
        eventually(&format!("the pixels {wanted:?}"), || {
            let pictures = Folder::new();
            let mut command = folder.program("weston-screenshooter");
            Run::of(command.current_dir(pictures.path("")).env("XDG_PICTURES_DIR", pictures.path(""))).ok();
            let file = std::fs::read_dir(pictures.path("")).unwrap().next()?.unwrap().path();
            let screen = image::open(file).unwrap().into_rgb8();
            wanted.iter().all(|&([x, y], colour)| screen[(x, y)].0 == colour).then_some(())
        });
    }
}

impl Drop for Weston {
    fn drop(&mut self) {
        let _ = self.0.kill();
        let _ = self.0.wait();
    }
}
