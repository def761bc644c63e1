// Rows of a `float f(vec3)` over a box, which is or may be a distance field. They lie mostly near its surface.

#if !IS_MESH
// The nearest of a few even points, then Newton's steps. One call serves for all, so the function is compiled once.
vec3 pupil_on_surface(vec3 start, bool stays, out float slope) {
    const int CANDIDATES = 6;
    const float REACH = 0.001 * HALF_SIDE;
    vec3 best = start;
    float nearest = 1e30;
    vec4 sums = vec4(0.0);
    for (int call = stays ? CANDIDATES : 0; call < CANDIDATES + (stays ? 4 : 12); call++) {
        int n = (call - CANDIDATES) & 3;
        vec3 corner = vec3(ivec3((n + 3) >> 1, n >> 1, n) & 1) * 2.0 - 1.0;
        vec3 even = mix(LOW, HIGH, vec3(pupil_random(), pupil_random(), pupil_random()));
        vec3 point = call < CANDIDATES ? even : best + REACH * corner;
        float y[1];
        pupil_call(float[3](point.x, point.y, point.z), y);
        if (call < CANDIDATES) {
            if (abs(y[0]) < nearest) best = point, nearest = abs(y[0]);
            continue;
        }
        sums += 0.25 * y[0] * vec4(corner / REACH, 1.0);
        if (n < 3) continue;
        slope = length(sums.xyz);
        if (!stays && slope > 0.01) best = clamp(best - sums.w * sums.xyz / (slope * slope), LOW, HIGH);
        sums = vec4(0.0);
    }
    return best;
}
#endif

float pupil_row(uint index, out float x[3], out float y[1]) {
    uint placement = pupil_request.y;
    bool favours_surface = placement == PUPIL_NEAR_SURFACE || placement == PUPIL_TRAINING && IS_DISTANCE == 1;
    vec3 point = mix(LOW, HIGH, vec3(pupil_random(), pupil_random(), pupil_random()));
    // Neighbouring rows take the same branch, since they run side by side.
    uint eighth = index / WIDTH % 8u;
    bool is_near = favours_surface && eighth != 0u;
#if HAS_SAMPLE
    if (placement == PUPIL_TRAINING || IS_DISTANCE == 0 && !pupil_is_lattice()) {
        pupil_draw(x);
        point = vec3(x[0], x[1], x[2]);
        is_near = false;
    }
#endif
    float slope = 1.0;
    bool seeks_surface = is_near || placement == PUPIL_ON_SURFACE || placement == PUPIL_SLOPES;
    if (seeks_surface) point = pupil_on_surface(point, placement == PUPIL_SLOPES, slope);
    if (is_near) {
        // Most offsets are tiny. Some reach far, so that no false surface grows beside a thin part.
        float offset = HALF_SIDE * (eighth == 1u ? 0.25 * pupil_random() : 0.0015 * pow(33.0, pupil_random()));
        point = clamp(point + offset * pupil_direction_above(-1.0), LOW, HIGH);
    }
    x = float[3](point.x, point.y, point.z);
    pupil_call(x, y);
    if (placement == PUPIL_SLOPES) return max(slope, 1e-9);
    // Far from the surface, a relative error is enough.
    return favours_surface ? 1.0 / (1.0 + 20.0 * abs(y[0]) / HALF_SIDE) : 1.0;
}
