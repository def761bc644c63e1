// The picture that an inference kernel fills. An `extent` below its size gives a preview in the top left corner.

layout(binding = 3, OUTPUT_FORMAT) writeonly uniform image2D picture;
layout(push_constant) uniform View { vec4 inputs; ivec2 extent; float parameter; } view;

// A preview shows the nearest pixel of the full picture.
vec3 point_at(ivec2 at) {
    ivec2 size = imageSize(picture);
    return vec3(pixel_centre((2 * at + 1) * size / (2 * view.extent), size), view.parameter);
}

// Threads outside the picture take part in the products all the same, and drop their colour here.
void put(ivec2 at, vec3 colour) {
    if (all(lessThan(at, view.extent))) imageStore(picture, at, vec4(colour, 1.0));
}
