// The hash of ../../kernels/embeddings.h, so that a seed drops the same elements on every device.
#include "dialect.h"

GROUP_KERNEL void dropout(IN(float) x, OUT(float) out, ga_long size, ga_long seed, ga_long threshold, float scale) {
    if (PLACE >= size) return;
    ga_ulong key = (ga_ulong)seed * 0x9E3779B97F4A7C15ul;
    key = (key ^ key >> 30) * 0xBF58476D1CE4E5B9ul;
    key ^= key >> 27;
    const ga_uint counter = (ga_uint)PLACE * 0x9E3779B9u + (ga_uint)key;
    ga_uint hash = (counter ^ counter >> 16) * 0x7FEB352Du ^ (ga_uint)(key >> 32);
    hash = (hash ^ hash >> 15) * 0x846CA68Bu;
    out[PLACE] = x[PLACE] * (hash >= threshold ? scale : 0.f);
}
