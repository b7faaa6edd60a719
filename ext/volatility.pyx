"""The recursions of the GARCH family, and the density and distribution function of its Student's t innovations."""

from libc.math cimport INFINITY, M_PI, fabs, sqrt

from elementary cimport BLOCK_SIZE, inline_exp, inline_log

cdef double MAX_VARIANCE = 1e100  # the variance-in-mean term can make the recursion diverge

cdef struct ParameterBlock:
    double gamma0[BLOCK_SIZE]
    double gamma1[BLOCK_SIZE]
    double omega[BLOCK_SIZE]
    double alpha[BLOCK_SIZE]
    double gamma[BLOCK_SIZE]
    double beta[BLOCK_SIZE]
    double b[BLOCK_SIZE]
    double theta[BLOCK_SIZE]


def filter_garch_variances(
    const double[::1] returns, double mean, double omega, double alpha, double beta, double initial_variance,
    double[:, ::1] out,
):
    """Write the conditional variance and its derivatives in mean, omega, alpha and beta to the rows of `out`."""
    cdef double variance = omega + (alpha + beta) * initial_variance, d_mean = 0, d_omega = 1
    cdef double d_alpha = initial_variance, d_beta = initial_variance
    cdef double residual
    cdef Py_ssize_t t
    with nogil:
        for t in range(returns.shape[0] + 1):
            out[0, t], out[1, t], out[2, t], out[3, t], out[4, t] = variance, d_mean, d_omega, d_alpha, d_beta
            residual = returns[t] - mean if t < returns.shape[0] else 0
            d_mean = beta * d_mean - 2 * alpha * residual
            d_omega = beta * d_omega + 1
            d_alpha = beta * d_alpha + residual * residual
            d_beta = beta * d_beta + variance
            variance = beta * variance + (omega + alpha * residual * residual)


def evaluate_student_t_terms(
    const double[::1] returns,  # in (day)
    const double[::1] variance,  # in (day)
    double mean,
    double nu,
    double[:, ::1] out,  # out (4, day)
):
    """Write each return's log density, and its partial derivatives in the mean, the variance and nu.

    The log density omits the normalizing constant, and the derivative in nu omits that constant's digamma terms.
    """
    cdef double residual, excess, inverse_df = 1 / (nu - 2)
    cdef double* log_density = &out[0, 0]
    cdef double* d_mean = &out[1, 0]
    cdef double* d_variance = &out[2, 0]
    cdef double* d_nu = &out[3, 0]
    cdef Py_ssize_t t
    with nogil:  # in three loops with few arrays each, so that the compiler's aliasing checks let them vectorise
        for t in range(returns.shape[0]):
            residual = returns[t] - mean
            d_nu[t] = inline_log(1 + residual * residual * inverse_df / variance[t])
        for t in range(returns.shape[0]):
            log_density[t] = -0.5 * (inline_log(variance[t]) + (nu + 1) * d_nu[t])
        for t in range(returns.shape[0]):
            residual = returns[t] - mean
            d_mean[t] = (nu + 1) * residual / ((nu - 2) * variance[t] + residual * residual)
            excess = 0.5 * (d_mean[t] * residual - 1)
            d_variance[t], d_nu[t] = excess / variance[t], excess * inverse_df - 0.5 * d_nu[t]


def simulate_garch_paths(
    const double[:, ::1] shocks, double omega, double alpha, double beta, double initial_variance,
    double[::1] residual_sum, double[::1] variance,
):
    """Compute each path's `residual_sum` over `shocks` (step, path), and its one-step-ahead `variance`."""
    cdef double shock
    cdef Py_ssize_t step, path
    with nogil:
        for path in range(residual_sum.shape[0]):
            residual_sum[path], variance[path] = 0, initial_variance
        for step in range(shocks.shape[0]):
            for path in range(residual_sum.shape[0]):
                shock = shocks[step, path]
                residual_sum[path] += sqrt(variance[path]) * shock
                variance[path] = omega + (alpha * shock * shock + beta) * variance[path]


def evaluate_student_t_ratios(const double[::1] x, double nu, double reference, double[::1] out):
    """Evaluate the density of Student's t with unit variance at `x`, divided by the density at `reference`."""
    cdef double scale = 1 / (nu - 2 + reference * reference)
    cdef Py_ssize_t i
    with nogil:
        for i in range(x.shape[0]):
            out[i] = inline_log((nu - 2 + x[i] * x[i]) * scale)
        for i in range(x.shape[0]):
            out[i] = inline_exp(-0.5 * (nu + 1) * out[i])


def interpolate_symmetric_cdf(const double[::1] x, const double[::1] log_tail, double step, double[::1] out):
    """Evaluate a symmetric CDF at `x`, given its `log_tail` probability where log(1 + |x|) is a multiple of `step`."""
    cdef double max_position = log_tail.shape[0] - 2, inverse_step = 1 / step, tail
    cdef Py_ssize_t i, index
    with nogil:  # in three loops, so that the first and the last vectorise
        for i in range(x.shape[0]):
            out[i] = inline_log(1 + fabs(x[i])) * inverse_step
        for i in range(x.shape[0]):
            out[i] = out[i] if out[i] < max_position else max_position
            index = <Py_ssize_t>out[i]
            out[i] = log_tail[index] + (out[i] - index) * (log_tail[index + 1] - log_tail[index])
        for i in range(x.shape[0]):
            tail = inline_exp(out[i])
            out[i] = 1 - tail if x[i] > 0 else tail


def filter_volatility_feedback(
    const double[::1] returns,  # in (days)
    double initial_variance,  # the variance before the first return
    const double[:, ::1] parameters,  # in (models, 8): the fields of ParameterBlock, in order
    double[::1] log_likelihood,  # out (models)
    double[::1] min_slope,  # out (models): minimum derivative of a return with respect to its news
    double[:, :, ::1] daily=None,  # out (2, days, models), optional: each return's log density and slope
):
    """Filter `returns` with Campbell and Hentschel's model plus a GJR asymmetry term.

    The model nests GARCH and GARCH-in-mean. The recursion is sequential in time, so it is vectorised over BLOCK_SIZE
    models. From the first return with no solution for the news on the increasing branch, log densities are -inf and
    slopes are 0.
    """
    cdef ParameterBlock m
    cdef double variance[BLOCK_SIZE]
    cdef double log_density[BLOCK_SIZE]
    cdef double slope[BLOCK_SIZE]
    cdef double block_log_likelihood[BLOCK_SIZE]
    cdef double block_min_slope[BLOCK_SIZE]
    cdef double linear, deviation, discriminant, news, arch_coefficient, current_return
    cdef Py_ssize_t block, start, model_count, t, i, field
    cdef bint is_feasible
    with nogil:
        for block in range((parameters.shape[0] + BLOCK_SIZE - 1) // BLOCK_SIZE):
            start = block * BLOCK_SIZE
            model_count = min(<Py_ssize_t>BLOCK_SIZE, parameters.shape[0] - start)
            for i in range(BLOCK_SIZE):
                for field in range(sizeof(ParameterBlock) // sizeof(m.b)):
                    (<double*>&m)[field * BLOCK_SIZE + i] = parameters[start + min(i, model_count - 1), field]
                variance[i] = (
                    m.omega[i] + m.alpha[i] * (initial_variance + m.b[i] * m.b[i])
                    + (m.gamma[i] / 2 + m.beta[i]) * initial_variance
                )
                block_log_likelihood[i], block_min_slope[i] = 0, INFINITY
            for t in range(returns.shape[0]):
                current_return = returns[t]
                for i in range(BLOCK_SIZE):
                    linear = 1 + 2 * m.theta[i] * m.b[i]
                    deviation = current_return - m.gamma0[i] - (m.gamma1[i] + m.theta[i]) * variance[i]
                    discriminant = linear * linear - 4 * m.theta[i] * deviation
                    is_feasible = (discriminant > 0) & (linear > 0) & (variance[i] > 0) & (variance[i] < MAX_VARIANCE)
                    slope[i] = sqrt(discriminant if is_feasible else 0.0)
                    news = 2 * deviation / (linear + slope[i])
                    log_density[i] = (
                        -0.5 * (inline_log(2 * M_PI * variance[i] * discriminant) + news * news / variance[i])
                    )
                    log_density[i] = log_density[i] if is_feasible else -INFINITY
                    block_log_likelihood[i] += log_density[i]
                    block_min_slope[i] = min(block_min_slope[i], slope[i])
                    arch_coefficient = m.alpha[i] + (m.gamma[i] if news < 0 else 0.0)
                    variance[i] = (
                        m.omega[i] + arch_coefficient * (news - m.b[i]) * (news - m.b[i]) + m.beta[i] * variance[i]
                    )
                    variance[i] = variance[i] if is_feasible else 0.0
                if daily is not None:
                    for i in range(model_count):
                        daily[0, t, start + i], daily[1, t, start + i] = log_density[i], slope[i]
            for i in range(model_count):
                log_likelihood[start + i], min_slope[start + i] = block_log_likelihood[i], block_min_slope[i]
