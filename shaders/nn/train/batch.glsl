// The batch of an update, as the gradient kernels see it.

layout(binding = 3) readonly buffer NET_Pool { NET_Row NET_pool[]; };

NET_Row NET_fetch_row(NET_Draw draw, uint index) {
    uint slice = (draw.first_slice + index * draw.slice_step) % NET_run.slices;
    return NET_pool[slice * NET_run.slice_stride + NET_below(NET_hash(draw.key + index), NET_run.per_slice)];
}

// Past the end of the dispatch's part of the batch, the weight is zero. This waits for the row to arrive.
NET_Row NET_mask(NET_Row row, uint index) {
    if (index >= NET_run.end) row.weight = 0.0;
    return row;
}

NET_Row NET_pick(NET_Draw draw, uint index) { return NET_mask(NET_fetch_row(draw, index), index); }
