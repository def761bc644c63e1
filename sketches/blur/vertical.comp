#version 460
#include "taps.glsl"

void main() {
    int x = int(gl_GlobalInvocationID.x);
    if (x >= imageSize(result).x) return;
    for (int y = 0; y < imageSize(result).y; y++) imageStore(result, ivec2(x, y), blur(ivec2(x, y), ivec2(0, 1)));
}
