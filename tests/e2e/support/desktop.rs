//! A virtual X display, and a terminal in tmux.

use std::io::{BufRead, BufReader, Write};
use std::process::{Child, Command, Stdio};

use super::{Folder, Run, eventually};

pub struct Desktop {
    server: Child,
    files: Folder,
    pub display: String,
}

impl Desktop {
    pub fn start() -> Self {
        let files = Folder::new();
        let mut command = files.program("Xvfb");
        command.args(["-displayfd", "1", "-screen", "0", "1000x700x24", "-nolisten", "tcp", "-noreset", "-fbdir", "."]);
        let mut server = command.stdout(Stdio::piped()).stderr(Stdio::null()).spawn().unwrap();
        let mut number = String::new();
        BufReader::new(server.stdout.take().unwrap()).read_line(&mut number).unwrap();
        Self { server, files, display: format!(":{}", number.trim()) }
    }

    /// Runs xdotool.
    pub fn act(&self, arguments: &str) -> String {
        Run::of(self.files.program("xdotool").env("DISPLAY", &self.display).args(arguments.split(' ')))
            .stdout
            .trim()
            .into()
    }

    /// The id of Pupil's window, which is at the top left and is given the keyboard.
    pub fn window(&self) -> String {
        let id = eventually("the window", || {
            Some(self.act("search --onlyvisible --name Pupil")).filter(|id| !id.is_empty())
        });
        self.act(&format!("windowfocus {id}"));
        id
    }

    /// The screen, read from the server's XWD file.
    pub fn screenshot(&self) -> image::RgbImage {
        let file = self.files.read("Xvfb_screen0");
        let field = |index: usize| u32::from_be_bytes(file.as_chunks().0[index]);
        let pixels = &file[(field(0) + 12 * field(19)) as usize..];
        let row_bytes = field(12);
        image::RgbImage::from_fn(field(4), field(5), |x, y| {
            image::Rgb([2, 1, 0].map(|at| pixels[(y * row_bytes + 4 * x + at) as usize]))
        })
    }

    /// Waits until the pixel at each place has its colour, give or take `tolerance`.
    #[track_caller]
    pub fn shows(&self, wanted: &[([u32; 2], [u8; 3])], tolerance: u8) {
        eventually(&format!("the pixels {wanted:?}"), || {
            let screen = self.screenshot();
            let right = |&([x, y], colour): &([u32; 2], [u8; 3])| {
                screen[(x, y)].0.iter().zip(colour).all(|(a, b)| a.abs_diff(b) <= tolerance)
            };
            wanted.iter().all(right).then_some(())
        });
    }
}

impl Drop for Desktop {
    fn drop(&mut self) {
        // SIGTERM, unlike SIGKILL, lets the server remove its socket.
        let _ = Command::new("kill").arg(self.server.id().to_string()).status();
        let _ = self.server.wait();
    }
}

/// An 80×24 terminal with a shell, working in `folder`.
pub struct Terminal<'a> {
    folder: &'a Folder,
    /// Each terminal has its own socket, because a server that is ending still holds the old one.
    socket: Folder,
}

impl<'a> Terminal<'a> {
    pub fn start(folder: &'a Folder) -> Self {
        let terminal = Self { folder, socket: Folder::new() };
        terminal.tmux(&["-f", "/dev/null", "new-session", "-d", "-x", "80", "-y", "24", "sh"]);
        terminal
    }

    pub fn tmux(&self, arguments: &[&str]) -> String {
        Run::of(self.folder.program("tmux").args(["-u", "-S"]).arg(self.socket.path("tmux")).args(arguments)).stdout
    }

    /// Keys by tmux's names, or text.
    pub fn press(&self, keys: &[&str]) {
        self.tmux(&[&["send-keys"], keys].concat());
    }

    pub fn enter(&self, line: &str) {
        self.press(&["-l", line]);
        self.press(&["Enter"]);
    }

    pub fn screen(&self) -> String {
        self.tmux(&["capture-pane", "-p"])
    }

    #[track_caller]
    pub fn shows(&self, text: &str) -> String {
        eventually(&format!("{text:?} in the terminal"), || Some(self.screen()).filter(|screen| screen.contains(text)))
    }
}

impl Drop for Terminal<'_> {
    fn drop(&mut self) {
        if std::thread::panicking() {
            let _ = writeln!(std::io::stderr(), "{}", self.screen());
        }
        self.tmux(&["kill-server"]);
    }
}
