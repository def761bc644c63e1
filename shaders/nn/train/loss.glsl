// The gradient of one sample's loss, with respect to the sums of the last layer.

void NET_loss_gradient(float predicted[OUTPUTS], float wanted[OUTPUTS], out float gradient[OUTPUTS]) {
#if CUSTOM_LOSS || CUSTOM_GRADIENT
    vec3 at = vec3(predicted[0], predicted[1], predicted[2]), target = vec3(wanted[0], wanted[1], wanted[2]);
#endif
#if CUSTOM_GRADIENT
    vec3 given = loss_gradient(at, target);
    gradient = float[](given.x, given.y, given.z);
#elif CUSTOM_LOSS
    for (int n = 0; n < 3; n++) {
        vec3 nudge = vec3(0.0);
        nudge[n] = 0.001 * max(1.0, abs(at[n]));
        gradient[n] = (loss(at + nudge, target) - loss(at - nudge, target)) / (2.0 * nudge[n]);
    }
#else
    for (int n = 0; n < OUTPUTS; n++) {
        float error = predicted[n] - wanted[n], target = wanted[n];
        gradient[n] = LOSS_GRADIENT;
    }
#endif
}

// Replaces `sums` by their deltas. A sample whose loss has no finite gradient is ignored.
void NET_output_deltas(NET_Row row, float scale, inout vec4 sums[OUTPUT_QUADS]) {
    float predicted[OUTPUTS], gradient[OUTPUTS];
    for (int n = 0; n < OUTPUTS; n++) predicted[n] = NET_output(sums[n / 4][n % 4]);
    NET_loss_gradient(predicted, row.outputs, gradient);
    bool counts = row.weight > 0.0;
    for (int n = 0; n < OUTPUTS; n++) {
        float y = predicted[n];
        gradient[n] *= row.weight * OUTPUT_DERIVATIVE;
        counts = counts && NET_finite(gradient[n]);
    }
    for (int quad = 0; quad < OUTPUT_QUADS; quad++) sums[quad] = vec4(0.0);
    for (int n = 0; n < OUTPUTS; n++) sums[n / 4][n % 4] = counts ? scale * gradient[n] : 0.0;
}
