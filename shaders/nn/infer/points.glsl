// A list of `count` points, and their outputs.

layout(binding = 2) readonly buffer NET_Points { float NET_points[][INPUTS]; };
layout(binding = 3) writeonly buffer NET_Results { float NET_results[][OUTPUTS]; };
layout(push_constant) uniform NET_Push { ivec2 extent; int count; } NET_job;

void NET_read(ivec2 at, out float x[INPUTS]) { x = NET_points[min(at.y * NET_job.extent.x + at.x, NET_job.count - 1)]; }

void NET_write(ivec2 at, float y[OUTPUTS]) {
    int index = at.y * NET_job.extent.x + at.x;
    if (index < NET_job.count) NET_results[index] = y;
}
