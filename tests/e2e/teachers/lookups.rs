//! What `measure` says of a lookup texture with the bytes of the fit.

use super::*;

/// The fit has hardly begun, so any sound texture beats it.
fn lookup(folder: &Folder) -> Value {
    folder.live("--size 32x32").ask_all(&["learn off", "reset", "learn 2", "measure"])["lookup"].take()
}

fn of_function(code: &str, domain: &str) -> Value {
    let script =
        format!(r#"learn(function("f.glsl", "f"), #{{ domain: #{{ {domain} }}, hidden: [16], batch: 256 }});"#);
    lookup(&Folder::sketch(&script, &[("f.glsl", code)]))
}

#[test]
fn a_functions_table_has_the_error_that_linear_filtering_must_have() {
    need!("vulkan");
    // 65 weights leave room for 8×8 texels. Between texels h apart, a square is off by h⁴/30 in the mean square.
    let found = of_function("float f(vec2 p) { return p.x * p.x + p.y; }", "p: [-1, 1]");
    assert_eq!((&found["size"], &found["is_closer"]), (&json!([8, 8]), &json!(true)), "{found}");
    assert_near(&[number(&found, "mse") / ((2.0_f64 / 7.0).powi(4) / 30.0)], &[1.0], 0.05);

    let found = of_function("float f(vec3 d) { return d.y + 0.1 * d.x; }", "d: \"direction\"");
    assert!(found["size"].as_array().unwrap().len() == 2 && number(&found, "mse") < 1e-4, "{found}");
    assert_eq!(of_function("float f(vec4 p) { return dot(p, p); }", "p: [0, 1]"), Value::Null);
}

#[test]
fn a_pictures_table_gets_slices_only_if_the_parameter_matters() {
    need!("vulkan");
    let script = r#"let source = target("source", #{ size: [48, 48], format: "rgba32f" });
        draw(source, #{ fragment: "t.frag" }); learn(source);"#;
    for (blue, dimensions) in [("0.5", 2), ("0.5 + 0.4 * parameter", 3)] {
        let teacher = fragment(
            "layout(push_constant) uniform P { float parameter; };",
            &format!("vec4(0.5 + 0.5 * sin(9.0 * uv), {blue}, 1)"),
        );
        let found = lookup(&Folder::sketch(script, &[("t.frag", &teacher)]));
        assert!(found["size"].as_array().unwrap().len() == dimensions && number(&found, "mse") < 5e-4, "{found}");
    }
}

#[test]
fn a_distance_fields_table_is_judged_on_the_surface() {
    need!("vulkan");
    let script = r#"learn(sdf(function("f.glsl", "f")), #{ domain: #{ p: [-1, 1] }, hidden: [16, 16], batch: 256 });"#;
    let found = lookup(&Folder::sketch(script, &[("f.glsl", "float f(vec3 p) { return length(p) - 0.8; }")]));
    assert_eq!(found["size"], json!([7, 7, 7]));
    // Between texels h apart, the mean error is h²/12 times the Laplacian, which on a ball is 2 over the radius.
    assert_near(&[number(&found, "surface_error")], &[(1.0_f64 / 3.0).powi(2) / 12.0 * 2.0 / 0.8], 0.002);
}

#[test]
fn an_image_is_scaled_down_to_the_fits_bytes() {
    need!("vulkan");
    let folder = Folder::sketch(r#"learn(image("a.png"), #{ budget: "2KiB" });"#, &[]);
    let ramp = image::RgbImage::from_fn(64, 64, |x, y| image::Rgb([4 * x as u8, 4 * y as u8, 100]));
    ramp.save(folder.path("s/a.png")).unwrap();
    let found = lookup(&folder);
    // The fit has 1,990 bytes, and a texel takes three.
    assert_eq!((&found["size"], &found["bits"]), (&json!([26, 25]), &json!(8)));
    assert!(number(&found, "psnr") > 48.0, "{found}");
}
