# Fourier inversion along s = tilt + iu by the midpoint rule, with bounded aliasing and truncation errors.
#
# A node spacing of 2 pi / L aliases the result with period L, so L is derived from Chernoff bounds on the tails.
# The cutoff frequency is derived from the decay of the transform.

from libc.math cimport M_PI, ceil, fabs, log

from elementary cimport (
    BLOCK_SIZE, ComplexBlock, add_real, block_exp, load_complex, make_complex, mul_real, reciprocal, store_complex,
)
from heston_kou cimport Model, compute_cumulant, compute_diffusive_sd, find_critical_order
from simd cimport LANES, DoubleVector, broadcast

cdef enum Integrand:  # each value is the power of u in the bound on the integral beyond u
    PRICE = -1
    DISTRIBUTION = 0
    DENSITY = 1

cdef enum:
    CHUNK_BLOCKS = 16
    PAIR_COUNT = BLOCK_SIZE // 2
    MAX_NODES = 1 << 26

cdef struct Contour:
    double tilt, log_mgf  # Re s on the contour, and K(tilt)
    double min_order, max_order  # the strip in which K is finite
    double x_min, x_max  # the tilted distribution is negligible outside this interval


cdef inline double compute_real_cumulant(const Model* model, double T, double s) noexcept nogil:
    cdef ComplexBlock points, values
    cdef int i
    for i in range(BLOCK_SIZE):
        store_complex(&points, i, make_complex(s, 0))
    compute_cumulant(model, T, &points, &values)
    return values.re[0]


cdef inline Contour create_contour(const Model* model, double T, double tilt) noexcept nogil:
    cdef Contour contour
    contour.tilt = tilt
    contour.log_mgf = compute_real_cumulant(model, T, tilt) if tilt != 0 else 0
    contour.min_order = find_critical_order(model, T, -1)
    contour.max_order = find_critical_order(model, T, 1)
    contour.x_min = contour.x_max = 0
    return contour


cdef inline void sample_real_cumulant(
    const Model* model, double T, double start, double order_limit, ComplexBlock* orders, ComplexBlock* values
) noexcept nogil:
    """Evaluate K at real orders whose distances from `start` grow geometrically and saturate before `order_limit`."""
    cdef double max_distance = 0.98 * fabs(order_limit - start), distance = 0.05 / compute_diffusive_sd(model, T)
    cdef int i
    for i in range(BLOCK_SIZE):
        store_complex(
            orders, i,
            make_complex(
                start + (1 if order_limit > start else -1) * max_distance * distance / (max_distance + distance), 0
            ),
        )
        distance *= 1.6
    compute_cumulant(model, T, orders, values)


cdef inline double compute_tail_bound(
    const Model* model, double T, const Contour* contour, double order_limit, double tolerance
) noexcept nogil:
    """Return the |x| beyond which the tilted tail on the side of `order_limit` is below `tolerance`."""
    cdef ComplexBlock orders, values
    cdef double min_bound = 1e300, log_threshold = -log(tolerance) - contour.log_mgf, bound
    cdef int i
    sample_real_cumulant(model, T, contour.tilt, order_limit, &orders, &values)
    for i in range(BLOCK_SIZE):
        bound = (values.re[i] + log_threshold) / fabs(orders.re[i] - contour.tilt)
        if bound < min_bound:
            min_bound = bound
    return min_bound


cdef inline void set_effective_support(const Model* model, double T, Contour* contour, double tolerance) noexcept nogil:
    contour.x_min = -compute_tail_bound(model, T, contour, contour.min_order, tolerance)
    contour.x_max = compute_tail_bound(model, T, contour, contour.max_order, tolerance)


cdef inline double find_cutoff_frequency(
    const Model* model, double T, const Contour* contour, Integrand integrand, double tolerance
) noexcept nogil:
    """Return the frequency u beyond which the integral is below `tolerance`."""
    cdef ComplexBlock points, values
    cdef double u = 1 / compute_diffusive_sd(model, T), excess, previous = 0
    cdef int i, _
    for _ in range(6):
        for i in range(BLOCK_SIZE):
            u *= 1.3
            store_complex(&points, i, make_complex(contour.tilt, u))
        compute_cumulant(model, T, &points, &values)
        for i in range(BLOCK_SIZE):
            excess = values.re[i] - contour.log_mgf + <int>integrand * log(points.im[i]) - log(tolerance)
            if excess < 0:
                return points.im[i] * (1 + (1 - 1 / 1.3) * excess / (previous - excess))
            previous = excess
    return u


cdef inline Py_ssize_t count_nodes(double frequency, double period) noexcept nogil:
    return BLOCK_SIZE * <Py_ssize_t>ceil(min(frequency * period / (2 * M_PI), 2.0 * MAX_NODES) / BLOCK_SIZE)


cdef inline void set_midpoint_nodes(
    double tilt, double step, Py_ssize_t first_node, ComplexBlock* points
) noexcept nogil:
    cdef double offset = first_node + 0.5
    cdef int i
    for i in range(BLOCK_SIZE):
        store_complex(points, i, make_complex(tilt, (offset + i) * step))


cdef inline void add_series(
    const ComplexBlock* weights, int block_count, double first_frequency, double step, const double* x,
    Py_ssize_t point_count, double* out,
) noexcept nogil:
    """Add Re sum_j weights[j] exp(-i (first_frequency + j step) x) to `out`, for at most CHUNK_BLOCKS blocks.

    Two nodes that are equidistant from their block's centre have conjugate factors, so they take the multiplications of
    one. Horner's rule combines the blocks.
    """
    cdef double complex cosine_weight[CHUNK_BLOCKS][PAIR_COUNT]
    cdef double complex sine_weight[CHUNK_BLOCKS][PAIR_COUNT]
    cdef ComplexBlock factors[PAIR_COUNT]  # exp(i (pair + 1/2) step x)
    cdef ComplexBlock rotation, phase, total
    cdef DoubleVector re[BLOCK_SIZE]
    cdef DoubleVector im[BLOCK_SIZE]
    cdef DoubleVector previous, cosine, sine
    cdef Py_ssize_t start = 0
    cdef double complex lower, upper
    cdef double point
    cdef int i, block, pair
    for block in range(block_count):
        for pair in range(PAIR_COUNT):
            lower = load_complex(&weights[block], PAIR_COUNT - 1 - pair)
            upper = load_complex(&weights[block], PAIR_COUNT + pair)
            cosine_weight[block][pair] = upper + lower
            sine_weight[block][pair] = make_complex(upper.imag - lower.imag, lower.real - upper.real)
    while start < point_count:
        for i in range(BLOCK_SIZE):
            point = x[min(start + i, point_count - 1)]
            store_complex(&rotation, i, make_complex(0, 0.5 * step * point))
            store_complex(&phase, i, make_complex(0, -(first_frequency + (PAIR_COUNT - 0.5) * step) * point))
        block_exp(&rotation, &factors[0])
        block_exp(&phase, &phase)
        for i in range(BLOCK_SIZE):
            lower = load_complex(&factors[0], i)
            upper = lower
            for pair in range(1, PAIR_COUNT):
                upper = upper * (lower * lower)
                store_complex(&factors[pair], i, upper)
            upper = upper * lower
            store_complex(&rotation, i, upper * upper)  # exp(i BLOCK_SIZE step x)
        for i in range(BLOCK_SIZE // LANES):
            re[i] = broadcast(0)
            im[i] = broadcast(0)
        for block in range(block_count - 1, -1, -1):
            for i in range(BLOCK_SIZE // LANES):
                previous, cosine, sine = re[i], (<DoubleVector*>rotation.re)[i], (<DoubleVector*>rotation.im)[i]
                re[i], im[i] = previous * cosine + im[i] * sine, im[i] * cosine - previous * sine
            for pair in range(PAIR_COUNT):
                lower, upper = cosine_weight[block][pair], sine_weight[block][pair]
                for i in range(BLOCK_SIZE // LANES):
                    cosine, sine = (<DoubleVector*>factors[pair].re)[i], (<DoubleVector*>factors[pair].im)[i]
                    re[i] = re[i] + lower.real * cosine + upper.real * sine
                    im[i] = im[i] + lower.imag * cosine + upper.imag * sine
        for i in range(BLOCK_SIZE // LANES):
            (<DoubleVector*>&total.re[0])[i] = re[i]
            (<DoubleVector*>&total.im[0])[i] = im[i]
        for i in range(min(<Py_ssize_t>BLOCK_SIZE, point_count - start)):
            out[start + i] += (load_complex(&total, i) * load_complex(&phase, i)).real
        start += BLOCK_SIZE


cdef inline double compute_period(const Contour* contour, const double* x, Py_ssize_t point_count) noexcept nogil:
    """Return the shortest period that causes no aliasing at the points `x` within the contour's support."""
    cdef double period = 0.5 * (contour.x_max - contour.x_min), point
    cdef Py_ssize_t i
    for i in range(point_count):
        point = min(max(x[i], contour.x_min), contour.x_max)
        period = max(period, contour.x_max - point, point - contour.x_min)
    return period


cdef inline bint invert_transform(
    const Model* model, double T, const Contour* contour, Integrand integrand, double tolerance, double period,
    const double* x, Py_ssize_t point_count, double* out,
) noexcept nogil:
    """Write (1 / pi) times the integral of Re exp(K(s) - K(tilt) - iux) / g(s) to `out`.

    g is 1, s or s(1 - s), according to `integrand`. Return False if more than MAX_NODES nodes are required.
    """
    cdef ComplexBlock weights[CHUNK_BLOCKS]
    cdef ComplexBlock points
    cdef Py_ssize_t node_count = count_nodes(find_cutoff_frequency(model, T, contour, integrand, tolerance), period)
    cdef Py_ssize_t first_node = 0, j
    cdef double step = 2 * M_PI / period
    cdef double complex s, divisor
    cdef int block_count, block, i
    if not 0 < node_count <= MAX_NODES:
        return False
    for j in range(point_count):
        out[j] = 0
    while first_node < node_count:
        block_count = min(<Py_ssize_t>CHUNK_BLOCKS, (node_count - first_node) // BLOCK_SIZE)
        for block in range(block_count):
            set_midpoint_nodes(contour.tilt, step, first_node + block * BLOCK_SIZE, &points)
            compute_cumulant(model, T, &points, &weights[block])
            for i in range(BLOCK_SIZE):
                weights[block].re[i] -= contour.log_mgf
            block_exp(&weights[block], &weights[block])
            for i in range(BLOCK_SIZE):
                s = load_complex(&points, i)
                divisor = (
                    make_complex(1, 0) if integrand == DENSITY else s if integrand == DISTRIBUTION
                    else s * add_real(1, -s)
                )
                store_complex(
                    &weights[block], i, mul_real(step / M_PI, load_complex(&weights[block], i) * reciprocal(divisor))
                )
        add_series(weights, block_count, (first_node + 0.5) * step, step, x, point_count, out)
        first_node += block_count * BLOCK_SIZE
    return True
