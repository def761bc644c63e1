//! The SPIR-V validator. shaderc links it in, but its crate does not offer it.
#![expect(unsafe_code, reason = "calls the C interface of SPIRV-Tools")]

use std::ffi::{CStr, c_char, c_int, c_void};

#[repr(C)]
struct Report {
    line: usize,
    column: usize,
    index: usize,
    error: *const c_char,
    is_text_source: bool,
}

#[repr(C)]
struct Binary {
    words: *const u32,
    count: usize,
}

#[cfg_attr(not(any(feature = "bundled-shaderc", feature = "static-shaderc")), link(name = "SPIRV-Tools-shared"))]
unsafe extern "C" {
    fn spvParseTargetEnv(name: *const c_char, environment: *mut c_int) -> bool;
    fn spvContextCreate(environment: c_int) -> *mut c_void;
    fn spvContextDestroy(context: *mut c_void);
    fn spvValidatorOptionsCreate() -> *mut c_void;
    fn spvValidatorOptionsDestroy(options: *mut c_void);
    fn spvValidatorOptionsSetScalarBlockLayout(options: *mut c_void, allowed: bool);
    fn spvValidateWithOptions(
        context: *mut c_void,
        options: *mut c_void,
        binary: *const Binary,
        report: *mut *mut Report,
    ) -> c_int;
    fn spvDiagnosticDestroy(report: *mut Report);
}

/// Checks a module against the rules of Vulkan 1.3.
pub fn validate(words: &[u32]) -> Result<(), String> {
    let mut environment = 0;
    let mut report = std::ptr::null_mut::<Report>();
    // SAFETY: the structures match libspirv.h; every pointer is live for its call, and each object is destroyed once.
    unsafe {
        spvParseTargetEnv(c"vulkan1.3".as_ptr(), &mut environment);
        let context = spvContextCreate(environment);
        let options = spvValidatorOptionsCreate();
        spvValidatorOptionsSetScalarBlockLayout(options, true);
        let status = spvValidateWithOptions(
            context,
            options,
            &Binary { words: words.as_ptr(), count: words.len() },
            &mut report,
        );
        let text = report.as_ref().map(|report| CStr::from_ptr(report.error).to_string_lossy().trim().to_owned());
        spvDiagnosticDestroy(report);
        spvValidatorOptionsDestroy(options);
        spvContextDestroy(context);
        if status == 0 { Ok(()) } else { Err(text.unwrap_or_else(|| format!("validator status {status}"))) }
    }
}
