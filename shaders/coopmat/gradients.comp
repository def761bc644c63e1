// The `coopmat` back end's gradients: forward and backward within each subgroup, one workgroup barrier, then the weight
// gradients as matrix products over the tile. Each tile has its own f32 sums, so the result does not depend on timing.

layout(binding = 5) buffer Sums { vec4 sums[]; };
layout(binding = 6) buffer GridSums { int grid_sums[]; };

// The deltas of layer `n`'s inputs, from those of its outputs.
void NET_backward(uint n) {
    NET_Layer layer = NET_LAYERS[n];
    uint below = n > 0u ? NET_LAYERS[max(n, 1u) - 1u].deltas : FEATURE_DELTAS;
    NET_meet(gl_ScopeSubgroup);
    for (uint unit = 0u; unit < layer.inputs; unit += SHAPE_N) {
        Product product = Product(0.0);
        for (uint k = 0u; k < layer.outputs; k += SHAPE_K) {
            Left deltas;
            Right weights;
            coopMatLoad(deltas, NET_tile, NET_at(FIRST_ROW, layer.deltas + k), ROW_QUADS, BY_ROWS);
            coopMatLoad(weights, halves, (layer.matrix + k * layer.inputs + unit) / 4u, layer.inputs / 4u, BY_ROWS);
            product = coopMatMulAdd(deltas, weights, product);
        }
        NET_lay_out(product);
        for (uint quad = LANE; quad < PRODUCT_QUADS; quad += LANES) {
            uint at = NET_at(FIRST_ROW + 4u * quad / SHAPE_N, below + unit + 4u * quad % SHAPE_N);
            vec4 slope = n > 0u ? vec4(NET_tile[at]) : vec4(1.0);
            NET_tile[at] = f16vec4(saturated(slope * NET_products[gl_SubgroupID * PRODUCT_QUADS + quad]));
        }
    }
}

// A batch of more tiles than there are groups takes several dispatches, and the later ones add to the sums.
void NET_gather(NET_Layer layer) {
    uint own = gl_WorkGroupID.x * HALVES + layer.matrix, across = layer.inputs / SHAPE_N;
    for (uint block = gl_SubgroupID; block < layer.outputs / SHAPE_M * across; block += SUBGROUPS) {
        uint unit = block / across * SHAPE_M, source = block % across * SHAPE_N;
        uint at = (own + unit * layer.inputs + source) / 4u;
        Product product = Product(0.0);
        if (update.first_entry > 0u) coopMatLoad(product, sums, at, layer.inputs / 4u, BY_ROWS);
        for (uint row = 0u; row < TILE; row += SHAPE_K) {
            Left deltas;
            Right inputs;
            coopMatLoad(deltas, NET_tile, NET_at(row, layer.deltas + unit), ROW_QUADS, BY_COLUMNS);
            coopMatLoad(inputs, NET_tile, NET_at(row, layer.from + source), ROW_QUADS, BY_ROWS);
            product = coopMatMulAdd(deltas, inputs, product);
        }
        coopMatStore(product, sums, at, layer.inputs / 4u, BY_ROWS);
    }
    for (uint unit = 4u * gl_LocalInvocationIndex; unit < layer.outputs; unit += 4u * SUBGROUPS * LANES) {
        uint at = (own + layer.outputs * layer.inputs + unit) / 4u;
        vec4 sum = update.first_entry > 0u ? sums[at] : vec4(0.0);
        for (uint row = 0u; row < TILE; row++) sum += vec4(NET_tile[NET_at(row, layer.deltas + unit)]);
        sums[at] = sum;
    }
}

#if LEVEL_COUNT > 0
// `feature` is the first of the two that the level gives.
struct NET_Level { uvec4 shape; bool hashed; uint feature; };
const NET_Level NET_LEVELS[LEVEL_COUNT] = NET_Level[](LEVELS);

// In fixed point, because integer sums do not depend on their order.
void NET_scatter(vec3 point, NET_Level level, uint row) {
    uvec2 column = FEATURE_DELTAS + level.feature + uvec2(0u, 1u);
    vec2 delta = vec2(NET_tile[NET_at(row, column.x)][column.x % 4u], NET_tile[NET_at(row, column.y)][column.y % 4u]);
    if (delta == vec2(0.0) || !all(finite(delta.xyxy))) return;
    delta = clamp(delta / DELTA_SCALE, -GRID_CLAMP, GRID_CLAMP) * GRID_SCALE;
    for (int corner = 0; corner < NET_corners(level.shape); corner++) {
        uint entry;
        ivec2 part = ivec2(round(delta * NET_corner(point, level.shape, level.hashed, corner, entry)));
        [[unroll]] for (uint n = 0u; n < 2u; n++) atomicAdd(grid_sums[2u * entry + n], part[n]);
    }
}
#endif

void main() {
    uint row = FIRST_ROW + LANE;
    NET_Entry entry = NET_pick(update.first_entry + gl_WorkGroupID.x * TILE + row);
    if (LANE < ROWS) NET_enter(entry.point, entry.inputs);
    NET_forward();
    if (LANE < ROWS) {
        NET_Layer last = NET_LAYERS[DEPTH - 1u];
        NET_tile[NET_at(row, last.deltas)] = NET_first_delta(entry, NET_colours[row].rgb);
        for (uint unit = 4u; unit < last.outputs; unit += 4u) NET_tile[NET_at(row, last.deltas + unit)] = f16vec4(0.0);
    }
    EACH_LAYER for (uint n = DEPTH; n > (LEVEL_COUNT > 0 ? 0u : 1u); n--) NET_backward(n - 1u);
    NET_meet(gl_ScopeWorkgroup);
    EACH_LAYER for (uint n = 0u; n < DEPTH; n++) NET_gather(NET_LAYERS[n]);
#if LEVEL_COUNT > 0
    if (LANE < ROWS) {
        EACH_LAYER for (uint n = 0u; n < LEVEL_COUNT; n++) NET_scatter(entry.point, NET_LEVELS[n], row);
    }
#endif
}
