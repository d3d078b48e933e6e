// The passes over a batch's word vectors: looking them up, dropout, and gathering their gradients.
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

// Each element's fate is a hash of its place and the seed. So the backward pass needs no stored mask,
// and threads need no shared generator.
extern "C" void dropout(Index size, const float* x, Index seed, float rate, float* out) {
    uint64_t key = uint64_t(seed) * 0x9E3779B97F4A7C15ull;
    key = (key ^ key >> 30) * 0xBF58476D1CE4E5B9ull;
    key ^= key >> 27;
    const uint32_t low = key, high = key >> 32, threshold = double(rate) * 4294967295.0;
    const float scale = 1 / (1 - rate);
    over_rows(size, 1, [=](Index begin, Index end) {
        Bits places{};
        for (int lane = 0; lane < LANES; lane++) places[lane] = begin + lane;
        each_vector(end - begin, [=](Index j, Index n) INLINE_LAMBDA {
            Bits counter = (places + uint32_t(j)) * 0x9E3779B9u + low;
            Bits hash = (counter ^ counter >> 16) * 0x7FEB352Du ^ high;
            hash = (hash ^ hash >> 15) * 0x846CA68Bu;
            store(out + begin + j, load(x + begin + j, n) * (hash >= threshold ? splat(scale) : Vec{}), n);
        });
    });
}
