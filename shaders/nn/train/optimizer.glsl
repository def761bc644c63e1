// `sum` is a weight's gradient, summed over the batch and the outputs.
float NET_mean_gradient(float sum) {
    return NET_finite(sum) ? clamp(sum / float(OUTPUTS * NET_run.batch), -10.0, 10.0) : 0.0;
}

// Moves one weight.
float NET_optimize(NET_Update update, float weight, float sum, float epsilon, inout vec2 moments) {
    float gradient = NET_mean_gradient(sum);
#if CUSTOM_OPTIMIZER
    return optimize(weight, gradient, moments, update.rate, update.count);
#else
    vec2 betas = vec2(NET_run.betas[0], NET_run.betas[1]);
    moments = betas * moments + (1.0 - betas) * vec2(gradient, gradient * gradient);
    vec2 corrected = moments * update.corrections;
    return weight - update.rate * corrected.x / (sqrt(corrected.y) + epsilon);
#endif
}

layout(binding = 1) buffer NET_Weights { vec4 NET_weights[]; };
// The first moments, the second moments, then the averaged weights: `QUADS` of each. SOAP's state follows.
layout(binding = 10) buffer NET_History { vec4 NET_history[]; };
// For each weight of the layers: its two places among the packed weights, and that of its gradient in a partial sum.
layout(binding = 8) readonly buffer NET_Places { ivec4 NET_places[]; };
