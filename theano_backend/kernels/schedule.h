// The order in which one thread visits the real tokens of its share of a batch. Padding is never computed.
#pragma once
#include <vector>

#include "simd.h"

// How many tokens are multiplied by W_in at once, so that they fit in cache. AVX-512 processors have larger caches.
constexpr Index CHUNK = LANES == 16 ? 192 : 96;

struct Schedule {
    // A token is its place in the flattened (batch, time) grid.
    struct Sequence {
        std::vector<Index> tokens;  // in the order visited
        Index begin, end;           // the first place visited, padding included, and one beyond the last
    };
    std::vector<Sequence> sequences;  // longest first, so that those still running are always a prefix
    std::vector<Index> running;       // for each step, the number of sequences that have not ended
    std::vector<Index> chunks{0};     // the first step of each chunk, then the number of steps
    Index stride;

    // Takes every `shares`-th sequence by length, which gives the threads equal work.
    Schedule(const float* mask, Index batch, Index time, bool backwards, Index share, Index shares)
        : stride(backwards ? -1 : 1) {
        std::vector<Sequence> all(batch);
        for (Index b = 0; b < batch; b++) {
            Sequence& s = all[b];
            s.begin = b * time + (backwards ? time - 1 : 0), s.end = s.begin + stride * time;
            for (Index place = s.begin; place != s.end; place += stride)
                if (mask[place] != 0) s.tokens.push_back(place);
        }
        std::stable_sort(all.begin(), all.end(), [](auto& a, auto& b) { return a.tokens.size() > b.tokens.size(); });
        for (Index b = share; b < batch; b += shares) sequences.push_back(std::move(all[b]));
        if (!sequences.empty()) running.resize(sequences[0].tokens.size());
        for (auto& s : sequences)
            for (size_t step = 0; step < s.tokens.size(); step++) running[step]++;

        Index steps = running.size();
        for (Index step = 0, held = 0; step < steps; held += running[step++])
            if (held + running[step] > capacity()) chunks.push_back(step), held = 0;
        if (steps) chunks.push_back(steps);
    }

    Index size() const { return sequences.size(); }
    Index capacity() const { return std::max(CHUNK, size()); }
    Index token(Index i, Index step) const { return sequences[i].tokens[step]; }

    // Visits the outputs that hold sequence i's state after `step`: its token's and those of the padding that follows,
    // because Lasagne carries a state across padding. Step -1 visits the outputs that hold the initial state.
    template <class Visit>
    void each_place(Index i, Index step, Visit visit) const {
        const Sequence& s = sequences[i];
        Index stop = step + 1 < (Index)s.tokens.size() ? s.tokens[step + 1] : s.end;
        for (Index place = step < 0 ? s.begin : s.tokens[step]; place != stop; place += stride) visit(place);
    }

    // visit(row, i, step) for the tokens of a chunk, numbered by row. Returns how many there are.
    template <class Visit>
    Index each_token(Index chunk, Visit visit) const {
        Index row = 0;
        for (Index step = chunks[chunk]; step < chunks[chunk + 1]; step++)
            for (Index i = 0; i < running[step]; i++) visit(row++, i, step);
        return row;
    }
};
