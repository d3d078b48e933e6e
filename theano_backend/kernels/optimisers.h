// Lasagne's SGD, RMSProp and Adam, with L2 and the clipping factor folded into the same pass.
#pragma once
#include <cmath>
#include <numeric>

#include "threads.h"

// Mirrored in _updates.py. The whole gradient is `gradient`, spread over its rows, plus l2 * weights.
struct Parameter {
    Index rows, width;
    float *weights, *first, *second;  // the optimiser's running means, where it has them
    const float* gradient;
    const Index* source;  // for each row, its row in `gradient` or -1; null if they correspond one to one
    float l2;
    int later;  // if so, the rows that have no gradient are left for catch_up
};

enum Rule { SGD, RMSPROP, ADAM };

// visit(row, its gradient) for the rows in a range. With `all` false, rows whose gradient is zero are skipped.
template <class Visit>
INLINE void each_row(const Parameter& p, Index begin, Index end, bool all, Visit visit) {
    const Buffer none = zeros(p.width);
    for (Index row = begin; row < end; row++) {
        Index source = p.source ? p.source[row] : row;
        if (source >= 0 || all || p.l2 != 0) visit(row * p.width, source < 0 ? none : p.gradient + source * p.width);
    }
}

// A thread's task. Most parameters fit in one block, so the threads divide the blocks of all parameters among them.
struct Block {
    Index parameter, begin, end;
};

inline std::vector<Block> blocks_of(Index count, const Parameter* parameters) {
    std::vector<Block> blocks;
    for (Index n = 0; n < count; n++)
        for (Index row = 0, step = rows_per_task(parameters[n].width); row < parameters[n].rows; row += step)
            blocks.push_back({n, row, std::min(parameters[n].rows, row + step)});
    return blocks;
}

extern "C" double squared_gradient_norm(Index count, const Parameter* parameters) {
    const std::vector<Block> blocks = blocks_of(count, parameters);
    std::vector<double> parts(blocks.size()), totals(count);
    in_parallel(blocks.size(), [&](Index n) {
        const Parameter p = parameters[blocks[n].parameter];
        double total = 0;
        each_row(p, blocks[n].begin, blocks[n].end, false, [&](Index at, const float* gradient) INLINE_LAMBDA {
            Vec squares{};
            each_vector(p.width, [&](Index j, Index n) INLINE_LAMBDA {
                Vec g = load(gradient + j, n) + p.l2 * load(p.weights + at + j, n);
                squares += g * g;
            });
            total += sum(squares);
        });
        parts[n] = total;
    });
    for (size_t n = 0; n < blocks.size(); n++) totals[blocks[n].parameter] += parts[n];
    return std::accumulate(totals.begin(), totals.end(), 0.0);
}

template <Rule rule>
void update_row(Index width, float* __restrict w, float* __restrict first, float* __restrict second,
                const float* __restrict gradient, float l2, float scale, float rate) {
    for (Index j = 0; j < width; j++) {
        float g = scale * (gradient[j] + l2 * w[j]);
        if (rule == SGD) {
            w[j] -= rate * g;
        } else if (rule == RMSPROP) {
            first[j] = 0.9f * first[j] + 0.1f * g * g;
            w[j] -= rate * g / std::sqrt(first[j] + 1e-6f);
        } else {
            first[j] = 0.9f * first[j] + 0.1f * g;
            second[j] = 0.999f * second[j] + 0.001f * g * g;
            w[j] -= rate * first[j] / (std::sqrt(second[j]) + 1e-8f);
        }
    }
}

inline void update_row(const Parameter& p, Index rule, Index at, const float* gradient, float scale, float rate) {
    auto step = rule == SGD ? update_row<SGD> : rule == RMSPROP ? update_row<RMSPROP> : update_row<ADAM>;
    float *first = p.first ? p.first + at : nullptr, *second = p.second ? p.second + at : nullptr;
    step(p.width, p.weights + at, first, second, gradient, p.l2, scale, rate);
}

// For Adam, `rate` includes the bias correction.
extern "C" void update(Index count, const Parameter* parameters, Index rule, float scale, float rate) {
    const std::vector<Block> blocks = blocks_of(count, parameters);
    in_parallel(blocks.size(), [&](Index n) {
        const Parameter p = parameters[blocks[n].parameter];
        each_row(p, blocks[n].begin, blocks[n].end, rule != SGD && !p.later,
                 [&](Index at, const float* gradient) { update_row(p, rule, at, gradient, scale, rate); });
    });
}

// Row rows[i] takes the steps from done[i] up to `steps`, with no gradient. The row stays in cache throughout.
extern "C" void catch_up(const Parameter* parameter, Index rule, Index count, const Index* rows, const Index* done,
                         Index steps, const float* rates) {
    const Parameter p = *parameter;
    over_rows(count, p.width, [&](Index begin, Index end) {
        const Buffer none = zeros(p.width);
        for (Index i = begin; i < end; i++)
            for (Index step = done[i]; step < steps; step++) update_row(p, rule, rows[i] * p.width, none, 1, rates[step]);
    });
}
