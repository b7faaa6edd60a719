"""Penalised Gauss-Newton fit of a spline density to each expiry; spline_density.pxd defines the model."""

from libc.math cimport log
from libc.string cimport memcpy, memset

from elementary cimport BLOCK_SIZE, inline_exp, inline_log
from simd cimport LANES, DoubleVector, broadcast, sum_lanes
from spline_density cimport (
    CELL_COUNT, CELL_WIDTH, GAUSS_NODES, NODE_COUNT, RISK_NEUTRAL, SHARE, SPLINE_COUNT, Density, PointBlock,
    TailIntegrals, aligned_double, evaluate_basis, price_block, set_coefficients, set_nodes,
)

cdef enum:
    ROW_VECTORS = SPLINE_COUNT // LANES
    MAX_STEPS = 60
    MAX_HALVINGS = 8
    MAX_LOG_DENSITY_INCREASE = 3  # per step, unless the density remains negligible
    NEGLIGIBLE_LOG_RATIO = 20  # a log density this far below its maximum is negligible

cdef struct Tuning:
    int weight_update_count  # number of initial steps that update the penalty weight
    double prior_variance, prior_variance_dof  # prior for the residual variance, and its weight in quotes
    double prior_precision, prior_precision_dof  # the same for penalty weight / variance, in splines
    double multiplier, min_weight
    double shift_sd  # deviation of the shift, in units of `scale`, that costs as much as one half-spread
    double tolerance

cdef struct Expiry:
    Py_ssize_t quote_count
    const double* log_strike
    const double* time_value
    const double* half_spread
    const double* prior
    const double* penalty_matrix
    double scale, target_shift, shift_sd, weight
    bint use_log_residuals
    Density density

cdef struct NormalEquations:
    # The linearised residuals: J'J in the upper triangle, and J'e.
    aligned_double matrix[SPLINE_COUNT][SPLINE_COUNT]
    aligned_double gradient[SPLINE_COUNT]


cdef inline double dot(const double* a, const double* b) noexcept nogil:
    cdef DoubleVector total = broadcast(0)
    cdef int p
    for p in range(ROW_VECTORS):
        total += (<DoubleVector*>a)[p] * (<DoubleVector*>b)[p]
    return sum_lanes(total)


cdef inline void axpy(double* target, double factor, const double* source) noexcept nogil:
    cdef int p
    for p in range(ROW_VECTORS):
        (<DoubleVector*>target)[p] += broadcast(factor) * (<DoubleVector*>source)[p]


cdef double compute_roughness(
    const Expiry* expiry, const double* coefficients, double* penalty_gradient
) noexcept nogil:
    """Return the unweighted penalty, and write half its gradient to `penalty_gradient`."""
    cdef double deviation[SPLINE_COUNT]
    cdef aligned_double total[SPLINE_COUNT]
    cdef int j
    for j in range(SPLINE_COUNT):
        deviation[j], total[j] = coefficients[j] - expiry.prior[j], 0
    for j in range(SPLINE_COUNT):
        axpy(total, deviation[j], &expiry.penalty_matrix[j * SPLINE_COUNT])
    memcpy(penalty_gradient, total, sizeof(total))
    return dot(deviation, total)


cdef inline int get_first_vector(int first_row) noexcept nogil:
    """Return the vector index of the first tile that contains the diagonal entry of `first_row`."""
    return first_row // (2 * LANES) * 2


cdef inline void add_products(
    double* matrix, int first_row, const double* left, const double* right, int count
) noexcept nogil:
    """Add four rows of left' right, from `first_row`, to the upper triangle of `matrix`, in register-sized tiles."""
    cdef DoubleVector tile[4][2]
    cdef int pair, row, i, p
    for pair in range(get_first_vector(first_row) // 2, ROW_VECTORS // 2):
        for i in range(4):
            for p in range(2):
                tile[i][p] = (<DoubleVector*>matrix)[(first_row + i) * ROW_VECTORS + 2 * pair + p]
        for row in range(count):
            for i in range(4):
                for p in range(2):
                    tile[i][p] += (
                        broadcast(left[row * SPLINE_COUNT + first_row + i])
                        * (<DoubleVector*>right)[row * ROW_VECTORS + 2 * pair + p]
                    )
        for i in range(4):
            for p in range(2):
                (<DoubleVector*>matrix)[(first_row + i) * ROW_VECTORS + 2 * pair + p] = tile[i][p]


cdef void add_jacobian_rows(
    NormalEquations* equations, const double* rows, const double* residuals, int count
) noexcept nogil:
    """Add rows of the Jacobian to the normal equations."""
    cdef int first_row, row
    for first_row in range(0, SPLINE_COUNT, 4):
        add_products(&equations.matrix[0][0], first_row, rows, rows, count)
    for row in range(count):
        axpy(equations.gradient, residuals[row], &rows[row * SPLINE_COUNT])


cdef struct SplineMeans:
    # Each B-spline's expectation under each measure: over cell `spline - piece`, and over all cells.
    aligned_double by_piece[2][4][SPLINE_COUNT]
    aligned_double overall[2][SPLINE_COUNT]


cdef void compute_spline_means(const Density* density, SplineMeans* means) noexcept nogil:
    cdef aligned_double total[SPLINE_COUNT]
    cdef int measure, piece, node, cell
    memset(means, 0, sizeof(SplineMeans))
    for measure in range(2):
        for piece in range(4):
            memset(total, 0, sizeof(total))
            for node in range(NODE_COUNT):
                axpy(
                    total, evaluate_basis(piece, GAUSS_NODES[node]) / density.total[measure],
                    density.weight[measure][node],
                )
            memcpy(&means.by_piece[measure][piece][piece], total, CELL_COUNT * sizeof(double))
        for cell in range(SPLINE_COUNT):
            for piece in range(4):
                means.overall[measure][cell] += means.by_piece[measure][piece][cell]


cdef void compute_jacobian_rows(
    const Density* density, const SplineMeans* means, const PointBlock* points, const TailIntegrals* tails,
    const double* log_strike, const double* slope, int count, double* rows,
) noexcept nogil:
    """Write `slope` times each price's gradient to `rows`.

    The derivative of a tail mass with respect to a coefficient is the tail indicator's covariance with that B-spline.
    """
    cdef aligned_double splines[4][NODE_COUNT][BLOCK_SIZE]
    cdef aligned_double partial[2][4][BLOCK_SIZE]
    cdef double factor[2]
    cdef double indicator, partial_mean
    cdef double* row
    cdef int i, j, cell, measure, piece, other_piece, node
    cdef bint is_upper_tail
    for node in range(NODE_COUNT):
        for i in range(BLOCK_SIZE):
            for piece in range(4):  # innermost, so that the compiler unrolls the cases of evaluate_basis
                splines[piece][node][i] = evaluate_basis(piece, tails.position[node][i])
    for measure in range(2):
        for piece in range(4):
            for i in range(BLOCK_SIZE):
                partial_mean = 0
                for node in range(NODE_COUNT):
                    partial_mean += tails.weight[measure][node][i] * splines[piece][node][i]
                partial[measure][piece][i] = partial_mean * (1 / density.total[measure])
    for i in range(count):
        row, cell, is_upper_tail = &rows[i * SPLINE_COUNT], points.cell[i], log_strike[i] >= 0
        factor[SHARE] = slope[i] if is_upper_tail else -slope[i]
        factor[RISK_NEUTRAL] = -factor[SHARE] * inline_exp(log_strike[i])
        for j in range(SPLINE_COUNT):
            indicator = (j > cell + 3) if is_upper_tail else (j < cell)
            row[j] = (
                factor[RISK_NEUTRAL] * (indicator - tails.mass[RISK_NEUTRAL][i]) * means.overall[RISK_NEUTRAL][j]
                + factor[SHARE] * (indicator - tails.mass[SHARE][i]) * means.overall[SHARE][j]
            )
        for measure in range(2):  # the four B-splines whose support contains the strike
            for piece in range(4):
                partial_mean = partial[measure][piece][i]
                for other_piece in range(4):
                    if (other_piece < piece) if is_upper_tail else (other_piece > piece):
                        partial_mean += means.by_piece[measure][other_piece][cell + piece]
                row[cell + piece] += factor[measure] * partial_mean


cdef double sum_squared_residuals(const Expiry* expiry, NormalEquations* equations) noexcept nogil:
    """Return the sum of squared residuals in half-spreads, and fill `equations` unless it is NULL.

    Log residuals are equal to first order but nearly linear in the coefficients, which permits long initial steps.
    """
    cdef const Density* density = &expiry.density
    cdef PointBlock points
    cdef TailIntegrals tails
    cdef SplineMeans means
    cdef aligned_double rows[BLOCK_SIZE * SPLINE_COUNT]
    cdef double price[BLOCK_SIZE]
    cdef double residuals[BLOCK_SIZE]
    cdef double slope[BLOCK_SIZE]
    cdef double mid, ask, half_spread, total
    cdef Py_ssize_t start = 0
    cdef int i, count
    # The coefficients can offset almost any shift, so one extra residual identifies it.
    residuals[0] = (density.shift - expiry.target_shift) / expiry.shift_sd
    total = residuals[0] * residuals[0]
    if equations:
        memset(equations, 0, sizeof(NormalEquations))
        compute_spline_means(density, &means)
        for i in range(SPLINE_COUNT):
            rows[i] = (means.overall[RISK_NEUTRAL][i] - means.overall[SHARE][i]) / expiry.shift_sd
        add_jacobian_rows(equations, rows, residuals, 1)
    while start < expiry.quote_count:
        count = min(<Py_ssize_t>BLOCK_SIZE, expiry.quote_count - start)
        price_block(density, &expiry.log_strike[start], count, &points, &tails, price)
        for i in range(count):
            mid, half_spread = expiry.time_value[start + i], expiry.half_spread[start + i]
            residuals[i], slope[i] = (price[i] - mid) / half_spread, 1 / half_spread
            if expiry.use_log_residuals:
                ask = max(mid, 0.0) + half_spread
                residuals[i] = slope[i] * ask * inline_log((price[i] + half_spread) / ask)
                slope[i] *= ask / (price[i] + half_spread)
        for i in range(count):
            total += residuals[i] * residuals[i]
        if equations:
            compute_jacobian_rows(density, &means, &points, &tails, &expiry.log_strike[start], slope, count, rows)
            add_jacobian_rows(equations, rows, residuals, count)
        start += BLOCK_SIZE
    return total


cdef inline void eliminate_row_block(
    double* upper, double* multipliers, int first_row, double* inv_pivot
) noexcept nogil:
    """Eliminate among the four rows from `first_row`: in their 4 x 4 diagonal block, then in the other columns."""
    cdef double block[4][4]
    cdef double factor[4][4]
    cdef DoubleVector rows[4]
    cdef int i, k, j, p
    for i in range(4):
        for j in range(4):
            block[i][j] = upper[i * SPLINE_COUNT + first_row + j]
    for i in range(4):
        inv_pivot[i] = 1 / block[i][i]
        for k in range(i + 1, 4):
            factor[i][k] = -inv_pivot[i] * block[i][k]
            for j in range(k, 4):
                block[k][j] += factor[i][k] * block[i][j]
    for p in range(get_first_vector(first_row), ROW_VECTORS):
        for i in range(4):
            rows[i] = (<DoubleVector*>upper)[i * ROW_VECTORS + p]
            for k in range(i):
                rows[i] += rows[k] * factor[k][i]
            (<DoubleVector*>upper)[i * ROW_VECTORS + p] = rows[i]
            (<DoubleVector*>multipliers)[i * ROW_VECTORS + p] = rows[i] * -inv_pivot[i]


cdef double solve_normal_equations(
    const Expiry* expiry, const NormalEquations* equations, double weight, const double* penalty_gradient, double* step
) noexcept nogil:
    """Solve the penalised normal equations by Cholesky factorisation, and return their log determinant.

    If `step` is NULL, only the log determinant is computed.
    """
    # Updated in whole tiles; entries below the diagonal are unused.
    cdef aligned_double upper[SPLINE_COUNT][SPLINE_COUNT]
    cdef aligned_double multipliers[SPLINE_COUNT][SPLINE_COUNT]  # each row of `upper` divided by minus its diagonal
    cdef aligned_double rhs[SPLINE_COUNT]
    cdef double inv_pivot[SPLINE_COUNT]
    cdef double log_determinant = 0, value
    cdef int first_row, i, k, p
    for first_row in range(0, SPLINE_COUNT, 4):
        for p in range(get_first_vector(first_row), ROW_VECTORS):
            for i in range(first_row, first_row + 4):
                (<DoubleVector*>upper[i])[p] = (
                    (<DoubleVector*>equations.matrix[i])[p]
                    + (<DoubleVector*>expiry.penalty_matrix)[i * ROW_VECTORS + p] * weight
                )
    # The density is invariant to adding a constant to the spline, so remove that null direction.
    upper[SPLINE_COUNT // 2][SPLINE_COUNT // 2] += 1
    for first_row in range(0, SPLINE_COUNT, 4):
        add_products(&upper[0][0], first_row, &multipliers[0][0], &upper[0][0], first_row)
        eliminate_row_block(&upper[first_row][0], &multipliers[first_row][0], first_row, inv_pivot + first_row)
    if step:
        for i in range(SPLINE_COUNT):
            rhs[i] = -equations.gradient[i] - weight * penalty_gradient[i]
        for i in range(SPLINE_COUNT):
            value = rhs[i]
            step[i] = value * inv_pivot[i]
            for p in range(i // LANES, ROW_VECTORS):
                (<DoubleVector*>rhs)[p] += (<DoubleVector*>multipliers[i])[p] * value
        for i in range(SPLINE_COUNT - 1, -1, -1):
            value = step[i]
            for k in range(i):
                step[k] += multipliers[k][i] * value
    for i in range(SPLINE_COUNT):
        inv_pivot[i] = inline_log(inv_pivot[i])
    for i in range(SPLINE_COUNT):
        log_determinant -= inv_pivot[i]
    return log_determinant


cdef double update_penalty_weight(
    const Expiry* expiry, const NormalEquations* equations, const Tuning* tuning, double residual_ss,
    const double* penalty_gradient,
) noexcept nogil:
    """Return the penalty weight after one Fellner-Schall update of the linearised model's marginal likelihood."""
    cdef double step[SPLINE_COUNT]
    cdef double trial[SPLINE_COUNT]
    cdef double trial_gradient[SPLINE_COUNT]
    cdef double relative_step = 0.01, increment, effective_dof, residual_dof, roughness, variance, precision
    cdef int j
    # The derivative of the log determinant in the log weight is the degrees of freedom that the penalty removes.
    increment = solve_normal_equations(expiry, equations, expiry.weight * (1 + relative_step), penalty_gradient, NULL)
    increment -= solve_normal_equations(expiry, equations, expiry.weight, penalty_gradient, step)
    effective_dof = SPLINE_COUNT - 1 - increment / log(1 + relative_step)
    for j in range(SPLINE_COUNT):
        trial[j] = expiry.density.coefficients[j] + step[j]
    roughness = compute_roughness(expiry, trial, trial_gradient)
    residual_ss = max(residual_ss + dot(step, equations.gradient) - expiry.weight * dot(step, trial_gradient), 0.0)
    residual_dof = max(expiry.quote_count + 1 - effective_dof, 0.0)
    variance = (
        (residual_ss + tuning.prior_variance_dof * tuning.prior_variance) / (residual_dof + tuning.prior_variance_dof)
    )
    precision = (
        (effective_dof + tuning.prior_precision_dof) / (roughness + tuning.prior_precision_dof / tuning.prior_precision)
    )
    return max(variance * precision, tuning.min_weight)


cdef double limit_step_length(const double* coefficients, const double* step) noexcept nogil:
    """Return the fraction of `step` to try first.

    A large increase of the log density in a far tail would create a spurious mode and a local minimum.
    """
    cdef double step_length = 1, increase, max_increase
    cdef int j, peak = 0
    for j in range(SPLINE_COUNT):
        peak = j if coefficients[j] > coefficients[peak] else peak
    for j in range(SPLINE_COUNT):
        increase = step[j] - step[peak]
        max_increase = max(
            <double>MAX_LOG_DENSITY_INCREASE, coefficients[peak] - NEGLIGIBLE_LOG_RATIO - coefficients[j]
        )
        step_length = max_increase / increase if step_length * increase > max_increase else step_length
    return step_length


cdef int run_line_search(
    Expiry* expiry, double* coefficients, const double* step, double objective, NormalEquations* equations,
    double* residual_ss,
) noexcept nogil:
    """Halve `step` until it lowers `objective`, and apply it. Return the halving count, or MAX_HALVINGS on failure.

    Most steps need no halving, so the full step's `residual_ss` and `equations` (unless NULL) are stored for reuse.
    """
    cdef double trial[SPLINE_COUNT]
    cdef double penalty_gradient[SPLINE_COUNT]
    cdef double step_length = limit_step_length(coefficients, step)
    cdef int halving_count, j
    for halving_count in range(MAX_HALVINGS):
        for j in range(SPLINE_COUNT):
            trial[j] = coefficients[j] + step_length * step[j]
        set_coefficients(&expiry.density, trial, expiry.scale)
        residual_ss[0] = sum_squared_residuals(expiry, NULL if halving_count else equations)
        if residual_ss[0] + expiry.weight * compute_roughness(expiry, trial, penalty_gradient) < objective:
            memcpy(coefficients, trial, sizeof(trial))
            return halving_count
        step_length /= 2
    set_coefficients(&expiry.density, coefficients, expiry.scale)
    return MAX_HALVINGS


cdef int fit_expiry(Expiry* expiry, const Tuning* tuning, double* coefficients) noexcept nogil:
    """Fit one expiry, and return the index of the last step, or MAX_STEPS if it did not converge."""
    cdef NormalEquations equations
    cdef double penalty_gradient[SPLINE_COUNT]
    cdef double step[SPLINE_COUNT]
    cdef double residual_ss, roughness, objective, predicted_reduction, damping = 0
    cdef bint converged, reuse_equations = False
    cdef int iteration, halving_count, j
    memcpy(coefficients, expiry.prior, sizeof(step))
    set_coefficients(&expiry.density, coefficients, expiry.scale)
    expiry.weight = tuning.prior_variance * tuning.prior_precision
    for iteration in range(MAX_STEPS):
        expiry.use_log_residuals = iteration < tuning.weight_update_count
        if not reuse_equations:
            residual_ss = sum_squared_residuals(expiry, &equations)
        roughness = compute_roughness(expiry, coefficients, penalty_gradient)
        if 0 < iteration <= tuning.weight_update_count:
            expiry.weight = update_penalty_weight(expiry, &equations, tuning, residual_ss, penalty_gradient)
        if iteration == tuning.weight_update_count:
            expiry.weight = max(tuning.multiplier * expiry.weight, tuning.min_weight)
        for j in range(SPLINE_COUNT):
            equations.matrix[j][j] += damping
        solve_normal_equations(expiry, &equations, expiry.weight, penalty_gradient, step)
        objective = residual_ss + expiry.weight * roughness
        predicted_reduction = -dot(step, equations.gradient) - expiry.weight * dot(step, penalty_gradient)
        converged = predicted_reduction < tuning.tolerance * (1 + objective) and not expiry.use_log_residuals
        # The residuals change from logs to levels at weight_update_count.
        reuse_equations = not converged and iteration + 1 != tuning.weight_update_count
        halving_count = run_line_search(
            expiry, coefficients, step, objective, &equations if reuse_equations else NULL, &residual_ss
        )
        if converged:
            return iteration
        reuse_equations &= halving_count == 0
        # Steps overshoot in tails with negligible mass, where light damping suffices.
        damping = max(10 * damping, 1e-3) if halving_count > 1 else damping / 10
    return MAX_STEPS


def fit_expiries(
    const Py_ssize_t[::1] offsets,  # in (expiry + 1): index of each expiry's first quote
    const double[::1] log_strike,  # in (quote)
    const double[::1] time_value,  # in (quote): divided by the discounted forward
    const double[::1] half_spread,  # in (quote): divided by the discounted forward
    const double[::1] scale,  # in (expiry)
    const double[::1] target_shift,  # in (expiry): prior mean of the shift
    const double[:, ::1] prior,  # in (expiry, spline): coefficients with zero penalty
    const double[:, ::1] penalty_matrix,  # in (spline, spline)
    Tuning tuning,  # in: a dict with the fields of Tuning
    double[:, ::1] coefficients,  # out (expiry, spline)
    double[::1] penalty,  # out (expiry): the penalty term of the objective
    Py_ssize_t[::1] steps,  # out (expiry): negative if the fit did not converge
):
    """Fit each expiry, and normalise its coefficients so that the density integrates to 1."""
    cdef Expiry expiry
    cdef Py_ssize_t index, start, step_count
    cdef double penalty_gradient[SPLINE_COUNT]
    cdef double log_normalizer
    cdef int j
    with nogil:
        set_nodes(&expiry.density)
        for index in range(scale.shape[0]):
            start = offsets[index]
            expiry.quote_count, expiry.log_strike = offsets[index + 1] - start, &log_strike[start]
            expiry.time_value, expiry.half_spread = &time_value[start], &half_spread[start]
            expiry.prior, expiry.penalty_matrix = &prior[index, 0], &penalty_matrix[0, 0]
            expiry.scale = scale[index]
            expiry.target_shift = target_shift[index]
            expiry.shift_sd = tuning.shift_sd * scale[index]
            step_count = fit_expiry(&expiry, &tuning, &coefficients[index, 0])
            penalty[index] = expiry.weight * compute_roughness(&expiry, &coefficients[index, 0], penalty_gradient)
            steps[index] = step_count + 1 if step_count < MAX_STEPS else -step_count
            log_normalizer = log(expiry.density.total[RISK_NEUTRAL] * CELL_WIDTH)
            for j in range(SPLINE_COUNT):
                coefficients[index, j] -= log_normalizer
