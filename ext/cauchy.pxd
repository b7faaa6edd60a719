# Linear regression with a Cauchy loss and Cauchy priors, by iteratively reweighted least squares.

from libc.math cimport fabs
from libc.stdlib cimport qsort


cdef inline int compare_doubles(const void* left, const void* right) noexcept nogil:
    return ((<double*>left)[0] > (<double*>right)[0]) - ((<double*>left)[0] < (<double*>right)[0])


cdef inline double compute_residual_scale(const double[::1] residuals, double* workspace) noexcept nogil:
    """Return twice the median absolute residual, and at least 1. `workspace` has one element per residual."""
    cdef Py_ssize_t row, row_count = residuals.shape[0]
    for row in range(row_count):
        workspace[row] = fabs(residuals[row])
    qsort(workspace, row_count, sizeof(double), compare_doubles)
    return max(2 * workspace[row_count // 2], 1.0)


cdef inline void compute_reweighted_step(
    const double[:, ::1] jacobian, const double[::1] residuals, const double[::1] parameters,
    const double[::1] prior_sds, double residual_scale, double* hessian, double* step,
) noexcept nogil:
    """Write the weighted least-squares `step`. `hessian` is a workspace with the square of the parameter count."""
    cdef Py_ssize_t row, i, j, k, size = parameters.shape[0]
    cdef double weight, factor
    for i in range(size):
        for j in range(i + 1, size):
            hessian[i * size + j] = 0
        hessian[i * size + i] = 1 / (prior_sds[i] * prior_sds[i] + parameters[i] * parameters[i])
        step[i] = -hessian[i * size + i] * parameters[i]
    for row in range(residuals.shape[0]):
        weight = 1 / (1 + (residuals[row] / residual_scale) * (residuals[row] / residual_scale))
        for i in range(size):
            factor = weight * jacobian[row, i]
            if factor:
                step[i] -= factor * residuals[row]
                for j in range(i, size):
                    hessian[i * size + j] += factor * jacobian[row, j]
    # Gaussian elimination on the upper triangle. The priors make the matrix positive definite, so it needs no pivoting.
    for i in range(size):
        for j in range(i + 1, size):
            factor = hessian[i * size + j] / hessian[i * size + i]
            step[j] -= factor * step[i]
            for k in range(j, size):
                hessian[j * size + k] -= factor * hessian[i * size + k]
    for i in range(size - 1, -1, -1):
        for j in range(i + 1, size):
            step[i] -= hessian[i * size + j] * step[j]
        step[i] /= hessian[i * size + i]
