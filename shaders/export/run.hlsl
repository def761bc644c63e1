// As `run.glsl`.

[[vk::binding(0)]] StructuredBuffer<float> pupil_points;
[[vk::binding(1)]] RWStructuredBuffer<float> pupil_results;

[numthreads(64, 1, 1)]
void main(uint3 pupil_thread : SV_DispatchThreadID) {
    uint pupil_index = pupil_thread.x % COUNT;
CALL
}
