// Batched products and the softmax: the operations of attention.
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

// How many rows are left once those at the end that only repeat the row before them are taken away.
inline Index rows_without_repeats(Matrix m) {
    auto repeats = [&](Index i, Index j) { return *m.at(i, j) == *m.at(i - 1, j); };
    if (m.row_step == 1) {
        Index most = 1;
        for (Index j = 0, count; j < m.columns && most < m.rows; j++, most = count)
            for (count = m.rows; count > most && repeats(count - 1, j);) count--;
        return most;
    }
    for (Index i = m.rows - 1; i > 0; i--)
        for (Index j = 0; j < m.columns; j++)
            if (!repeats(i, j)) return i + 1;
    return 1;
}

// The part of a product that has to be computed. Padding is recognised by its values: an encoder repeats one
// state across it, and its gradients are zero. So any graph gains, and none can get a wrong result.
struct Extent {
    Index rows, depth, columns;

    static Extent of(Matrix a, Matrix b) {
        Index depth = a.columns, zeros = 0;
        while (zeros < a.rows && *a.at(zeros, depth - 1) == 0) zeros++;
        if (zeros == a.rows) depth = std::max<Index>(1, rows_without_repeats(a.transposed()) - 1);
        // In bf16, `multiply` can only write whole rows.
        return {rows_without_repeats(a), depth, use_bf16 ? b.columns : rows_without_repeats(b.transposed())};
    }

    // Fills the rest of the (M, N) result with copies of the last computed column and row.
    void repeat_edges(float* c, Index M, Index N) const {
        for (Index i = 0; i < rows; i++) std::fill(c + i * N + columns, c + (i + 1) * N, c[i * N + columns - 1]);
        for (Index i = rows; i < M; i++) copy_row(c + i * N, c + (rows - 1) * N, N);
    }
};

// c[i] = a[a_rows[i]] b[b_rows[i]], for (any, M, K) and (any, K, N) arrays with any steps. K is at least 1.
// With `depths`, product i has the inner size depths[i] <= K, and no two products may have the same b_rows.
extern "C" void product(Index count, Index M, Index K, Index N, const float* a, const Index* a_rows, const Index* a_steps,
                        const float* b, const Index* b_rows, const Index* b_steps, const Index* depths, float* c) {
    const Index block = 768, blocks = ceil_div(M, block), cached = 192;
    const bool of_matrices = M > 1 && N > 1;
    auto left = [&](Index i, Index top, Index rows, Index depth) {
        return Matrix{a + a_rows[i] * a_steps[0] + top * a_steps[1], rows, depth, a_steps[1], a_steps[2]};
    };
    auto right = [&](Index i, Index column, Index depth, Index columns) {
        return Matrix{b + b_rows[i] * b_steps[0] + column * b_steps[2], depth, columns, b_steps[1], b_steps[2]};
    };
    auto suits = [](Matrix m, Matrix vector) {
        return vector.columns == 1 && vector.row_step == 1 && (m.row_step == 1 || m.column_step == 1);
    };
    std::vector<Extent> extents(count);
    over_rows(count, of_matrices ? M + K + N : 1, [&](Index begin, Index end) {
        for (Index i = begin; i < end; i++) {
            const Index depth = depths ? depths[i] : K;
            extents[i] = of_matrices ? Extent::of(left(i, 0, M, depth), right(i, 0, depth, N)) : Extent{M, depth, N};
        }
    });
    // A run of products with the same right-hand side packs it once.
    std::vector<Index> runs;
    for (Index i = 0; i <= count; i++)
        if (i == 0 || i == count || !of_matrices || b_rows[i] != b_rows[i - 1] || (i - runs.back()) * M >= block)
            runs.push_back(i);
    // A task is a block of rows and a strip of columns, which stays in cache from its packing to its use.
    const Index strip = use_bf16 || M == 1 ? N : std::min<Index>(N, 128), strips = ceil_div(N, strip), parts = blocks * strips;
    const Index tasks = (runs.size() - 1) * parts, work = count * M * K * ceil_div(N, 16) / 4;
    over_rows(tasks, work / std::max<Index>(1, tasks), [&](Index begin, Index end) {
        Packed packed(K, strip);
        for (Index task = begin; task < end; task++) {
            const Index first = runs[task / parts], last = runs[task / parts + 1];
            const Index top = task % parts / strips * block, column = task % strips * strip;
            Index depth = 0;
            for (Index i = first; i < last; i++) depth = std::max(depth, extents[i].depth);
            const Matrix A = left(first, top, std::min(block, M - top), depth);
            const Matrix B = right(first, column, depth, std::min(strip, extents[first].columns - column));
            auto result = [&](Index i, Index row) { return c + (i * M + row) * N + column; };
            if (B.columns <= 0) continue;
            if (N == 1 && suits(A, B))
                multiply_by_vector(A, B.data, result(first, top));
            else if (suits(B.transposed(), A.transposed()))
                multiply_by_vector(B.transposed(), A.data, result(first, top));
            else {
                packed.pack(B);
                for (Index i = first; i < last; i++)
                    for (Index row = top, bottom = std::min(top + block, extents[i].rows); row < bottom; row += cached)
                        multiply(left(i, row, std::min(cached, bottom - row), depth), packed, result(i, row), false, nullptr, N);
            }
        }
    });
    over_rows(of_matrices ? count : 0, M * N / 4, [&](Index begin, Index end) {
        for (Index i = begin; i < end; i++) extents[i].repeat_edges(c + i * M * N, M, N);
    });
}

// y = softmax(x). They may be the same row.
INLINE void softmax_of_row(const float* x, float* y, Index width) {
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

extern "C" void softmax(Index rows, Index width, const float* scores, float* result) {
    over_rows(rows, width, [&](Index begin, Index end) {
        for (Index row = begin; row < end; row++) softmax_of_row(scores + row * width, result + row * width, width);
    });
}

// result[i, row] = softmax(scores[i, row] + biases[i]), for (count, M, N) scores with any steps. None is empty.
// It skips padding: the last rows if they repeat, and the last columns if their bias masks them.
extern "C" void masked_softmax(Index count, Index M, Index N, const float* scores, const Index* steps, const float* biases,
                               float* result) {
    const float masked = -1e30f;
    over_rows(count, M * N, [&](Index begin, Index end) {
        for (Index i = begin; i < end; i++) {
            const float* bias = biases + i * N;
            Index width = N;
            while (width && bias[width - 1] <= masked) width--;
            width = width ? std::min(N, ceil_div(width, LANES) * LANES) : N;  // whole vectors are faster
            const Matrix x{scores + i * steps[0], M, width, steps[1], steps[2]};
            const Extent extent{rows_without_repeats(x), 0, N};
            for (Index row = 0; row < extent.rows; row++) {
                float* y = result + (i * M + row) * N;
                for (Index j = 0; j < width; j++) y[j] = *x.at(row, j) + bias[j];
                softmax_of_row(y, y, width);
                std::fill(y + width, y + N, 0.f);
            }
            extent.repeat_edges(result + i * M * N, M, N);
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
