// A GRU or LSTM over whole sequences, in one or two directions.
// Each thread takes one direction and a share of the batch from end to end, so threads never wait.
// E is the input size, H the hidden size and G the size of all gates. d_y is the loss's gradient with respect to y.
#pragma once
#include <numeric>

#include "cells.h"
#include "dropout.h"
#include "schedule.h"

// Both structs are mirrored in _recurrence.py.
struct Direction {
    Index backwards, seed;
    const float *x, *W_in, *W_hid, *bias;  // (batch, time, E) or (words, E), (E, gates H), (H, gates H), (biases H)
    float* saved;                          // (batch, time, saved H); null when predicting
    float *d_x, *d_W_in, *d_W_hid, *d_bias;
};

struct Recurrence {
    Index lstm, batch, time, E, H, directions, word_count;
    float clip;
    float dropout;       // needs `words`: the share of each token's numbers that are zeroed, by its direction's seed
    const float* mask;   // (batch, time)
    const Index* words;  // the same shape. If given, x has a row for each word, which is multiplied by W_in once.
    float* out;          // (batch, time, directions H)
    const float* d_out;  // the same shape
    Direction direction[2];

    Index shares() const { return std::max<Index>(1, std::min(thread_count / directions, batch / 2)); }
    Index offset(Index place, Index d) const { return (place * directions + d) * H; }
    Index gates() const { return (lstm ? LSTM::GATES : GRU::GATES) * H; }

    // task(direction, share), all at once.
    template <class Task>
    void each_share(Task task) const {
        in_parallel(directions * shares(), [&](Index n) { task(n / shares(), n % shares()); });
    }

    // visit(first word, how many) for the chunks of a share of the words.
    template <class Visit>
    void each_chunk_of_words(Index share, Visit visit) const {
        const Index end = word_count * (share + 1) / shares();
        for (Index word = word_count * share / shares(); word < end; word += CHUNK) visit(word, std::min(CHUNK, end - word));
    }
};

// Rows of x or h, whose transpose is a left-hand side.
// An odd number of cache lines to a row keeps the columns from sharing cache sets.
struct Rows {
    Index width, step;
    Buffer floats;

    Rows(Index count, Index width) : width(width), step((ceil_div(width, 16) | 1) * 16), floats(count * step) {}
    float* operator[](Index row) const { return floats + row * step; }
    Matrix transposed(Index count) const { return {floats, width, count, 1, step}; }
};

// The numbers that dropout takes from the tokens of one chunk.
struct ChunkDropout {
    const DropoutMask mask;
    const Rows x;                       // each token's word vector
    Dropped::Offsets tokens, elements;  // a number's position in the mask is the sum of one of each
    std::vector<Index> words;
    Dropped dropped;

    ChunkDropout(const Recurrence& r, Index d, Index capacity)
        : mask(r.direction[d].seed, r.dropout), x(r.dropout ? capacity : 0, r.E), elements(r.E) {
        std::iota(elements.begin(), elements.end(), 0);
    }

    // A row for each token or, if `transposed`, for each element of the vectors.
    const Dropped& find(const Recurrence& r, Index d, const Schedule& plan, Index chunk, bool transposed) {
        tokens.clear(), words.clear();
        const Index count = plan.each_token(chunk, [&](Index row, Index i, Index step) {
            tokens.push_back(plan.token(i, step) * r.E), words.push_back(r.words[plan.token(i, step)]);
            copy_row(x[row], r.direction[d].x + words.back() * r.E, r.E);
        });
        if (transposed)
            dropped.find(mask, x.transposed(count), elements, tokens);
        else
            dropped.find(mask, x.transposed(count).transposed(), tokens, elements);
        return dropped;
    }
};

// `projected` is x W_in for each word, if there are words.
template <class Cell>
void run_forward(const Recurrence& r, Index d, Index share, const float* projected) {
    const Direction& dir = r.direction[d];
    const Schedule plan(r.mask, r.batch, r.time, dir.backwards, share, r.shares());
    const Index E = r.words ? 0 : r.E, H = r.H, G = Cell::GATES * H, S = Cell::SAVED * H;
    const Packed W_in(dense(dir.W_in, E, G)), W_hid(dense(dir.W_hid, H, G));
    Buffer x(plan.capacity() * E), from_input(plan.capacity() * G), from_hidden(plan.size() * G), discarded(S);
    Buffer hidden = zeros(plan.size() * H), memory = zeros(plan.size() * H);
    const SparsePanels W_in_panels(dir.W_in, r.dropout ? r.E : 0, G);
    ChunkDropout dropout(r, d, plan.capacity());
    const bool by_token = !r.words || r.dropout;  // whether each token has an x W_in of its own
    Prefetcher soon;
    auto show = [&](Index i, Index step) {
        plan.each_place(i, step, [&](Index place) { copy_row(r.out + r.offset(place, d), hidden + i * H, H); });
    };

    for (Index i = 0; i < plan.size(); i++) show(i, -1);
    for (size_t chunk = 0; chunk + 1 < plan.chunks.size(); chunk++) {
        if (!r.words) {
            Index rows = plan.each_token(chunk, [&](Index row, Index i, Index step) {
                copy_row(x + row * E, dir.x + plan.token(i, step) * E, E);
            });
            if (chunk + 2 < plan.chunks.size())
                plan.each_token(chunk + 1, [&](Index, Index i, Index step) { soon.add(dir.x + plan.token(i, step) * E, E); });
            multiply(dense(x, rows, E), W_in, from_input, false, &soon);
        } else if (r.dropout) {
            const Dropped& dropped = dropout.find(r, d, plan, chunk, false);
            std::vector<const float*> whole;
            for (Index word : dropout.words) whole.push_back(projected + word * G);
            W_in_panels.subtract(dropped, whole.data(), from_input);
        }
        for (Index step = plan.chunks[chunk], row = 0; step < plan.chunks[chunk + 1]; step++) {
            for (Index i = 0; i < plan.running[step]; i++) {
                const Index token = plan.token(i, step);
                soon.add(r.out + r.offset(token, d), H);
                if (dir.saved) soon.add(dir.saved + token * S, S);
                if (!by_token) soon.add(projected + r.words[token] * G, G);
            }
            multiply(dense(hidden, plan.running[step], H), W_hid, from_hidden, false, &soon);
            for (Index i = 0; i < plan.running[step]; i++, row++) {
                const Index token = plan.token(i, step);
                const Forward cell{by_token ? from_input + row * G : projected + r.words[token] * G,
                                   from_hidden + i * G,
                                   dir.bias,
                                   hidden + i * H,
                                   memory + i * H,
                                   dir.saved ? dir.saved + token * S : discarded};
                Cell::forward(cell, H);
                show(i, step);
            }
        }
    }
}

// What one share of the batch adds to one direction's gradients.
struct Gradients {
    Buffer W_in{0}, W_hid{0}, bias{0};
    Buffer projected{0};     // (words, gates H): the gradient of x W_in, summed over each word's tokens
    Buffer dropped{0};       // (words, E): what dropout takes from the gradient of x, as negative terms
    std::vector<bool> seen;  // the words that have such a sum; the other rows are never touched
};

template <class Cell>
Gradients run_backward(const Recurrence& r, Index d, Index share) {
    const Direction& dir = r.direction[d];
    const Schedule plan(r.mask, r.batch, r.time, dir.backwards, share, r.shares());
    const Index E = r.words ? 0 : r.E, H = r.H, G = Cell::GATES * H, S = Cell::SAVED * H, most = plan.capacity();
    const Packed W_in_T(dense(dir.W_in, E, G).transposed()), W_hid_T(dense(dir.W_hid, H, G).transposed());
    const Rows x(most, E), before(most, H);
    Buffer d_from_input(most * G), d_from_hidden(most * G), d_x(most * E);
    Buffer d_hidden = zeros(plan.size() * H), d_memory = zeros(plan.size() * H), initial = zeros(S);
    Packed packed(most, G);
    Prefetcher soon;
    Gradients total{zeros(r.E * G), zeros(H * G), zeros(Cell::BIASES * H), Buffer(r.word_count * G),
                    zeros(r.dropout ? r.word_count * r.E : 0), std::vector<bool>(r.word_count)};
    ChunkDropout dropout(r, d, most);
    const Index from_input_step = !r.words || r.dropout ? G : 0;  // if only sums by word need the rows, one is reused
    auto state_before = [&](Index i, Index step) { return step ? r.out + r.offset(plan.token(i, step - 1), d) : initial; };
    auto expect = [&](Index step) {
        for (Index i = 0; step >= 0 && i < plan.running[step]; i++) {
            const Index token = plan.token(i, step);
            soon.add(dir.saved + token * S, S);
            soon.add(r.d_out + r.offset(token, d), H);
            soon.add(state_before(i, step), H);
            r.words ? soon.add(total.projected + r.words[token] * G, G) : soon.add(dir.x + token * E, E);
        }
    };

    for (Index chunk = plan.chunks.size() - 2; chunk >= 0; chunk--) {
        const Index rows = plan.each_token(chunk, [](Index, Index, Index) {});
        for (Index step = plan.chunks[chunk + 1] - 1, first = rows; step >= plan.chunks[chunk]; step--) {
            first -= plan.running[step];
            for (Index i = 0, row = first; i < plan.running[step]; i++, row++) {
                const Index token = plan.token(i, step);
                copy_row(before[row], state_before(i, step), H);
                plan.each_place(i, step, [&](Index place) { add_row(d_hidden + i * H, r.d_out + r.offset(place, d), H); });
                const Backward cell{dir.saved + token * S,
                                    step ? dir.saved + plan.token(i, step - 1) * S : initial,
                                    before[row],
                                    dir.bias,
                                    d_hidden + i * H,
                                    d_memory + i * H,
                                    d_from_input + row * from_input_step,
                                    d_from_hidden + row * G,
                                    total.bias};
                const float clip = r.clip;
                each_vector(H, [&](Index j, Index n) INLINE_LAMBDA { Cell::backward(cell, {H, j, n}, clip); });
                if (r.words) {
                    const Index word = r.words[token];
                    (total.seen[word] ? add_row : copy_row)(total.projected + word * G, cell.d_from_input, G);
                    total.seen[word] = true;
                } else
                    copy_row(x[row], dir.x + token * E, E);
            }
            expect(step - 1);
            multiply(dense(d_from_hidden + first * G, plan.running[step], G), W_hid_T, d_hidden, true, &soon);
        }
        packed.pack(dense(d_from_hidden, rows, G));
        multiply(before.transposed(rows), packed, total.W_hid, true);
        if (r.dropout) {
            const Dropped& dropped = dropout.find(r, d, plan, chunk, true);
            const Rows& d_dropped = dropout.x;  // `dropped` has its own copy of the values
            std::fill_n(d_dropped[0], rows * d_dropped.step, 0.f);
            correct_gradients(dropped, dense(d_from_input, rows, G), dir.W_in, total.W_in, d_dropped[0], d_dropped.step);
            for (Index row = 0; row < rows; row++) add_row(total.dropped + dropout.words[row] * r.E, d_dropped[row], r.E);
        }
        if (r.words) continue;
        packed.pack(dense(d_from_input, rows, G));
        multiply(x.transposed(rows), packed, total.W_in, true);
        plan.each_token(chunk, [&](Index, Index i, Index step) { soon.add(dir.d_x + plan.token(i, step) * E, E); });
        multiply(dense(d_from_input, rows, G), W_in_T, d_x, false, &soon);
        plan.each_token(chunk, [&](Index row, Index i, Index step) {
            copy_row(dir.d_x + plan.token(i, step) * E, d_x + row * E, E);
        });
    }
    return total;
}

// Computes the gradients of x and W_in for a share of the words, from the sums by word in all of a direction's `parts`.
inline void run_backward_over_words(const Recurrence& r, Index d, Index share, Gradients* parts) {
    const Direction& dir = r.direction[d];
    const Index E = r.E, G = r.gates();
    const Packed W_in_T(dense(dir.W_in, E, G).transposed());
    const Rows x(CHUNK, E);
    Packed packed(CHUNK, G);
    r.each_chunk_of_words(share, [&](Index first, Index count) {
        float* sums = parts[0].projected + first * G;
        for (Index row = 0, word = first; row < count; row++, word++) {
            if (!parts[0].seen[word]) std::fill_n(sums + row * G, G, 0.f);
            for (Index other = 1; other < r.shares(); other++)
                if (parts[other].seen[word]) add_row(sums + row * G, parts[other].projected + word * G, G);
            copy_row(x[row], dir.x + word * E, E);
        }
        packed.pack(dense(sums, count, G));
        multiply(x.transposed(count), packed, parts[share].W_in, true);
        multiply(dense(sums, count, G), W_in_T, dir.d_x + first * E);
        for (Index part = 0; r.dropout && part < r.shares(); part++)
            add_row(dir.d_x + first * E, parts[part].dropped + first * E, count * E);
    });
}

extern "C" void recurrence_forward(const Recurrence* r) {
    const Index E = r->E, G = r->gates();
    const Buffer projected(r->directions * r->word_count * G);
    auto projected_for = [&](Index d) { return projected + d * r->word_count * G; };
    if (r->words)
        r->each_share([&](Index d, Index share) {
            const Packed W_in(dense(r->direction[d].W_in, E, G));
            r->each_chunk_of_words(share, [&](Index first, Index count) {
                multiply(dense(r->direction[d].x + first * E, count, E), W_in, projected_for(d) + first * G);
            });
        });
    auto run = r->lstm ? run_forward<LSTM> : run_forward<GRU>;
    r->each_share([&](Index d, Index share) { run(*r, d, share, projected_for(d)); });
}

// Every sum has a fixed order, so that a run can be repeated bit for bit.
extern "C" void recurrence_backward(const Recurrence* r) {
    auto run = r->lstm ? run_backward<LSTM> : run_backward<GRU>;
    const Index shares = r->shares(), G = r->gates();
    std::vector<Gradients> parts(r->directions * shares);
    r->each_share([&](Index d, Index share) { parts[d * shares + share] = run(*r, d, share); });
    if (r->words) r->each_share([&](Index d, Index share) { run_backward_over_words(*r, d, share, &parts[d * shares]); });
    in_parallel(r->directions, [&](Index d) {
        const Direction& dir = r->direction[d];
        for (Index task = d * shares; task < (d + 1) * shares; task++) {
            const auto gather = task == d * shares ? copy_row : add_row;
            gather(dir.d_W_in, parts[task].W_in, r->E * G);
            gather(dir.d_W_hid, parts[task].W_hid, r->H * G);
            gather(dir.d_bias, parts[task].bias, (r->lstm ? LSTM::BIASES : GRU::BIASES) * r->H);
        }
        for (Index place = 0; !r->words && place < r->batch * r->time; place++)
            if (r->mask[place] == 0) std::fill_n(dir.d_x + place * r->E, r->E, 0.f);
    });
}
