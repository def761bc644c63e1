//! Succeeds if the shaderc that it is linked with compiles Pupil's newest GLSL, and comes with the SPIR-V validator.

use std::ffi::{c_char, c_int, c_void};
use std::process::ExitCode;

const SHADER: &str = "#version 460
#extension GL_NV_cooperative_matrix2 : require
#extension GL_NV_cooperative_vector : require
void main() {}";
const COMPUTE: c_int = 2;

unsafe extern "C" {
    fn shaderc_compiler_initialize() -> *mut c_void;
    fn shaderc_compile_into_spv(
        compiler: *mut c_void,
        text: *const u8,
        length: usize,
        kind: c_int,
        name: *const c_char,
        entry: *const c_char,
        options: *const c_void,
    ) -> *mut c_void;
    fn shaderc_result_get_compilation_status(result: *mut c_void) -> c_int;
    fn spvParseTargetEnv(name: *const c_char, environment: *mut c_int) -> bool;
}

fn main() -> ExitCode {
    let (name, entry) = (c"probe".as_ptr(), c"main".as_ptr());
    // SAFETY: the declarations match shaderc.h and libspirv.h, and the options may be null.
    let works = unsafe {
        let compiler = shaderc_compiler_initialize();
        let result =
            shaderc_compile_into_spv(compiler, SHADER.as_ptr(), SHADER.len(), COMPUTE, name, entry, std::ptr::null());
        // The validator learned Vulkan 1.4 shortly before it learned those extensions.
        shaderc_result_get_compilation_status(result) == 0 && spvParseTargetEnv(c"vulkan1.4".as_ptr(), &mut 0)
    };
    if works { ExitCode::SUCCESS } else { ExitCode::FAILURE }
}
