// The softmax of each row, or its logarithm. A group takes a row.
#include "combine.h"

GROUP_KERNEL void softmax(IN(T) x, OUT(T) y, ga_long width) {
    LOCAL_MEM T scratch[THREADS];
    x += GID_0 * width, y += GID_0 * width;
    T top = x[0], total = 0;
    for (ga_long i = LID_0; i < width; i += THREADS) top = combine(MAXIMUM, top, x[i]);
    top = combine_group(MAXIMUM, top, scratch);
    for (ga_long i = LID_0; i < width; i += THREADS) total += exp(x[i] - top);
    total = combine_group(ADD, total, scratch);
    for (ga_long i = LID_0; i < width; i += THREADS) y[i] = LOGARITHM ? x[i] - top - log(total) : exp(x[i] - top) / total;
}
