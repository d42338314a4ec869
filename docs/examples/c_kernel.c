/* Sum and maximum over the last axis of a C-contiguous float32 matrix.
 *
 * Each -D flag builds it with a mistake that real kernels have made:
 *   -DREAD_PAST_END  the tail is loaded as a whole block, with no mask
 *   -DDROP_NAN       the maximum is a bare comparison
 *   -DNULL_SCRATCH   long rows get no scratch memory, and it is used anyway
 */
#include <math.h>
#include <stddef.h>
#include <stdlib.h>

enum { LANES = 8, CHUNK = 4096 };

static float sum_chunk(const float *x, size_t n) {
    float lanes[LANES] = {0}, total = 0;
    size_t i = 0;
#ifdef READ_PAST_END
    for (; i < n && n > LANES; i += LANES)
#else
    for (; i + LANES <= n; i += LANES)
#endif
        for (int lane = 0; lane < LANES; lane++) lanes[lane] += x[i + lane];
    for (; i < n; i++) total += x[i];
    for (int lane = 0; lane < LANES; lane++) total += lanes[lane];
    return total;
}

/* Both return 0, or an error code. */
int sum_rows(const float *x, size_t rows, size_t n, float *y) {
    size_t chunks = (n + CHUNK - 1) / CHUNK;
    float *partial = malloc((chunks + 1) * sizeof *partial);
    if (!partial) return 1;
#ifdef NULL_SCRATCH
    if (chunks > 1) free(partial), partial = NULL;
#endif
    for (size_t row = 0; row < rows; row++, x += n) {
        for (size_t c = 0; c < chunks; c++)
            partial[c] = sum_chunk(x + c * CHUNK, c + 1 < chunks ? CHUNK : n - c * CHUNK);
        y[row] = 0;
        for (size_t c = 0; c < chunks; c++) y[row] += partial[c];
    }
    free(partial);
    return 0;
}

int max_rows(const float *x, size_t rows, size_t n, float *y) {
    if (n == 0) return 2;
    for (size_t row = 0; row < rows; row++, x += n) {
        float best = -INFINITY;
        for (size_t i = 0; i < n; i++)
#ifdef DROP_NAN
            if (x[i] > best) best = x[i];
#else
            if (x[i] > best || isnan(x[i])) best = x[i];
#endif
        y[row] = best;
    }
    return 0;
}
