// Rough metal under a clear film, whose two faces reflect waves that add up or cancel. The normal is +y.
const float FILM = 1.45;    // its refractive index

// The share that is reflected at one wavelength, summed over all bounces inside the film.
float reflectance(float cosine, float thickness, float wavelength) {
    float inside = sqrt(1.0 - (1.0 - cosine * cosine) / (FILM * FILM));
    // One amplitude for each polarization. The top face reflects more than a real one, for stronger colours.
    vec2 cosines = vec2(cosine, inside);
    vec2 top = mix((cosines - FILM * cosines.yx) / (cosines + FILM * cosines.yx), vec2(-1.0), 0.25);
    float bottom = -0.5;
    vec2 beat = 2.0 * top * bottom * cos(12.5664 * FILM * thickness * inside / wavelength);
    vec2 both = (top * top + bottom * bottom + beat) / (1.0 + top * top * bottom * bottom + beat);
    return 0.5 * (both.x + both.y);
}

// The GGX density of facets, by the cosine of their tilt.
float facets(float cosine, float roughness) {
    float width = pow(roughness, 4.0);
    float spread = 1.0 + cosine * cosine * (width - 1.0);
    return width / (3.1416 * spread * spread);
}

vec3 brdf(vec3 light, vec3 view, float thickness) {
    vec3 halfway = normalize(light + view + vec3(0.0, 1e-4, 0.0));
    float cosine = clamp(dot(halfway, view), 0.01, 1.0);

    vec3 tint = vec3(0.0), white = vec3(0.0);
    for (int n = 0; n < 48; n++) {
        float wavelength = mix(400.0, 700.0, float(n) / 47.0);
        // A bell curve for each of red, green and blue.
        vec3 offset = (wavelength - vec3(615.0, 540.0, 455.0)) / 32.0;
        vec3 response = exp(-offset * offset);
        tint += response * reflectance(cosine, thickness, wavelength);
        white += response;
    }

    float lobes = mix(facets(halfway.y, 0.75), facets(halfway.y, 0.36), 0.3);
    // Facets hide one another, which also keeps the result finite at the horizon.
    float visible = 0.25 / (mix(light.y, 1.0, 0.3) * mix(view.y, 1.0, 0.3));
    return tint / white * lobes * visible;
}
