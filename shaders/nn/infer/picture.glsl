// A picture: the first two inputs are a pixel's centre, and the first outputs its colour.
// An `extent` below the image's size gives a preview in its top left corner. A launch draws the rows from `top` on.

layout(binding = 2, FORMAT) writeonly uniform image2D NET_picture;
layout(push_constant) uniform NET_Push { ivec2 extent, size; int top; float others[14]; } NET_job;

void NET_read(ivec2 at, out float x[INPUTS]) {
    at.y += NET_job.top;
    // A preview takes the nearest pixel of the full picture, so that it can be compared with the teacher's.
    if (NET_job.extent != NET_job.size) at = (2 * at + 1) * NET_job.size / (2 * NET_job.extent);
    vec2 xy = vec2(2 * at + 1) / vec2(NET_job.size) - 1.0;
    for (int n = 0; n < INPUTS; n++) x[n] = n < 2 ? xy[n] : NET_job.others[max(n - 2, 0)];
}

void NET_write(ivec2 at, float y[OUTPUTS]) {
    vec4 colour = vec4(0.0, 0.0, 0.0, 1.0);
    for (int n = 0; n < min(OUTPUTS, 4); n++) colour[n] = y[n];
    at.y += NET_job.top;
    if (at.y < NET_job.extent.y) imageStore(NET_picture, at, colour);
}
