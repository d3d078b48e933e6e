#include "dialect.h"

GROUP_KERNEL void count(OUT(T) out, ga_long start, ga_long step, ga_long size) {
    if (PLACE < size) out[PLACE] = start + step * PLACE;
}
