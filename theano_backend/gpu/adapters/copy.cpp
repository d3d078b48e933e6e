// Makes each copy between the host and the card finish before its call returns, which NVIDIA does not promise.
// libgpuarray reads a download at once, and the source of an upload may be freed or overwritten at once.
#include <cstddef>

typedef unsigned long long Address;

static int (*download)(void* to, Address from, size_t size, void* stream);
static int (*upload)(Address to, const void* from, size_t size, void* stream);
static int (*wait_for)(void* stream);

extern "C" {
void set_up_copies(decltype(download) down, decltype(upload) up, decltype(wait_for) waiter) {
    download = down, upload = up, wait_for = waiter;
}

int cuMemcpyDtoHAsync_v2(void* to, Address from, size_t size, void* stream) {
    const int status = download(to, from, size, stream);
    return status ? status : wait_for(stream);
}

int cuMemcpyHtoDAsync_v2(Address to, const void* from, size_t size, void* stream) {
    const int status = upload(to, from, size, stream);
    return status ? status : wait_for(stream);
}
}
