// Vectors as wide as the processor's, through the vector extensions of GCC and Clang.
#pragma once
#include <algorithm>
#include <cstdint>
#include <cstring>
#include <memory>
#include <new>

#ifdef __AVX512F__
#include <immintrin.h>
#endif

#ifndef LANES
#if defined(__AVX512F__)
#define LANES 16
#elif defined(__AVX__)
#define LANES 8
#else
#define LANES 4
#endif
#endif

#define INLINE inline __attribute__((always_inline))
#define INLINE_LAMBDA __attribute__((always_inline))

using Index = int64_t;
typedef float Vec __attribute__((vector_size(4 * LANES)));
typedef uint32_t Bits __attribute__((vector_size(4 * LANES)));

INLINE Vec splat(float x) { return x - Vec{}; }

// The first n lanes; the others read as `rest`.
INLINE Vec load(const float* from, Index n = LANES, float rest = 0) {
    Vec v = splat(rest);
#if LANES == 16 && defined(__AVX512F__)
    if (n < LANES) return _mm512_mask_loadu_ps(v, (1 << n) - 1, from);  // memcpy would be a call
#endif
    std::memcpy(&v, from, n * sizeof(float));
    return v;
}

INLINE void store(float* to, Vec v, Index n = LANES) {
#if LANES == 16 && defined(__AVX512F__)
    if (n < LANES) return _mm512_mask_storeu_ps(to, (1 << n) - 1, v);
#endif
    std::memcpy(to, &v, n * sizeof(float));
}

// Keeps a loaded vector in a register. On x86, the compiler would rather load it again for each use.
INLINE Vec in_register(Vec v) {
#ifdef __AVX__
    asm("" : "+v"(v));
#endif
    return v;
}

INLINE void add_to(float* to, Vec v, Index n = LANES) { store(to, load(to, n) + v, n); }

// body(start, lanes) over [0, size). Inlining makes `lanes` a constant in all but the last call.
template <class Body>
INLINE void each_vector(Index size, Body body) {
    Index start = 0;
    for (; start + LANES <= size; start += LANES) body(start, Index{LANES});
    if (start < size) body(start, size - start);
}

inline void add_row(float* to, const float* from, Index size) {
    each_vector(size, [&](Index j, Index n) INLINE_LAMBDA { add_to(to + j, load(from + j, n), n); });
}

inline void copy_row(float* to, const float* from, Index size) { std::memcpy(to, from, size * sizeof(float)); }

INLINE float sum(Vec v) {
    float total = 0;
    for (int lane = 0; lane < LANES; lane++) total += v[lane];
    return total;
}

// The same sum with a shorter chain of additions, and so with other rounding.
INLINE float sum_in_pairs(Vec v) {
    typedef float Four __attribute__((vector_size(16)));
    Four parts[LANES / 4];
    std::memcpy(parts, &v, sizeof v);
    for (int part = 1; part < LANES / 4; part++) parts[0] += parts[part];
    return (parts[0][0] + parts[0][2]) + (parts[0][1] + parts[0][3]);
}

// NaN passes through, here and below, so that a diverged run shows in its loss.
INLINE Vec clamp(Vec x, float low, float high) {
    x = x < low ? splat(low) : x;
    return x > high ? splat(high) : x;
}

// e^x = 2^k e^r with |r| <= ln(2) / 2, and e^r by its Taylor series. Exactly 0 below e^-87.7.
INLINE Vec exponential(Vec x) {
    x = clamp(x, -88.f, 88.f);
    const float round = 12582912.f + 127;  // adding 1.5 * 2^23 leaves k + 127 in the low bits
    Vec shifted = x * 1.44269504f + round, k = shifted - round;
    Vec r = x - k * 0.693359375f + k * 2.12194440e-4f;  // ln 2 in two parts, the first exact
    Vec series = r * (1.f / 5040) + 1.f / 720;
    for (float term : {1.f / 120, 1.f / 24, 1.f / 6, 1.f / 2, 1.f, 1.f}) series = series * r + term;
    return series * (Vec)(((Bits)shifted & 255) << 23);
}

INLINE Vec sigmoid(Vec x) { return 1.f / (1.f + exponential(-x)); }

INLINE Vec tanh(Vec x) { return 2.f / (1.f + exponential(-2.f * x)) - 1.f; }

// Uninitialised floats, aligned to a cache line.
class Buffer {
    struct Free {
        void operator()(float* floats) const { ::operator delete(floats, std::align_val_t{64}); }
    };
    std::unique_ptr<float, Free> floats;

   public:
    explicit Buffer(Index size) : floats((float*)::operator new(size * sizeof(float), std::align_val_t{64})) {}
    operator float*() const { return floats.get(); }
};

inline Buffer zeros(Index size) {
    Buffer buffer(size);
    std::fill_n((float*)buffer, size, 0.f);
    return buffer;
}
