// A GRU or LSTM over whole sequences, in one or two directions.
// Each thread takes one direction and a share of the batch from end to end, so threads never wait.
#pragma once
#include "cells.h"
#include "gemm.h"
#include "schedule.h"

// Both structs are mirrored in _recurrence.py.
struct Direction {
    Index backwards;
    const float *x, *W_in, *W_hid, *bias;  // (batch, time, E), (E, gates H), (H, gates H), (biases H)
    const Index* words;                    // if given, x holds rows already multiplied by W_in, and these index it
    float* saved;                          // (batch, time, saved H); null when predicting
    float *d_x, *d_W_in, *d_W_hid, *d_bias;
};

struct Recurrence {
    Index lstm, batch, time, E, H, directions;
    float clip;
    const float* mask;   // (batch, time)
    float* out;          // (batch, time, directions H)
    const float* d_out;  // the same shape
    Direction direction[2];

    Index shares() const { return std::max<Index>(1, std::min(thread_count / directions, batch / 2)); }
    Index offset(Index place, Index d) const { return (place * directions + d) * H; }
};

template <class Cell>
void run_forward(const Recurrence& r, Index d, Index share) {
    const Direction& dir = r.direction[d];
    const Schedule plan(r.mask, r.batch, r.time, dir.backwards, share, r.shares());
    const Index E = r.E, H = r.H, G = Cell::GATES * H, S = Cell::SAVED * H;
    const Packed W_in(dense(dir.W_in, dir.words ? 0 : E, G)), W_hid(dense(dir.W_hid, H, G));
    Buffer x(plan.capacity() * E), from_input(plan.capacity() * G), from_hidden(plan.size() * G), discarded(S);
    Buffer hidden = zeros(plan.size() * H), memory = zeros(plan.size() * H);
    auto show = [&](Index i, Index step) {
        plan.each_place(i, step, [&](Index place) { std::copy_n(hidden + i * H, H, r.out + r.offset(place, d)); });
    };

    for (Index i = 0; i < plan.size(); i++) show(i, -1);
    for (size_t chunk = 0; chunk + 1 < plan.chunks.size(); chunk++) {
        if (!dir.words) {
            Index rows = plan.each_token(chunk, [&](Index row, Index i, Index step) {
                std::copy_n(dir.x + plan.token(i, step) * E, E, x + row * E);
            });
            multiply(dense(x, rows, E), W_in, from_input);
        }
        plan.each_token(chunk, [&](Index row, Index i, Index step) {
            if (i == 0) multiply(dense(hidden, plan.running[step], H), W_hid, from_hidden);
            Index token = plan.token(i, step);
            const Forward cell{dir.words ? dir.x + dir.words[token] * G : from_input + row * G,
                               from_hidden + i * G,
                               dir.bias,
                               hidden + i * H,
                               memory + i * H,
                               dir.saved ? dir.saved + token * S : discarded};
            const bool goes_on = step + 1 < (Index)plan.sequences[i].tokens.size();
            if (dir.words && goes_on) prefetch_row(dir.x + dir.words[plan.token(i, step + 1)] * G, G);
            each_vector(H, [&](Index j, Index n) INLINE_LAMBDA { Cell::forward(cell, {H, j, n}); });
            show(i, step);
        });
    }
}

struct WeightGradients {
    Buffer W_in{0}, W_hid{0}, bias{0};
};

template <class Cell>
WeightGradients run_backward(const Recurrence& r, Index d, Index share) {
    const Direction& dir = r.direction[d];
    const Schedule plan(r.mask, r.batch, r.time, dir.backwards, share, r.shares());
    const Index E = r.E, H = r.H, G = Cell::GATES * H, S = Cell::SAVED * H, most = plan.capacity();
    const Packed W_in_T(dense(dir.W_in, E, G).transposed()), W_hid_T(dense(dir.W_hid, H, G).transposed());
    // An odd number of cache lines to a row keeps the columns of x and h from sharing cache sets.
    const Index width = (ceil_div(E + H, 16) | 1) * 16;
    Buffer inputs(most * width), d_from_input(most * G), d_from_hidden(most * G), d_x(most * E);
    Buffer d_hidden = zeros(plan.size() * H), d_memory = zeros(plan.size() * H), initial = zeros(S);
    Packed packed(most, G);
    WeightGradients total{zeros(E * G), zeros(H * G), zeros(Cell::BIASES * H)};

    for (Index chunk = plan.chunks.size() - 2; chunk >= 0; chunk--) {
        const Index rows = plan.each_token(chunk, [&](Index row, Index i, Index step) {
            const float* before = step ? r.out + r.offset(plan.token(i, step - 1), d) : initial;
            std::copy_n(dir.x + plan.token(i, step) * E, E, inputs + row * width);
            std::copy_n(before, H, inputs + row * width + E);
        });
        for (Index step = plan.chunks[chunk + 1] - 1, first = rows; step >= plan.chunks[chunk]; step--) {
            first -= plan.running[step];
            for (Index i = 0, row = first; i < plan.running[step]; i++, row++) {
                plan.each_place(i, step, [&](Index place) { add_row(d_hidden + i * H, r.d_out + r.offset(place, d), H); });
                const Backward cell{dir.saved + plan.token(i, step) * S,
                                    step ? dir.saved + plan.token(i, step - 1) * S : initial,
                                    inputs + row * width + E,
                                    dir.bias,
                                    d_hidden + i * H,
                                    d_memory + i * H,
                                    d_from_input + row * G,
                                    d_from_hidden + row * G,
                                    total.bias};
                if (step) prefetch_row(cell.saved_before, S);
                if (step) prefetch_row(r.d_out + r.offset(plan.token(i, step - 1), d), H);
                const float clip = r.clip;
                each_vector(H, [&](Index j, Index n) INLINE_LAMBDA { Cell::backward(cell, {H, j, n}, clip); });
            }
            multiply(dense(d_from_hidden + first * G, plan.running[step], G), W_hid_T, d_hidden, true);
        }
        packed.pack(dense(d_from_hidden, rows, G));
        multiply({inputs + E, H, rows, 1, width}, packed, total.W_hid, true);
        packed.pack(dense(d_from_input, rows, G));
        multiply({inputs, E, rows, 1, width}, packed, total.W_in, true);
        multiply(dense(d_from_input, rows, G), W_in_T, d_x);
        plan.each_token(chunk, [&](Index row, Index i, Index step) {
            std::copy_n(d_x + row * E, E, dir.d_x + plan.token(i, step) * E);
        });
    }
    return total;
}

extern "C" void recurrence_forward(const Recurrence* r) {
    auto run = r->lstm ? run_forward<LSTM> : run_forward<GRU>;
    in_parallel(r->directions * r->shares(), [&](Index task) { run(*r, task / r->shares(), task % r->shares()); });
}

// The weights' gradients are added to, in a fixed order so that a run can be repeated bit for bit.
extern "C" void recurrence_backward(const Recurrence* r) {
    auto run = r->lstm ? run_backward<LSTM> : run_backward<GRU>;
    const Index shares = r->shares(), G = (r->lstm ? LSTM::GATES : GRU::GATES) * r->H;
    std::vector<WeightGradients> parts(r->directions * shares);
    in_parallel(parts.size(), [&](Index task) { parts[task] = run(*r, task / shares, task % shares); });
    in_parallel(r->directions, [&](Index d) {
        const Direction& dir = r->direction[d];
        for (Index task = d * shares; task < (d + 1) * shares; task++) {
            add_row(dir.d_W_in, parts[task].W_in, r->E * G);
            add_row(dir.d_W_hid, parts[task].W_hid, r->H * G);
            add_row(dir.d_bias, parts[task].bias, (r->lstm ? LSTM::BIASES : GRU::BIASES) * r->H);
        }
        for (Index place = 0; place < r->batch * r->time; place++)
            if (r->mask[place] == 0) std::fill_n(dir.d_x + place * r->E, r->E, 0.f);
    });
}
