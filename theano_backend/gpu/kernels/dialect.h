// What our kernels need beyond libgpuarray's dialect, which CUDA and OpenCL both compile.
#include "cluda.h"

#ifdef __CUDACC__
#define GROUP_KERNEL KERNEL __launch_bounds__(THREADS)  // limits the registers, so that THREADS threads fit
#define HELPER static __device__ __forceinline__
#define global_barrier() __syncthreads()
#else
#define GROUP_KERNEL KERNEL
#define HELPER static inline
#define global_barrier() barrier(CLK_LOCAL_MEM_FENCE | CLK_GLOBAL_MEM_FENCE)
#endif

#define IN(type) GLOBAL_MEM const type*
#define OUT(type) GLOBAL_MEM type*

// A thread's index in a one-dimensional launch.
#define PLACE ((ga_long)GID_0 * THREADS + LID_0)
