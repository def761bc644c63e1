// The slope of the sketch's own `loss`, by central differences.
vec3 NET_loss_slope(vec3 predicted, vec3 wanted) {
    vec3 slope;
    for (int channel = 0; channel < 3; channel++) {
        vec3 nudge = vec3(0.0);
        nudge[channel] = 0.001 * max(1.0, abs(predicted[channel]));
        slope[channel] = (loss(predicted + nudge, wanted) - loss(predicted - nudge, wanted)) / (2.0 * nudge[channel]);
    }
    return slope;
}
