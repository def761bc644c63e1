//! What a sketch from someone else cannot do.

use crate::compiling::{DRAW, check};
use crate::learning::wave;
use crate::support::*;

#[test]
fn a_sketch_reads_only_its_own_folder_and_those_allowed() {
    let folder = Folder::sketch(DRAW, &[("a.frag", &fragment("#include \"../private/secret.glsl\"", "vec4(1)"))])
        .without_driver();
    folder.write("private/secret.glsl", "");
    folder.write("private/secret.rhai", "");
    folder.run("check s").fails(&["s/a.frag:4:", "outside the sketch's folder", "-I private"]);
    folder.run("check s -I private").ok();
    folder.link("s/door", "../private");
    for script in ["import \"../private/secret\";", "image(\"../private/secret.glsl\");", "mesh(\"door/secret.glsl\");"]
    {
        folder.write("s/sketch.rhai", script);
        folder.run("check s").fails(&["s/sketch.rhai:1:", "outside the sketch's folder"]);
    }
}

#[test]
fn text_from_a_sketch_cannot_drive_the_terminal() {
    let run = check("print(\"\\x1b[2Jhello\"); // \x1b]0;title\x07\ntarget(\"out\");", &[]).ok().says(&["hello"]);
    let failed = check("throw \"\\x1b[31mred\"; // \x1b[2J", &[]).fails(&["red"]);
    let json = Folder::sketch("throw \"\\u009b2J\\x7f\";", &[]).without_driver().run("check s --json").fails(&[]);
    assert_eq!(json.events()[0]["message"], "\u{9b}2J\x7f");
    let all = [run.stdout, run.stderr, failed.stdout, failed.stderr, json.stdout].concat();
    assert!(!all.contains(|c: char| c.is_control() && c != '\n'), "{all:?}");
}

#[test]
fn links_lead_neither_pack_nor_save_out_of_the_folder() {
    need!("vulkan");
    let folder = wave("slices: 1, steps: 0");
    ["README.md", "s/README.md", "elsewhere/file"].iter().for_each(|name| folder.write(name, name));
    folder.link("s/up", "..");
    folder.link("s/fits", "../elsewhere");
    folder.edit("s/sketch.rhai", "\"t.frag\"", "\"up/s/t.frag\"");
    folder.run("pack s --out packed").ok();
    assert!(folder.path("packed/README.md").exists() && !folder.path("packed/up/README.md").exists());

    folder.live("").refuses("save", "-I elsewhere");
    assert!(!folder.path("elsewhere/001").exists());
    folder.live("-I elsewhere").ask("save");
    assert!(folder.path("elsewhere/001/weights.f16").exists());
}

#[test]
fn slang_shows_nothing_of_a_file_outside_however_it_is_named() {
    need!("slangc");
    let script = "dispatch(#{ shader: \"k.slang\", over: 1 });\ntarget(\"out\");";
    let folder = Folder::sketch(script, &[]).without_driver();
    folder.write("sound.slang", "static const int confidential = 1;");
    folder.write("broken.slang", "confidential words;");
    for path in ["sound.slang", "broken.slang"].map(|name| folder.path(name).display().to_string()) {
        for line in ["/**/ #include \"PATH\"", "#inc\\\nlude \"PATH\"", "#define TAKE(a) a##ort\nTAKE(imp) \"PATH\";"] {
            folder.write("s/k.slang", line.replace("PATH", &path) + "\n[numthreads(1, 1, 1)] void main() {}");
            let run = folder.run("check s").fails(&[]);
            assert!(!run.stderr.contains("confidential"), "{line}: {}", run.stderr);
        }
    }
}
