//! The vertex shader of an `#iVertex` line, which is written for WebGL 2.

use super::preprocess::without_directives;
use crate::plan::SHADERTOY_UNIFORMS;
use crate::shader::Glsl;
use crate::shader::glsl::split_version;

/// It is run for the four corners of a quad, as two triangles.
const CORNERS: &str =
    "#define gl_VertexID int[](0, 2, 1, 2, 3, 1)[gl_VertexIndex]\n#define gl_InstanceID gl_InstanceIndex\n";
/// OpenGL's clip space has y up, and z from −1.
const TO_VULKAN: &str = "gl_Position.y = -gl_Position.y; gl_Position.z = 0.5 * (gl_Position.z + gl_Position.w);";

pub fn adapt_webgl_vertex(glsl: &mut Glsl) {
    let text = &glsl.source.text;
    let is_declared =
        |name: &str| text.lines().any(|line| line.trim_start().starts_with("uniform") && line.contains(name));
    let named = SHADERTOY_UNIFORMS.iter().filter(|(name, _)| text.contains(name) && !is_declared(name));
    let members: String = named.map(|(_, member)| format!("{member}; ")).collect();
    glsl.preamble += CORNERS;
    if !members.is_empty() {
        glsl.preamble += &format!("uniform pupil_VertexUniforms {{ {members}}};\n");
    }
    glsl.filter = Some(|text| without_directives(&split_version(text).1));
    glsl.after_main(TO_VULKAN);
}
