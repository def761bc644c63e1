// A two-pass Gaussian blur in CUDA, which needs `--cuda` and an NVIDIA GPU. Try `set radius 20`, and `coverage`.
let radius = param("radius", 6, #{ min: 0, max: 40, integer: true });

let picture = target("picture", #{ size: [500, 281], format: "rgba32f" });
let across = target("across", #{ size: picture, format: "rgba32f" });
let blurred = target("blurred", #{ size: picture, format: "rgba32f" });

fn gaussian(radius) {
    let weights = [];
    for offset in -radius..=radius {
        weights.push(exp(-4.5 * offset * offset / (radius * radius + 1)));
    }
    let total = weights.reduce(|sum, weight| sum + weight, 0.0);
    weights.map(|weight| weight / total)
}

// Computed, and sent to the device, only when the radius changes.
let weights = buffer("weights", #{ data: |f| cached(gaussian, f.params.radius) });

draw(picture, #{ fragment: "lights.frag" });

// No geometry is stated: there is a thread for each pixel of the output.
dispatch(#{ shader: "blur.cu", entry: "horizontal", bind: #{ source: picture, result: across, weights: weights } });

// Each thread takes a whole column, so the grid counts groups of columns.
dispatch(#{
    shader: "blur.cu",
    entry: "vertical",
    block: [64],
    grid: [groups(blurred.width, 64)],
    bind: #{ source: across, result: blurred, weights: weights },
});
