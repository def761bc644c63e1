// OpenGL counts rows from the bottom. The faces of a cube map lie one under another, each with its first row on top.
vec4 pupil_frag_coord() {
    float y = PUPIL_CUBE ? mod(gl_FragCoord.y, pupil_size.y) : pupil_size.y - gl_FragCoord.y;
    return vec4(gl_FragCoord.x, y, gl_FragCoord.zw);
}

vec2 pupil_uv() {
    return pupil_frag_coord().xy / pupil_size;
}

// The direction in which this pixel of a cube map lies.
vec3 pupil_direction() {
    vec2 p = 2.0 * pupil_uv() - 1.0;
    vec3 faces[6] = vec3[](
        vec3(1.0, -p.y, -p.x), vec3(-1.0, -p.y, p.x),
        vec3(p.x, 1.0, p.y), vec3(p.x, -1.0, -p.y),
        vec3(p.x, -p.y, 1.0), vec3(-p.x, -p.y, -1.0));
    return normalize(faces[min(int(gl_FragCoord.y / pupil_size.y), 5)]);
}

// What a browser's canvas would keep of a colour.
vec4 pupil_as_shown(vec4 colour) {
    return clamp(mix(colour, vec4(0.0), isnan(colour)), 0.0, 1.0);
}
