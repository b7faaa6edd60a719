# Operations on short float64 vectors, which are zero-padded to `width`, a multiple of CHUNK_SIZE.

from libc.math cimport sqrt

from simd cimport LANES, DoubleVector, broadcast, sum_lanes

cdef extern from * nogil:
    """
    static inline DoubleVector sum_each_vector(const DoubleVector* vectors) {
    #if LANES == 4
        __m256d a = _mm256_unpacklo_pd(vectors[0], vectors[1]) + _mm256_unpackhi_pd(vectors[0], vectors[1]);
        __m256d b = _mm256_unpacklo_pd(vectors[2], vectors[3]) + _mm256_unpackhi_pd(vectors[2], vectors[3]);
        return _mm256_permute2f128_pd(a, b, 0x21) + _mm256_blend_pd(a, b, 0xc);
    #else
        DoubleVector sums;
        for (int i = 0; i < LANES; i++) sums[i] = sum_lanes(vectors[i]);
        return sums;
    #endif
    }

    typedef unsigned long long DoubleBits __attribute__((vector_size(8 * LANES)));
    #define estimate_inverse_sqrt(x) ((DoubleVector)(0x5fe6000000000000 - ((DoubleBits)(x) >> 1)))
    #define get_first_lane(x) (x)[0]

    static inline DoubleVector load_strided(const double* values, long stride) {
        DoubleVector lanes;
        for (int i = 0; i < LANES; i++) lanes[i] = values[i * stride];
        return lanes;
    }
    """
    DoubleVector load_strided(const double* values, long stride)
    double get_first_lane(DoubleVector x)
    DoubleVector estimate_inverse_sqrt(DoubleVector x)  # from the bit pattern: 93% to 99.7% of 1 / sqrt(x)
    DoubleVector sum_each_vector(const DoubleVector* vectors)  # lane i is the sum of vectors[i]

cdef enum:
    CHUNK_SIZE = 16
    CHUNK_VECTORS = CHUNK_SIZE // LANES


cdef inline void axpy(double* target, double factor, const double* vector, Py_ssize_t width) noexcept nogil:
    cdef Py_ssize_t start = 0
    cdef int i
    while True:
        for i in range(CHUNK_VECTORS):
            (<DoubleVector*>(target + start))[i] = (
                (<DoubleVector*>(target + start))[i] + (<const DoubleVector*>(vector + start))[i] * factor
            )
        start += CHUNK_SIZE
        if start >= width:
            return


cdef inline double dot(const double* a, const double* b, Py_ssize_t width) noexcept nogil:
    cdef DoubleVector even = broadcast(0), odd = broadcast(0)
    cdef Py_ssize_t start = 0
    cdef int i
    while True:
        for i in range(0, CHUNK_VECTORS, 2):
            even = even + (<const DoubleVector*>(a + start))[i] * (<const DoubleVector*>(b + start))[i]
            odd = odd + (<const DoubleVector*>(a + start))[i + 1] * (<const DoubleVector*>(b + start))[i + 1]
        start += CHUNK_SIZE
        if start >= width:
            return sum_lanes(even + odd)


cdef inline double compute_norm(const double* vector, Py_ssize_t width) noexcept nogil:
    """Return the Euclidean norm, plus a negligible amount that makes it a valid divisor."""
    return sqrt(dot(vector, vector, width)) + 1e-100


cdef inline double estimate_inverse_norm(const double* vector, Py_ssize_t width) noexcept nogil:
    """Return 93% to 99.7% of 1 / compute_norm, without the latency of a square root and a division."""
    return get_first_lane(estimate_inverse_sqrt(broadcast(dot(vector, vector, width) + 1e-200)))


cdef inline void multiply_rows(
    const double* matrix, Py_ssize_t width, const int* indices, Py_ssize_t count, const double* vector, double* out
) noexcept nogil:
    """Write the products of `vector` and the rows `indices[:count]` of `matrix` to `out`. LANES divides `count`."""
    cdef DoubleVector totals[LANES]
    cdef const DoubleVector* rows[LANES]
    cdef Py_ssize_t first = 0, start
    cdef int row, i
    while first < count:
        for row in range(LANES):
            rows[row], totals[row] = <const DoubleVector*>(matrix + indices[first + row] * width), broadcast(0)
        start = 0
        while True:
            for i in range(CHUNK_VECTORS):
                for row in range(LANES):
                    totals[row] = totals[row] + rows[row][start + i] * (<const DoubleVector*>vector)[start + i]
            start += CHUNK_VECTORS
            if start * LANES >= width:
                break
        (<DoubleVector*>(out + first))[0] = sum_each_vector(totals)
        first += LANES
