// libgpuarray reads a copy from the card as soon as it has asked for it. NVIDIA does not promise that it has arrived.
#include <cstddef>

static int (*start_copy)(void* to, unsigned long long from, size_t size, void* stream);
static int (*wait_for)(void* stream);

extern "C" {
void set_up_copies(decltype(start_copy) copier, decltype(wait_for) waiter) { start_copy = copier, wait_for = waiter; }

int cuMemcpyDtoHAsync_v2(void* to, unsigned long long from, size_t size, void* stream) {
    const int status = start_copy(to, from, size, stream);
    return status ? status : wait_for(stream);
}
}
