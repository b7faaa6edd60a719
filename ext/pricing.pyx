"""European option values under Heston-Kou, from Lewis's integral along Re s = 1/2."""

from cpython.buffer cimport PyBUF_C_CONTIGUOUS, PyBUF_WRITABLE, PyBuffer_Release, PyObject_GetBuffer
from libc.math cimport INFINITY, M_PI, NAN, exp, isnan, log
from libc.stdlib cimport free, malloc

from elementary cimport BLOCK_SIZE, ComplexBlock, block_exp, inline_exp, load_complex, mul_real, store_complex
from fourier cimport (
    CHUNK_BLOCKS, MAX_NODES, PRICE, Contour, add_series, compute_period, count_nodes, create_contour,
    find_cutoff_frequency, invert_transform, set_effective_support, set_midpoint_nodes,
)
from heston_kou cimport (
    JUMP_RATE, PARAMETER_COUNT, CumulantTerms, Model, compute_diffusion_gradient, compute_jump_gradient,
    compute_maturity_terms, compute_shared_terms,
)


cdef Contour create_lewis_contour(const Model* model, double T, double tolerance) noexcept nogil:
    """Return the contour Re s = 1/2. Log strikes outside its support have zero time value."""
    cdef Contour contour = create_contour(model, T, 0.5)
    set_effective_support(model, T, &contour, tolerance)
    if contour.log_mgf < -1:  # at very high variance, strikes outside the tilted support can have time value
        contour.x_min, contour.x_max = min(contour.x_min, 2 * log(tolerance)), max(contour.x_max, -2 * log(tolerance))
    return contour


cdef void price_expiry(
    const Model* model, double T, const double* log_strike, Py_ssize_t strike_count, double tolerance, double* out
) noexcept nogil:
    cdef Contour contour = create_lewis_contour(model, T, tolerance)
    cdef double period = compute_period(&contour, log_strike, strike_count), k
    cdef bint succeeded = invert_transform(model, T, &contour, PRICE, tolerance, period, log_strike, strike_count, out)
    cdef double mgf = exp(contour.log_mgf), alias = exp(-0.5 * period), x_min = contour.x_min, x_max = contour.x_max
    cdef double root_strike, value
    cdef Py_ssize_t i
    if not succeeded:
        for i in range(strike_count):
            out[i] = NAN
        return
    for i in range(strike_count):
        k = log_strike[i]
        root_strike = inline_exp(0.5 * k)
        # The Fourier series of min(S, K) for a deterministic S. Subtracting the model's series cancels the aliasing.
        value = 1 - alias * root_strike * root_strike if k > 0 else root_strike * root_strike - alias
        value = value * (1 / (1 + alias)) - mgf * root_strike * out[i]
        out[i] = value if (x_min < k) & (k < x_max) & (not value < 0) else 0.0


def integrate_time_values(
    *,
    const double[:, ::1] parameters,  # in (expiry, parameter)
    const double[::1] maturity,  # in (expiry), in years
    const Py_ssize_t[::1] offsets,  # in (expiry + 1): index of each expiry's first strike
    const double[::1] log_strike,  # in (strike): log(strike / forward)
    double tolerance,
    double[::1] out,  # out (strike): NaN where the integral needs more than MAX_NODES nodes
):
    """Compute out-of-the-money prices divided by the discounted forward."""
    cdef Py_ssize_t expiry
    with nogil:
        for expiry in range(maturity.shape[0]):
            price_expiry(
                <const Model*>&parameters[expiry, 0], maturity[expiry], &log_strike[offsets[expiry]],
                offsets[expiry + 1] - offsets[expiry], tolerance, &out[offsets[expiry]],
            )


def integrate_price_gradient(
    *,
    const double[::1] parameters,  # in (parameter)
    double maturity,
    const double[::1] log_strike,  # in (strike)
    double tolerance,
    double[:, ::1] out,  # out (parameter, strike): must be zero on entry
):
    """Compute the time values' parameter derivatives. Return False if more than MAX_NODES nodes are required."""
    cdef const Model* model = <const Model*>&parameters[0]
    cdef Contour contour = create_lewis_contour(model, maturity, tolerance)
    cdef Py_ssize_t strike_count = log_strike.shape[0], first_node = 0, strike
    cdef double period = compute_period(&contour, &log_strike[0], strike_count), step = 2 * M_PI / period, k, factor
    cdef Py_ssize_t node_count = count_nodes(find_cutoff_frequency(model, maturity, &contour, PRICE, tolerance), period)
    cdef ComplexBlock weights[PARAMETER_COUNT][CHUNK_BLOCKS]
    cdef ComplexBlock phi
    cdef CumulantTerms terms
    cdef int block_count, block, column, i
    if not 0 < node_count <= MAX_NODES:
        return False
    with nogil:
        while first_node < node_count:
            block_count = min(<Py_ssize_t>CHUNK_BLOCKS, (node_count - first_node) // BLOCK_SIZE)
            for block in range(block_count):
                set_midpoint_nodes(0.5, step, first_node + block * BLOCK_SIZE, &terms.s)
                compute_shared_terms(model, &terms)
                compute_jump_gradient(model, &terms)
                compute_maturity_terms(model, maturity, &terms)
                compute_diffusion_gradient(model, maturity, &terms)
                block_exp(&terms.cumulant, &phi)
                for column in range(PARAMETER_COUNT):
                    for i in range(BLOCK_SIZE):
                        store_complex(
                            &weights[column][block], i,
                            mul_real(
                                1 / terms.m.re[i], load_complex(&terms.gradient[column], i) * load_complex(&phi, i)
                            ),
                        )
            for column in range(PARAMETER_COUNT):
                add_series(
                    weights[column], block_count, (first_node + 0.5) * step, step, &log_strike[0], strike_count,
                    &out[column, 0],
                )
            first_node += block_count * BLOCK_SIZE
        for strike in range(strike_count):
            k = log_strike[strike]
            factor = step / M_PI * exp(0.5 * k) if contour.x_min < k < contour.x_max else 0
            for column in range(PARAMETER_COUNT):
                # The jump parameters' derivatives are per year of maturity.
                out[column, strike] *= factor * (maturity if column >= JUMP_RATE else 1)
    return True


cdef class HestonKouPricer:
    """A call and put pricer for one model. A price takes microseconds, so validation and conversion are compiled too.
    """

    cdef Model model

    def __cinit__(self, const double[::1] parameters):
        self.model = (<const Model*>&parameters[0])[0]

    def price_in_place(
        self, double payoff_sign, strikes, double maturity, double forward, double discount, double tolerance
    ):
        """Overwrite the contiguous float64 array `strikes` with prices. Return False if any input or price is invalid.
        """
        cdef Py_buffer view
        cdef double* values
        cdef double* workspace
        cdef Py_ssize_t strike_count, i
        cdef bint is_valid = is_positive(maturity) and is_positive(forward) and is_positive(discount)
        PyObject_GetBuffer(strikes, &view, PyBUF_C_CONTIGUOUS | PyBUF_WRITABLE)
        values, strike_count = <double*>view.buf, view.len // sizeof(double)
        workspace = <double*>malloc((2 * strike_count + 1) * sizeof(double))
        try:
            if workspace == NULL:
                raise MemoryError
            with nogil:
                for i in range(strike_count):
                    is_valid &= is_positive(values[i] / forward)
                    workspace[i] = log(values[i] / forward)
                if is_valid:
                    price_expiry(&self.model, maturity, workspace, strike_count, tolerance, workspace + strike_count)
                    for i in range(strike_count):
                        values[i] = (
                            discount
                            * (forward * workspace[strike_count + i] + max(payoff_sign * (forward - values[i]), 0.0))
                        )
                        is_valid &= not isnan(values[i])
        finally:
            free(workspace)
            PyBuffer_Release(&view)
        return is_valid


cdef inline bint is_positive(double value) noexcept nogil:
    return 0 < value < INFINITY
