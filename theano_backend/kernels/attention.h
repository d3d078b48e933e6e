// Batched products and the softmax: what attention is made of.
#pragma once
#include <cmath>

#include "gemm.h"

// c[i] = a[i] b[i], for (count, M, K) and (count, K, N) arrays with any steps. K is at least 1.
extern "C" void product(Index count, Index M, Index K, Index N, const float* a, const Index* a_steps, const float* b,
                        const Index* b_steps, float* c) {
    const Index block = 768, blocks = ceil_div(M, block), cached = 192;
    over_rows(count * blocks, std::min(M, block) * K * ceil_div(N, 16) / 4, [&](Index begin, Index end) {
        Packed right(K, N);
        for (Index task = begin; task < end; task++) {
            Index i = task / blocks, first = task % blocks * block, last = std::min(M, first + block);
            right.pack({b + i * b_steps[0], K, N, b_steps[1], b_steps[2]});
            for (Index row = first; row < last; row += cached) {
                Matrix left{a + i * a_steps[0] + row * a_steps[1], std::min(cached, last - row), K, a_steps[1], a_steps[2]};
                multiply(left, right, c + (i * M + row) * N);
            }
        }
    });
}

extern "C" void softmax(Index rows, Index width, const float* scores, float* result) {
    over_rows(rows, width, [&](Index begin, Index end) {
        for (Index row = begin; row < end; row++) {
            const float* x = scores + row * width;
            float* y = result + row * width;
            Vec tops = splat(-INFINITY), totals{};
            each_vector(width, [&](Index j, Index n) INLINE_LAMBDA {
                Vec v = load(x + j, n, -INFINITY);
                tops = v > tops ? v : tops;
            });
            float top = -INFINITY;
            for (int lane = 0; lane < LANES; lane++) top = std::max(top, +tops[lane]);
            each_vector(width, [&](Index j, Index n) INLINE_LAMBDA {
                Vec v = exponential(load(x + j, n, -INFINITY) - top);
                totals += v;
                store(y + j, v, n);
            });
            float scale = 1 / sum(totals);
            for (Index j = 0; j < width; j++) y[j] *= scale;
        }
    });
}

// d_x = y (d_y - y . d_y)
extern "C" void softmax_gradient(Index rows, Index width, const float* d_y, const float* y, float* d_x) {
    over_rows(rows, width, [&](Index begin, Index end) {
        for (Index at = begin * width; at < end * width; at += width) {
            Vec products{};
            each_vector(width, [&](Index j, Index n) INLINE_LAMBDA { products += load(y + at + j, n) * load(d_y + at + j, n); });
            float dot = sum(products);
            for (Index j = at; j < at + width; j++) d_x[j] = y[j] * (d_y[j] - dot);
        }
    });
}
