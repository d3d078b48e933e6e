// One time step of one sequence, forward and backward, in Lasagne's equations and gate order.
// Each pointer is a row of blocks of H floats: one block for each gate, state or saved value.
#pragma once
#include "simd.h"

struct Forward {
    const float *from_input, *from_hidden, *bias;  // x W_in, h W_hid, and b followed by the peepholes
    float *hidden, *memory;                        // h and the LSTM's c, updated in place
    float* saved;                                  // for the backward pass
};

struct Backward {
    const float *saved, *saved_before, *hidden_before, *bias;
    float *d_hidden, *d_memory;  // on entry, this step's; on return, the previous step's without its term through W_hid
    float *d_from_input, *d_from_hidden, *d_bias;
};

// The same few lanes of every block of a row.
struct Lanes {
    Index H, start, count;
    INLINE Vec get(const float* row, int block = 0) const { return load(row + block * H + start, count); }
    INLINE void set(float* row, int block, Vec v) const { store(row + block * H + start, v, count); }
    INLINE void add(float* row, int block, Vec v) const { add_to(row + block * H + start, v, count); }
};

// r = sigmoid(x_r + h_r), u = sigmoid(x_u + h_u), c = tanh(x_c + r h_c), h' = (1 - u) h + u c
struct GRU {
    static constexpr int GATES = 3, BIASES = 3, SAVED = 4;

    // Two passes are faster than one: c depends on r, and two chained exponentials would stall the processor.
    static INLINE void forward(const Forward s, Index H) {
        each_vector(2 * H, [&](Index j, Index n) INLINE_LAMBDA {
            const Lanes at{H, j, n};  // r, then u
            at.set(s.saved, 0, sigmoid(at.get(s.from_input) + at.get(s.bias) + at.get(s.from_hidden)));
        });
        each_vector(H, [&](Index j, Index n) INLINE_LAMBDA {
            const Lanes at{H, j, n};
            Vec r = at.get(s.saved, 0), u = at.get(s.saved, 1), h_c = at.get(s.from_hidden, 2);
            Vec c = tanh(at.get(s.from_input, 2) + at.get(s.bias, 2) + r * h_c);
            at.set(s.hidden, 0, (1.f - u) * at.get(s.hidden) + u * c);
            at.set(s.saved, 2, c), at.set(s.saved, 3, h_c);
        });
    }

    // Lasagne clips the gradients of x W_in + b, of h W_hid, and of c before its tanh.
    static INLINE void backward(const Backward& s, Lanes at, float limit) {
        auto clip = [&](Vec v) INLINE_LAMBDA { return clamp(v, -limit, limit); };
        Vec r = at.get(s.saved, 0), u = at.get(s.saved, 1), c = at.get(s.saved, 2), d_h = at.get(s.d_hidden);
        Vec d_c = clip(d_h * u * (1.f - c * c));
        Vec d_r = clip(d_c * at.get(s.saved, 3) * r * (1.f - r));
        Vec d_u = clip(d_h * (c - at.get(s.hidden_before)) * u * (1.f - u));
        at.set(s.d_from_input, 0, d_r), at.set(s.d_from_input, 1, d_u), at.set(s.d_from_input, 2, d_c);
        at.set(s.d_from_hidden, 0, d_r), at.set(s.d_from_hidden, 1, d_u), at.set(s.d_from_hidden, 2, d_c * r);
        at.add(s.d_bias, 0, d_r), at.add(s.d_bias, 1, d_u), at.add(s.d_bias, 2, d_c);
        at.set(s.d_hidden, 0, d_h * (1.f - u));
    }
};

// i = sigmoid(z_i + w_i c), f = sigmoid(z_f + w_f c), c' = f c + i tanh(z_g), h' = sigmoid(z_o + w_o c') tanh(c')
struct LSTM {
    static constexpr int GATES = 4, BIASES = 7, SAVED = 5;

    static INLINE void forward(const Forward s, Index H) {
        each_vector(H, [&](Index j, Index n) INLINE_LAMBDA { forward(s, {H, j, n}); });
    }

    static INLINE void forward(const Forward& s, Lanes at) {
        auto z = [&](int gate) INLINE_LAMBDA {
            return at.get(s.from_input, gate) + at.get(s.bias, gate) + at.get(s.from_hidden, gate);
        };
        Vec before = at.get(s.memory);
        Vec i = sigmoid(z(0) + at.get(s.bias, 4) * before), f = sigmoid(z(1) + at.get(s.bias, 5) * before);
        Vec g = tanh(z(2)), c = f * before + i * g, o = sigmoid(z(3) + at.get(s.bias, 6) * c);
        at.set(s.memory, 0, c), at.set(s.hidden, 0, o * tanh(c));
        at.set(s.saved, 0, i), at.set(s.saved, 1, f), at.set(s.saved, 2, g), at.set(s.saved, 3, o);
        at.set(s.saved, 4, c);
    }

    // Lasagne clips the gradient of z; what flows through the peepholes is not clipped.
    static INLINE void backward(const Backward& s, Lanes at, float limit) {
        Vec i = at.get(s.saved, 0), f = at.get(s.saved, 1), g = at.get(s.saved, 2), o = at.get(s.saved, 3);
        Vec c = at.get(s.saved, 4), before = at.get(s.saved_before, 4), squashed = tanh(c), d_h = at.get(s.d_hidden);
        Vec d_o = d_h * squashed * o * (1.f - o);
        Vec d_c = at.get(s.d_memory) + d_h * o * (1.f - squashed * squashed) + d_o * at.get(s.bias, 6);
        Vec d_i = d_c * g * i * (1.f - i), d_f = d_c * before * f * (1.f - f), d_g = d_c * i * (1.f - g * g);
        int gate = 0;
        for (Vec d_z : {d_i, d_f, d_g, d_o}) {
            d_z = clamp(d_z, -limit, limit);
            at.set(s.d_from_input, gate, d_z), at.set(s.d_from_hidden, gate, d_z), at.add(s.d_bias, gate++, d_z);
        }
        at.add(s.d_bias, 4, d_i * before), at.add(s.d_bias, 5, d_f * before), at.add(s.d_bias, 6, d_o * c);
        at.set(s.d_memory, 0, d_c * f + d_i * at.get(s.bias, 4) + d_f * at.get(s.bias, 5));
        at.set(s.d_hidden, 0, Vec{});
    }
};
