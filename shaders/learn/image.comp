// The network's picture. An `extent` below the image's size gives a preview in its top left corner.

layout(local_size_x = 8, local_size_y = 8) in;
layout(binding = 2, OUTPUT_FORMAT) writeonly uniform image2D picture;
layout(push_constant) uniform Image { vec4 inputs; ivec2 extent; float parameter; };

void main() {
    ivec2 at = ivec2(gl_GlobalInvocationID.xy), size = imageSize(picture);
    if (any(greaterThanEqual(at, extent))) return;
    // A preview takes the nearest pixel of the full picture, so that it can be compared with the teacher's.
    ivec2 pixel = (2 * at + 1) * size / (2 * extent);
    imageStore(picture, at, vec4(NET_infer(vec3(pixel_centre(pixel, size), parameter), inputs), 1.0));
}
