// The CPU kernels as one shared library, which _library.py builds and loads.
#include "attention.h"
#include "embeddings.h"
#include "optimisers.h"
#include "recurrence.h"

#ifdef __GLIBC__
#include <malloc.h>
#endif

extern "C" void set_threads(Index count) { thread_count = count; }

// Whether the processor can do as asked.
extern "C" int set_bf16(Index wanted) {
    use_bf16 = wanted && HAS_BF16;
    use_amx = use_bf16 && request_amx();
    return use_bf16 == bool(wanted);
}

extern "C" int is_bf16() { return use_bf16; }

// Every step frees and allocates the same large arrays. Left alone, glibc hands them back to the system,
// which must then fault in and zero each page again.
extern "C" void keep_freed_memory() {
#ifdef __GLIBC__
    mallopt(M_MMAP_THRESHOLD, 1 << 29);
    mallopt(M_TRIM_THRESHOLD, 1 << 30);
#endif
}
