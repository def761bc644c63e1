// The real cooperative vectors. `stand_in.glsl` takes this file's place where the device has none.
#extension GL_NV_cooperative_vector : require

#define VECTOR(n) coopvecNV<float16_t, n>
#define FILLED(n, value) VECTOR(n)(float16_t(value))
#define DECLARE_VECTOR(n)
#define EACH_COMPONENT [[unroll]]
