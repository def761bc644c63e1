// It stands for the output, which cannot be declared here, since the shader's own may have every location.
highp uvec4 pupil_watched;
// A pixel that is discarded after the line still shows its value. In a mesh a hole must stay a hole.
bool pupil_is_discarded = false;
#ifdef pupil_FullScreen
#define discard pupil_is_discarded = true
#endif
void pupil_keep(highp uvec4 pupil_bits) {
    if (!pupil_is_discarded) pupil_watched = pupil_bits;
}
