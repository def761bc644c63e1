// A lit shape, from a camera that circles it and follows the mouse. Lengths are in radii of the learned box.
// It is kept short, since `--compact` counts its characters.

void mainImage(out vec4 colour, vec2 pixel) {
    float yaw = 0.6 + 0.3 * iTime - 0.01 * iMouse.x;
    float here = 0.0;
    vec3 back = normalize(vec3(sin(yaw), 0.3 + 2.0 * sin(0.01 * iMouse.y), cos(yaw)));
    vec3 right = vec3(cos(yaw), 0, -sin(yaw));
    mat3 camera = mat3(right, cross(back, right), back);
    vec3 ray = camera * normalize(vec3(2.0 * pixel - iResolution.xy, -ZOOM * min(iResolution.x, iResolution.y)));
    vec3 point = 2.3 * back;
    vec3 normal = vec3(0);
    // The three calls for the normal are further turns of the same loop, so the network is compiled once.
    int axis = 0;
    for (int turn = 0; axis < 4 && length(point) < 2.4; turn++) {
        vec3 nudge = vec3(axis == 1, axis == 2, axis == 3);
        float away = FIT(CENTRE + RADIUS * (point + 0.002 * nudge)) / RADIUS;
        normal += nudge * (away - here);
        if (axis < 1) here = away;
        if (axis > 0 || away < 0.0005 || turn > 96) axis++;
        else point += away * ray;
    }
    normal = normalize(normal) * camera;
    vec3 light = vec3(0.8, 0.45, 0.25) * max(dot(normal, vec3(-0.5, 0.7, 0.5)), 0.0) + vec3(0.05, 0.06, 0.08) * (1.5 + normal.y);
    colour = vec4(axis < 4 ? vec3(0.13, 0.15, 0.19) : sqrt(light), 1);
}
