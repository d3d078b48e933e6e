// Matrix products whose right-hand side is packed once and used many times.
// A BLAS repacks it on every call, which a recurrence would pay at every time step.
#pragma once
#include "amx.h"
#include "bf16.h"
#include "threads.h"

// A tile of the result stays in registers: 12 of x86's 16, or 24 of the 32 in AVX-512 and Arm.
constexpr int TILE_ROWS = 6;
#if LANES == 16 || defined(__aarch64__)
constexpr int TILE_VECTORS = 4;
#else
constexpr int TILE_VECTORS = 2;
#endif
constexpr Index PANEL = TILE_VECTORS * LANES;  // a tile's width
constexpr Index DEPTH = LANES == 16 ? 128 : 384;  // rows of a panel that fit the first-level cache

// Element (i, j) is data[i * row_step + j * column_step].
struct Matrix {
    const float* data;
    Index rows, columns, row_step, column_step;

    const float* at(Index i, Index j) const { return data + i * row_step + j * column_step; }
    Matrix transposed() const { return {data, columns, rows, column_step, row_step}; }
};

inline Matrix dense(const float* data, Index rows, Index columns) { return {data, rows, columns, columns, 1}; }

// The rows of a packed right-hand side. In bf16, rows k and k + places form a pair, as do the left side's columns.
inline Index places(Index depth) { return use_bf16 ? ceil_div(depth, 2) : depth; }

// The left-hand side in bf16, laid out along whichever way it was contiguous. Valid until the thread's next call.
inline Matrix paired_columns(Matrix a) {
    thread_local std::vector<float> pairs;
    const Index half = places(a.columns), rest = a.columns - half;
    const bool by_column = a.row_step == 1 && a.column_step != 1;
    // An odd number of cache lines keeps the rows, or columns, from sharing cache sets.
    const Index step = (ceil_div(by_column ? a.rows : half, 16) | 1) * 16, lines = by_column ? half : a.rows;
    pairs.resize(std::max<size_t>(pairs.size(), lines * step));
    for (Index n = 0; n < lines; n++)
        if (by_column)
            pair_up(&pairs[n * step], a.at(0, n), a.at(0, n + half), a.rows, n < rest ? a.rows : 0, 1);
        else
            pair_up(&pairs[n * step], a.at(n, 0), a.at(n, half), half, rest, a.column_step);
    return {pairs.data(), a.rows, half, by_column ? 1 : step, by_column ? step : 1};
}

// A matrix as panels of PANEL columns, each contiguous and padded with zeros.
struct Packed {
    Index rows = 0, columns = 0;
    Buffer panels;

    Packed(Index most_rows, Index most_columns) : panels(most_rows * ceil_div(most_columns, PANEL) * PANEL) {}
    explicit Packed(Matrix m) : Packed(m.rows, m.columns) { pack(m); }

    float* at(Index row, Index panel_start) const { return panels + panel_start * rows + row * PANEL; }

    void pack(Matrix m) {
        rows = places(m.rows), columns = m.columns;
        if (!use_bf16 && m.row_step == 1 && m.column_step != 1) return pack_columns(m);
        for (Index first = 0; first < rows; first += 8)
            for (Index j = 0; j < columns; j += PANEL)
                for (Index k = first; k < std::min(rows, first + 8); k++) {
                    const float* from = m.at(k, j);
                    float* to = at(k, j);
                    const Index width = std::min(PANEL, columns - j);
                    if (use_bf16) {
                        pair_up(to, from, m.at(k + rows, j), width, k + rows < m.rows ? width : 0, m.column_step);
                        std::fill(to + width, to + PANEL, 0.f);
                    } else if (m.column_step == 1 && width == PANEL)
                        for (Index c = 0; c < PANEL; c += LANES) store(to + c, load(from + c));
                    else
                        for (Index c = 0; c < PANEL; c++) to[c] = c < width ? from[c * m.column_step] : 0;
                }
    }

    // For a transposed matrix: read along its columns, a cache line at a time.
    void pack_columns(Matrix m) {
        for (Index j = 0; j < columns; j += PANEL)
            for (Index first = 0; first < rows; first += 16) {
                const Index count = std::min<Index>(16, rows - first), width = std::min(PANEL, columns - j);
                float* to = at(first, j);
                if (width < PANEL) std::fill_n(to, count * PANEL, 0.f);
                for (Index c = 0; c < width; c++) {
                    const float* from = m.at(first, j + c);
                    __builtin_prefetch(from + 32);
                    for (Index k = 0; k < count; k++) to[k * PANEL + c] = from[k];
                }
            }
    }
};

// Collects rows that will be needed after a product. The product prefetches them, while it has little use for memory.
class Prefetcher {
    std::vector<const float*> lines;

   public:
    void add(const float* row, Index size) {
        const Index before = lines.size(), count = ceil_div(size, 16);
        lines.resize(before + count);
        for (Index n = 0; n < count; n++) lines[before + n] = row + 16 * n;
    }
    const float* const* begin() const { return lines.data(); }
    const float* const* end() const { return lines.data() + lines.size(); }
    void finish(const float* const* next) {
        for (; next < end(); next++) __builtin_prefetch(*next, 0, 2);
        lines.clear();
    }
};

constexpr Index FETCH_EVERY = 128 / PANEL;  // panel rows between prefetches: about 50 cycles

template <int ROWS, bool BF16, int VECTORS = TILE_VECTORS>
__attribute__((noinline)) void multiply_tile(const float* a, Index row_step, Index column_step, const float* panel,
                                             Index depth, float* c, Index c_step, Index width, bool add, const float* const* lines) {
    Vec tile[ROWS][VECTORS] = {};
#pragma GCC unroll 12
    for (int i = 0; i < ROWS; i++) __builtin_prefetch(c + i * c_step, 1);
    auto advance = [&]() INLINE_LAMBDA {
        __builtin_prefetch(panel + 32 * PANEL);
#pragma GCC unroll 12
        for (int i = 0; i < ROWS; i++)
#pragma GCC unroll 4
            for (int v = 0; v < VECTORS; v++)
                if constexpr (BF16)
                    tile[i][v] = add_pair_products(tile[i][v], a[i * row_step], load(panel + v * LANES));
                else
                    tile[i][v] += a[i * row_step] * load(panel + v * LANES);
        a += column_step, panel += PANEL;
    };
    for (; depth >= FETCH_EVERY; depth -= FETCH_EVERY) {
        if (lines) __builtin_prefetch(*lines++, 0, 2);
#pragma GCC unroll 4
        for (int k = 0; k < FETCH_EVERY; k++) advance();
    }
    for (; depth; depth--) advance();
    float edge[ROWS * PANEL];
    bool whole = width == VECTORS * LANES;
#pragma GCC unroll 12
    for (int i = 0; i < ROWS; i++)
#pragma GCC unroll 4
        for (int v = 0; v < VECTORS; v++) {
            float* to = (whole ? c + i * c_step : edge + i * PANEL) + v * LANES;
            store(to, whole && add ? load(to) + tile[i][v] : tile[i][v]);
        }
    if (!whole)
        for (int i = 0; i < ROWS; i++)
            for (Index j = 0; j < width; j++) c[i * c_step + j] = edge[i * PANEL + j] + (add ? c[i * c_step + j] : 0);
}

template <bool BF16>
constexpr decltype(&multiply_tile<1, BF16>) TILES[] = {multiply_tile<1, BF16>, multiply_tile<2, BF16>,
                                                       multiply_tile<3, BF16>, multiply_tile<4, BF16>,
                                                       multiply_tile<5, BF16>, multiply_tile<6, BF16>};

// For 7 to 10 rows, as a batch of shared documents has. Two short tiles would be limited by loading the panel,
// so we use one tall tile of half the width.
constexpr Index TALLEST = TILE_VECTORS == 4 ? 10 : TILE_ROWS;
constexpr decltype(&multiply_tile<1, false>) TALL_TILES[] = {multiply_tile<7, false, 2>, multiply_tile<8, false, 2>,
                                                             multiply_tile<9, false, 2>, multiply_tile<10, false, 2>};

// c = a b, or c += a b. No side is empty. The rows of c follow each other or, in float32, lie `c_step` apart.
inline void multiply(Matrix a, const Packed& b, float* c, bool add = false, Prefetcher* soon = nullptr, Index c_step = 0) {
    c_step = c_step ? c_step : b.columns;
    const auto& tiles = use_bf16 ? TILES<HAS_BF16> : TILES<false>;
    if (use_bf16) a = paired_columns(a);
    if (use_amx && b.rows >= SIDE) {
        if (soon) soon->finish(soon->begin());
        return multiply_on_amx<PANEL>(a, b, c, add);
    }
    const Index layers = ceil_div(b.rows, DEPTH), depth = ceil_div(b.rows, layers);
    const bool tall = a.rows > TILE_ROWS && a.rows <= TALLEST && !use_bf16;
    // Fewer than five rows cannot keep the multipliers busy, so the rows are cut evenly: 32 as 6 + 6 + 4 * 5.
    const Index cuts = tall ? 1 : ceil_div(a.rows, TILE_ROWS), least = a.rows / cuts, taller = a.rows % cuts;
    const Index width = tall ? PANEL / 2 : PANEL;
    const float* const* line = soon ? soon->begin() : nullptr;
    for (Index k = 0; k < b.rows; k += depth)
        for (Index j = 0; j < b.columns; j += width)
            for (Index cut = 0, i = 0, rows; cut < cuts; cut++, i += rows) {
                rows = least + (cut < taller);
                const bool fetches = soon && soon->end() - line >= depth / FETCH_EVERY;
                const auto tile = tall ? TALL_TILES[rows - TILE_ROWS - 1] : tiles[rows - 1];
                tile(a.at(i, k), a.row_step, a.column_step, b.at(k, j - j % PANEL) + j % PANEL, std::min(depth, b.rows - k),
                     c + i * c_step + j, c_step, std::min(width, b.columns - j), add || k > 0, fetches ? line : nullptr);
                if (fetches) line += depth / FETCH_EVERY;
            }
    if (soon) soon->finish(line);
}
