// Runs every kernel on arrays of exactly the right size, and writes all results as raw floats.
#include <cstdio>

#include "../../theano_backend/kernels/library.cpp"

using Floats = std::vector<float>;

uint32_t state = 1;
uint32_t next() { return (state = state * 1664525u + 1013904223u) >> 8; }

Floats random(Index size, float bound = 1) {
    Floats values(size);
    for (float& value : values) value = bound * (next() / 8388608.f - 1);
    return values;
}

void show(const Floats& values) { fwrite(values.data(), sizeof(float), values.size(), stdout); }

// With a `word_count`, x has a row for each word.
void recurrence(Index lstm, Index batch, Index time, Index E, Index H, Index word_count, float rate) {
    const Index G = (3 + lstm) * H, tokens = batch * time, biases = (lstm ? 7 : 3) * H;
    const Index rows = word_count ? word_count : tokens;
    Floats mask(tokens), out(tokens * 2 * H), d_out = random(tokens * 2 * H);
    for (Index b = 0; b < batch; b++) std::fill_n(&mask[b * time], next() % (time + 1), 1.f);
    std::vector<Index> words(tokens);
    for (Index& word : words) word = next() % rows;
    Recurrence r{lstm, batch, time, E, H, 2, word_count, 0.5f, rate, mask.data(), word_count ? words.data() : nullptr,
                 out.data(), d_out.data(), {}};
    std::vector<Floats> arrays;
    auto keep = [&](Floats values) { return arrays.emplace_back(std::move(values)).data(); };
    for (Index d = 0; d < 2; d++)
        r.direction[d] = {d, 7 + d, keep(random(rows * E)), keep(random(E * G, 0.2)), keep(random(H * G, 0.2)),
                          keep(random(biases)), keep(Floats(tokens * (4 + lstm) * H)),
                          keep(Floats(rows * E)), keep(Floats(E * G)), keep(Floats(H * G)), keep(Floats(biases))};
    recurrence_forward(&r);
    recurrence_backward(&r);
    show(out);
    for (auto& values : arrays) show(values);

    for (Direction& dir : r.direction) dir.saved = nullptr;
    recurrence_forward(&r);
    show(out);
}

void others(Index M, Index K, Index N) {
    Floats a = random(2 * M * K), b = random(2 * K * N), c(2 * M * N), y(c), d_c(c);
    std::fill(a.end() - M * K / 2, a.end(), 0.f), std::fill(b.end() - K * N / 2, b.end(), 0.5f);  // padding
    for (bool turned : {true, false}) {
        const Index a_rows[] = {turned, 1}, b_rows[] = {1, !turned};  // either side may be the one that repeats
        const Index a_steps[] = {M * K, turned ? 1 : K, turned ? M : 1}, b_steps[] = {K * N, 1, K};
        product(2, M, K, N, a.data(), a_rows, a_steps, b.data(), b_rows, b_steps, nullptr, c.data());
        show(c);
    }
    const Index rows_of_sums[] = {0, K - 1}, depths[] = {2 * K, K + 1}, down_a[] = {M, 1, M}, down_b[] = {N, N, 1};
    product(2, M, 2 * K, N, a.data(), rows_of_sums, down_a, b.data(), rows_of_sums, down_b, depths, d_c.data());
    show(d_c);
    Floats biases = random(2 * N);
    std::fill(biases.end() - N / 2, biases.end(), -1e30f);
    const Index c_steps[] = {M * N, N, 1};
    masked_softmax(2, M, N, c.data(), c_steps, biases.data(), y.data());
    show(y);
    softmax(2 * M, N, c.data(), y.data());
    softmax_gradient(2 * M, N, c.data(), y.data(), d_c.data());
    show(y), show(d_c);

    std::vector<Index> rows(2 * M), source(K, -1);
    for (Index& row : rows) row = next() % K;
    Floats table = random(K * N), first(K * N), second(K * N, 1);
    take_rows(2 * M, N, table.data(), rows.data(), y.data());
    dropout(y.size(), y.data(), 5, 0.3f, d_c.data());
    add(y.size(), y.data(), d_c.data(), c.data());
    average(y.size(), c.data(), 0.7f, y.data(), 0.3f);
    add_rows(2 * M, N, table.data(), rows.data(), c.data());
    source[K - 1] = 2 * M - 1;
    const Parameter p{K, N, table.data(), first.data(), second.data(), c.data(), source.data(), 0.1f, false};
    show({float(squared_gradient_norm(1, &p))});
    for (Rule rule : {SGD, RMSPROP, ADAM}) update(1, &p, rule, 0.5f, 0.01f);
    Parameter waiting = p;
    waiting.l2 = 0, waiting.later = true;
    const Index late[] = {0, K - 1}, done[] = {1, 0};
    const float rates[] = {0.01f, 0.02f, 0.03f};
    update(1, &waiting, ADAM, 0.5f, 0.01f);
    catch_up(&waiting, ADAM, std::min<Index>(2, K), late, done, 3, rates);
    show(table);
}

int main() {
#ifdef IN_BF16
    if (!set_bf16(true)) return 1;
#endif
    for (Index threads : {1, 6}) {
        set_threads(threads);
        for (Index lstm : {0, 1})
            for (auto [word_count, rate] : {std::pair<Index, float>{0, 0}, {1, 0}, {700, 0}, {1, 0.9}, {700, 0.1}}) {
                recurrence(lstm, 1, 1, 1, 1, word_count, rate);
                recurrence(lstm, 7, 5, 3, 17, word_count, rate);
                recurrence(lstm, 10, 70, 16, 64, word_count, rate);  // the few documents of a shared batch
                recurrence(lstm, 13, 40, 33, 21, word_count, rate);
                recurrence(lstm, 2, 3, 390, 64, std::min<Index>(word_count, 5), rate);
            }
        others(19, 21, 1), others(1, 19, 21);
        others(1, 1, 1), others(7, 5, 17), others(9, 390, 65), others(9, 20, 257), others(1100, 3, 64);
    }
}
