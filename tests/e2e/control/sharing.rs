//! `pupil pack`, and what editors and shells get.

use super::*;

fn remove(folder: &Folder, names: &[&str]) {
    names.iter().for_each(|name| std::fs::remove_dir_all(folder.path(name)).unwrap());
}

#[test]
fn a_pack_renders_the_same_pixels_once_everything_else_is_gone() {
    need!("vulkan");
    let folder = with_params();
    folder.run("learn s --recipe classic --backend portable --steps 1 --set lit=on --out other/lib/fit").ok();
    remove(&folder, &["s"]);
    let script = format!(
        r#"import "shades" as shades;
        param("gain", 0.0);
        let out = target("out", #{{ size: [4, 4], format: "rgba32f" }});
        let sky = frozen("fit", #{{ size: [4, 4], backend: "portable" }});
        draw(out, #{{ fragment: "a.frag", bind: #{{ wall: image({:?}), sky: sky }}, push: #{{ shade: shades::DARK }} }});"#,
        folder.path("other/lib/wall.png")
    );
    let declarations = "#include \"noise/a.glsl\"\n#include \"../lib/near.glsl\"\n#include \"../s/own.glsl\"\n\
        layout(binding = 0) uniform sampler2D wall; layout(binding = 1) uniform sampler2D sky;\
        layout(push_constant) uniform P { float gain; float shade; };";
    folder.write("s/sketch.rhai", script);
    folder.write(
        "s/a.frag",
        fragment(declarations, "vec4(A + NEAR + OWN, texture(wall, uv).g + shade, texture(sky, uv).r, gain)"),
    );
    for (name, text) in [
        ("s/own.glsl", "#define OWN 100.0"),
        ("s/unused.txt", "private"),
        ("s/values.json", r#"{ "version": 1, "params": { "gain": 3 } }"#),
        ("lib/noise/a.glsl", "#include \"../b.glsl\"\n#define A (1.0 + B)"),
        ("lib/b.glsl", "#define B 2.0"),
        ("lib/near.glsl", "#define NEAR 10.0"),
        ("lib/LICENSE.md", "terms"),
        ("other/lib/shades.rhai", "export const DARK = 0.25;"),
    ] {
        folder.write(name, text);
    }
    image::RgbImage::from_pixel(1, 1, image::Rgb([0, 255, 0])).save(folder.path("other/lib/wall.png")).unwrap();
    let before = folder.render("-I lib -I other/lib");
    assert_eq!([0, 1, 3].map(|at| before.pixel(0, 0)[at]), [113.0, 1.25, 3.0]);
    folder.run("pack s -I other/lib --out p").fails(&["a.glsl"]);
    folder.run("pack s -I lib -I other/lib --out p").ok();
    folder.run("pack s -I lib -I other/lib --out p").fails(&["never overwritten"]);
    assert!(folder.text("p/outside/lib/LICENSE.md") == "terms" && !folder.path("p/unused.txt").exists());

    let elsewhere = Folder::new();
    std::fs::rename(folder.path("p"), elsewhere.path("moved")).unwrap();
    drop(folder);
    assert_eq!(elsewhere.array("render moved"), before);
    elsewhere.run("pack moved --out again").ok();
    remove(&elsewhere, &["moved"]);
    assert_eq!(elsewhere.array("render again"), before);
}

#[test]
fn a_lone_shader_packs_into_a_sketch() {
    need!("vulkan");
    let folder = Folder::new();
    let shader = "#include \"k.glsl\"\nuniform vec2 u_resolution; uniform float blue;
        void main() { gl_FragColor = vec4(K * gl_FragCoord.xy / u_resolution, blue, 1.); }";
    folder.write("w/a.frag", shader);
    folder.write("lib/k.glsl", "#define K 0.5");
    let before = folder.array("render w/a.frag -I lib --set blue=0.25 --size 4x4");
    folder.run("pack w/a.frag -I lib --set blue=0.25 --out s").ok();
    remove(&folder, &["w", "lib"]);
    assert_eq!(folder.render("--size 4x4"), before);
}

#[test]
fn version_1_of_the_pack_file_opens_and_cannot_lead_outside() {
    let script = r#"draw(target("out"), #{ fragment: "lib/a.frag" });"#;
    let index = r#"{ "version": 1, "paths": { ".": { "lib/a.frag": "outside/a.frag" } } }"#;
    let shader = fragment("", "vec4(1)");
    let folder = Folder::sketch(script, &[("pupil-pack.json", index), ("outside/a.frag", &shader)]).without_driver();
    folder.run("check s").ok();
    folder.write("a.frag", shader);
    folder.edit("s/pupil-pack.json", "outside/", "../");
    folder.run("check s").fails(&["outside the sketch's folder"]);
    folder.edit("s/pupil-pack.json", "1,", "2,");
    folder.run("check s").fails(&["pupil-pack.json", "update Pupil"]);
}

#[test]
fn editors_get_definitions_and_errors_with_a_place() {
    let folder = Folder::starter("striped").without_driver();
    assert!(folder.text("s/pupil.d.rhai").contains("fn draw(target: ?, options: Map)"));
    folder.write("s/teacher.frag", fragment("", "vec4(nope)"));
    let run = folder.run("check s").fails(&[]);
    assert!(run.stderr.starts_with("s/teacher.frag:5:29: error: "), "{}", run.stderr);
}

#[test]
fn bash_completes_subcommands_and_their_choices() {
    need!("bash");
    let folder = Folder::new();
    folder.write("complete.bash", folder.run("completions bash").ok().stdout);
    let complete = |words: &[&str]| {
        let ask = r#". ./complete.bash; COMP_WORDS=("$@") COMP_CWORD=$(($# - 1)); _pupil pupil "${@: -1}" "${@: -2:1}"; echo "${COMPREPLY[@]}""#;
        Run::of(folder.program("bash").args(["-c", ask, "bash", "pupil"]).args(words)).ok().stdout
    };
    assert_eq!([complete(&["pa"]), complete(&["new", "--from", "stri"])], ["pack\n", "striped\n"]);
}
