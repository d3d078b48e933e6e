// Threads are started for each call. None spins while idle, so runs that share cores stay efficient.
#pragma once
#include <atomic>
#include <thread>
#include <vector>

#include "simd.h"

inline Index thread_count = 1;

// Denormals are up to a hundred times slower, and decaying gradients and weights are full of them.
class FlushDenormals {
#if defined(__x86_64__)
    static uint64_t get() { return __builtin_ia32_stmxcsr(); }
    static void set(uint64_t mode) { __builtin_ia32_ldmxcsr(mode); }
    static constexpr uint64_t FLUSH = 0x8040;
#elif defined(__aarch64__)
    static uint64_t get() {
        uint64_t mode;
        asm volatile("mrs %0, fpcr" : "=r"(mode));
        return mode;
    }
    static void set(uint64_t mode) { asm volatile("msr fpcr, %0" : : "r"(mode) : "memory"); }
    static constexpr uint64_t FLUSH = 1 << 24;
#else
    static uint64_t get() { return 0; }
    static void set(uint64_t) {}
    static constexpr uint64_t FLUSH = 0;
#endif
    const uint64_t before = get();

   public:
    FlushDenormals() { set(before | FLUSH); }
    ~FlushDenormals() { set(before); }
};

// task(0) ... task(count - 1), in any order.
template <class Task>
void in_parallel(Index count, Task task) {
    std::atomic<Index> next{0};
    auto work = [&] {
        FlushDenormals flush;
        for (Index index; (index = next++) < count;) task(index);
    };
    std::vector<std::thread> others;
    for (Index t = 1; t < std::min(count, thread_count); t++) others.emplace_back(work);
    work();
    for (auto& thread : others) thread.join();
}

// Enough rows to be worth starting a thread for.
inline Index rows_per_task(Index width) { return std::max<Index>(1, 131072 / std::max<Index>(1, width)); }

inline Index ceil_div(Index a, Index b) { return (a + b - 1) / b; }

// task(begin, end) over ranges that cover [0, rows).
template <class Task>
void over_rows(Index rows, Index width, Task task) {
    Index step = rows_per_task(width);
    in_parallel(ceil_div(rows, step), [&](Index i) { task(i * step, std::min(rows, (i + 1) * step)); });
}
