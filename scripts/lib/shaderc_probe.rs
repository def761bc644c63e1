//! Succeeds if the shaderc that it is linked with compiles Pupil's newest GLSL, and comes with SPIRV-Tools that know it.

use std::ffi::{c_char, c_int, c_void};
use std::process::ExitCode;

const SHADER: &str = "#version 460
#extension GL_NV_cooperative_matrix2 : require
#extension GL_NV_cooperative_vector : require
void main() {}";
const ASSEMBLY: &str = "OpCapability CooperativeVectorNV";
const COMPUTE: c_int = 2;
const VULKAN: c_int = 0;
const VULKAN_1_3: u32 = 1 << 22 | 3 << 12;

unsafe extern "C" {
    fn shaderc_compiler_initialize() -> *mut c_void;
    fn shaderc_compile_options_initialize() -> *mut c_void;
    fn shaderc_compile_options_set_target_env(options: *mut c_void, target: c_int, version: u32);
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
    fn spvContextCreate(environment: c_int) -> *mut c_void;
    fn spvTextToBinary(
        context: *mut c_void,
        text: *const u8,
        length: usize,
        binary: &mut *mut c_void,
        report: &mut *mut c_void,
    ) -> c_int;
}

fn main() -> ExitCode {
    // SAFETY: the declarations match shaderc.h and libspirv.h.
    let statuses = unsafe {
        let compiler = shaderc_compiler_initialize();
        let options = shaderc_compile_options_initialize();
        shaderc_compile_options_set_target_env(options, VULKAN, VULKAN_1_3);
        let (name, entry) = (c"probe".as_ptr(), c"main".as_ptr());
        let result = shaderc_compile_into_spv(compiler, SHADER.as_ptr(), SHADER.len(), COMPUTE, name, entry, options);
        let [mut binary, mut report] = [std::ptr::null_mut(); 2];
        let assembled =
            spvTextToBinary(spvContextCreate(0), ASSEMBLY.as_ptr(), ASSEMBLY.len(), &mut binary, &mut report);
        [shaderc_result_get_compilation_status(result), assembled]
    };
    if statuses == [0, 0] { ExitCode::SUCCESS } else { ExitCode::FAILURE }
}
