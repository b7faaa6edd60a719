"""Black's formula and its inverse, with full relative accuracy in the far wings and at small variances.

With x = |log strike| and total standard deviation s, let a = x / s - s / 2 and b = a + s. The out-of-the-money price
divided by its upper bound is

    c = phi(a) (R(a) - R(b)),    and    1 - c = phi(a) (R(-a) + R(b)),

where phi is the normal density and R(z) = (1 - Phi(z)) / phi(z) is Mills's ratio. dc / ds is phi(a). Each element uses
the first form if it is on the lower branch (small c), and the second on the upper branch.
"""

from libc.math cimport INFINITY, NAN, fabs, sqrt

from elementary cimport BLOCK_SIZE, inline_exp, inline_log
from simd cimport LANES, DoubleVector, broadcast

cdef extern from *:
    """
    #define SQRT_2PI 2.50662827463100050242
    static const double MILLS_COEFFICIENTS[] = {
        2.5204665121057426e-09, -1.867640480987518e-08, -3.074189485329835e-08, 2.1607380355322978e-07,
        2.0308088609719936e-07, -1.4909455172878464e-06, -8.877375440423031e-07, 8.900385320003187e-06,
        1.0224795237112005e-06, -5.194549035606634e-05, 3.68153061183434e-05, 0.00027807392869540415,
        -0.0006034841911628922, -0.000851227952931505, 0.005908319333920203, -0.008182489286563765,
        -0.02183209714007727, 0.14697144235498716, -0.4492839088108458, 0.9819817194885647, -1.7079824834756288,
        2.4722675949942285, -3.0463499944428722, 3.233684925249803, -2.972523005440125, 2.3665238291356068,
    };
    """
    const double SQRT_2PI
    # For z >= -1, R(z) = w P(1 - 10 w) with w = 1 / (z + 6). P interpolates at 26 Chebyshev nodes, and its highest
    # power is first. The relative error is 1e-16 in R and 1e-15 in its derivative.
    const double MILLS_COEFFICIENTS[26]

cdef enum:
    ITERATION_COUNT = 2  # fixed, so that each result is independent of the other elements

cdef struct OptionBlock:
    double x[BLOCK_SIZE]
    double sd[BLOCK_SIZE]
    double branch[BLOCK_SIZE]  # +1 for the lower branch, -1 for the upper
    double a[BLOCK_SIZE]
    double mills_term[BLOCK_SIZE]  # c / phi(a) on the lower branch, (1 - c) / phi(a) on the upper


cdef inline void compute_mills_terms(OptionBlock* block) noexcept nogil:
    """Compute `block.a` and `block.mills_term` from the other fields.

    R(a) - R(b) cancels when s is small, so it is computed from the divided difference of P, by Horner's rule.
    """
    cdef double w_a[BLOCK_SIZE]
    cdef double w_b[BLOCK_SIZE]
    cdef double value[BLOCK_SIZE]
    cdef double slope[BLOCK_SIZE]
    cdef DoubleVector y_a, y_b, polynomial, divided_difference
    cdef double mills_a, difference
    cdef int i, n
    for i in range(BLOCK_SIZE):
        block.a[i] = block.x[i] / block.sd[i] - 0.5 * block.sd[i]
        w_a[i], w_b[i] = 1 / (block.branch[i] * block.a[i] + 6), 1 / (block.a[i] + block.sd[i] + 6)
    for i in range(BLOCK_SIZE // LANES):
        y_a, y_b = 1 - 10 * (<DoubleVector*>w_a)[i], 1 - 10 * (<DoubleVector*>w_b)[i]
        polynomial = divided_difference = broadcast(0)
        for n in range(sizeof(MILLS_COEFFICIENTS) // sizeof(double)):
            divided_difference = divided_difference * y_b + polynomial
            polynomial = polynomial * y_a + MILLS_COEFFICIENTS[n]
        (<DoubleVector*>value)[i], (<DoubleVector*>slope)[i] = polynomial, divided_difference
    for i in range(BLOCK_SIZE):
        mills_a = w_a[i] * value[i]
        difference = block.sd[i] * w_a[i] * w_b[i] if block.branch[i] > 0 else w_a[i] - w_b[i]
        difference *= value[i] - 10 * w_b[i] * slope[i]
        block.mills_term[i] = difference if block.branch[i] > 0 else 2 * mills_a - difference


cdef inline double estimate_sd(double x, double c) noexcept nogil:
    """Return a starting value for s, from a rational approximation of `a` in the logarithm of the price.

    On the lower branch it matches Bachelier's limit (x near 0), and on the upper branch the normal quantile.
    """
    cdef bint is_lower = c <= 0.5
    cdef double ratio = (x / (1 + 0.2 * x) if is_lower else 0.5 + 0.5 / sqrt(1 + x)) / min(c, 1 - c)
    cdef double level = inline_log(min(1 + ratio, 1e308) if is_lower else ratio) if ratio > 1e-6 else ratio
    cdef double a = level / sqrt(6.28 + 0.5 * level * level / (level + 6) if is_lower else 0.64 + 0.54 * level)
    a = a - 1.25 * c if is_lower else -a
    cdef double b = max(sqrt(a * a + 2 * x), fabs(a))  # a * a may underflow
    return 2 * x / (b + a) if a > 0 else b - a


cdef inline void solve_block(OptionBlock* block, const double* price) noexcept nogil:
    """Solve for `block.sd` by Householder's fourth-order method on f = log c, or on log(1 - c) on the upper branch."""
    cdef double inv_target[BLOCK_SIZE]
    cdef double log_offset[BLOCK_SIZE]
    cdef double residual[BLOCK_SIZE]
    cdef double a, b, newton_step, first, second, third
    cdef int i, _
    for i in range(BLOCK_SIZE):
        block.sd[i] = estimate_sd(block.x[i], price[i])
    for i in range(BLOCK_SIZE):
        block.branch[i] = 1.0 if price[i] <= 0.5 else -1.0
        # The reciprocal of a price below 1e-290 is scaled by 1e-20, so that it cannot overflow.
        inv_target[i] = 1 / (min(price[i], 1 - price[i]) * (1e20 if price[i] < 1e-290 else 1.0) * SQRT_2PI)
        log_offset[i] = 46.051701859880914 if price[i] < 1e-290 else 0.0
    for _ in range(ITERATION_COUNT):
        compute_mills_terms(block)
        for i in range(BLOCK_SIZE):
            residual[i] = inline_log(block.mills_term[i] * inv_target[i]) + log_offset[i]
        for i in range(BLOCK_SIZE):
            # The derivatives are in units of s: first = s f', second = s f'' / f' and third = s^2 f''' / f'.
            a, b = block.a[i], block.a[i] + block.sd[i]
            first = block.branch[i] * block.sd[i] / block.mills_term[i]
            second = a * b - first
            third = second * (second - first) - (a * a + a * b + b * b)
            newton_step = (0.5 * a * a - residual[i]) / first
            block.sd[i] += block.sd[i] * (
                newton_step * (6 + 3 * second * newton_step) / (6 + newton_step * (6 * second + third * newton_step))
            )


def compute_normalized_prices(
    const double[::1] log_strike,  # in (option)
    const double[::1] sd,  # in (option)
    double[::1] out,  # out (option): c; NaN where `sd` is negative or NaN
):
    """Compute out-of-the-money prices divided by their upper bounds."""
    cdef OptionBlock block
    cdef double price[BLOCK_SIZE]
    cdef Py_ssize_t start = 0, count, i
    with nogil:
        while start < out.shape[0]:
            count = min(<Py_ssize_t>BLOCK_SIZE, out.shape[0] - start)
            for i in range(BLOCK_SIZE):
                block.x[i], block.sd[i] = fabs(log_strike[start + min(i, count - 1)]), sd[start + min(i, count - 1)]
            for i in range(BLOCK_SIZE):
                block.branch[i] = 1.0 if block.sd[i] * (block.sd[i] - 1) < 2 * block.x[i] else -1.0  # a > -1/2
            compute_mills_terms(&block)
            for i in range(BLOCK_SIZE):
                price[i] = block.mills_term[i] * inline_exp(-0.5 * block.a[i] * block.a[i]) * (1 / SQRT_2PI)
                price[i] = 0.0 if block.a[i] * block.a[i] > 1400 else price[i]  # outside the range of inline_exp
                price[i] = price[i] if block.branch[i] > 0 else 1 - price[i]
                price[i] = price[i] if block.sd[i] > 0 else 0.0 * block.x[i] if block.sd[i] == 0 else NAN
            for i in range(count):
                out[start + i] = price[i]
            start += count


def invert_normalized_prices(
    const double[::1] log_strike,  # in (option)
    const double[::1] price,  # in (option): c
    double[::1] out,  # out (option): NaN unless 0 < c < 1 and `log_strike` is finite
):
    """Compute the total standard deviations at which `compute_normalized_prices` gives `price`."""
    cdef OptionBlock block
    cdef double target[BLOCK_SIZE]
    cdef Py_ssize_t start = 0, count, i
    with nogil:
        while start < out.shape[0]:
            count = min(<Py_ssize_t>BLOCK_SIZE, out.shape[0] - start)
            for i in range(BLOCK_SIZE):
                block.x[i], target[i] = fabs(log_strike[start + min(i, count - 1)]), price[start + min(i, count - 1)]
            solve_block(&block, target)
            for i in range(count):
                out[start + i] = block.sd[i] if 0 < target[i] < 1 and block.x[i] < INFINITY else NAN
            start += count
