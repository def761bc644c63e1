# A toolchain file that only shortens the build of shaderc, most of which goes into parsing the same headers.
if(CMAKE_VERSION VERSION_LESS 3.19)
    return()
endif()

function(shorten_spirv_tools)
    if(NOT TARGET SPIRV-Tools-opt)
        return()
    endif()
    set(source ${CMAKE_SOURCE_DIR}/spirv-tools/source)
    target_precompile_headers(SPIRV-Tools-static PRIVATE ${source}/pch_source.h)
    target_precompile_headers(SPIRV-Tools-opt PRIVATE ${source}/opt/pch_source_opt.h)
    # These are built and installed, but Pupil links none of them.
    set(empty ${CMAKE_BINARY_DIR}/empty.cpp)
    file(TOUCH ${empty})
    foreach(unused shared reduce lint link diff)
        set_property(TARGET SPIRV-Tools-${unused} PROPERTY SOURCES ${empty})
    endforeach()
endfunction()

cmake_language(DEFER DIRECTORY ${CMAKE_SOURCE_DIR} CALL shorten_spirv_tools)
