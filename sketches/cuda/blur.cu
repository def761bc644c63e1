// Parameters are filled by name. `weights_len`, `width` and `height` are built in.

// The weighted sum of the pixels along `direction`, repeating those at the edge. A surface's x counts bytes.
__device__ float4 blur(cudaSurfaceObject_t source, const float* weights, int taps, int x, int y, int2 direction) {
    float4 sum = {};
    for (int tap = 0; tap < taps; tap++) {
        int step = tap - taps / 2;
        int byte = (x + step * direction.x) * (int)sizeof(float4);
        float4 pixel = surf2Dread<float4>(source, byte, y + step * direction.y, cudaBoundaryModeClamp);
        sum.x += weights[tap] * pixel.x;
        sum.y += weights[tap] * pixel.y;
        sum.z += weights[tap] * pixel.z;
        sum.w += weights[tap] * pixel.w;
    }
    return sum;
}

__global__ void horizontal(cudaSurfaceObject_t source, cudaSurfaceObject_t result,
                           const float* weights, int weights_len, int width, int height) {
    int x = blockIdx.x * blockDim.x + threadIdx.x;
    int y = blockIdx.y * blockDim.y + threadIdx.y;
    // The grid is rounded up, so the last blocks reach past the edge.
    if (x >= width || y >= height) return;
    surf2Dwrite(blur(source, weights, weights_len, x, y, {1, 0}), result, x * sizeof(float4), y);
}

__global__ void vertical(cudaSurfaceObject_t source, cudaSurfaceObject_t result,
                         const float* weights, int weights_len, int width, int height) {
    int x = blockIdx.x * blockDim.x + threadIdx.x;
    if (x >= width) return;
    for (int y = 0; y < height; y++) {
        surf2Dwrite(blur(source, weights, weights_len, x, y, {0, 1}), result, x * sizeof(float4), y);
    }
}
