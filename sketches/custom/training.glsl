// Either function may be left out. Save to train again.

// The loss of one sample. Pupil finds its gradient. This one grows only linearly for large errors,
// so it gives up a little at edges to keep flat areas clean.
float loss(vec3 predicted, vec3 wanted) {
    vec3 error = predicted - wanted;
    return sqrt(dot(error, error) + 0.001);
}

// Gives a weight's next value. `moments` is its own memory, zero at first; `step` counts from 1.
// This is Adam with Nesterov's momentum.
float optimize(float weight, float gradient, inout vec2 moments, float rate, float step) {
    moments = mix(vec2(gradient, gradient * gradient), moments, vec2(0.85, 0.95));
    vec2 unbiased = moments / (1.0 - pow(vec2(0.85, 0.95), vec2(step)));
    return weight - rate * mix(gradient, unbiased.x, 0.85) / (sqrt(unbiased.y) + 1e-8);
}
