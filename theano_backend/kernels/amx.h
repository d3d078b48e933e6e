// Products in bf16 on Intel's matrix unit, AMX. Intel's vector instruction for bf16 is slower than float32.
// One AMX instruction multiplies two squares of 16 x 16 pairs, and adds the result to a square of floats.
#pragma once
#include "bf16.h"

inline bool use_amx = false;

constexpr Index SIDE = 16, SQUARE = SIDE * SIDE;

#if defined(__AMX_BF16__) && defined(__AVX512BF16__) && LANES == 16 && defined(__linux__)
#include <sys/syscall.h>
#include <unistd.h>

// Linux lets a process use the unit only after it asks: ARCH_REQ_XCOMP_PERM for XFEATURE_XTILEDATA.
inline bool request_amx() { return syscall(SYS_arch_prctl, 0x1023, 18) == 0; }

// All eight registers hold 16 rows of 64 bytes.
struct alignas(64) RegisterShapes {
    uint8_t palette = 1, reserved[15] = {};
    uint16_t row_bytes[16] = {64, 64, 64, 64, 64, 64, 64, 64};
    uint8_t rows[16] = {16, 16, 16, 16, 16, 16, 16, 16};
};
inline constexpr RegisterShapes REGISTER_SHAPES;

// Four perfect shuffles of the rows.
INLINE void transpose(Vec* square) {
    const Bits low{0, 16, 1, 17, 2, 18, 3, 19, 4, 20, 5, 21, 6, 22, 7, 23}, high = low + 8;
    for (int round = 0; round < 4; round++) {
        Vec shuffled[SIDE];
        for (int i = 0; i < SIDE; i++)
            shuffled[i] = _mm512_permutex2var_ps(square[i / 2], (__m512i)(i % 2 ? high : low), square[i / 2 + 8]);
        std::copy_n(shuffled, SIDE, square);
    }
}

// Up to 16 rows and columns of a matrix that is contiguous one way or the other, padded with zeros.
INLINE void copy_square(Vec* to, const float* from, Index rows, Index columns, Index row_step, Index column_step) {
    const bool by_column = column_step != 1;
    const Index lines = by_column ? columns : rows, step = by_column ? column_step : row_step;
    const __mmask16 filled = (1 << (by_column ? rows : columns)) - 1;
    for (Index n = 0; n < SIDE; n++) to[n] = n < lines ? (Vec)_mm512_maskz_loadu_ps(filled, from + n * step) : Vec{};
    if (by_column) transpose(to);
}

// c = a b, or c += a b, for `a` in pairs and `b` in panels of pairs. The depth is at least SIDE.
template <Index PANEL, class Left, class Right>
void multiply_on_amx(const Left& a, const Right& b, float* c, bool add) {
    // The first step along the depth is the short one. It reads a whole square of b, whose surplus meets zeros in a.
    const Index steps = (b.rows + SIDE - 1) / SIDE, first_depth = b.rows - (steps - 1) * SIDE;
    auto start = [&](Index step) { return step ? first_depth + (step - 1) * SIDE : 0; };
    const Buffer strip(steps * 2 * SQUARE);  // 32 rows of a: for each step, the upper square and the lower
    alignas(64) float block[2 * SIDE][2 * SIDE];

    _tile_loadconfig(&REGISTER_SHAPES);
    for (Index i = 0; i < a.rows; i += 2 * SIDE) {
        const Index rows = std::min(2 * SIDE, a.rows - i);
        for (Index step = 0; step < steps; step++)
            for (Index top = 0; top < rows; top += SIDE)
                copy_square((Vec*)(strip + step * 2 * SQUARE + top * SIDE), a.at(i + top, start(step)),
                            std::min(SIDE, rows - top), step ? SIDE : first_depth, a.row_step, a.column_step);
        asm volatile("" ::: "memory");  // GCC does not know that _tile_loadd reads memory
        for (Index j = 0; j < b.columns; j += 2 * SIDE) {
            // Registers 0 to 3 are the block's quarters, 4 and 5 come from a, and 6 and 7 from b.
            _tile_zero(0); _tile_zero(1); _tile_zero(2); _tile_zero(3);
            for (Index step = 0; step < steps; step++) {
                const float *left = strip + step * 2 * SQUARE, *right = b.at(start(step), j - j % PANEL) + j % PANEL;
                _tile_loadd(4, left, SIDE * sizeof(float));
                _tile_stream_loadd(6, right, PANEL * sizeof(float));
                _tile_dpbf16ps(0, 4, 6);
                _tile_stream_loadd(7, right + SIDE, PANEL * sizeof(float));
                _tile_dpbf16ps(1, 4, 7);
                if (rows <= SIDE) continue;
                _tile_loadd(5, left + SQUARE, SIDE * sizeof(float));
                _tile_dpbf16ps(2, 5, 6);
                _tile_dpbf16ps(3, 5, 7);
            }
            _tile_stored(0, &block[0][0], sizeof block[0]);
            _tile_stored(1, &block[0][SIDE], sizeof block[0]);
            _tile_stored(2, &block[SIDE][0], sizeof block[0]);
            _tile_stored(3, &block[SIDE][SIDE], sizeof block[0]);
            each_vector(std::min(2 * SIDE, b.columns - j), [&](Index column, Index n) INLINE_LAMBDA {
                for (Index row = 0; row < rows; row++) {
                    float* to = c + (i + row) * b.columns + j + column;
                    const Vec sums = load(&block[row][column]);
                    store(to, add ? load(to, n) + sums : sums, n);
                }
            });
        }
    }
    _tile_release();
}
#else
inline bool request_amx() { return false; }

// Never called: use_amx stays false.
template <Index PANEL, class Left, class Right>
void multiply_on_amx(const Left&, const Right&, float*, bool) { __builtin_trap(); }
#endif
