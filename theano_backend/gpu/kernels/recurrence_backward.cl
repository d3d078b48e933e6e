// The gradient of recurrence_forward.cl, over steps [first, last) counted from the end.
// Fills, for each direction and token, the gradients of x W_in and h W_hid, and that h, from which BLAS makes
// the weights' gradients. Adds to d_bias (batch, BIASES H) and keeps `carried` (batch, 2 H); both start at zero.
#include "tile.h"

HELPER float clip(float value, float limit) { return value > limit ? limit : value < -limit ? -limit : value; }

// Both cells set the gradients of their gates, and leave in `carried` the gradients of the previous step's h and c,
// without the part that flows through W_hid.
HELPER void gru(float d_h, float h_before, IN(float) saved, float limit, float* d_x, float* d_hidden,
                OUT(float) carried) {
    const float r = saved[0], u = saved[H], c = saved[2 * H];
    d_x[2] = clip(d_h * u * (1.f - c * c), limit), d_hidden[2] = d_x[2] * r;
    d_x[0] = d_hidden[0] = clip(d_x[2] * saved[3 * H] * r * (1.f - r), limit);
    d_x[1] = d_hidden[1] = clip(d_h * (c - h_before) * u * (1.f - u), limit);
    carried[0] = d_h * (1.f - u);
}

HELPER void lstm(float d_h, float c_before, IN(float) saved, IN(float) bias, float limit, float* d_z,
                 OUT(float) d_bias, OUT(float) carried) {
    const float i = saved[0], f = saved[H], g = saved[2 * H], o = saved[3 * H], c = saved[4 * H], squashed = tanh(c);
    const float d_o = d_h * squashed * o * (1.f - o);
    const float d_c = carried[H] + d_h * o * (1.f - squashed * squashed) + d_o * bias[6 * H];
    const float d_i = d_c * g * i * (1.f - i), d_f = d_c * c_before * f * (1.f - f), d_g = d_c * i * (1.f - g * g);
    d_z[0] = clip(d_i, limit), d_z[1] = clip(d_f, limit), d_z[2] = clip(d_g, limit), d_z[3] = clip(d_o, limit);
    d_bias[4 * H] += d_i * c_before, d_bias[5 * H] += d_f * c_before, d_bias[6 * H] += d_o * c;
    carried[0] = 0.f, carried[H] = d_c * f + d_i * bias[4 * H] + d_f * bias[5 * H];
}

GROUP_KERNEL void recurrence_backward(IN(float) mask, IN(float) W_hid_T, IN(float) bias, IN(float) out,
                                      IN(float) saved, IN(float) d_out, OUT(float) d_from_input,
                                      OUT(float) d_from_hidden, OUT(float) before, OUT(float) d_bias,
                                      OUT(float) carried, float limit, ga_long batch, ga_long time, ga_long first,
                                      ga_long last) {
    LOCAL_MEM float scratch[SCRATCH] __attribute__((aligned(16)));
    const ga_long skipped = DIRECTION * batch * time * H;
    d_from_input += skipped * GATES, d_from_hidden += skipped * GATES, saved += skipped * SAVED, before += skipped;
    W_hid_T += DIRECTION * GATES * H * H, bias += DIRECTION * BIASES * H + UNIT;
    out += DIRECTION * H + UNIT, d_out += DIRECTION * H + UNIT;
    const int rows = batch - FIRST_ROW < ROWS ? batch - FIRST_ROW : ROWS, width = DIRECTIONS * H;

    for (ga_long done = first; done < last; done++) {
        const ga_long step = time - 1 - done, first_token = FIRST_ROW * time + (STRIDE > 0 ? step : done);
        multiply(d_from_hidden, (first_token + STRIDE) * DEPTH, time * DEPTH, done ? rows : 0, W_hid_T, scratch);

        for (int row = TEAM; row < rows && UNIT < H; row += SPLIT) {
            const ga_long token = first_token + row * time, sequence = DIRECTION * batch + FIRST_ROW + row;
            IN(float) kept = saved + token * SAVED * H + UNIT;
            OUT(float) carry = carried + sequence * 2 * H + UNIT;
            OUT(float) d_b = d_bias + sequence * BIASES * H + UNIT;
            const float d_h = d_out[token * width] + carry[0] + product(scratch, row, 0);
            const float h = step ? out[(token - STRIDE) * width] : 0.f;
            const float c = LSTM && step ? kept[(4 - STRIDE * SAVED) * H] : 0.f;
            float d_x[4] = {0.f}, d_hidden[4] = {0.f};
            if (mask[token] == 0.f) carry[0] = d_h;
            else if (LSTM) lstm(d_h, c, kept, bias, limit, d_x, d_b, carry);
            else gru(d_h, h, kept, limit, d_x, d_hidden, carry);

            before[token * H + UNIT] = h;
#pragma unroll
            for (int gate = 0; gate < GATES; gate++) {
                d_from_input[(token * GATES + gate) * H + UNIT] = d_x[gate];
                if (!LSTM) d_from_hidden[(token * GATES + gate) * H + UNIT] = d_hidden[gate];  // an LSTM's two arrays are one
                d_b[gate * H] += d_x[gate];
            }
        }
        global_barrier();
    }
}
