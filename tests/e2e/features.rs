//! Shaders that need an optional feature of the device either run, or are refused by the feature's name.

use crate::support::*;

const SCRIPT: &str = r#"let b = buffer("b", #{ data: [0.5, 0] }); let out = target("out", #{ size: [4, 1] });"#;

/// The feature, its extension in GLSL, and code that leaves 2.5 in the first number of a buffer.
const COMPUTE: [(&str, &str, &str); 5] = [
    ("shaderBufferFloat32AtomicAdd", "EXT_shader_atomic_float", "atomicAdd(b[0], 2.0);"),
    ("shaderBufferFloat32AtomicMinMax", "EXT_shader_atomic_float2", "atomicMax(b[0], 2.5);"),
    ("shaderSharedFloat32Atomics", "EXT_shader_atomic_float", "own = 2.5; b[0] = atomicExchange(own, 0.0);"),
    ("shaderSubgroupClock", "ARB_shader_clock", "b[0] = 2.5; b[1] = float(clock2x32ARB().x);"),
    ("shaderDeviceClock", "EXT_shader_realtime_clock", "b[0] = 2.5; b[1] = float(clockRealtime2x32EXT().x);"),
];
const FRAGMENT: [(&str, &str, &str); 2] = [
    (
        "fragmentShaderBarycentric",
        "EXT_fragment_shader_barycentric",
        "b[0] = round(2.0 * dot(gl_BaryCoordEXT, vec3(1))) + 0.5;",
    ),
    (
        "fragmentShaderPixelInterlock",
        "ARB_fragment_shader_interlock",
        "beginInvocationInterlockARB(); b[0] = 2.5; endInvocationInterlockARB();",
    ),
];

fn sketch(is_compute: bool, extension: &str, code: &str) -> Folder {
    let (pass, head, tail) = if is_compute {
        (
            r#"dispatch(#{ shader: "a.glsl", bind: #{ B: b }, grid: [1], partial: true });"#,
            "layout(local_size_x = 1) in; shared float own;",
            "",
        )
    } else {
        (r#"draw(out, #{ fragment: "a.glsl", bind: #{ B: b } });"#, "out vec4 colour;", "colour = vec4(1);")
    };
    let shader = format!(
        "#extension GL_{extension} : require\n{head} buffer B {{ float b[]; }};\nvoid main() {{ {code} {tail} }}"
    );
    Folder::sketch(&format!("{SCRIPT}\n{pass}"), &[("a.glsl", &shader)])
}

#[test]
fn a_feature_works_or_is_named() {
    need!("vulkan");
    let all = COMPUTE.iter().map(|case| (true, case)).chain(FRAGMENT.iter().map(|case| (false, case)));
    for (is_compute, &(feature, extension, code)) in all {
        let folder = sketch(is_compute, extension, code);
        let refusal = ["sketch.rhai:2:", &format!("the feature `{feature}`")];
        let run = folder.run("render s --target b --out b.npy");
        if run.code == Some(0) {
            assert_eq!(Array::parse(&folder.read("b.npy")).values[0], 2.5, "{feature}");
            folder.with_env("PUPIL_WITHOUT", feature).run("render s --target b --out b.npy").fails(&refusal);
        } else {
            // The newer lavapipe has float atomics and clocks, and so do GPUs.
            let must_have = is_compute && (has_gpu() || devices().contains("ray tracing  yes"));
            assert!(!must_have || feature.ends_with("MinMax"), "{}", run.stderr);
            run.fails(&refusal);
        }
    }
}

#[test]
fn a_capability_that_is_never_enabled_is_named() {
    need!("vulkan");
    let folder = sketch(false, "EXT_fragment_shading_rate", "b[0] = float(gl_ShadingRateEXT);");
    folder.run("render s --out a.png").fails(&["sketch.rhai:2:", "FragmentShadingRateKHR", "does not enable"]);
}
