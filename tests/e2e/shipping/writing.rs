//! What is asked of an export, and the files that it leaves.

use super::*;

#[test]
fn a_bad_request_is_refused_with_its_cause_and_writes_nothing() {
    let folder = with_fits().without_driver();
    let before = folder.names_in("");
    for (arguments, cause) in [
        ("field --out a.txt", "does not tell the format"),
        ("field --out a.glsl --textures", "does not tell the format"),
        ("fine --out a.wgsl", "157959 weights (309 KiB), too many for code alone; --textures"),
        ("field --out a.glsl --name a*/b", "--name `a*/b`"),
        ("field --out a.html --name </script>", "letters, digits"),
        ("field --out a --format glsl --textures --name ../up", "letters, digits"),
        ("field --out a.glsl --name smoothstep", "taken in GLSL"),
        ("field --out a.hlsl --name float3x3", "taken in HLSL"),
        ("field --out a.wgsl --name loop", "taken in WGSL"),
        ("field --out a.glsl --name a__b", "two in a row"),
        ("field --out a.safetensors --compact", "none of the flags"),
        ("field --out a --format shadertoy --textures", "no textures"),
        ("field --out a.html --half", "--half is for"),
        ("field --out field/weights.json --format glsl --textures", "this is a folder"),
    ] {
        folder.run(&format!("export {arguments}")).fails(&[cause]);
    }
    for flags in ["--error 0.01", "--compact --error 7", "--compact --half", "--textures --binding 3"] {
        assert_eq!(folder.run(&format!("export field --out a.glsl {flags}")).code, Some(2), "{flags}");
    }
    assert_eq!(folder.names_in(""), before);
}

#[test]
fn the_name_is_the_teachers_unless_the_language_has_taken_it() {
    let folder = with_fits().without_driver();
    assert_eq!(folder.export("picture --out a.glsl")["name"], "learned");
    let declaration = "float2 mixed(float arg_t, out float out_height, float2 arg_p, inout float inout_carried)";
    assert_eq!(folder.export("function --out a.hlsl")["declaration"], declaration);
    folder.edit("function/weights.json", "\"mixed\"", "\"lerp\"");
    assert_eq!(folder.export("function --out a.wgsl")["name"], "lerp");
    folder.run("export function --out a.hlsl").ok().says(&["called `learned`, not `lerp`", "float2 learned("]);
}

#[test]
fn a_texture_or_a_page_is_replaced_only_while_it_is_unchanged() {
    let folder = with_fits().without_driver();
    let export = |fit: &str| folder.run(&format!("export {fit} --format glsl --textures --out ship --name it"));
    export("field").ok();
    export("images").ok();
    assert_eq!(folder.names_in("ship"), ["it.glsl", "it_texture.png"]);
    let code = folder.read("ship/it.glsl");
    folder.write("ship/it_texture.png", "a painting");
    export("field").fails(&["it_texture.png", "never overwritten"]);
    assert_eq!((folder.read("ship/it.glsl"), folder.text("ship/it_texture.png")), (code, "a painting".into()));

    for arguments in ["field --out a.html", "images --out a.html", "field --out a.html --format glsl --compact"] {
        folder.export(arguments);
    }
    folder.export("picture --out a.html");
    folder.edit("a.html", "#14161b", "white");
    folder.run("export picture --out a.html").fails(&["never overwritten"]);
}

#[test]
fn the_console_exports_the_running_fit() {
    need!("vulkan");
    let folder = Folder::sketch(
        r#"learn(function("f.glsl", "wave"), #{ domain: #{ t: [0, 1] }, hidden: [16], batch: 256 });"#,
        &[("f.glsl", "float wave(float t) { return sin(5.0 * t); }")],
    );
    let mut session = folder.live("--size 32x32");
    let reply = session.ask_all(&["learn off", "reset", "learn 50", "save it", "export \"my wave.wgsl\""]);
    assert!(reply["step"] == 50 && number(&reply, "max_difference_share") < 1e-3, "{reply}");
    session.ask("export glsl short --compact --name w");
    session.refuses("export glsl", "one path");
    session.refuses("export a.glsl --tiny", "--tiny");
    session.refuses("export glsl s/f.glsl", "never overwritten");
    assert_eq!(session.status("step"), 50.0);
    folder.export_unjudged("s/fits/it --out saved.wgsl");
    folder.export_unjudged("s/fits/it --out saved.glsl --compact --name w");
    assert_eq!(
        [folder.text("my wave.wgsl"), folder.text("short")],
        [folder.text("saved.wgsl"), folder.text("saved.glsl")]
    );
}
