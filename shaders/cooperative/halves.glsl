// What every kernel that computes in f16 starts with.
#extension GL_EXT_shader_explicit_arithmetic_types_float16 : require
#extension GL_EXT_control_flow_attributes : require

// Keeps a value from becoming infinite as an f16.
#define saturated(value) clamp(value, -65504.0, 65504.0)
