//! CUDA kernels as passes. `checking` needs only NVRTC, and the other two a card.

mod checking;
mod failing;
mod running;

use crate::support::*;

/// The kernels that are also compiled ahead of time. Each writes every element's own index.
const INDICES: &str = r#"
extern "C" __global__ void line(unsigned* out, int out_len) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i < out_len) out[i] = i;
}
__global__ void plane(cudaSurfaceObject_t out, int width, int height) {
    int x = blockIdx.x * blockDim.x + threadIdx.x;
    int y = blockIdx.y * blockDim.y + threadIdx.y;
    if (x < width && y < height) surf2Dwrite(unsigned(y * width + x), out, 4 * x, y);
}
"#;

const COMPILED: [&str; 5] = ["k.ptx", "k.cubin", "k.fatbin", "k-lz4.fatbin", "k-bare.fatbin"];

/// A sketch with `source` as `k.cu`.
fn with_kernel(script: &str, source: &str) -> Folder {
    Folder::sketch(script, &[("k.cu", source)])
}

/// A sketch with `source` as `k.cu` and as each of `COMPILED`. It has no script yet.
fn with_compiled(source: &str) -> Folder {
    let folder = with_kernel("", source);
    let runner = project("tests/runners/cuda_files.py");
    folder.python(&[runner.to_str().unwrap(), "s/k.cu", cuda_architecture().unwrap_or("90")]);
    folder
}

/// A kernel `k` for a target of rgba32f, with `x` and `y` inside it. It stores `colour`, after `statements`.
fn painter(parameters: &str, statements: &str, colour: &str) -> String {
    format!(
        "__global__ void k(cudaSurfaceObject_t out, int width, int height{parameters}) {{
    int x = blockIdx.x * blockDim.x + threadIdx.x;
    int y = blockIdx.y * blockDim.y + threadIdx.y;
    if (x >= width || y >= height) return;
    {statements}
    surf2Dwrite<float4>({colour}, out, 16 * x, y);
}}
"
    )
}
