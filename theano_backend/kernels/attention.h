// Batched products and the softmax: what attention is made of.
#pragma once
#include <cmath>

#include "gemm.h"

// c = a v for a contiguous v, where `a` is contiguous one way or the other. A tile would waste most of its lanes.
// It stays in float32, since rounding `a` to bf16 would take longer than the product.
inline void multiply_by_vector(Matrix a, const float* v, float* c) {
    if (a.column_step == 1)
        for (Index i = 0; i < a.rows; i++) {
            Vec products{};
            each_vector(a.columns, [&](Index k, Index n) INLINE_LAMBDA { products += load(a.at(i, k), n) * load(v + k, n); });
            c[i] = sum(products);
        }
    else {
        std::fill_n(c, a.rows, 0.f);
        for (Index k = 0; k < a.columns; k++)
            each_vector(a.rows, [&](Index i, Index n) INLINE_LAMBDA { add_to(c + i, v[k] * load(a.at(i, k), n), n); });
    }
}

// c[i] = a[a_rows[i]] b[b_rows[i]], for (any, M, K) and (any, K, N) arrays with any steps. K is at least 1.
// With `depths`, each product has a K of its own, up to that one, and no two have the same b_rows.
extern "C" void product(Index count, Index M, Index K, Index N, const float* a, const Index* a_rows, const Index* a_steps,
                        const float* b, const Index* b_rows, const Index* b_steps, const Index* depths, float* c) {
    const Index block = 768, blocks = ceil_div(M, block), cached = 192;
    auto suits = [](Matrix m, Matrix vector) {
        return vector.columns == 1 && vector.row_step == 1 && (m.row_step == 1 || m.column_step == 1);
    };
    // Products whose left-hand sides follow each other in memory, and that have one right-hand side, are one product.
    auto continues = [&](Index i) {
        return blocks == 1 && M > 1 && N > 1 && b_rows[i] == b_rows[i - 1] && a_rows[i] == a_rows[i - 1] + 1 &&
               a_steps[0] == M * a_steps[1];
    };
    std::vector<Index> runs;
    for (Index i = 0; i <= count; i++)
        if (i == 0 || i == count || !continues(i) || (i - runs.back()) * M >= cached) runs.push_back(i);
    // A task is a block of rows and a strip of columns, which stays in cache from its packing to its use.
    const Index strip = use_bf16 || M == 1 ? N : std::min<Index>(N, 128), strips = ceil_div(N, strip), parts = blocks * strips;
    const Index tasks = (runs.size() - 1) * parts, work = count * M * K * ceil_div(N, 16) / 4;
    over_rows(tasks, work / std::max<Index>(1, tasks), [&](Index begin, Index end) {
        Packed packed(K, strip);
        for (Index task = begin; task < end; task++) {
            const Index run = task / parts, i = runs[run], depth = depths ? depths[i] : K;
            const Index top = task % parts / strips * block, rows = std::min(block, M - top) * (runs[run + 1] - i);
            const Index column = task % strips * strip, columns = std::min(strip, N - column);
            const Matrix left{a + a_rows[i] * a_steps[0] + top * a_steps[1], rows, depth, a_steps[1], a_steps[2]};
            const Matrix right{b + b_rows[i] * b_steps[0] + column * b_steps[2], depth, columns, b_steps[1], b_steps[2]};
            float* result = c + (i * M + top) * N + column;
            if (strips == 1 && suits(left, right))
                multiply_by_vector(left, right.data, result);
            else if (suits(right.transposed(), left.transposed()))
                multiply_by_vector(right.transposed(), left.data, result);
            else {
                packed.pack(right);
                for (Index row = 0; row < rows; row += cached) {
                    const Matrix part{left.at(row, 0), std::min(cached, rows - row), depth, left.row_step, left.column_step};
                    multiply(part, packed, result + row * N, false, nullptr, N);
                }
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
