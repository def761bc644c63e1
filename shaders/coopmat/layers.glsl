// The layers on cooperative matrices. A workgroup's tile has a row of halves for each sample, with a stretch of columns
// for each layer. A subgroup takes its own rows through the network, so the layers need no workgroup barrier.
// Only f16 inputs with f32 sums are used, which every device with the extension offers.
#extension GL_KHR_cooperative_matrix : require
#extension GL_KHR_memory_scope_semantics : require
#extension GL_KHR_shader_subgroup_basic : require

#define Left coopmat<float16_t, gl_ScopeSubgroup, SHAPE_M, SHAPE_K, gl_MatrixUseA>
#define Right coopmat<float16_t, gl_ScopeSubgroup, SHAPE_K, SHAPE_N, gl_MatrixUseB>
#define Product coopmat<float, gl_ScopeSubgroup, SHAPE_M, SHAPE_N, gl_MatrixUseAccumulator>
#define BY_ROWS gl_CooperativeMatrixLayoutRowMajor
#define BY_COLUMNS gl_CooperativeMatrixLayoutColumnMajor
#define TILE (SUBGROUPS * ROWS)
#define LANE gl_SubgroupInvocationID
#define FIRST_ROW (gl_SubgroupID * ROWS)
#define PRODUCT_QUADS (SHAPE_M * SHAPE_N / 4u)

// `matrix` counts halves, and the biases follow it. The rest are columns of the tile: the layer's inputs, its
// outputs, and the slopes of its outputs, which become their deltas.
struct NET_Layer { uint inputs, outputs, matrix, from, to, deltas; };
const NET_Layer NET_LAYERS[DEPTH] = NET_Layer[](LAYERS);

layout(local_size_x = SUBGROUPS * LANES) in;
layout(binding = 2) readonly buffer Halves { f16vec4 halves[]; };

#if SPILLS
// Too wide for shared memory.
layout(binding = 7) workgroupcoherent buffer Tiles { f16vec4 NET_tile[]; };
#define NET_at(row, column) ((gl_WorkGroupID.x * TILE + (row)) * ROW_QUADS + (column) / 4u)
#define NET_STORAGE (gl_StorageSemanticsShared | gl_StorageSemanticsBuffer)
#else
shared f16vec4 NET_tile[TILE * ROW_QUADS];
#define NET_at(row, column) ((row) * ROW_QUADS + (column) / 4u)
#define NET_STORAGE gl_StorageSemanticsShared
#endif
#define NET_meet(scope) controlBarrier(scope, scope, NET_STORAGE, gl_SemanticsAcquireRelease)

// Which lane holds which element of a product is the driver's secret, so each passes through here.
shared vec4 NET_products[SUBGROUPS * PRODUCT_QUADS];
shared vec4 NET_colours[TILE];

void NET_lay_out(Product product) {
    NET_meet(gl_ScopeSubgroup);
    coopMatStore(product, NET_products, gl_SubgroupID * PRODUCT_QUADS, SHAPE_N / 4u, BY_ROWS);
    NET_meet(gl_ScopeSubgroup);
}

// Puts a sample's features in this lane's row.
void NET_enter(vec3 point, vec4 inputs) {
    vec4 features[FEATURE_QUADS];
    NET_encode(point, inputs, features);
    [[unroll]] for (uint quad = 0u; quad < FEATURE_QUADS; quad++) {
        NET_tile[NET_at(FIRST_ROW + LANE, 4u * quad)] = f16vec4(features[quad]);
    }
}

// One block of a layer's outputs, with its corner at `row` and `unit`.
void NET_forward_block(NET_Layer layer, bool last, uint row, uint unit) {
    Product product = Product(0.0);
    for (uint k = 0u; k < layer.inputs; k += SHAPE_K) {
        Left inputs;
        Right weights;
        coopMatLoad(inputs, NET_tile, NET_at(row, layer.from + k), ROW_QUADS, BY_ROWS);
        coopMatLoad(weights, halves, (layer.matrix + unit * layer.inputs + k) / 4u, layer.inputs / 4u, BY_COLUMNS);
        product = coopMatMulAdd(inputs, weights, product);
    }
    NET_lay_out(product);
    for (uint quad = LANE; quad < PRODUCT_QUADS; quad += LANES) {
        uint r = row + 4u * quad / SHAPE_N, u = unit + 4u * quad % SHAPE_N;
        vec4 z = NET_products[gl_SubgroupID * PRODUCT_QUADS + quad]
               + vec4(halves[(layer.matrix + layer.outputs * layer.inputs + u) / 4u]);
        if (!last) {
            NET_tile[NET_at(r, layer.to + u)] = f16vec4(NET_activate(z));
#if TRAINS
            NET_tile[NET_at(r, layer.deltas + u)] = f16vec4(NET_slope(z));
#endif
        } else if (u == 0u) {
            NET_colours[r] = z;
        }
    }
}

// From the features of the subgroup's rows to their `NET_colours`.
void NET_forward() {
    EACH_LAYER for (uint n = 0u; n < DEPTH; n++) {
        bool last = n + 1u == DEPTH;
        NET_meet(gl_ScopeSubgroup);
        for (uint row = 0u; row < ROWS; row += SHAPE_M) {
            for (uint unit = 0u; unit < (last ? SHAPE_N : NET_LAYERS[n].outputs); unit += SHAPE_N) {
                NET_forward_block(NET_LAYERS[n], last, FIRST_ROW + row, unit);
            }
        }
    }
    NET_meet(gl_ScopeSubgroup);
}
