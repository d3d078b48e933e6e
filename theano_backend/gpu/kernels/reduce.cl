// Cuts each row of x into `parts` of `length`, and combines each part's elements. A group takes a part.
#include "combine.h"

GROUP_KERNEL void reduce(IN(T) x, OUT(T) result, ga_long width, ga_long parts, ga_long length) {
    LOCAL_MEM T scratch[THREADS];
    const ga_long begin = GID_0 % parts * length, end = begin + length < width ? begin + length : width;
    x += GID_0 / parts * width;
    T value = HOW == ADD ? 0 : HOW == MULTIPLY ? 1 : x[begin];
    for (ga_long i = begin + LID_0; i < end; i += THREADS) value = combine(HOW, value, x[i]);
    value = combine_group(HOW, value, scratch);
    if (LID_0 == 0) result[GID_0] = value;
}
