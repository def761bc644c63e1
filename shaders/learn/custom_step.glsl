// Hands four weights to the sketch's own `optimize`, one at a time.
vec4 NET_optimize(vec4 weight, vec4 gradient, inout vec4 first, inout vec4 second) {
    for (int n = 0; n < 4; n++) {
        vec2 moments = vec2(first[n], second[n]);
        weight[n] = optimize(weight[n], gradient[n], moments, update.rate, update.count);
        first[n] = moments.x;
        second[n] = moments.y;
    }
    return weight;
}
