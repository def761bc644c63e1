// What all of Pupil's own passes for a teacher or a fit begin with. They may share a shader with the user's code.

#if DRAWS
out vec4 pupil_result;
#endif
uniform pupil_Harness {
    // A key and a placement: `RowRequest` in `src/plan/teacher.rs`.
    uvec2 pupil_request;
    vec2 pupil_resolution;
    // Yaw, pitch, and the logarithm of the zoom.
    vec3 pupil_orbit;
    float pupil_time, pupil_parameter;
};
