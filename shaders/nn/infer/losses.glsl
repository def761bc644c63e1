// The squared errors on fixed rows from every slice: `count` for training, then as many held-out ones.

layout(binding = 2) readonly buffer NET_Pool { NET_Row NET_pool[]; };
// `RowError` in `src/nn/losses.rs`.
struct NET_RowError { float relative, scale, weight; };
layout(binding = 3) writeonly buffer NET_Errors { NET_RowError NET_errors[]; };
layout(binding = 4) readonly buffer NET_Scaling { vec4 NET_input_axes[16], NET_output_axes[16]; };
layout(push_constant) uniform NET_Push { ivec2 extent; uint count, filled, per_slice, held_out; } NET_job;

uint NET_row_at(ivec2 at) {
    uint index = at.y * NET_job.extent.x + at.x;
    uint nth = index % NET_job.count / NET_job.filled;
    uint entry = index < NET_job.count ? NET_below(NET_hash(nth), NET_job.per_slice) : NET_job.per_slice + nth;
    return index % NET_job.count % NET_job.filled * (NET_job.per_slice + NET_job.held_out) + entry;
}

void NET_read(ivec2 at, out float x[INPUTS]) { x = NET_pool[NET_row_at(at)].inputs; }

void NET_write(ivec2 at, float y[OUTPUTS]) {
    NET_Row row = NET_pool[NET_row_at(at)];
    for (int n = 0; n < OUTPUTS; n++) {
        y[n] = NET_to_teacher(NET_output_axes[n], y[n]);
        row.outputs[n] = NET_to_teacher(NET_output_axes[n], row.outputs[n]);
    }
    float largest = 0.0;
    for (int n = 0; n < OUTPUTS; n++) largest = max(largest, abs(row.outputs[n]));
    float scale = largest + max(abs(NET_to_teacher(NET_output_axes[0], 0.1)), 1e-20);
    float squares = 0.0;
    for (int n = 0; n < OUTPUTS; n++) {
        float error = (y[n] - row.outputs[n]) / scale;
        squares += error * error;
    }
    NET_errors[at.y * NET_job.extent.x + at.x] = NET_RowError(squares / OUTPUTS, scale, row.weight);
}
