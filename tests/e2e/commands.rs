//! The command line itself, and the console's plain lines.

use crate::support::*;

#[test]
fn wrong_usage_is_status_2_and_a_failed_job_is_1() {
    let folder = Folder::starter("striped").without_driver();
    for arguments in [
        "",
        "render s",
        "rendr s",
        "s --size 0x5",
        "s --set gain",
        "new t --from nothing",
        "eval f --out a.png --parameter 3",
    ] {
        assert_eq!(folder.run(arguments).code, Some(2), "{arguments}");
    }
    folder.run("new s").fails(&["never overwritten"]);
    folder.run("nowhere").fails(&["nowhere", "no such folder"]);
    folder.run("check s --set gain=1").fails(&["no param `gain`"]);
    folder.run("check s").ok();
    // A bad path fails before a device is even looked for.
    folder.run("render s --out no/folder/a.png").fails(&["no/folder/a.png", "cannot write"]);
    folder.run("render s --out a.tiff").fails(&[".png"]);
    folder.run("s --headless").fails(&["Vulkan", "mesa-vulkan-drivers"]);
}

#[test]
fn devices_are_listed_and_chosen_by_index_or_name() {
    need!("vulkan");
    let folder = Folder::sketch("target(\"out\");", &[]);
    folder.run("devices").ok().says(&["0: ", "portable"]);
    assert_eq!(folder.render("--device 0 --size 3x2").shape, [2, 3, 4]);
    folder.run("render s --out a.png --device nonesuch").fails(&["no device matches `nonesuch`", "0: "]);
}

#[test]
fn with_no_display_and_no_terminal_it_says_so_and_reads_lines() {
    need!("vulkan");
    let folder = Folder::sketch("param(\"gain\", 1, #{ max: 2 }); target(\"out\");", &[]);
    folder.write("lines", "\u{feff}status\r\n\r\nrest\nset gain 3\nprobe 9999 0\nhelp\nsave");
    let run = Run::of(folder.command("s").stdin(std::fs::File::open(folder.path("lines")).unwrap())).ok();
    run.says(&[
        "no display",
        "generation 1",
        "did you mean `reset`",
        "at most 2",
        "1280×720",
        "probe X Y",
        "no learner",
    ]);
}

#[test]
fn render_fixes_time_and_parameter_for_each_frame() {
    need!("vulkan");
    let shader = fragment(
        "layout(push_constant) uniform P { float time, dt, parameter; int frame; };",
        "vec4(time, dt, parameter, frame)",
    );
    let folder = Folder::sketch("draw(target(\"out\"), #{ fragment: \"a.frag\" });", &[("a.frag", &shader)]);
    assert_eq!(
        folder.render("--size 1x1 --time -1 --fps 4 --frames 3 --parameter -0.5").values,
        [-0.5, 0.25, -0.5, 2.0]
    );
}

#[test]
fn the_examples_of_the_introduction_run() {
    need!("vulkan");
    let page = std::fs::read_to_string(project("docs/passes.md")).unwrap();
    let mut blocks = page.split("```").skip(1).step_by(2).map(|block| block.split_once('\n').unwrap().1);
    Folder::sketch(blocks.next().unwrap(), &[]).run("check s").ok().says(&["[0, 2, 4, 6]"]);

    // Each of the other blocks names its file in a comment.
    let folder = Folder::sketch("", &[]);
    for block in blocks {
        let path = format!("s/{}", block[3..].split([',', '\n']).next().unwrap());
        folder.write(&path, std::fs::read_to_string(folder.path(&path)).unwrap_or_default() + block);
    }
    let mut reds: Vec<u32> =
        folder.render("").values.iter().step_by(4).map(|red| (10.0 * red).round() as u32).collect();
    reds.sort_unstable();
    reds.dedup();
    assert_eq!(reds, [0, 9, 10]);
    folder.write("s/sketch.rhai", folder.text("s/sketch.rhai") + "learn(picture);");
    assert_eq!(folder.run("check s --coverage").ok().stderr, "");
}

#[test]
fn the_readme_shows_the_first_starter_as_it_is() {
    let [readme, script] =
        ["README.md", "sketches/striped/sketch.rhai"].map(|name| std::fs::read_to_string(project(name)).unwrap());
    assert!(readme.contains(&script));
}
