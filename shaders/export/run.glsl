// Calls an export at each of a list of points. More threads than points repeat them, for timing.

layout(local_size_x = 64) in;
layout(binding = 0) readonly buffer pupil_Points { float pupil_points[]; };
layout(binding = 1) writeonly buffer pupil_Results { float pupil_results[]; };

void main() {
    uint pupil_index = gl_GlobalInvocationID.x % COUNT;
CALL
}
