// One step of Adam on four weights.
vec4 NET_optimize(vec4 weight, vec4 gradient, inout vec4 first, inout vec4 second) {
    first = update.betas.x * first + (1.0 - update.betas.x) * gradient;
    second = update.betas.y * second + (1.0 - update.betas.y) * gradient * gradient;
    return weight - update.rate * first * update.corrections.x / (sqrt(second * update.corrections.y) + 1e-8);
}
