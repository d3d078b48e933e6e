// Dropout, and the sparse products that correct a word's results for the numbers that one of its tokens lost.
// A token's vector is x = e - r, where e is its word's vector and r holds the dropped numbers. So
// x W = e W - r W: the first product is needed once for each word, and the second is mostly zeros.
#pragma once
#include "gemm.h"

// Whether an element is kept is a hash of its position and the seed. So the backward pass needs no stored mask,
// and threads need no shared generator.
class DropoutMask {
    uint32_t low, high, threshold;

   public:
    DropoutMask(Index seed, float rate) : threshold(double(rate) * 4294967295.0) {
        uint64_t key = uint64_t(seed) * 0x9E3779B97F4A7C15ull;
        key = (key ^ key >> 30) * 0xBF58476D1CE4E5B9ull;
        key ^= key >> 27;
        low = key, high = key >> 32;
    }

    // -1 in the lanes that are kept, and 0 in the others.
    INLINE auto keeps(Bits positions) const {
        Bits counter = positions * 0x9E3779B9u + low;
        Bits hash = (counter ^ counter >> 16) * 0x7FEB352Du ^ high;
        return (hash ^ hash >> 15) * 0x846CA68Bu >= threshold;
    }
};

extern "C" void dropout(Index size, const float* x, Index seed, float rate, float* out) {
    const DropoutMask mask(seed, rate);
    const float scale = 1 / (1 - rate);
    over_rows(size, 1, [=](Index begin, Index end) {
        Bits positions{};
        for (int lane = 0; lane < LANES; lane++) positions[lane] = begin + lane;
        each_vector(end - begin, [=](Index j, Index n) INLINE_LAMBDA {
            store(out + begin + j, load(x + begin + j, n) * (mask.keeps(positions + uint32_t(j)) ? splat(scale) : Vec{}), n);
        });
    });
}

// The dropped numbers of a matrix, as a sparse matrix in compressed rows.
class Dropped {
   public:
    struct Entry {
        uint32_t column;
        float value;
    };
    using Offsets = std::vector<uint32_t>;

    // Element (i, j) of `values` has position row_offsets[i] + column_offsets[j] in the mask.
    void find(DropoutMask mask, Matrix values, const Offsets& row_offsets, const Offsets& column_offsets) {
        starts.assign(1, 0);
        for (Index i = 0; i < values.rows; i++) {
            entries.resize(std::max<size_t>(entries.size(), starts.back() + values.columns));
            Entry *first = &entries[starts.back()], *next = first;
            each_vector(values.columns, [&](Index j, Index n) INLINE_LAMBDA {
                Bits offsets{};
                std::memcpy(&offsets, &column_offsets[j], n * sizeof(uint32_t));
                const auto kept = mask.keeps(offsets + row_offsets[i]);
                // A branch here would often be mispredicted, so a kept number is written too, and then overwritten.
                for (Index lane = 0; lane < n; lane++) next->column = j + lane, next += 1 + kept[lane];
            });
            for (Entry* entry = first; entry < next; entry++) entry->value = *values.at(i, entry->column);
            starts.push_back(next - entries.data());
        }
    }

    Index rows() const { return starts.size() - 1; }
    const Entry* begin(Index row) const { return entries.data() + starts[row]; }
    const Entry* end(Index row) const { return begin(row + 1); }

   private:
    std::vector<Entry> entries;
    std::vector<Index> starts;
};

// The right-hand side of a sparse product, in contiguous panels as wide as the sums that stay in registers.
class SparsePanels {
    static constexpr Index VECTORS = 8, WIDTH = VECTORS * LANES;
    Index depth, columns;
    Buffer panels;

   public:
    SparsePanels(const float* W, Index depth, Index columns)
        : depth(depth), columns(columns), panels(zeros(depth * ceil_div(columns, WIDTH) * WIDTH)) {
        for (Index k = 0; k < depth; k++)
            for (Index j = 0; j < columns; j += WIDTH)
                copy_row(panels + j * depth + k * WIDTH, W + k * columns + j, std::min(WIDTH, columns - j));
    }

    // c[i] = whole[i] - r[i] W
    void subtract(const Dropped& r, const float* const* whole, float* c) const {
        const Index share = depth * WIDTH / r.rows();  // of the next panel, which is fetched meanwhile
        for (Index j = 0; j < columns; j += WIDTH) {
            const float* panel = panels + j * depth;
            const Index width = std::min(WIDTH, columns - j);
            for (Index i = 0; i < r.rows(); i++) {
                for (Index line = 0; line < width; line += 16) __builtin_prefetch(whole[i] + j + line);
                for (Index line = 0; line < share; line += 16) __builtin_prefetch(panel + depth * WIDTH + i * share + line, 0, 2);
                Vec sums[VECTORS] = {};
                for (auto entry = r.begin(i); entry < r.end(i); entry++) {
                    const float* row = panel + entry->column * WIDTH;
                    asm("" : "+r"(row));  // or the compiler works out each vector's address separately
#pragma GCC unroll 8
                    for (int v = 0; v < VECTORS; v++) sums[v] += entry->value * load(row + v * LANES);
                }
                float product[WIDTH];
#pragma GCC unroll 8
                for (int v = 0; v < VECTORS; v++) store(product + v * LANES, sums[v]);
                each_vector(width, [&](Index k, Index n) INLINE_LAMBDA {
                    store(c + i * columns + j + k, load(whole[i] + j + k, n) - load(product + k, n), n);
                });
            }
        }
    }
};

// COUNT tokens that lost the same element, whose row of W is `w`. Each load of `d` serves both gradients.
template <int COUNT>
void correct_for_group(const Dropped::Entry* tokens, Matrix d, const float* w, float* d_w, float* d_x, Index d_x_step) {
    const float* rows[COUNT];
    Vec values[COUNT], dots[COUNT] = {};
    for (int t = 0; t < COUNT; t++) rows[t] = d.at(tokens[t].column, 0), values[t] = splat(tokens[t].value);
    each_vector(d.columns, [&](Index j, Index n) INLINE_LAMBDA {
        __builtin_prefetch(w + d.columns + j, 0, 2), __builtin_prefetch(d_w + d.columns + j, 0, 2);  // the next rows
        Vec weights = load(w + j, n), total = load(d_w + j, n);
#pragma GCC unroll 6
        for (int t = 0; t < COUNT; t++) {
            const Vec gradient = in_register(load(rows[t] + j, n));
            dots[t] += weights * gradient, total -= values[t] * gradient;
        }
        store(d_w + j, total, n);
    });
    for (int t = 0; t < COUNT; t++) d_x[tokens[t].column * d_x_step] -= sum_in_pairs(dots[t]);
}

// Given d, the gradient of x W, and rᵀ: d_W -= rᵀ d, and d_x(t, k) -= W[k] · d[t] for each dropped number (t, k).
inline void correct_gradients(const Dropped& r_T, Matrix d, const float* W, float* d_W, float* d_x, Index d_x_step) {
    constexpr decltype(&correct_for_group<1>) GROUPS[] = {correct_for_group<1>, correct_for_group<2>, correct_for_group<3>,
                                                          correct_for_group<4>, correct_for_group<5>, correct_for_group<6>};
    for (Index k = 0; k < r_T.rows(); k++) {
        auto tokens = r_T.begin(k);
        for (Index groups = ceil_div(r_T.end(k) - tokens, std::size(GROUPS)); groups; groups--) {
            const Index count = (r_T.end(k) - tokens) / groups;
            GROUPS[count - 1](tokens, d, W + k * d.columns, d_W + k * d.columns, d_x + k, d_x_step);
            tokens += count;
        }
    }
}
