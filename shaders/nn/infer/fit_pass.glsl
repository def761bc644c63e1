// A minimal shader that calls a fit, as a user's shader would through `fits`.

layout(push_constant) uniform Push { uvec2 size; float coordinates[5]; };

vec4 colour_at(vec2 centre) { return vec4(fit(2.0 * centre / vec2(size) - 1.0, coordinates[0] FURTHER_INPUTS), 1.0); }

#if DRAWS
layout(location = 0) in vec2 uv;
layout(location = 0) out vec4 colour;

void main() { colour = colour_at(gl_FragCoord.xy); }
#else
layout(local_size_x = BLOCK_X, local_size_y = BLOCK_Y) in;
layout(binding = 2, FORMAT) writeonly uniform image2D picture;

void main() {
    uvec2 pixel = gl_GlobalInvocationID.xy;
    if (any(greaterThanEqual(pixel, size))) return;
    imageStore(picture, ivec2(pixel), colour_at(vec2(pixel) + 0.5));
}
#endif
