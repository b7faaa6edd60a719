# Branch-free, inlined elementary functions. Loops over them vectorise, unlike loops that call libm.
# Each uses range reduction and a polynomial that interpolates at Chebyshev nodes, and is accurate to a few ULPs.

from libc.math cimport M_LN2, M_LOG2E, M_PI, M_SQRT1_2, copysign, fabs, sqrt
from libc.stdint cimport uint64_t

cdef extern from *:
    """
    #define ROUNDING_OFFSET 6755399441055744.0
    #define LN2_HEAD 0.693147180369123816490
    #define LN2_TAIL 1.90821492927058770002e-10
    #define PI_HEAD 3.14159265346825122833
    #define PI_TAIL 1.21542010130123844986e-10
    static const double EXP_SERIES[] = {
        0.5000000000000001, 0.16666666666666669, 0.041666666666624164, 0.008333333333330065, 0.0013888888917196719,
        0.00019841269863040545, 2.4801521322368692e-05, 2.7557268480310024e-06, 2.7620075879983367e-07,
        2.5100375832561234e-08,
    };
    static const double SINE_SERIES[] = {
        -0.16666666666666666, 0.008333333333333316, -0.00019841269841254974, 2.7557319219163234e-06,
        -2.5052107616996182e-08, 1.6058977312464087e-10, -7.643970296798572e-13, 2.7314447669863995e-15,
    };
    static const double COSINE_SERIES[] = {
        -0.5, 0.04166666666666634, -0.0013888888888860709, 2.4801587292446213e-05, -2.755731776732053e-07,
        2.0876630867422994e-09, -1.1464689885720029e-11, 4.6276759850181716e-14,
    };
    static const double ATANH_SERIES[] = {
        0.33333333333333304, 0.20000000000018375, 0.14285714286572312, 0.11111110951888716, 0.09090904491797178,
        0.07692648659389696, 0.06675319140256228, 0.05676929636757032,
    };
    """
    # The polynomials' coefficients, in increasing powers of x.
    const double EXP_SERIES[10]  # (exp(x) - 1 - x) / x^2, for |x| <= log(2) / 2
    const double SINE_SERIES[8]  # (sin(t) / t - 1) / x, for x = t^2 <= pi^2 / 4
    const double COSINE_SERIES[8]  # (cos(t) - 1) / x, likewise
    const double ATANH_SERIES[8]  # (atanh(t) / t - 1) / x, for -0.04 <= x = t^2 <= 0.0295
    const double ROUNDING_OFFSET  # 1.5 * 2**52: adding it leaves the nearest integer in the low bits
    const double LN2_HEAD, LN2_TAIL, PI_HEAD, PI_TAIL  # heads have trailing zero bits, so their multiples are exact

cdef enum:
    BLOCK_SIZE = 16

cdef struct ComplexBlock:
    double re[BLOCK_SIZE]
    double im[BLOCK_SIZE]

cdef union DoubleBits:
    double value
    uint64_t bits


cdef inline uint64_t to_bits(double value) noexcept nogil:
    cdef DoubleBits pun
    pun.value = value
    return pun.bits


cdef inline double from_bits(uint64_t bits) noexcept nogil:
    cdef DoubleBits pun
    pun.bits = bits
    return pun.value


cdef inline double complex make_complex(double re, double im) noexcept nogil:
    cdef double complex z
    z.real = re
    z.imag = im
    return z


cdef inline double complex load_complex(const ComplexBlock* block, int i) noexcept nogil:
    return make_complex(block.re[i], block.im[i])


cdef inline void store_complex(ComplexBlock* block, int i, double complex z) noexcept nogil:
    block.re[i] = z.real
    block.im[i] = z.imag


cdef inline double abs_squared(double complex z) noexcept nogil:
    return z.real * z.real + z.imag * z.imag


cdef inline double complex mul_real(double factor, double complex z) noexcept nogil:
    return make_complex(factor * z.real, factor * z.imag)


cdef inline double complex add_real(double offset, double complex z) noexcept nogil:
    return make_complex(offset + z.real, z.imag)


cdef inline double complex reciprocal(double complex z) noexcept nogil:
    return mul_real(1 / (abs_squared(z) + 1e-300), make_complex(z.real, -z.imag))


cdef inline double complex select_complex(bint condition, double complex a, double complex b) noexcept nogil:
    return make_complex(a.real if condition else b.real, a.imag if condition else b.imag)


cdef inline double complex complex_sqrt(double complex z) noexcept nogil:
    cdef double larger = sqrt(0.5 * (sqrt(abs_squared(z)) + fabs(z.real)) + 1e-300)
    cdef double smaller = 0.5 * fabs(z.imag) / larger
    return make_complex(larger if z.real >= 0 else smaller, copysign(smaller if z.real >= 0 else larger, z.imag))


cdef inline double evaluate_polynomial(const double* coefficients, int count, double x) noexcept nogil:
    """Evaluate an even `count` of `coefficients` at `x`, as two independent sums for pipelining."""
    cdef double even = coefficients[count - 2], odd = coefficients[count - 1]
    cdef int n
    for n in range(count // 2 - 2, -1, -1):
        even = even * (x * x) + coefficients[2 * n]
        odd = odd * (x * x) + coefficients[2 * n + 1]
    return even + x * odd


cdef inline double inline_exp(double x) noexcept nogil:
    """Return exp(x), with `x` clamped to [-700, 700]."""
    cdef double clamped = min(max(x, -700.0), 700.0)
    cdef double rounded = clamped * M_LOG2E + ROUNDING_OFFSET
    cdef double exponent = rounded - ROUNDING_OFFSET
    cdef double remainder = clamped - exponent * LN2_HEAD - exponent * LN2_TAIL
    cdef double series = remainder + remainder * remainder * evaluate_polynomial(EXP_SERIES, 10, remainder)
    return (1 + series) * from_bits((to_bits(rounded) + 1023) << 52)


cdef inline double sum_atanh_series(double x) noexcept nogil:
    """Return 1 + x / 3 + x^2 / 5 + ..., for -0.04 <= x <= 0.0295."""
    return 1 + x * evaluate_polynomial(ATANH_SERIES, 8, x)


cdef inline double inline_log(double x) noexcept nogil:
    cdef uint64_t offset_bits = to_bits(x) + (to_bits(1.0) - to_bits(M_SQRT1_2))
    cdef double exponent = from_bits(to_bits(ROUNDING_OFFSET) + (offset_bits >> 52)) - (ROUNDING_OFFSET + 1023)
    cdef double mantissa = from_bits((offset_bits << 12 >> 12) + to_bits(M_SQRT1_2))
    cdef double t = (mantissa - 1) / (mantissa + 1)
    return exponent * M_LN2 + 2 * t * sum_atanh_series(t * t)


cdef inline double complex_arg(double re, double im) noexcept nogil:
    """Return atan2(im, re), by range reduction to the nearest multiple of pi / 8."""
    cdef double smaller = min(fabs(re), fabs(im)), larger = max(fabs(re), fabs(im))
    cdef bint near_zero = smaller < 0.2 * larger, near_diagonal = smaller > 0.668 * larger
    cdef double tangent = 0.0 if near_zero else 1.0 if near_diagonal else 0.41421356237309504880
    cdef double angle = 0.0 if near_zero else M_PI / 4 if near_diagonal else M_PI / 8
    cdef double t = (smaller - tangent * larger) / (larger + tangent * smaller)
    angle += t * sum_atanh_series(-t * t)
    angle = M_PI / 2 - angle if fabs(im) > fabs(re) else angle
    return copysign(M_PI - angle if re < 0 else angle, im)


cdef inline void block_exp(const ComplexBlock* z, ComplexBlock* out) noexcept nogil:
    cdef double rounded, half_turns, remainder, square, sine, cosine, modulus
    cdef int i
    for i in range(BLOCK_SIZE):
        rounded = z.im[i] * (1 / M_PI) + ROUNDING_OFFSET
        half_turns = rounded - ROUNDING_OFFSET
        remainder = z.im[i] - half_turns * PI_HEAD - half_turns * PI_TAIL
        square = remainder * remainder
        sine = 1 + square * evaluate_polynomial(SINE_SERIES, 8, square)
        cosine = 1 + square * evaluate_polynomial(COSINE_SERIES, 8, square)
        modulus = from_bits(to_bits(inline_exp(z.re[i])) ^ (to_bits(rounded) << 63))
        out.re[i] = modulus * cosine
        out.im[i] = modulus * sine * remainder


cdef inline void block_log(const ComplexBlock* z, ComplexBlock* out) noexcept nogil:
    cdef int i
    for i in range(BLOCK_SIZE):
        store_complex(
            out, i, make_complex(0.5 * inline_log(abs_squared(load_complex(z, i))), complex_arg(z.re[i], z.im[i]))
        )
