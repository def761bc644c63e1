"""Runs exported WGSL in wgpu, and exported HLSL there too, once slangc has compiled it."""

import os
import subprocess
from pathlib import Path
from typing import Any

import numpy as np
import wgpu
from jobs import Job, read_jobs
from PIL import Image

WGSL = """
@group(0) @binding(0) var<storage, read_write> test_data: array<f32>;
@compute @workgroup_size(1)
fn main(@builtin(global_invocation_id) thread: vec3u) {
    var test_x: array<f32, 16>;
    var test_y: array<f32, 16>;
    for (var n = 0u; n < 16u; n++) { test_x[n] = test_data[16u * thread.x + n]; }
    CALL
    for (var n = 0u; n < 16u; n++) { test_data[16u * thread.x + n] = test_y[n]; }
}"""
HLSL = """
RWStructuredBuffer<float> test_data : register(u0, space0);
[numthreads(1, 1, 1)]
void main(uint3 thread : SV_DispatchThreadID) {
    float test_x[16], test_y[16];
    for (uint n = 0; n < 16; n++) test_y[n] = test_x[n] = test_data[16 * thread.x + n];
    CALL
    for (uint m = 0; m < 16; m++) test_data[16 * thread.x + m] = test_y[m];
}"""


def shader(job: Job) -> str:
    if job.paths[0].suffix == ".wgsl":
        return job.code + WGSL.replace("CALL", job.call()[0])
    Path("test.hlsl").write_text(job.code + HLSL.replace("CALL", job.call()[0]), encoding="ascii")
    # Not SPIR-V, whose loops from slangc wgpu reads wrongly.
    flags = ["-lang", "hlsl", "-target", "wgsl", "-stage", "compute", "-entry", "main"]
    shifts = [word for kind in "tsu" for word in (f"-fvk-{kind}-shift", "0", "all")]
    subprocess.run(
        [os.environ.get("PUPIL_SLANGC", "slangc"), *flags, *shifts, "test.hlsl", "-o", "test.wgsl"], check=True
    )
    return Path("test.wgsl").read_text(encoding="ascii")


def texture(device: Any, path: Path, flipped: bool) -> Any:
    texels = np.ascontiguousarray(np.array(Image.open(path))[:: -1 if flipped else 1])
    size = (texels.shape[1], texels.shape[0], 1)
    made = device.create_texture(size=size, format="rgba8unorm", usage="TEXTURE_BINDING|COPY_DST")
    device.queue.write_texture({"texture": made}, texels, {"bytes_per_row": texels.strides[0]}, size)
    return made.create_view()


def run(device: Any, job: Job) -> np.ndarray:
    """The textures are in group 1, each with its sampler after it."""
    rows = np.zeros((len(job.points), 16), np.float32)
    rows[:, : job.points.shape[1]] = job.points
    data = device.create_buffer_with_data(data=rows, usage="STORAGE|COPY_SRC")
    groups: list[list[tuple[dict[str, Any], Any]]] = [[({"buffer": {"type": "storage"}}, {"buffer": data})], []]
    for path in job.textures:
        groups[1].append(({"texture": {"sample_type": "float"}}, texture(device, path, job.flipped)))
        linear = device.create_sampler(min_filter="linear", mag_filter="linear")
        groups[1].append(({"sampler": {"type": "filtering"}}, linear))
    layouts = [
        device.create_bind_group_layout(
            entries=[{"binding": n, "visibility": "COMPUTE", **kind} for n, (kind, _) in enumerate(group)]
        )
        for group in groups
    ]
    pipeline = device.create_compute_pipeline(
        layout=device.create_pipeline_layout(bind_group_layouts=layouts),
        compute={"module": device.create_shader_module(code=shader(job)), "entry_point": "main"},
    )
    encoder = device.create_command_encoder()
    compute = encoder.begin_compute_pass()
    compute.set_pipeline(pipeline)
    for number, (layout, group) in enumerate(zip(layouts, groups, strict=True)):
        entries = [{"binding": n, "resource": resource} for n, (_, resource) in enumerate(group)]
        compute.set_bind_group(number, device.create_bind_group(layout=layout, entries=entries))
    compute.dispatch_workgroups(len(rows))
    compute.end()
    device.queue.submit([encoder.finish()])
    return np.frombuffer(device.queue.read_buffer(data), np.float32).reshape(rows.shape)[:, : job.call()[1]]


def main() -> None:
    device = wgpu.gpu.request_adapter_sync().request_device_sync()
    for job in read_jobs():
        job.save(run(device, job))


if __name__ == "__main__":
    main()
