// A sampler1D is the first row of a flat texture.
vec2 pupil_1d_row(sampler2D row, float x) {
    return vec2(x, 0.5 / float(textureSize(row, 0).y));
}

vec4 pupil_1d_texture(sampler2D row, float x) { return texture(row, pupil_1d_row(row, x)); }
vec4 pupil_1d_texture(sampler2D row, float x, float bias) { return texture(row, pupil_1d_row(row, x), bias); }
vec4 pupil_1d_textureLod(sampler2D row, float x, float lod) { return textureLod(row, pupil_1d_row(row, x), lod); }
vec4 pupil_1d_texelFetch(sampler2D row, int x, int lod) { return texelFetch(row, ivec2(x, 0), lod); }
int pupil_1d_textureSize(sampler2D row, int lod) { return textureSize(row, lod).x; }
