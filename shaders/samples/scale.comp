// Fills one slice of the pool from rows in the teacher's units: a row for each thread.

layout(local_size_x = 64) in;
layout(binding = 0) readonly buffer Rows { NET_Row rows[]; };
layout(binding = 1) writeonly buffer Pool { NET_Row pool[]; };
// `RowCounts` in `src/samples/rows.rs`.
layout(binding = 2) buffer Counts { uint usable, not_finite, far_inputs, far_outputs; };
layout(binding = 3) readonly buffer Scaling { vec4 input_axes[16], output_axes[16]; };
layout(push_constant) uniform Fill { uint first, count; };

void main() {
    uint index = gl_GlobalInvocationID.x;
    if (index >= count) return;
    NET_Row row = rows[index];
    bool is_finite = NET_finite(row.weight);
    float largest_input = 0.0, largest_output = 0.0;
    for (int n = 0; n < INPUTS; n++) {
        is_finite = is_finite && NET_finite(row.inputs[n]);
        row.inputs[n] = NET_to_network(input_axes[n], row.inputs[n]);
        largest_input = max(largest_input, abs(row.inputs[n]));
    }
    for (int n = 0; n < OUTPUTS; n++) {
        is_finite = is_finite && NET_finite(row.outputs[n]);
        row.outputs[n] = NET_to_network(output_axes[n], row.outputs[n]);
        largest_output = max(largest_output, abs(row.outputs[n]));
    }
    // A sample of the rows is enough for the warnings, and spares the atomics.
    if (index % 16u == 0u && row.weight != 0.0) {
        if (is_finite) atomicAdd(usable, 1u);
        else atomicAdd(not_finite, 1u);
        if (is_finite && largest_input > 1.25) atomicAdd(far_inputs, 1u);
        if (is_finite && largest_output > 100.0) atomicAdd(far_outputs, 1u);
    }
    // The kernels compute on rows of no weight too, so those must hold harmless numbers.
    if (!is_finite || row.weight == 0.0 || max(largest_input, largest_output) > 1e30) {
        for (int n = 0; n < INPUTS; n++) row.inputs[n] = 0.0;
        for (int n = 0; n < OUTPUTS; n++) row.outputs[n] = 0.0;
        row.weight = 0.0;
    }
    pool[first + index] = row;
}
