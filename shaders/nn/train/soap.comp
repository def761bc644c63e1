// The layers' step under SOAP, in three kernels; `src/nn/soap.rs` has the layout. `step.comp` has left the gradient
// and the first moments. A workgroup takes one row of one layer, or in `REFRESH` one basis, with a thread for each column.

layout(local_size_x = THREADS) in;
layout(binding = 1) buffer NET_Weights { float NET_weights[]; };
layout(binding = 8) readonly buffer NET_Places { ivec4 NET_places[]; };
layout(binding = 10) buffer NET_History { float NET_history[]; };

#define FIRST(at) NET_history[at]
#define SECOND(at) NET_history[4 * QUADS + (at)]
#define AVERAGE(at) NET_history[8 * QUADS + (at)]
#define STATE(at) NET_history[12 * QUADS + (at)]
#define GRADIENT(at) STATE(at)
#define HALF_TURNED(at) STATE(4 * DENSE_QUADS + (at))

struct NET_Side { int at, size; };
struct NET_Layer { int matrix, stride, bias; NET_Side left, right; };

shared float NET_line[3][THREADS];

int NET_index(NET_Layer layer, int row, int column) {
    return column + 1 < layer.right.size ? layer.matrix + row * layer.stride + column : layer.bias + row;
}

float NET_basis(NET_Side side, int row, int column) {
    return STATE(side.at + (side.size + row) * side.size + column) + float(row == column);
}

// Adam in the eigenbases. The step is turned back on the right only, since the left needs all rows.
void NET_rotate(NET_Layer layer) {
    int row = int(gl_WorkGroupID.x), column = int(gl_LocalInvocationIndex);
    if (row >= layer.left.size) return;
    bool is_active = column < layer.right.size;
    column = min(column, layer.right.size - 1);
    vec2 sums = vec2(0.0);
    for (int k = 0; k < layer.left.size; k++) {
        int at = NET_index(layer, k, column);
        sums += NET_basis(layer.left, k, row) * vec2(GRADIENT(at), FIRST(at));
    }
    NET_line[0][gl_LocalInvocationIndex] = sums.x;
    NET_line[1][gl_LocalInvocationIndex] = sums.y;
    barrier();
    sums = vec2(0.0);
    for (int k = 0; k < layer.right.size; k++) sums += vec2(NET_line[0][k], NET_line[1][k]) * NET_basis(layer.right, k, column);
    int own = NET_index(layer, row, column);
    if (is_active) {
        vec2 corrections = NET_update(NET_run.index).corrections;
        float second = mix(sums.x * sums.x, SECOND(own), NET_run.betas[1]);
        SECOND(own) = second;
        NET_line[2][column] = corrections.x * sums.y / (sqrt(corrections.y * second) + EPSILON);
    }
    barrier();
    float sum = 0.0;
    for (int k = 0; k < layer.right.size; k++) sum += NET_line[2][k] * NET_basis(layer.right, column, k);
    if (is_active) HALF_TURNED(own) = sum;
}

void NET_add_to_mean(NET_Side side, int row, int column, float value) {
    int at = side.at + row * side.size + column;
    STATE(at) = mix(value, STATE(at), DECAY);
}

void NET_apply(NET_Layer layer) {
    int row = int(gl_WorkGroupID.x), column = int(gl_LocalInvocationIndex);
    if (row < layer.left.size && column < layer.right.size) {
        float sum = 0.0;
        for (int k = 0; k < layer.left.size; k++) sum += NET_basis(layer.left, row, k) * HALF_TURNED(NET_index(layer, k, column));
        NET_Update update = NET_update(NET_run.index);
        int own = NET_index(layer, row, column);
        float weight = NET_weights[own] - update.rate * sum;
        NET_weights[own] = weight;
        AVERAGE(own) += update.averaging * (weight - AVERAGE(own));
        NET_put(NET_places[own].xy, weight);
    }
    if (max(row, column) < layer.left.size) {
        float sum = 0.0;
        for (int k = 0; k < layer.right.size; k++) sum += GRADIENT(NET_index(layer, row, k)) * GRADIENT(NET_index(layer, column, k));
        NET_add_to_mean(layer.left, row, column, sum);
    }
    if (max(row, column) < layer.right.size) {
        float sum = 0.0;
        for (int k = 0; k < layer.left.size; k++) sum += GRADIENT(NET_index(layer, k, row)) * GRADIENT(NET_index(layer, k, column));
        NET_add_to_mean(layer.right, row, column, sum);
    }
}

// One step of orthogonal iteration. Each thread keeps a vector, padded with zeros so that every loop has one length.
void NET_refresh(NET_Side side) {
    int column = min(int(gl_LocalInvocationIndex), side.size - 1);
    float trace = 0.0;
    for (int k = 0; k < side.size; k++) trace += STATE(side.at + k * side.size + k);
    float scale = 1.0 / max(trace, 1e-30);
    float own[WIDEST];
    EACH(k, WIDEST) own[k] = k < side.size ? SHIFT * NET_basis(side, k, column) : 0.0;
    int thread = int(gl_LocalInvocationIndex);
    for (int m = 0; m < side.size; m++) {
        NET_line[m & 1][thread] = thread < side.size ? scale * STATE(side.at + m * side.size + thread) : 0.0;
        float factor = NET_basis(side, m, column);
        barrier();
        EACH(k, WIDEST) own[k] += factor * NET_line[m & 1][k];
    }
    barrier();
    // Gram–Schmidt runs twice, since the eigenvalues span more digits than one round keeps.
    for (int turn = 0; turn < 2 * side.size; turn++) {
        int pivot = turn % side.size;
        if (thread == pivot) {
            float squares = 0.0;
            EACH(k, WIDEST) squares += own[k] * own[k];
            float factor = inversesqrt(max(squares, 1e-36));
            EACH(k, WIDEST) NET_line[turn & 1][k] = own[k] *= factor;
        }
        barrier();
        float overlap = 0.0;
        EACH(k, WIDEST) overlap += own[k] * NET_line[turn & 1][k];
        if (thread <= pivot) overlap = 0.0;
        EACH(k, WIDEST) own[k] -= overlap * NET_line[turn & 1][k];
    }
    if (thread >= side.size) return;
    EACH(k, WIDEST) if (k < side.size) STATE(side.at + (side.size + k) * side.size + column) = own[k] - float(k == column);
}

void main() {
    const NET_Layer layers[] = NET_Layer[](LAYERS);
#if STAGE == 2
    NET_Layer layer = layers[gl_WorkGroupID.y];
    NET_refresh(gl_WorkGroupID.x == 0u ? layer.left : layer.right);
#else
    // With a copy for each layer, a GPU's compiler knows the loops' lengths and overlaps their loads.
    EACH(n, LAYER_COUNT) if (gl_WorkGroupID.y == n) { if (STAGE == 0) NET_rotate(layers[n]); else NET_apply(layers[n]); }
#endif
}
