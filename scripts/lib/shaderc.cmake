# A toolchain file that adjusts the build of the bundled shaderc.

# shaderc-sys replaces MSVC's release flags with some that do not optimise.
add_compile_options("$<$<CXX_COMPILER_ID:MSVC>:/O2;/DNDEBUG>")
# CMake would choose the shared C runtime, whatever Rust links.
if("$ENV{CARGO_CFG_TARGET_FEATURE}" MATCHES "crt-static")
    set(CMAKE_POLICY_DEFAULT_CMP0091 NEW)
    set(CMAKE_MSVC_RUNTIME_LIBRARY MultiThreaded)
endif()
# Once there is a toolchain file, the cmake crate no longer says that a build is for another system.
if("$ENV{TARGET}" STREQUAL "x86_64-pc-windows-gnu" AND NOT CMAKE_HOST_WIN32)
    set(CMAKE_SYSTEM_NAME Windows)
    set(CMAKE_C_COMPILER x86_64-w64-mingw32-gcc)
    set(CMAKE_CXX_COMPILER x86_64-w64-mingw32-g++)
    set(CMAKE_RC_COMPILER x86_64-w64-mingw32-windres)
    # That build is only for scripts/test-wine.
    add_compile_options(-Og)
endif()

# The rest only shortens the build.
set(SHADERC_SKIP_EXAMPLES ON CACHE BOOL "")
set(SHADERC_SKIP_COPYRIGHT_CHECK ON CACHE BOOL "")
if(CMAKE_VERSION VERSION_LESS 3.19)
    return()
endif()

function(shorten_spirv_tools)
    if(MSVC OR NOT TARGET SPIRV-Tools-opt)
        return()
    endif()
    # Most of the time goes into parsing the same headers.
    set(source ${CMAKE_SOURCE_DIR}/spirv-tools/source)
    target_precompile_headers(SPIRV-Tools-static PRIVATE ${source}/pch_source.h)
    target_precompile_headers(SPIRV-Tools-opt PRIVATE ${source}/opt/pch_source_opt.h)
    # The optimiser is half of the code, and runs only to check an export in HLSL.
    target_compile_options(SPIRV-Tools-opt PRIVATE -Og)
    # These are built and installed, but Pupil links none of them.
    set(empty ${CMAKE_BINARY_DIR}/empty.cpp)
    file(TOUCH ${empty})
    foreach(unused shared reduce lint link diff)
        set_property(TARGET SPIRV-Tools-${unused} PROPERTY SOURCES ${empty})
    endforeach()
endfunction()

cmake_language(DEFER DIRECTORY ${CMAKE_SOURCE_DIR} CALL shorten_spirv_tools)
