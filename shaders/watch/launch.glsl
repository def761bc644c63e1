// Each thread has the pixel of its own coordinates. Those of a launch over a buffer are laid out in rows.
layout(set = 31, binding = 999, rgba32ui) writeonly uniform highp uimage2D pupil_watched;
void pupil_keep(highp uvec4 pupil_bits) {
    highp ivec2 pupil_pixel = ivec2(THREAD.xy);
#ifdef pupil_InRows
    highp int pupil_width = imageSize(pupil_watched).x;
    if (THREAD.y != 0u) return;
    pupil_pixel = ivec2(pupil_pixel.x % pupil_width, pupil_pixel.x / pupil_width);
#endif
    if (THREAD.z == 0u) imageStore(pupil_watched, pupil_pixel, pupil_bits);
}
