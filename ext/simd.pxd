# SIMD types. A DoubleVector is one register of LANES doubles, and a FloatVector is one of FLOAT_LANES floats. Cython
# treats them as scalars and emits plain arithmetic, which GCC and Clang apply per lane. The source fixes the order of
# every sum, so results are reproducible.

cdef extern from * nogil:
    """
    #if defined(__AVX512F__)
    #define LANES 8
    #elif defined(__AVX2__)
    #define LANES 4
    #else
    #define LANES 2
    #endif
    #define FLOAT_LANES (2 * LANES)
    typedef double DoubleVector __attribute__((vector_size(8 * LANES), aligned(8), may_alias));
    typedef float FloatVector __attribute__((vector_size(8 * LANES), aligned(4), may_alias));
    typedef unsigned UintVector __attribute__((vector_size(8 * LANES), aligned(4), may_alias));
    typedef int Int32x8 __attribute__((vector_size(32), aligned(4), may_alias));
    #define broadcast(x) ((double)(x) - (DoubleVector){0})
    #define abs_floats(x) ((FloatVector)((UintVector)(x) & 0x7fffffff))

    #if LANES > 2
    #include <immintrin.h>
    #endif
    static inline double sum_lanes(DoubleVector values) {
    #if LANES == 8
        return _mm512_reduce_add_pd(values);
    #elif LANES == 4
        __m128d halves = _mm256_castpd256_pd128(values) + _mm256_extractf128_pd(values, 1);
        return halves[0] + halves[1];
    #else
        return values[0] + values[1];
    #endif
    }
    """
    enum:
        LANES
        FLOAT_LANES
    ctypedef double DoubleVector
    ctypedef float FloatVector
    ctypedef int Int32x8
    DoubleVector broadcast(double x)
    FloatVector abs_floats(FloatVector x)
    double sum_lanes(DoubleVector values)
    int count_bits "__builtin_popcountll"(unsigned long long bits)


cdef inline Py_ssize_t round_up(Py_ssize_t count, Py_ssize_t multiple) noexcept nogil:
    return (count + multiple - 1) // multiple * multiple
