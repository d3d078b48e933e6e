#include "dialect.h"

enum Combination { ADD, MULTIPLY, MAXIMUM, MINIMUM };

HELPER T combine(enum Combination how, T a, T b) {
    if (how == ADD) return a + b;
    if (how == MULTIPLY) return a * b;
    return a != a || (how == MAXIMUM ? a > b : a < b) ? a : b;  // a NaN wins, as in NumPy
}

// Combines one value from each thread of the group, in a fixed order, and gives all of them the result.
HELPER T combine_group(enum Combination how, T value, LOCAL_MEM_ARG T* scratch) {
    local_barrier();
    scratch[LID_0] = value;
    for (int apart = THREADS / 2; apart > 0; apart /= 2) {
        local_barrier();
        if (LID_0 < apart) scratch[LID_0] = combine(how, scratch[LID_0], scratch[LID_0 + apart]);
    }
    local_barrier();
    return scratch[0];
}
