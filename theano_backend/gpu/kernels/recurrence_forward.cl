// Steps [first, last) of a GRU or LSTM, in the equations of ../../kernels/cells.h.
// mask (batch, time), out (batch, time, DIRECTIONS H); the other arrays have a first axis for the direction:
// from_input = x W_in (batch, time, GATES H), W_hid (H, GATES H), bias (BIASES H), saved (batch, time, SAVED H).
#include "tile.h"

HELPER float sigmoid(float z) { return 1.f / (1.f + exp(-z)); }

// Each pointer is at one unit of a row of blocks of H floats. Both cells return the new h.
HELPER float gru(const float* x, const float* from_hidden, float h, OUT(float) saved) {
    const float r = sigmoid(x[0] + from_hidden[0]), u = sigmoid(x[1] + from_hidden[1]);
    const float c = tanh(x[2] + r * from_hidden[2]);
    saved[0] = r, saved[H] = u, saved[2 * H] = c, saved[3 * H] = from_hidden[2];
    return (1.f - u) * h + u * c;
}

HELPER float lstm(const float* x, const float* from_hidden, float before, IN(float) bias, OUT(float) saved) {
    const float i = sigmoid(x[0] + from_hidden[0] + bias[4 * H] * before);
    const float f = sigmoid(x[1] + from_hidden[1] + bias[5 * H] * before);
    const float g = tanh(x[2] + from_hidden[2]), c = f * before + i * g;
    const float o = sigmoid(x[3] + from_hidden[3] + bias[6 * H] * c);
    saved[0] = i, saved[H] = f, saved[2 * H] = g, saved[3 * H] = o, saved[4 * H] = c;
    return o * tanh(c);
}

GROUP_KERNEL void recurrence_forward(IN(float) mask, IN(float) from_input, IN(float) W_hid, IN(float) bias,
                                     OUT(float) out, OUT(float) saved, ga_long batch, ga_long time, ga_long first,
                                     ga_long last) {
    LOCAL_MEM float scratch[SCRATCH] __attribute__((aligned(16)));
    from_input += DIRECTION * batch * time * GATES * H, saved += DIRECTION * batch * time * SAVED * H;
    W_hid += DIRECTION * H * GATES * H, bias += DIRECTION * BIASES * H + UNIT, out += DIRECTION * H;
    const int rows = batch - FIRST_ROW < ROWS ? batch - FIRST_ROW : ROWS, width = DIRECTIONS * H;

    for (ga_long step = first; step < last; step++) {
        const ga_long first_token = FIRST_ROW * time + (STRIDE > 0 ? step : time - 1 - step);
        multiply(out, (first_token - STRIDE) * width, time * width, step ? rows : 0, W_hid, scratch);

        for (int row = TEAM; row < rows && UNIT < H; row += SPLIT) {
            const ga_long token = first_token + row * time;
            OUT(float) kept = saved + token * SAVED * H + UNIT;
            float x[4], from_hidden[4];
#pragma unroll
            for (int gate = 0; gate < GATES; gate++) {
                x[gate] = from_input[(token * GATES + gate) * H + UNIT] + bias[gate * H];
                from_hidden[gate] = product(scratch, row, gate);
            }
            float h = step ? out[(token - STRIDE) * width + UNIT] : 0.f;
            const float c = LSTM && step ? kept[(4 - STRIDE * SAVED) * H] : 0.f;
            if (mask[token] != 0.f) h = LSTM ? lstm(x, from_hidden, c, bias, kept) : gru(x, from_hidden, h, kept);
            else if (LSTM) kept[4 * H] = c;  // states are carried across padding
            out[token * width + UNIT] = h;
        }
        global_barrier();
    }
}
