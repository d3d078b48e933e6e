// bfloat16 is the upper half of a float32. We store a pair of them in each float. One instruction multiplies
// two pairs and adds both products in float32, which halves the steps of a matrix product.
#pragma once
#include "simd.h"

inline bool use_bf16 = false;

#if defined(__AVX512BF16__) && LANES == 16
#include <immintrin.h>

constexpr bool HAS_BF16 = true;

// Each lane holds its two numbers, rounded to the nearest.
INLINE Vec pair(Vec first, Vec second) {
    const Bits lane{0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15}, interleave = lane | (lane + 16) << 16;
    return (Vec)_mm512_permutexvar_epi16((__m512i)interleave, (__m512i)_mm512_cvtne2ps_pbh(second, first));
}

INLINE Vec add_pair_products(Vec total, float a, Vec b) {
    return _mm512_dpbf16_ps(total, (__m512bh)_mm512_set1_ps(a), (__m512bh)b);
}
#else
constexpr bool HAS_BF16 = false;

// Never called: set_bf16 refuses.
INLINE Vec pair(Vec, Vec) { __builtin_trap(); }
INLINE Vec add_pair_products(Vec, float, Vec) { __builtin_trap(); }
#endif

// to[j] = pair(first[j step], second[j step]), where `second` ends after `filled` numbers and is 0 beyond.
INLINE void pair_up(float* to, const float* first, const float* second, Index size, Index filled, Index step) {
    auto get = [&](const float* from, Index j, Index n) INLINE_LAMBDA {
        if (step == 1 && n == LANES) return load(from + j);
        Vec v{};
        for (Index lane = 0; lane < n; lane++) v[lane] = from[(j + lane) * step];
        return v;
    };
    each_vector(size, [&](Index j, Index n) INLINE_LAMBDA {
        store(to + j, pair(get(first, j, n), get(second, j, std::min(n, filled - j))), n);
    });
}
