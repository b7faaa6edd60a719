# Bounded Levenberg-Marquardt minimisation of one day's sum(((model - mid) / half_spread)^2) + penalty |z - prior|^2.
# z holds the transformed parameters: atanh for rho, logit for p_up, and log for the others.
#
# The coarse cost is that of the projected residuals on the coarse quadrature rule. The fine cost and its gradient use
# every quote and the fine rule. Both take J'J from the projection: it affects the steps, and not where they converge.

from libc.math cimport INFINITY, fabs
from libc.string cimport memcpy, memset

from elementary cimport inline_exp
from heston_kou cimport JUMP_RATE, KAPPA, MEAN_DOWN, MEAN_UP, PARAMETER_COUNT, P_UP, RHO, SIGMA, THETA, V0, Model
from projection cimport Projection, compute_residuals
from simd cimport DoubleVector, broadcast, sum_lanes
from strike_matrix cimport COLUMN_COUNT, Expiry, QuadratureNodes, StrikeMatrix, add_sum_of_squares

cdef extern from *:
    const double MAX_STEP_LENGTH "1.25"  # in the maximum norm of z
    const double SAME_MINIMUM_DISTANCE "0.2"  # in the maximum norm of z
    const double SR1_THRESHOLD "1e-3"  # predicted relative cost reduction below which SR1 updates apply
    # Two coarse costs within these tolerances may be ranked incorrectly.
    const double TIE_RELATIVE_TOLERANCE "0.01"
    const double TIE_ABSOLUTE_TOLERANCE "0.5"
    const double MIN_GAP_REDUCTION "0.01"  # per step, as a share of the cost's excess over a tie with a known minimum

cdef enum:
    MAX_STEPS = 400
    MAX_CORRECTOR_STEPS = 3
    BAND_WIDTH = COLUMN_COUNT // 2 + 1
    ROW_WIDTH = 12  # PARAMETER_COUNT coefficients and a right-hand side, padded with zeros to whole SIMD vectors

cdef struct DailyProblem:
    Py_ssize_t expiry_count, evaluations
    Expiry* expiries
    Projection* projections  # [expiry], on `coarse_nodes`
    StrikeMatrix* fine_matrices  # [expiry], on `fine_nodes`
    QuadratureNodes* coarse_nodes
    QuadratureNodes* fine_nodes
    DoubleVector* residuals  # [row group][COLUMN_COUNT]
    const double* prior
    const double* lower
    const double* upper
    double penalty

cdef struct Iterate:
    # The derivatives are those of cost / 2. Its Hessian is the sum of the two symmetric matrices.
    double gauss_newton[PARAMETER_COUNT][ROW_WIDTH]  # J'J and the penalty's term
    double correction[PARAMETER_COUNT][ROW_WIDTH]  # an estimate of the residuals' second-order term
    double gauss_newton_z[PARAMETER_COUNT]  # where `gauss_newton` was computed
    double z[PARAMETER_COUNT]
    double gradient[PARAMETER_COUNT]
    double cost


cdef inline Model build_model(const double* z) noexcept nogil:
    cdef double e[PARAMETER_COUNT]
    cdef int i
    for i in range(PARAMETER_COUNT):
        e[i] = inline_exp(z[i])
    return Model(
        v0=e[V0],
        kappa=e[KAPPA],
        theta=e[THETA],
        sigma=e[SIGMA],
        rho=(e[RHO] * e[RHO] - 1) / (e[RHO] * e[RHO] + 1),
        jump_rate=e[JUMP_RATE],
        p_up=e[P_UP] / (1 + e[P_UP]),
        mean_up=e[MEAN_UP],
        mean_down=e[MEAN_DOWN],
    )


cdef inline void compute_gram_matrix(
    const DoubleVector* begin, const DoubleVector* end, double gram[COLUMN_COUNT][COLUMN_COUNT]
) noexcept nogil:
    """Compute the inner product over rows of every pair of columns.

    By symmetry, it suffices to pair each column with the BAND_WIDTH columns that start at it, cyclically.
    """
    cdef DoubleVector sums[2][BAND_WIDTH]  # two adjacent columns share most of their operands
    cdef Py_ssize_t columns[BAND_WIDTH + 1]
    cdef const DoubleVector* group
    cdef int column, i, j
    for column in range(0, <int>COLUMN_COUNT, 2):
        for j in range(BAND_WIDTH + 1):
            columns[j] = (column + j) % COLUMN_COUNT
        for j in range(BAND_WIDTH):
            sums[0][j] = sums[1][j] = broadcast(0)
        group = begin
        while group < end:
            for j in range(BAND_WIDTH):
                for i in range(2):
                    sums[i][j] = sums[i][j] + group[columns[i]] * group[columns[i + j]]
            group += COLUMN_COUNT
        for j in range(BAND_WIDTH):
            for i in range(2):
                gram[columns[i]][columns[i + j]] = gram[columns[i + j]][columns[i]] = sum_lanes(sums[i][j])


cdef inline double compute_distance(const double* z, const double* other_z) noexcept nogil:
    """Return the distance in the maximum norm."""
    cdef double distance = 0
    cdef int i
    for i in range(PARAMETER_COUNT):
        distance = max(distance, fabs(z[i] - other_z[i]))
    return distance


cdef inline bint is_gauss_newton_current(const DailyProblem* day, const Iterate* point) noexcept nogil:
    """Return whether `point.gauss_newton` is accurate at `point.z`.

    A step rotates its eigenvectors by about its length, which adds length^2 times the largest eigenvalue to the
    smallest. The smallest is at least `day.penalty`.
    """
    cdef double trace = 0
    cdef int i
    for i in range(PARAMETER_COUNT):
        trace += point.gauss_newton[i][i]
    return compute_distance(point.z, point.gauss_newton_z)**2 * trace <= day.penalty


cdef inline double compute_penalty(const DailyProblem* day, const double* z) noexcept nogil:
    cdef double squared_distance = 0
    cdef int i
    for i in range(PARAMETER_COUNT):
        squared_distance += (z[i] - day.prior[i])**2
    return day.penalty * squared_distance


cdef inline void evaluate_cost(DailyProblem* day, Iterate* point, bint is_fine) noexcept nogil:
    """Compute the fine or coarse cost at `point.z`, and its derivatives.

    The fine cost requires an earlier evaluation of `point`, whose `gauss_newton` it keeps after a short step.
    """
    cdef Model model = build_model(point.z), d_model_dz = model
    cdef const double* derivative = <const double*>&d_model_dz
    cdef double gram[COLUMN_COUNT][COLUMN_COUNT]
    cdef double* residual_products = gram[PARAMETER_COUNT]
    cdef DoubleVector* end = day.residuals
    cdef Py_ssize_t e
    cdef int i, j
    d_model_dz.rho, d_model_dz.p_up = 1 - model.rho * model.rho, model.p_up * (1 - model.p_up)
    day.evaluations += 1
    day.coarse_nodes.prepared_block_count = day.fine_nodes.prepared_block_count = 0
    if not (is_fine and is_gauss_newton_current(day, point)):
        for e in range(day.expiry_count):
            end = compute_residuals(&day.projections[e], &model, end)
        compute_gram_matrix(day.residuals, end, gram)
        for i in range(PARAMETER_COUNT):
            point.gauss_newton_z[i] = point.z[i]
            for j in range(ROW_WIDTH):
                point.gauss_newton[i][j] = derivative[i] * derivative[j] * gram[i][j] if j < PARAMETER_COUNT else 0.0
            point.gauss_newton[i][i] += day.penalty
    if is_fine:
        memset(residual_products, 0, COLUMN_COUNT * sizeof(double))
        for e in range(day.expiry_count):
            add_sum_of_squares(&day.fine_matrices[e], &model, residual_products)
    point.cost = residual_products[PARAMETER_COUNT] + compute_penalty(day, point.z)
    for i in range(PARAMETER_COUNT):
        point.gradient[i] = derivative[i] * residual_products[i] + day.penalty * (point.z[i] - day.prior[i])


cdef inline void multiply_hessian(
    const double gauss_newton[PARAMETER_COUNT][ROW_WIDTH], const double correction[PARAMETER_COUNT][ROW_WIDTH],
    const double* step, double* out,
) noexcept nogil:
    """Write (gauss_newton + correction) step to `out` (ROW_WIDTH)."""
    cdef double product[ROW_WIDTH]
    cdef int i, j
    memset(product, 0, sizeof(product))
    for i in range(PARAMETER_COUNT):
        for j in range(ROW_WIDTH):
            product[j] += (gauss_newton[i][j] + correction[i][j]) * step[i]
    memcpy(out, product, sizeof(product))


cdef inline bint diagonalize_system(double system[PARAMETER_COUNT][ROW_WIDTH]) noexcept nogil:
    """Apply Gauss-Jordan elimination in place. Return False unless the matrix is positive definite."""
    cdef double pivot_row[ROW_WIDTH]
    cdef double inv_pivot, factor
    cdef int pivot, i, j
    for pivot in range(PARAMETER_COUNT):
        if not system[pivot][pivot] > 0:
            return False
        inv_pivot = 1 / system[pivot][pivot]
        for j in range(ROW_WIDTH):
            pivot_row[j] = system[pivot][j]
        for i in range(PARAMETER_COUNT):
            factor = 0 if i == pivot else system[i][pivot] * inv_pivot
            for j in range(ROW_WIDTH):
                system[i][j] -= factor * pivot_row[j]
    return True


cdef inline double propose_step(
    const DailyProblem* day, const Iterate* point, double damping, double* z
) noexcept nogil:
    """Write one damped, bounded step to `z`. Return the predicted cost reduction, or -1 if there is no valid step."""
    cdef double system[PARAMETER_COUNT][ROW_WIDTH]
    cdef double step[PARAMETER_COUNT]
    cdef double gradient_change[ROW_WIDTH]
    cdef double reduction = 0
    cdef int i, j
    for i in range(PARAMETER_COUNT):
        for j in range(ROW_WIDTH):
            system[i][j] = point.gauss_newton[i][j] + point.correction[i][j]
    for i in range(PARAMETER_COUNT):
        system[i][i] += damping
        system[i][PARAMETER_COUNT] = -point.gradient[i]
    for i in range(PARAMETER_COUNT):
        if point.z[i] <= day.lower[i] if point.gradient[i] > 0 else point.z[i] >= day.upper[i]:
            for j in range(PARAMETER_COUNT):  # the bound is active, so the parameter's step is 0
                system[i][j] = system[j][i] = i == j
            system[i][PARAMETER_COUNT] = 0
    if not diagonalize_system(system):
        return -1
    for i in range(PARAMETER_COUNT):
        step[i] = system[i][PARAMETER_COUNT] / system[i][i]
        if not fabs(step[i]) <= MAX_STEP_LENGTH:
            return -1
        z[i] = min(max(point.z[i] + step[i], day.lower[i]), day.upper[i])
        step[i] = z[i] - point.z[i]
    multiply_hessian(point.gauss_newton, point.correction, step, gradient_change)
    for i in range(PARAMETER_COUNT):
        reduction -= step[i] * (2 * point.gradient[i] + gradient_change[i])
    return reduction


cdef inline void apply_sr1_update(const Iterate* previous, Iterate* current) noexcept nogil:
    """Set `current.correction` by the symmetric rank-one (SR1) formula. Without it, final convergence is slow."""
    cdef double step[PARAMETER_COUNT]
    cdef double secant_error[ROW_WIDTH]
    cdef double inner_product = 0, error_norm2 = 0, step_norm2 = 0, weight
    cdef int i, j
    for i in range(PARAMETER_COUNT):
        step[i] = current.z[i] - previous.z[i]
    multiply_hessian(current.gauss_newton, previous.correction, step, secant_error)
    for i in range(PARAMETER_COUNT):
        secant_error[i] = current.gradient[i] - previous.gradient[i] - secant_error[i]
        inner_product += secant_error[i] * step[i]
        error_norm2 += secant_error[i] * secant_error[i]
        step_norm2 += step[i] * step[i]
    weight = 1 / inner_product if inner_product * inner_product > 1e-3 * error_norm2 * step_norm2 else 0
    for i in range(PARAMETER_COUNT):
        for j in range(ROW_WIDTH):
            current.correction[i][j] = previous.correction[i][j] + weight * secant_error[i] * secant_error[j]


cdef inline bint is_same_minimum(const Iterate* point, const Iterate* other) noexcept nogil:
    return compute_distance(point.z, other.z) <= SAME_MINIMUM_DISTANCE


cdef inline double compute_max_tied_cost(const Iterate* minimum) noexcept nogil:
    return (1 + TIE_RELATIVE_TOLERANCE) * minimum.cost + TIE_ABSOLUTE_TOLERANCE


cdef inline bint is_search_redundant(
    const Iterate* point, const double* next_z, double predicted_reduction, const Iterate* known_minimum
) noexcept nogil:
    """Return whether the search at `point` is converging to `known_minimum`, or to a clearly higher minimum."""
    cdef double max_distance = SAME_MINIMUM_DISTANCE
    if point.cost < known_minimum.cost:
        return False
    if point.cost - predicted_reduction < known_minimum.cost:  # evidence of a different, lower minimum nearby
        max_distance *= 0.5
    return (
        compute_distance(next_z, known_minimum.z) <= max_distance
        or predicted_reduction < MIN_GAP_REDUCTION * (point.cost - compute_max_tied_cost(known_minimum))
    )


cdef inline void correct_trial(
    DailyProblem* day, Iterate* trial, bint is_fine, double damping, double target_cost
) noexcept nogil:
    """Step on from a rejected `trial` while the next step is predicted to reach `target_cost`.

    A step along a weakly identified direction also changes the well identified ones, at second order. Correcting that
    error takes fewer evaluations than shortening the step.
    """
    cdef double z[PARAMETER_COUNT]
    cdef int _
    for _ in range(MAX_CORRECTOR_STEPS):
        if not trial.cost - propose_step(day, trial, damping, z) < target_cost:
            return
        trial.z = z
        evaluate_cost(day, trial, is_fine)
        if trial.cost < target_cost:
            return


cdef inline bint minimize_cost(
    DailyProblem* day, Iterate* point, bint is_fine, double min_reduction, const Iterate* known_minimum
) noexcept nogil:
    """Move `point` to a local minimum, and return whether it converged.

    A fine search starts from a coarse minimum, and keeps its Hessian. A search that `known_minimum` (which may be NULL)
    makes redundant is discarded: `point.cost` is set to infinity.
    """
    cdef Iterate trial
    cdef bint needs_correction
    cdef double damping = 1e-4, damping_factor = 2, predicted, gain_ratio
    cdef int i, _
    for i in range(PARAMETER_COUNT):
        point.z[i] = min(max(point.z[i], day.lower[i]), day.upper[i])
    if not is_fine:
        memset(point.correction, 0, sizeof(point.correction))
    evaluate_cost(day, point, is_fine)
    trial = point[0]
    for _ in range(MAX_STEPS):
        predicted = propose_step(day, point, damping, trial.z)
        while predicted < 0 and damping < 1e30:
            damping = max(3 * damping, 0.3 * day.penalty)
            predicted = propose_step(day, point, damping, trial.z)
        if predicted <= min_reduction * (1 + point.cost):
            return predicted >= 0
        if known_minimum != NULL and is_search_redundant(point, trial.z, predicted, known_minimum):
            point.cost = INFINITY
            return False
        memset(trial.correction, 0, sizeof(trial.correction))
        evaluate_cost(day, &trial, is_fine)
        needs_correction = trial.cost >= point.cost
        if needs_correction:
            correct_trial(day, &trial, is_fine, 2 * damping, point.cost - 0.1 * predicted)
        gain_ratio = (point.cost - trial.cost) / predicted
        if gain_ratio > 0:
            if predicted < SR1_THRESHOLD * (1 + point.cost):
                apply_sr1_update(point, &trial)
            point[0] = trial
            damping *= 2 if needs_correction else max(0.2, 1 - (2 * gain_ratio - 1) * (2 * gain_ratio - 1)**2)
            damping_factor = 2
        else:
            damping = max(damping * damping_factor, 0.3 * day.penalty)
            damping_factor *= 2
    return False
