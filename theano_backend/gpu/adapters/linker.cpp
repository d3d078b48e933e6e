// Skips the driver's linker, which libgpuarray tells to expect PTX. NVRTC's output (see nvrtc.cpp) goes unchanged
// to cuModuleLoadData, which takes both machine code and PTX.
#include <stddef.h>

static thread_local void* code;
static thread_local size_t code_size;

extern "C" {
int cuLinkCreate() { return 0; }
int cuLinkAddData(void*, int, void* bytes, size_t size) { return code = bytes, code_size = size, 0; }
int cuLinkComplete(void*, void** bytes, size_t* size) { return *bytes = code, *size = code_size, 0; }
int cuLinkDestroy() { return 0; }
}
