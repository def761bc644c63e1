// Compares the network's picture with the teacher's: a row for each thread, and 1,024 pixels of it for each group in y.

layout(local_size_x = 64) in;
layout(binding = 0) uniform sampler2D teacher;
layout(binding = 1) uniform sampler2D learned;
struct Run { float squares, count, held_squares, held_count, worst, worst_x; };
layout(binding = 2) writeonly buffer Runs { Run runs[]; };
layout(push_constant) uniform Compare { uint threshold; };

void main() {
    ivec2 size = textureSize(teacher, 0);
    int y = int(gl_GlobalInvocationID.x), start = 1024 * int(gl_WorkGroupID.y);
    if (y >= size.y) return;
    Run run = Run(0.0, 0.0, 0.0, 0.0, 0.0, float(start));
    for (int x = start; x < min(start + 1024, size.x); x++) {
        vec4 wanted = texelFetch(teacher, ivec2(x, y), 0);
        if (!is_usable(wanted)) continue;
        vec3 error = abs(texelFetch(learned, ivec2(x, y), 0).rgb - wanted.rgb);
        float square = dot(error, error) / 3.0, largest = max(error.r, max(error.g, error.b));
        run.squares += square;
        run.count += 1.0;
        if (is_held_out(ivec2(x, y), size, threshold)) {
            run.held_squares += square;
            run.held_count += 1.0;
        }
        if (largest > run.worst) {
            run.worst = largest;
            run.worst_x = float(x);
        }
    }
    runs[gl_WorkGroupID.y * size.y + y] = run;
}
