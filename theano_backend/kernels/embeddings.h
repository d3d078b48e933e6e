// The passes over a batch's word vectors: looking them up, and gathering their gradients.
#pragma once
#include "threads.h"

// out[i] = table[rows[i]]
extern "C" void take_rows(Index count, Index width, const float* table, const Index* rows, float* out) {
    over_rows(count, width, [&](Index begin, Index end) {
        for (Index i = begin; i < end; i++) std::copy_n(table + rows[i] * width, width, out + i * width);
    });
}

// table[rows[i]] += values[i]. A row belongs to one thread, so its sum has a fixed order.
extern "C" void add_rows(Index count, Index width, float* table, const Index* rows, const float* values) {
    const uint32_t parts = width < 16 || count <= rows_per_task(width) ? 1 : thread_count;
    in_parallel(parts, [&](Index part) {
        for (Index i = 0; i < count; i++)
            if (uint32_t(rows[i]) % parts == part) add_row(table + rows[i] * width, values + i * width, width);
    });
}

// out = a + b
extern "C" void add(Index size, const float* a, const float* b, float* out) {
    over_rows(size, 1, [&](Index begin, Index end) {
        for (Index i = begin; i < end; i++) out[i] = a[i] + b[i];
    });
}

// mean = kept mean + share x, rounded as NumPy would: the barrier keeps the compiler from fusing the two steps.
extern "C" void average(Index size, float* mean, float kept, const float* x, float share) {
    over_rows(size, 1, [&](Index begin, Index end) {
        each_vector(end - begin, [&](Index j, Index n) INLINE_LAMBDA {
            Vec terms[] = {kept * load(mean + begin + j, n), share * load(x + begin + j, n)};
            asm("" : "+m"(terms));
            store(mean + begin + j, terms[0] + terms[1], n);
        });
    });
}
