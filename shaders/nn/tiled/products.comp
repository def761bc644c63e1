// The gradients of a network too wide to keep them in registers beside its activations. A workgroup takes one layer
// and a share of the batch, from the inputs and deltas that `train.comp` has spilled side by side.

layout(binding = 5) readonly buffer NET_Spills { uvec4 NET_spills[]; };

// This thread's `n`th chunk of the rows from `first_row` on.
uvec4 NET_fetch(uint first_row, uint n, uint chunks, uint at) {
    uint row = (n * THREADS + THREAD) / chunks, chunk = (n * THREADS + THREAD) % chunks;
    if (row >= ROWS || first_row + row >= NET_run.end - NET_run.first) return uvec4(0u);
    return NET_spills[(first_row + row) * SPILL_STRIDE + at + chunk];
}

void NET_place(uint n, uint inputs, uint outputs, uvec4 value) {
    uint row = (n * THREADS + THREAD) / (inputs + outputs), chunk = (n * THREADS + THREAD) % (inputs + outputs);
    if (row < ROWS) NET_shared[row * STRIDE + (chunk < inputs ? VALUES_AT + chunk : DELTAS_AT + chunk - inputs)] = value;
}

void main() {
    uint base = gl_WorkGroupID.x * PARTIAL_CHUNKS;
    bool adds = ADDS_TO_PARTIALS;
    NET_stage_identity();
    LAYER_PRODUCTS
}
