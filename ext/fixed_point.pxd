# SIMD operations on 16-bit fixed-point numbers, which need half the memory and multiply instructions of float32.
# A pair is two adjacent int16 entries of a row, stored in one 32-bit lane. Integer products are exact, so the only
# error is that of rounding the entries.

from libc.stdint cimport int32_t, uint64_t

from simd cimport FloatVector

cdef extern from * nogil:
    """
    #if defined(__SSE2__)
    #include <immintrin.h>
    #elif defined(__aarch64__)
    #include <arm_neon.h>
    #endif
    typedef int Pair __attribute__((may_alias));
    typedef short Entry __attribute__((may_alias));
    typedef int IntVector __attribute__((vector_size(8 * LANES), aligned(4), may_alias));
    #define broadcast_int(x) ((int)(x) + (IntVector){0})
    #define convert_to_floats(x) __builtin_convertvector(x, FloatVector)
    #define multiply_signs(a, b) ((FloatVector)((UintVector)(a) ^ ((UintVector)(b) & 0x80000000u)))
    #define xor_floats(a, b) ((FloatVector)((UintVector)(a) ^ (UintVector)(b)))

    static inline IntVector multiply_pairs(IntVector a, IntVector b) {
    #if LANES == 8  /* The 512-bit instruction is not in AVX-512F. */
        __m256i low = _mm256_madd_epi16(_mm512_castsi512_si256((__m512i)a), _mm512_castsi512_si256((__m512i)b));
        __m256i high = _mm256_madd_epi16(
            _mm512_extracti64x4_epi64((__m512i)a, 1), _mm512_extracti64x4_epi64((__m512i)b, 1));
        return (IntVector)_mm512_inserti64x4(_mm512_castsi256_si512(low), high, 1);
    #elif LANES == 4
        return (IntVector)_mm256_madd_epi16((__m256i)a, (__m256i)b);
    #elif defined(__SSE2__)
        return (IntVector)_mm_madd_epi16((__m128i)a, (__m128i)b);
    #elif defined(__aarch64__)
        int32x4_t low = vmull_s16(vget_low_s16((int16x8_t)a), vget_low_s16((int16x8_t)b));
        return (IntVector)vpaddq_s32(low, vmull_high_s16((int16x8_t)a, (int16x8_t)b));
    #else
        IntVector low_a = (IntVector)((UintVector)a << 16) >> 16, low_b = (IntVector)((UintVector)b << 16) >> 16;
        return low_a * low_b + (a >> 16) * (b >> 16);
    #endif
    }

    static inline unsigned long long get_sign_bits(const FloatVector* values) {
        unsigned long long bits = 0;
    #if LANES == 4  /* Saturating packs keep the sign, and interleave the 128-bit halves. */
        for (int i = 0; i < 8; i += 4) {
            __m256i bytes = _mm256_packs_epi16(
                _mm256_packs_epi32((__m256i)values[i], (__m256i)values[i + 1]),
                _mm256_packs_epi32((__m256i)values[i + 2], (__m256i)values[i + 3]));
            bytes = _mm256_permutevar8x32_epi32(bytes, _mm256_setr_epi32(0, 4, 1, 5, 2, 6, 3, 7));
            bits |= (unsigned long long)(unsigned)_mm256_movemask_epi8(bytes) << 8 * i;
        }
    #else
        for (int i = 0; i < 64 / FLOAT_LANES; i++) {
    #if LANES == 8
            unsigned long long signs = _mm512_movepi32_mask((__m512i)values[i]);
    #elif defined(__SSE2__)
            unsigned long long signs = _mm_movemask_ps((__m128)values[i]);
    #else
            IntVector lanes = ((IntVector)values[i] >> 31) & (IntVector){1, 2, 4, 8};
            unsigned long long signs = lanes[0] + lanes[1] + lanes[2] + lanes[3];
    #endif
            bits |= signs << i * FLOAT_LANES;
        }
    #endif
        return bits;
    }

    static inline void round_chunk(const double* values, double scale, Pair* out) {
    #if LANES > 2
        __m128i rounded[4];
        for (int i = 0; i < 4; i++) rounded[i] = _mm256_cvtpd_epi32(_mm256_loadu_pd(values + 4 * i) * scale);
        _mm_storeu_si128((__m128i*)out, _mm_packs_epi32(rounded[0], rounded[1]));
        _mm_storeu_si128((__m128i*)out + 1, _mm_packs_epi32(rounded[2], rounded[3]));
    #else  /* The offset makes the value positive, so that truncation rounds to nearest. */
        for (int i = 0; i < 16; i++) ((Entry*)out)[i] = (int)(values[i] * scale + 32768.5) - 32768;
    #endif
    }

    static inline void transpose_pairs(const Pair* const* rows, long first_pair, Pair* out, long stride) {
    #if LANES > 2
        __m256i tile[4];
        for (int i = 0; i < 4; i++)
            tile[i] = _mm256_inserti128_si256(
                _mm256_castsi128_si256(_mm_loadu_si128((const __m128i*)(rows[i] + first_pair))),
                _mm_loadu_si128((const __m128i*)(rows[i + 4] + first_pair)), 1);
        __m256i a = _mm256_unpacklo_epi32(tile[0], tile[1]), b = _mm256_unpacklo_epi32(tile[2], tile[3]);
        __m256i c = _mm256_unpackhi_epi32(tile[0], tile[1]), d = _mm256_unpackhi_epi32(tile[2], tile[3]);
        _mm256_storeu_si256((__m256i*)out, _mm256_unpacklo_epi64(a, b));
        _mm256_storeu_si256((__m256i*)(out + stride), _mm256_unpackhi_epi64(a, b));
        _mm256_storeu_si256((__m256i*)(out + 2 * stride), _mm256_unpacklo_epi64(c, d));
        _mm256_storeu_si256((__m256i*)(out + 3 * stride), _mm256_unpackhi_epi64(c, d));
    #else
        for (int i = 0; i < 32; i++) out[i / 8 * stride + i % 8] = rows[i % 8][first_pair + i / 8];
    #endif
    }
    """
    const double PRODUCT_UNIT "(1.0 / 32767 / 32767)"  # the value of 1 in a product of two fixed-point numbers
    ctypedef int32_t Pair
    ctypedef int32_t IntVector
    IntVector broadcast_int(int32_t x)
    FloatVector convert_to_floats(IntVector x)
    FloatVector multiply_signs(FloatVector a, FloatVector b)  # a, negated where the sign bit of b is set
    FloatVector xor_floats(FloatVector a, FloatVector b)  # has the sign of a * b
    IntVector multiply_pairs(IntVector a, IntVector b)  # the dot product of the two pairs in each lane
    uint64_t get_sign_bits(const FloatVector* values)  # of 64 values
    void round_chunk(const double* values, double scale, Pair* out)  # out = round(scale * values), for 16 values
    # out[c * stride + r] = rows[r][first_pair + c], for eight rows and four pairs
    void transpose_pairs(const Pair** rows, long first_pair, Pair* out, long stride)

cdef enum:
    FIXED_POINT_ONE = 32767


cdef inline void quantize_vector(const double* vector, double scale, Py_ssize_t width, Pair* out) noexcept nogil:
    """Round `scale` times `vector`, whose entries are then between -1 and 1, to fixed point."""
    cdef size_t start = 0
    while True:
        round_chunk(vector + start, scale * FIXED_POINT_ONE, out + start // 2)
        start += 16
        if start >= <size_t>width:
            return
