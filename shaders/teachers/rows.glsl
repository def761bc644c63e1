// Writes a teacher's rows, one for each thread or pixel. The teacher defines `pupil_row`, which gives the row's weight.

#define PUPIL_TRAINING 0u
#define PUPIL_EVEN 1u
#define PUPIL_NEAR_SURFACE 2u
#define PUPIL_ON_SURFACE 3u
#define PUPIL_SLOPES 4u
// Plus the number of points along each axis.
#define PUPIL_LATTICE 5u

writeonly buffer pupil_Rows { float pupil_rows[]; };

uint pupil_state;

// The PCG hash.
uint pupil_hash(uint value) {
    uint state = value * 747796405u + 2891336453u;
    uint word = ((state >> ((state >> 28u) + 4u)) ^ state) * 277803737u;
    return (word >> 22u) ^ word;
}

uint pupil_bits() { return pupil_hash(pupil_state++); }

uint pupil_below(uint count) {
    uint high, low;
    umulExtended(pupil_bits(), count, high, low);
    return high;
}

bool pupil_is_lattice() { return pupil_request.y >= PUPIL_LATTICE; }

// On a lattice the state is the point's index, and each call gives the next of its coordinates.
float pupil_random() {
    if (!pupil_is_lattice()) return (float(pupil_bits() >> 9) + 0.5) / 8388608.0;
    uint side = pupil_request.y - PUPIL_LATTICE, along = pupil_state % side;
    pupil_state /= side;
    return float(along) / float(side - 1u);
}

vec3 pupil_direction_above(float lowest) {
    float y = mix(lowest, 1.0, pupil_random()), angle = 6.2831853 * pupil_random();
    return vec3(sqrt(max(1.0 - y * y, 0.0)) * vec2(cos(angle), sin(angle)), y).xzy;
}

// As `shaders/samples/pixels.glsl` has it.
bool pupil_is_held_out(uint element) {
    uint hash = pupil_hash(element);
    return (hash >> 3u | hash << 29u) < THRESHOLD;
}

float pupil_row(uint index, out float x[INPUTS], out float y[OUTPUTS]);

#if !DRAWS
layout(local_size_x = 64) in;
#endif

void main() {
#if DRAWS
    // With `SHARERS` at 2, each quad of pixels takes one point, so that textures are read at their finest level.
    uvec2 pixel = uvec2(gl_FragCoord.xy);
    uint index = pixel.y / SHARERS * WIDTH + pixel.x / SHARERS;
#else
    uint index = gl_GlobalInvocationID.x;
#endif
    pupil_state = pupil_hash(pupil_hash(pupil_hash(SEED) + pupil_request.x) + index);
    if (pupil_is_lattice()) pupil_state = pupil_request.x + index;
    float x[INPUTS], y[OUTPUTS];
    float weight = pupil_row(index, x, y);
#if DRAWS
    pupil_result = vec4(0.0);
    if (pixel % SHARERS != uvec2(0u)) return;
#endif
    uint first = index * (INPUTS + OUTPUTS + 1);
    for (int n = 0; n < INPUTS; n++) pupil_rows[first + n] = x[n];
    for (int n = 0; n < OUTPUTS; n++) pupil_rows[first + INPUTS + n] = y[n];
    pupil_rows[first + INPUTS + OUTPUTS] = weight;
}
