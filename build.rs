//! Rebuilds when a starter changes, and lets the program find an installed shaderc.

use std::env;

fn main() {
    println!("cargo::rerun-if-changed=sketches");
    println!("cargo::rerun-if-env-changed=SHADERC_LIB_DIR");
    let is_static =
        ["BUNDLED", "STATIC"].iter().any(|kind| env::var_os(format!("CARGO_FEATURE_{kind}_SHADERC")).is_some());
    if let Ok(folder) = env::var("SHADERC_LIB_DIR")
        && env::var_os("CARGO_CFG_UNIX").is_some()
        && !is_static
    {
        // An rpath, since a search path would also hand that folder's other libraries to ffmpeg and to the driver.
        println!("cargo::rustc-link-arg=-Wl,-rpath,{folder}");
    }
}
