// The `coopvec` back end's picture. A workgroup takes a run of pixels in one row.

layout(local_size_x = TILE) in;

void main() {
    ivec2 at = ivec2(gl_GlobalInvocationID.xy);
    ENTER(a0, FEATURES, point_at(at), view.inputs)
    FORWARD
    put(at, vec3(COLOUR[0], COLOUR[1], COLOUR[2]));
}
