// Stands in for cuBLAS, which needs a real driver. It refuses the arguments that cuBLAS's manual rules out.
enum { INVALID_VALUE = 7 };

long failure, atomics_mode;  // the test sets the first, and reads the second

int cublasSetAtomicsMode(void* handle, int mode) { return atomics_mode = mode, 0; }

static int check(int turn_a, int turn_b, int m, int n, int k, int lda, int ldb, int ldc) {
    return m > 0 && n > 0 && k > 0 && lda >= (turn_a ? k : m) && ldb >= (turn_b ? n : k) && ldc >= m ? failure : INVALID_VALUE;
}

int cublasSgemm_v2(void* handle, int turn_a, int turn_b, int m, int n, int k, float* alpha, float* a, int lda,
                   float* b, int ldb, float* beta, float* c, int ldc) {
    return check(turn_a, turn_b, m, n, k, lda, ldb, ldc);
}

int cublasSgemmStridedBatched(void* handle, int turn_a, int turn_b, int m, int n, int k, float* alpha, float* a,
                              int lda, long long step_a, float* b, int ldb, long long step_b, float* beta, float* c,
                              int ldc, long long step_c, int count) {
    return count > 1 && step_c < (long long)m * n ? INVALID_VALUE : check(turn_a, turn_b, m, n, k, lda, ldb, ldc);
}
