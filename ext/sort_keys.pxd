# Branch-free selection of floating-point values in descending order.
# Positive floats have the same order as their bit patterns. A key replaces the lowest bits with the value's index, so
# the maximum key also gives the argmax.

from libc.stdint cimport uint32_t

from rows cimport PANEL_VECTORS
from simd cimport LANES, DoubleVector

cdef extern from * nogil:
    """
    #define KEY_LIMIT 0x80000000u
    #if LANES == 8
    #define max_uints(a, b) ((UintVector)_mm512_max_epu32((__m512i)(a), (__m512i)(b)))
    #define reduce_max(a) _mm512_reduce_max_epu32((__m512i)(a))
    #elif LANES == 4
    #define max_uints(a, b) ((UintVector)_mm256_max_epu32((__m256i)(a), (__m256i)(b)))
    static inline unsigned reduce_max(UintVector a) {
        __m128i half = _mm_max_epu32(_mm256_castsi256_si128((__m256i)a), _mm256_extracti128_si256((__m256i)a, 1));
        half = _mm_max_epu32(half, _mm_shuffle_epi32(half, 0x4e));
        return _mm_cvtsi128_si32(_mm_max_epu32(half, _mm_shuffle_epi32(half, 0xb1)));
    }
    #else
    static inline UintVector max_uints(UintVector a, UintVector b) { return b ^ ((a ^ b) & (UintVector)(a > b)); }
    static inline unsigned reduce_max(UintVector a) {
        a = max_uints(a, (UintVector){a[2], a[3], a[0], a[1]});
        return a[0] > a[1] ? a[0] : a[1];
    }
    #endif

    typedef long long KeyBits __attribute__((vector_size(8 * LANES)));
    static inline DoubleVector max_lanes(DoubleVector a, DoubleVector b) {
    #if LANES == 8
        return _mm512_max_pd(a, b);
    #elif LANES == 4
        return _mm256_max_pd(a, b);
    #else
        return (DoubleVector)((KeyBits)b ^ (((KeyBits)a ^ (KeyBits)b) & (KeyBits)(a > b)));
    #endif
    }
    static inline DoubleVector attach_indices(DoubleVector values, long first_index) {
        KeyBits indices;
        for (int i = 0; i < LANES; i++) indices[i] = i;
        return (DoubleVector)(((KeyBits)values & ~0xffffffLL) | (indices + first_index));
    }
    static inline long find_positive_max(DoubleVector keys) {
    #if LANES == 8
        double key = _mm512_reduce_max_pd(keys);
    #elif LANES == 4
        __m128d half = _mm_max_pd(_mm256_castpd256_pd128(keys), _mm256_extractf128_pd(keys, 1));
        double key = _mm_max_pd(half, _mm_unpackhi_pd(half, half))[0];
    #else
        double key = keys[0] > keys[1] ? keys[0] : keys[1];
    #endif
        long long bits;
        __builtin_memcpy(&bits, &key, 8);
        return key > 0 ? bits & 0xffffff : -1;
    }
    """
    DoubleVector max_lanes(DoubleVector a, DoubleVector b)
    DoubleVector attach_indices(DoubleVector values, long first_index)  # float64 keys, for consecutive indices
    long find_positive_max(DoubleVector keys)  # the index in the largest float64 key, or -1 unless it is positive
    const uint32_t KEY_LIMIT  # the sign bit: keys from this value up encode negative floats
    ctypedef uint32_t UintVector
    UintVector max_uints(UintVector a, UintVector b)
    uint32_t reduce_max(UintVector a)

cdef enum:
    INDEX_MODULUS = 1024  # a key stores its index modulo this value

cdef union FloatBits:
    float value
    uint32_t bits


cdef inline uint32_t encode_key(float value, uint32_t index) noexcept nogil:
    cdef FloatBits pun
    pun.value = value
    return pun.bits & ~<uint32_t>(INDEX_MODULUS - 1) | index % INDEX_MODULUS


cdef inline uint32_t find_next_key(const uint32_t* keys, Py_ssize_t panel_count, uint32_t upper_bound) noexcept nogil:
    """Return the largest key below `upper_bound`.

    If there is none, the unsigned differences wrap around and the result is at least `upper_bound`.
    """
    cdef const UintVector* vectors = <const UintVector*>keys
    cdef UintVector maxima[4]
    cdef Py_ssize_t group
    cdef int i
    for i in range(4):
        maxima[i] = vectors[i] - upper_bound
    for group in range(1, panel_count * (PANEL_VECTORS // 4)):
        for i in range(4):
            maxima[i] = max_uints(maxima[i], vectors[4 * group + i] - upper_bound)
    return reduce_max(max_uints(max_uints(maxima[0], maxima[1]), max_uints(maxima[2], maxima[3]))) + upper_bound
