"""The Heston-Kou density and distribution function of log(S_T / F). Each row has its own parameters and maturity.

pdf, cdf and log_pdf take the same arguments:
    parameters  in (row, parameter)
    maturity    in (row), in years
    x           in (row, point)
    tolerance   in
    out         out (row, point): NaN where the integral needs more than MAX_NODES nodes
"""

from libc.math cimport NAN, log

from elementary cimport BLOCK_SIZE, ComplexBlock
from fourier cimport (
    DENSITY, DISTRIBUTION, Contour, Integrand, compute_period, create_contour, invert_transform, sample_real_cumulant,
    set_effective_support,
)
from heston_kou cimport Model


cdef void evaluate_row(
    const Model* model, double T, Integrand integrand, double tolerance, const double* x, Py_ssize_t point_count,
    double* out,
) noexcept nogil:
    cdef Contour contour = create_contour(model, T, 0)
    cdef bint succeeded, in_support
    cdef Py_ssize_t i
    set_effective_support(model, T, &contour, tolerance)
    succeeded = invert_transform(
        model, T, &contour, integrand, tolerance, compute_period(&contour, x, point_count), x, point_count, out
    )
    for i in range(point_count):
        in_support = contour.x_min < x[i] < contour.x_max
        if not succeeded:
            out[i] = NAN
        elif integrand == DENSITY:
            out[i] = max(out[i], 0.0) if in_support else 0.0
        else:
            out[i] = min(max(0.5 - out[i], 0.0), 1.0) if in_support else <double>(x[i] >= contour.x_max)


cdef double compute_log_density(
    const Model* model, double T, double x, double tolerance, double tilt_fraction
) noexcept nogil:
    """Return the log density at `x`, integrating near the saddle point so that the tilted density at `x` is large.

    The tilt is at most `tilt_fraction` times the order of the first infinite moment.
    """
    cdef Contour contour = create_contour(model, T, 0)
    cdef ComplexBlock orders, values
    cdef double tilted_density, order_limit, period
    cdef int iteration, i
    for iteration in range(6):
        order_limit = tilt_fraction * (contour.max_order if iteration % 2 else contour.min_order)
        sample_real_cumulant(model, T, contour.tilt, order_limit, &orders, &values)
        for i in range(BLOCK_SIZE):
            if values.re[i] - orders.re[i] * x < contour.log_mgf - contour.tilt * x - 0.5:
                contour.tilt, contour.log_mgf = orders.re[i], values.re[i]
    set_effective_support(model, T, &contour, tolerance)
    period = compute_period(&contour, &x, 1)
    if not invert_transform(model, T, &contour, DENSITY, tolerance, period, &x, 1, &tilted_density):
        # A tilt this close to the pole needs more than MAX_NODES nodes: retry with a smaller one.
        return compute_log_density(model, T, x, tolerance, tilt_fraction**30) if tilt_fraction > 0.1 else NAN
    return log(max(tilted_density, tolerance)) + contour.log_mgf - contour.tilt * x


cdef void evaluate_rows(
    const double[:, ::1] parameters, const double[::1] maturity, const double[:, ::1] x, Integrand integrand,
    double tolerance, double[:, ::1] out,
) noexcept:
    cdef Py_ssize_t row
    with nogil:
        for row in range(x.shape[0]):
            evaluate_row(
                <const Model*>&parameters[row, 0], maturity[row], integrand, tolerance, &x[row, 0], x.shape[1],
                &out[row, 0],
            )


def pdf(parameters, maturity, x, tolerance, out):
    """Evaluate the density to an absolute `tolerance`."""
    evaluate_rows(parameters, maturity, x, DENSITY, tolerance, out)


def cdf(parameters, maturity, x, tolerance, out):
    """Evaluate the distribution function to an absolute `tolerance`."""
    evaluate_rows(parameters, maturity, x, DISTRIBUTION, tolerance, out)


def log_pdf(
    const double[:, ::1] parameters, const double[::1] maturity, const double[:, ::1] x, double tolerance,
    double[:, ::1] out,
):
    """Evaluate the log density, with relative accuracy in the far tails."""
    cdef Py_ssize_t row, i
    with nogil:
        for row in range(x.shape[0]):
            for i in range(x.shape[1]):
                out[row, i] = compute_log_density(
                    <const Model*>&parameters[row, 0], maturity[row], x[row, i], tolerance, 0.999
                )
