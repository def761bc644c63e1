// As `run.glsl`.

@group(0) @binding(0) var<storage, read> pupil_points: array<f32>;
@group(0) @binding(1) var<storage, read_write> pupil_results: array<f32>;

@compute @workgroup_size(64)
fn main(@builtin(global_invocation_id) pupil_thread: vec3u) {
    let pupil_index = pupil_thread.x % COUNT;
CALL
}
