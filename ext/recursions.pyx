"""The simulator's daily recursions. They have one portable build, so simulated data is independent of SIMD support."""

from libc.math cimport sqrt


def apply_ar1_recursion(
    double[:, ::1] values,  # in and out (days, paths): innovations on entry, the process on return
    double persistence,
):
    """Convert the innovations in `values` to an AR(1) process in place."""
    cdef Py_ssize_t day, path
    with nogil:
        for day in range(1, values.shape[0]):
            for path in range(values.shape[1]):
                values[day, path] += persistence * values[day - 1, path]


def apply_square_root_recursion(
    const double[:, ::1] long_run_mean,  # in (days, paths): row 0 is also the initial value
    const double[:, ::1] shock,  # in (days, paths)
    double reversion_speed,  # per year
    double time_step,  # in years
    double floor_fraction,  # lower bound on the process, as a fraction of long_run_mean
    double[:, ::1] out,  # out (days, paths)
):
    """Simulate a floored square-root (CIR) process by the Euler scheme."""
    cdef Py_ssize_t day, path
    cdef double previous, increment
    with nogil:
        out[0, :] = long_run_mean[0, :]
        for day in range(1, long_run_mean.shape[0]):
            for path in range(long_run_mean.shape[1]):
                previous = out[day - 1, path]
                increment = (
                    reversion_speed * time_step * (long_run_mean[day - 1, path] - previous)
                    + sqrt(previous * time_step) * shock[day, path]
                )
                out[day, path] = max(previous + increment, floor_fraction * long_run_mean[day, path])
