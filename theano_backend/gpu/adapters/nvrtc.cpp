// Makes NVRTC compile for the target that we choose, and return machine code where libgpuarray asks for PTX.
// libgpuarray cuts an architecture to two digits, so that compute_120 becomes compute_12. And a driver refuses
// PTX from a compiler newer than itself, but runs machine code from any compiler of the same major version.
#include <stdio.h>

static int (*compile)(void* program, int count, const char* const* options);
static int (*get_size)(void* program, size_t* size);
static int (*get_code)(void* program, char* code);
static char option[32];

extern "C" {
void set_up(const char* target, decltype(compile) compiler, decltype(get_size) size, decltype(get_code) code) {
    snprintf(option, sizeof option, "-arch=%s", target);
    compile = compiler, get_size = size, get_code = code;
}

int nvrtcCompileProgram(void* program, int, const char* const*) {
    const char* options[] = {option};
    return compile(program, 1, options);
}

int nvrtcGetPTXSize(void* program, size_t* size) { return get_size(program, size); }
int nvrtcGetPTX(void* program, char* code) { return get_code(program, code); }
}
