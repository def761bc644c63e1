// Distances to a mesh, from the tree that `src/plan/triangle_tree.rs` describes. The tree has units of its own.

struct pupil_Node { vec3 low; uint first; vec3 high; uint end; vec3 centre; float radius; vec3 normal; float area; };
readonly buffer pupil_Nodes { pupil_Node pupil_nodes[]; };
readonly buffer pupil_Triangles { float pupil_corners[]; };

const float PUPIL_NONE = 1e30;

mat3 pupil_triangle(uint index) {
    mat3 corners;
    for (int n = 0; n < 9; n++) corners[n / 3][n % 3] = pupil_corners[9u * index + n];
    return corners;
}

vec3 pupil_area_normal(mat3 corners) { return 0.5 * cross(corners[1] - corners[0], corners[2] - corners[0]); }

// From the origin, squared.
float pupil_distance_to_triangle(mat3 corners) {
    vec3 normal = pupil_area_normal(corners);
    float to_edges = PUPIL_NONE;
    bool is_over_face = true;
    for (int n = 0; n < 3; n++) {
        vec3 start = corners[n], edge = corners[(n + 1) % 3] - start;
        vec3 nearest = start + edge * clamp(-dot(start, edge) / dot(edge, edge), 0.0, 1.0);
        to_edges = min(to_edges, dot(nearest, nearest));
        is_over_face = is_over_face && dot(cross(start, edge), normal) > 0.0;
    }
    float height = dot(corners[0], normalize(normal));
    return is_over_face ? height * height : to_edges;
}

// How far along a ray from the origin the triangle is.
float pupil_ray_to_triangle(mat3 corners, vec3 ray) {
    vec3 sides;
    for (int n = 0; n < 3; n++) sides[n] = dot(ray, cross(corners[n], corners[(n + 1) % 3] - corners[n]));
    vec3 normal = pupil_area_normal(corners);
    float along = dot(corners[0], normal) / dot(ray, normal);
    bool is_hit = all(greaterThanEqual(sides, vec3(0.0))) || all(lessThanEqual(sides, vec3(0.0)));
    return is_hit && along > 0.0 ? along : PUPIL_NONE;
}

// The least that anything in a node can give.
float pupil_bound(uint at, vec3 point, bool is_ray, vec3 ray) {
    vec3 low = pupil_nodes[at].low - point, high = pupil_nodes[at].high - point;
    vec3 gap = max(max(low, -high), 0.0);
    if (!is_ray) return dot(gap, gap);
    vec3 enters = min(low / ray, high / ray), leaves = max(low / ray, high / ray);
    float enter = max(max(enters.x, enters.y), max(enters.z, 0.0));
    return enter <= min(min(leaves.x, leaves.y), leaves.z) + 1e-6 ? enter : PUPIL_NONE;
}

// The nearest triangle to a point, or along a ray. `trail` has a bit for each level whose farther child is yet to be
// seen, which takes the place of a stack. Near children come first, so the cap on visits costs next to nothing.
float pupil_search(vec3 point, bool is_ray, vec3 ray, out uint found) {
    float best = PUPIL_NONE, bound = pupil_bound(1u, point, is_ray, ray);
    uint at = 1u, trail = 0u;
    for (int visit = 0; visit < 8000; visit++) {
        if (bound < best && at < LEAVES) {
            float left = pupil_bound(2u * at, point, is_ray, ray), right = pupil_bound(2u * at + 1u, point, is_ray, ray);
            at = 2u * at + uint(right < left);
            trail = 2u * trail + uint(max(left, right) < best);
            bound = min(left, right);
            continue;
        }
        for (uint index = pupil_nodes[at].first; bound < best && index < pupil_nodes[at].end; index++) {
            mat3 corners = pupil_triangle(index) - mat3(point, point, point);
            float own = is_ray ? pupil_ray_to_triangle(corners, ray) : pupil_distance_to_triangle(corners);
            if (own < best) best = own, found = index;
        }
        if (trail == 0u) break;
        // Up to the last fork, and over to its other child.
        int levels = findLSB(trail);
        at = (at >> levels) ^ 1u;
        trail = (trail >> levels) ^ 1u;
        bound = pupil_bound(at, point, is_ray, ray);
    }
    return best;
}

float pupil_winding_number(vec3 point) {
    float angle = 0.0;
    uint at = 1u;
    do {
        vec3 towards = pupil_nodes[at].centre - point;
        float away = length(towards);
        if (away > 2.0 * pupil_nodes[at].radius) {
            angle += dot(towards, pupil_nodes[at].normal) / (away * away * away);
        } else if (at < LEAVES) {
            at *= 2u;
            continue;
        } else {
            for (uint index = pupil_nodes[at].first; index < pupil_nodes[at].end; index++) {
                mat3 corners = pupil_triangle(index);
                vec3 a = normalize(corners[0] - point), b = normalize(corners[1] - point), c = normalize(corners[2] - point);
                angle += 2.0 * atan(dot(a, cross(b, c)), 1.0 + dot(a, b) + dot(b, c) + dot(c, a));
            }
        }
        // On to the next node that is not below this one.
        at = (at + 1u) >> findLSB(at + 1u);
    } while (at != 1u);
    return angle / 12.566371;
}

// The winding number's size tells the inside, so a mesh may have holes, cross itself, or be inside out.
void pupil_call(float x[3], out float y[1]) {
    vec3 point = (vec3(x[0], x[1], x[2]) - MESH_CENTRE) / MESH_SCALE;
    float side = abs(pupil_winding_number(point)) > 0.5 ? -1.0 : 1.0;
    uint found;
    y[0] = side * MESH_SCALE * sqrt(pupil_search(point, false, vec3(1.0), found));
}

#if WRITES_ROWS
// Evenly by area.
vec3 pupil_on_surface(vec3 start, bool stays, out float slope) {
    uint at = 1u;
    while (at < LEAVES) at = 2u * at + uint(pupil_random() * pupil_nodes[at].area > pupil_nodes[2u * at].area);
    float area = pupil_random() * pupil_nodes[at].area;
    mat3 corners;
    for (uint index = pupil_nodes[at].first; index < pupil_nodes[at].end && area >= 0.0; index++) {
        corners = pupil_triangle(index);
        area -= length(pupil_area_normal(corners));
    }
    slope = 1.0;
    vec3 point = mix(corners[0], mix(corners[1], corners[2], pupil_random()), sqrt(pupil_random()));
    return MESH_CENTRE + MESH_SCALE * point;
}
#else
// The normal where a ray meets the mesh, or zero.
vec3 pupil_trace(vec3 eye, vec3 ray) {
    uint found;
    if (pupil_search((eye - MESH_CENTRE) / MESH_SCALE, true, ray, found) == PUPIL_NONE) return vec3(0.0);
    vec3 normal = normalize(pupil_area_normal(pupil_triangle(found)));
    return faceforward(normal, ray, normal);
}
#endif
