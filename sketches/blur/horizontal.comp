#version 460
#include "taps.glsl"

void main() {
    ivec2 pixel = ivec2(gl_GlobalInvocationID.xy);
    // The grid is rounded up, so the last groups reach past the edge.
    if (any(greaterThanEqual(pixel, imageSize(result)))) return;
    imageStore(result, pixel, blur(pixel, ivec2(1, 0)));
}
