// What the recurrence's two passes share. A group takes ROWS sequences and UNITS hidden units of one direction.
// Its threads are SPLIT teams of UNITS. The teams share out the terms of a product, and then the rows.
#include "dialect.h"

#define THREAD ((int)LID_0)
#define TEAM (THREAD / UNITS)
#define UNIT ((int)GID_0 * UNITS + THREAD % UNITS)
#define FIRST_ROW ((int)GID_1 * ROWS)
#define DIRECTION ((int)GID_2)
#define STRIDE (BACKWARDS >> DIRECTION & 1 ? -1 : 1)  // in tokens, from one time step to the next

#define SCRATCH (ROWS * DEPTH > BLOCKS * ROWS * THREADS ? ROWS * DEPTH : BLOCKS * ROWS * THREADS)
#define PARTIAL(block, row, team) ((((block) * ROWS + (row)) * SPLIT + (team)) * UNITS + THREAD % UNITS)

// Multiplies the group's vectors by its columns of W (DEPTH, BLOCKS H); `product` reads the result.
// The vectors start at `first` in `source`, `apart` from each other. Those from number `count` on are zero.
HELPER void multiply(IN(float) source, ga_long first, ga_long apart, int count, IN(float) W,
                     LOCAL_MEM_ARG float* scratch) {
    for (int i = THREAD; i < ROWS * DEPTH; i += THREADS)
        scratch[i] = i % ROWS < count ? source[first + i % ROWS * apart + i / ROWS] : 0.f;
    local_barrier();

    float sums[BLOCKS][ROWS] = {{0.f}};
    W += UNIT < H ? UNIT : 0;
#pragma unroll 8
    for (int k = TEAM; k < DEPTH; k += SPLIT) {
#pragma unroll
        for (int block = 0; block < BLOCKS; block++) {
            const float weight = W[(k * BLOCKS + block) * H];
#pragma unroll
            for (int row = 0; row < ROWS; row++) sums[block][row] += weight * scratch[k * ROWS + row];
        }
    }
    local_barrier();

#pragma unroll
    for (int i = 0; i < BLOCKS * ROWS; i++) scratch[PARTIAL(i / ROWS, i % ROWS, TEAM)] = sums[i / ROWS][i % ROWS];
    local_barrier();
}

HELPER float product(LOCAL_MEM_ARG const float* scratch, int row, int block) {
    float sum = 0.f;
    for (int team = 0; team < SPLIT; team++) sum += scratch[PARTIAL(block, row, team)];
    return sum;
}
