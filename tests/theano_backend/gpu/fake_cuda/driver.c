// Stands in for libcuda.so.1. It has a card's limits and memory, and keeps count, but runs no kernel.
// The test sets CAPABILITY, VERSION, CARDS and CAPACITY, and supplies the functions that only have to succeed.
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

enum { INVALID_VALUE = 1, OUT_OF_MEMORY = 2, NO_DEVICE = 100, INVALID_IMAGE = 200 };

// Read by the test. `architecture` is that of the last kernel loaded: as in 86, or -86 for PTX.
long bytes_in, bytes_out, launches, queued, architecture;
long allocations, frees, frees_with_work_queued, bytes_held, most_bytes_held, kernels_with_atomics;

// Set by the test: the card's memory, and how many more calls that need some will find it. -1 is all.
long capacity = CAPACITY, calls_left = -1;

static int full(void) { return calls_left ? calls_left--, 0 : 1; }

int cuInit(unsigned flags) { return CARDS ? 0 : NO_DEVICE; }
int cuDriverGetVersion(int* version) { return *version = VERSION, 0; }
int cuDeviceGetCount(int* count) { return *count = CARDS, 0; }
int cuDeviceGet(int* device, int number) { return *device = number, 0; }
int cuCtxGetDevice(int* device) { return *device = 0, 0; }
int cuDeviceGetName(char* name, int length, int device) { return strcpy(name, "Stand-in"), 0; }
int cuDevicePrimaryCtxGetState(int device, unsigned* flags, int* active) { return *flags = *active = 0; }
int cuDevicePrimaryCtxRetain(void** context, int device) { return *context = &launches, 0; }
int cuGetErrorName(int error, const char** name) { return *name = "CUDA_ERROR", 0; }

// NVRTC asks for the driver's cache of compiled code. A table starts with its size; this one offers nothing.
int cuGetExportTable(const void** table, const void* id) {
    static const size_t empty = sizeof empty;
    return *table = &empty, 0;
}

int cuGetErrorString(int error, const char** text) {
    *text = error == NO_DEVICE ? "no CUDA-capable device is detected" : error == OUT_OF_MEMORY ? "out of memory" : "invalid";
    return 0;
}

int cuDeviceGetAttribute(int* value, int attribute, int device) {
    static const int values[] = {
        [1] = 1024, [2] = 1024, [3] = 1024, [4] = 64,  // threads of a block
        [5] = 2147483647, [6] = 65535, [7] = 65535,    // blocks of a grid
        [8] = 49152, [10] = 32, [16] = 80, [41] = 1,   // shared bytes, warp, multiprocessors, unified addresses
        [75] = CAPABILITY / 10, [76] = CAPABILITY % 10,
    };
    return attribute <= 76 ? *value = values[attribute], 0 : INVALID_VALUE;
}

int cuFuncGetAttribute(int* value, int attribute, void* function) { return *value = 1024, 0; }
int cuMemGetInfo_v2(size_t* free, size_t* total) { return *free = capacity - bytes_held, *total = capacity, 0; }
int cuMemAllocHost_v2(void** memory, size_t size) { return *memory = calloc(size, 1), 0; }

// A block is a mapping, which costs nothing until it is written to. Its size stands before it.
// As on a card, large ones take whole pages of 2 MiB.
enum { HEADER = 512, PAGE = 2 << 20 };

int cuMemAlloc_v2(char** memory, size_t size) {
    if (size > PAGE / 2) size = (size + PAGE - 1) / PAGE * PAGE;
    if (bytes_held + size > capacity || full()) return OUT_OF_MEMORY;
    char* block = mmap(0, HEADER + size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    *(size_t*)block = size, *memory = block + HEADER, bytes_held += size, allocations++;
    if (bytes_held > most_bytes_held) most_bytes_held = bytes_held;
    return 0;
}

int cuMemFree_v2(char* memory) {
    const size_t size = *(size_t*)(memory - HEADER);
    frees++, frees_with_work_queued += queued > 0;
    return bytes_held -= size, munmap(memory - HEADER, HEADER + size);
}

// A copy is made as late as NVIDIA allows: when the card is waited for, or before the next copy.
static struct { void *to; const void* from; size_t size; } pending;

static int queue_copy(void* to, const void* from, size_t size) {
    if (pending.size) memcpy(pending.to, pending.from, pending.size);
    return pending.to = to, pending.from = from, pending.size = size, 0;
}

int cuMemcpyHtoD_v2(void* to, const void* from, size_t size) { return memcpy(to, from, size), bytes_in += size, 0; }
int cuMemcpyHtoDAsync_v2(void* to, const void* from, size_t size) { return bytes_in += size, queue_copy(to, from, size); }
int cuMemcpyDtoHAsync_v2(void* to, const void* from, size_t size) { return bytes_out += size, queue_copy(to, from, size); }
int cuCtxSynchronize(void) { return queued = queue_copy(0, 0, 0); }
int cuStreamSynchronize(void* stream) { return cuCtxSynchronize(); }

int cuModuleLoadData(void** module, const unsigned char* image) {
    const char* target = strstr((const char*)image, ".target sm_");
    const int abi_version = image[8], flags = 48;  // places in an ELF header; the second ABI moved the number
    if (!memcmp(image, "\177ELF", 4)) architecture = image[flags + (abi_version >= 8)];
    else if (target) architecture = -atoi(target + strlen(".target sm_"));
    else return INVALID_IMAGE;
    if (target && (strstr(target, "\tatom.") || strstr(target, "\tred."))) kernels_with_atomics++;
    return *module = &launches, full() ? OUT_OF_MEMORY : 0;
}

int cuLaunchKernel(void* function, unsigned x, unsigned y, unsigned z, unsigned tx, unsigned ty, unsigned tz) {
    launches++, queued++;
    if (full()) return OUT_OF_MEMORY;
    return x && y && z && tx * ty * tz && x < 1u << 31 && y < 65536 && z < 65536 && tx * ty * tz <= 1024 ? 0 : INVALID_VALUE;
}
