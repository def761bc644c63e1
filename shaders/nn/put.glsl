// Writes packed weights. A place is a byte offset, plus 1 for an f16 weight, or -1 for none.

layout(binding = 2) writeonly buffer NET_Floats { float NET_floats[]; };
#if HAS_F16
layout(binding = 2) writeonly buffer NET_Halves { float16_t NET_halves[]; };
#endif

void NET_put(ivec2 places, float weight) {
    for (int copy = 0; copy < 2; copy++) {
        int place = places[copy];
        if ((place & 1) == 0) NET_floats[place / 4] = weight;
#if HAS_F16
        else if (place > 0) NET_halves[place / 2] = float16_t(weight);
#endif
    }
}
