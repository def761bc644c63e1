// The squared errors on fixed rows from every slice: `count` for training, then as many held-out ones.

layout(binding = 2) readonly buffer NET_Pool { NET_Row NET_pool[]; };
// The weighted error, and the weight.
layout(binding = 3) writeonly buffer NET_Errors { vec2 NET_errors[]; };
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
    float squares = 0.0;
    for (int n = 0; n < OUTPUTS; n++) squares += (y[n] - row.outputs[n]) * (y[n] - row.outputs[n]);
    // Squaring the weight undoes all of the bias in sampling, so that the two losses can be compared.
    float weight = row.weight * row.weight;
    NET_errors[at.y * NET_job.extent.x + at.x] = weight > 0.0 ? vec2(weight * squares / OUTPUTS, weight) : vec2(0.0);
}
