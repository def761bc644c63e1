//! Looking inside a shader.

mod lens;
mod nan;
mod printing;
mod watching;

use crate::support::*;

/// `a.frag` draws the 8×4 target `out`.
fn drawn(files: &[(&str, &str)]) -> Folder {
    Folder::sketch(r#"let out = target("out", #{ size: [8, 4] }); draw(out, #{ fragment: "a.frag" });"#, files)
}

/// A session in a window of 400×200, so that a pixel of `out` is 50 wide.
fn in_window(folder: Folder, desktop: &Desktop) -> (Session, Folder) {
    let folder = folder.with_env("DISPLAY", &desktop.display);
    let session = crate::window::windowed(&folder, "--size 400x200");
    desktop.window();
    (session, folder)
}

/// Waits for a stripe of each colour, near `place`.
#[track_caller]
fn shows_stripes(desktop: &Desktop, [x, y]: [u32; 2], colours: [[u8; 3]; 2]) {
    eventually(&format!("stripes of {colours:?}"), || {
        let screen = desktop.screenshot();
        let is_at = |colour: [u8; 3], x: u32| screen[(x, y)].0.iter().zip(colour).all(|(a, b)| a.abs_diff(b) <= 1);
        colours.iter().all(|&colour| (x - 8..x + 8).any(|x| is_at(colour, x))).then_some(())
    });
}
