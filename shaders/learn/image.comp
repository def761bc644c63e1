// The network's picture. An `extent` below the image's size gives a preview in its top left corner.

// The pixels of one thread, one above another. A workgroup always has 8×8.
#ifndef COLUMN
#define COLUMN 1
#endif

layout(local_size_x = 8, local_size_y = 8 / COLUMN) in;
layout(binding = 2, OUTPUT_FORMAT) writeonly uniform image2D picture;
layout(push_constant) uniform Image { vec4 inputs; ivec2 extent; float parameter; };

// A preview takes the nearest pixel of the full picture, so that it can be compared with the teacher's.
vec3 point_at(ivec2 at) {
    ivec2 size = imageSize(picture);
    return vec3(pixel_centre((2 * at + 1) * size / (2 * extent), size), parameter);
}

void main() {
    ivec2 top = ivec2(gl_GlobalInvocationID.xy) * ivec2(1, COLUMN);
    if (any(greaterThanEqual(top, extent))) return;
#if COLUMN == 1
    imageStore(picture, top, vec4(NET_infer(point_at(top), inputs), 1.0));
#else
    mat4x3 points;
    for (int n = 0; n < COLUMN; n++) points[n] = point_at(top + ivec2(0, n));
    mat4x3 colours = NET_infer_column(points, inputs);
    for (int n = 0; n < COLUMN; n++) {
        if (top.y + n < extent.y) imageStore(picture, top + ivec2(0, n), vec4(colours[n], 1.0));
    }
#endif
}
