"""Evaluation of spline densities. Each row has its own coefficients and scale; spline_density.pxd defines the model."""

from libc.math cimport fabs, log

from elementary cimport BLOCK_SIZE, inline_log
from spline_density cimport (
    CELL_WIDTH, MAX_U, RISK_NEUTRAL, SPLINE_COUNT, Density, PointBlock, TailIntegrals, evaluate_spline, integrate_tails,
    locate_points, price_block, set_coefficients, set_nodes,
)


def get_spline_centres():
    """Return the value of u at which each B-spline has its maximum."""
    return [(j - 1) * CELL_WIDTH - MAX_U for j in range(SPLINE_COUNT)]


def log_pdf(
    const double[:, ::1] coefficients,  # in (row, spline)
    const double[::1] scale,  # in (row)
    const double[:, ::1] x,  # in (row, point)
    double[:, ::1] out,  # out (row, point)
):
    """Evaluate the log density. Beyond the outer knots, where a valid fit has negligible mass, it decays linearly."""
    cdef Density density
    cdef PointBlock points
    cdef double values[BLOCK_SIZE]
    cdef double log_normalizer, extrapolation
    cdef Py_ssize_t row, block, start, i, point_count = x.shape[1]
    with nogil:
        set_nodes(&density)
        for row in range(x.shape[0]):
            set_coefficients(&density, &coefficients[row, 0], scale[row])
            log_normalizer = log(density.total[RISK_NEUTRAL] * CELL_WIDTH * density.scale)
            for block in range((point_count + BLOCK_SIZE - 1) // BLOCK_SIZE):
                start = block * BLOCK_SIZE
                locate_points(&density, &x[row, start], point_count - start, &points)
                for i in range(BLOCK_SIZE):
                    values[i] = (
                        evaluate_spline(&points.coefficients[0][i], BLOCK_SIZE, points.position[i])
                        - 0.5 * inline_log(1 + points.sinh_u[i] * points.sinh_u[i])
                    )
                for i in range(min(<Py_ssize_t>BLOCK_SIZE, point_count - start)):
                    extrapolation = fabs((x[row, start + i] - density.shift) / density.scale - points.sinh_u[i])
                    out[row, start + i] = values[i] - log_normalizer - (1 + density.scale) * extrapolation


def cdf(
    const double[:, ::1] coefficients,  # in (row, spline)
    const double[::1] scale,  # in (row)
    const double[:, ::1] x,  # in (row, point)
    double[:, ::1] out,  # out (row, point)
):
    """Evaluate the distribution function."""
    cdef Density density
    cdef PointBlock points
    cdef TailIntegrals tails
    cdef double is_upper_tail[BLOCK_SIZE]
    cdef Py_ssize_t row, block, start, i, point_count = x.shape[1]
    with nogil:
        set_nodes(&density)
        for row in range(x.shape[0]):
            set_coefficients(&density, &coefficients[row, 0], scale[row])
            for block in range((point_count + BLOCK_SIZE - 1) // BLOCK_SIZE):
                start = block * BLOCK_SIZE
                locate_points(&density, &x[row, start], point_count - start, &points)
                for i in range(BLOCK_SIZE):
                    # Integrate the smaller tail, to avoid cancellation.
                    is_upper_tail[i] = density.mass_below[RISK_NEUTRAL][points.cell[i]] > 0.5
                integrate_tails(&density, &points, is_upper_tail, 1, &tails)
                for i in range(min(<Py_ssize_t>BLOCK_SIZE, point_count - start)):
                    out[row, start + i] = (
                        1 - tails.mass[RISK_NEUTRAL][i] if is_upper_tail[i] else tails.mass[RISK_NEUTRAL][i]
                    )


def integrate_spline_time_values(
    const double[:, ::1] coefficients,  # in (row, spline)
    const double[::1] scale,  # in (row)
    const Py_ssize_t[::1] offsets,  # in (row + 1): index of each row's first strike
    const double[::1] log_strike,  # in (strike)
    double[::1] out,  # out (strike)
):
    """Compute out-of-the-money prices divided by the discounted forward."""
    cdef Density density
    cdef PointBlock points
    cdef TailIntegrals tails
    cdef double values[BLOCK_SIZE]
    cdef Py_ssize_t row, start, i
    with nogil:
        set_nodes(&density)
        for row in range(scale.shape[0]):
            set_coefficients(&density, &coefficients[row, 0], scale[row])
            start = offsets[row]
            while start < offsets[row + 1]:
                price_block(&density, &log_strike[start], offsets[row + 1] - start, &points, &tails, values)
                for i in range(min(<Py_ssize_t>BLOCK_SIZE, offsets[row + 1] - start)):
                    out[start + i] = values[i]
                start += BLOCK_SIZE
