"""The daily Heston-Kou fit: a coarse minimisation from each starting point, then refinement of the best minimum."""

cimport cython
from libc.math cimport INFINITY, cosh, fabs, log, sinh
from libc.string cimport memcpy

from arena cimport Arena, allocate_bytes, free_arena
from elementary cimport BLOCK_SIZE, ComplexBlock
from heston_kou cimport JUMP_RATE, MEAN_DOWN, MEAN_UP, PARAMETER_COUNT, P_UP, RHO, SIGMA, Model, find_critical_order
from levenberg_marquardt cimport (
    DailyProblem, Iterate, build_model, compute_max_tied_cost, compute_penalty, is_same_minimum, minimize_cost,
)
from projection cimport MAX_ROWS, Projection, build_basis
from simd cimport DoubleVector
from strike_matrix cimport (
    COLUMN_COUNT, MAX_NODES, Expiry, QuadratureNodes, QuadratureTable, StrikeMatrix, allocate_matrix, load_quotes,
    reset_matrix, scale_nodes,
)

NODE_BLOCK_SIZE = BLOCK_SIZE

# Node tolerances are in half-spreads. Minimisation stops when the predicted relative cost reduction is below the
# minimum reduction.
cdef double COARSE_NODE_TOLERANCE = 0.2, COARSE_MIN_REDUCTION = 1e-4
cdef double FINE_NODE_TOLERANCE = 1e-4, FINE_MIN_REDUCTION = 1e-9
cdef double JUMP_ASYMMETRY_THRESHOLD = 0.5  # absolute log ratio of the mean jump sizes
# The restart with frequent small jumps, on the scale of z: offsets from the prior's jumps and the best point's sigma.
cdef double SMALL_JUMP_RATE_OFFSET = 4, SMALL_JUMP_SIZE_OFFSET = -1.5, SMALL_JUMP_SIGMA_OFFSET = 1


cdef double compute_node_scale(const DailyProblem* day, double pole_distance) noexcept nogil:
    """Return the frequency up to which the nodes are evenly spaced.

    It must be well below both the frequency at which the transform starts to decay and `pole_distance`, the distance to
    its nearest pole.
    """
    cdef double scale = min(4.0, 0.7 * pole_distance)
    cdef Py_ssize_t i
    for i in range(day.expiry_count):
        scale = min(scale, 0.6 / day.expiries[i].black_sd)
    return scale


cdef double compute_pole_distance(const DailyProblem* day, const Iterate* point) noexcept nogil:
    """Return the distance from 1/2 to the nearest order with an infinite moment at any expiry."""
    cdef Model model = build_model(point.z)
    cdef double max_maturity = 0
    cdef Py_ssize_t i
    for i in range(day.expiry_count):
        max_maturity = max(max_maturity, day.expiries[i].maturity)
    return min(find_critical_order(&model, max_maturity, 1) - 0.5, 0.5 - find_critical_order(&model, max_maturity, -1))


cdef void run_coarse_search(DailyProblem* day, Iterate* point, Iterate* best, Iterate* second_best) noexcept nogil:
    """Minimise from `point`, and keep the two lowest distinct minima in `best` and `second_best`."""
    minimize_cost(day, point, False, COARSE_MIN_REDUCTION, best if best.cost < INFINITY else NULL)
    if point.cost < best.cost or best.cost == INFINITY:
        point[0], best[0] = best[0], point[0]
    if point.cost < second_best.cost and not is_same_minimum(point, best):
        second_best[0] = point[0]


cdef bint has_asymmetric_jumps(const Iterate* point) noexcept nogil:
    return fabs(point.z[MEAN_UP] - point.z[MEAN_DOWN]) > JUMP_ASYMMETRY_THRESHOLD


cdef void restart_with_symmetric_jumps(DailyProblem* day, Iterate* best, Iterate* second_best) noexcept nogil:
    """Restart from `best` with both mean jump sizes set to the larger one.

    Prices are almost insensitive to a small mean jump size, so local steps never increase it again.
    """
    cdef Iterate point = best[0]
    cdef Model model = build_model(best.z)
    cdef double probability = model.p_up if model.mean_up > model.mean_down else 1 - model.p_up
    point.z[JUMP_RATE], point.z[P_UP] = log(probability * model.jump_rate), 0
    point.z[MEAN_UP] = point.z[MEAN_DOWN] = min(
        max(best.z[MEAN_UP], best.z[MEAN_DOWN]), day.upper[MEAN_UP] - JUMP_ASYMMETRY_THRESHOLD
    )
    run_coarse_search(day, &point, best, second_best)


cdef void restart_with_reversed_skew(DailyProblem* day, Iterate* best, Iterate* second_best) noexcept nogil:
    """Restart from `best` with the upward and downward jumps exchanged, and rho negated.

    The jumps' skew and that of rho can offset each other in either direction, with a local minimum for each.
    """
    cdef Iterate point = best[0]
    point.z[MEAN_UP], point.z[MEAN_DOWN] = best.z[MEAN_DOWN], best.z[MEAN_UP]
    point.z[P_UP], point.z[RHO] = -best.z[P_UP], -best.z[RHO]
    run_coarse_search(day, &point, best, second_best)


cdef void restart_with_small_jumps(DailyProblem* day, Iterate* best, Iterate* second_best) noexcept nogil:
    """Restart from `best` with frequent small jumps, and a higher sigma to supply the kurtosis.

    Such jumps act as a second diffusion, which often gives a minimum that no fixed start reaches. It incurs a large
    penalty as well as its own pricing errors, so the restart is skipped unless `best` costs over twice that penalty.
    """
    cdef Iterate point = best[0]
    point.z[JUMP_RATE], point.z[P_UP] = day.prior[JUMP_RATE] + SMALL_JUMP_RATE_OFFSET, 0
    point.z[MEAN_UP] = point.z[MEAN_DOWN] = day.prior[MEAN_UP] + SMALL_JUMP_SIZE_OFFSET
    point.z[SIGMA] += SMALL_JUMP_SIGMA_OFFSET
    if best.cost > 2 * compute_penalty(day, point.z):
        run_coarse_search(day, &point, best, second_best)


cdef bint refine_minimum(DailyProblem* day, Iterate* point, const Iterate* known_minimum) noexcept nogil:
    """Minimise the fine cost from the coarse minimum `point`, and return whether it converged.

    A second-best point is discarded as soon as `known_minimum` makes it redundant.
    """
    cdef Py_ssize_t i
    scale_nodes(day.fine_nodes, compute_node_scale(day, compute_pole_distance(day, point)))
    for i in range(day.expiry_count):
        reset_matrix(&day.fine_matrices[i], FINE_NODE_TOLERANCE)
    return minimize_cost(day, point, True, FINE_MIN_REDUCTION, known_minimum)


cdef bint fit_day(DailyProblem* day, const double[:, ::1] starts, Iterate* best) noexcept nogil:
    cdef Iterate point, second_best
    cdef bint converged, is_tie
    cdef Py_ssize_t start, i
    scale_nodes(day.coarse_nodes, compute_node_scale(day, INFINITY))
    for i in range(day.expiry_count):
        reset_matrix(&day.projections[i].matrix, COARSE_NODE_TOLERANCE)
    best.cost = second_best.cost = INFINITY
    for start in range(starts.shape[0]):
        for i in range(PARAMETER_COUNT):
            point.z[i] = day.prior[i] + starts[start, i]
        run_coarse_search(day, &point, best, &second_best)
    if has_asymmetric_jumps(best):
        restart_with_symmetric_jumps(day, best, &second_best)
    if has_asymmetric_jumps(best):
        restart_with_reversed_skew(day, best, &second_best)
    restart_with_small_jumps(day, best, &second_best)
    is_tie = second_best.cost < compute_max_tied_cost(best) and not is_same_minimum(&second_best, best)
    converged = refine_minimum(day, best, NULL)
    if is_tie and refine_minimum(day, &second_best, best) and second_best.cost < best.cost:
        best[0], converged = second_best, True
    return converged


@cython.final
cdef class QuadratureRule:
    """A quadrature rule tabulated by surface/heston_kou/fitting.py."""

    cdef QuadratureTable table
    cdef Arena arena

    def __cinit__(
        self,
        *,
        const double[::1] nodes,  # (node): values of t; the length is a multiple of NODE_BLOCK_SIZE
        const double[:, :, :, ::1] table,  # (node block, row, cosine or sine, node in the block)
        double linear_threshold,  # row position = rows_per_unit * asinh(scale |k| / linear_threshold)
        double rows_per_unit,
    ):
        cdef Py_ssize_t i
        if nodes.shape[0] > MAX_NODES:
            raise ValueError(f"nodes has {nodes.shape[0]} entries; at most {MAX_NODES} are supported")
        cdef Py_ssize_t byte_count = table.shape[0] * table.shape[1] * sizeof(ComplexBlock)
        cdef void* aligned_table = allocate_bytes(&self.arena, byte_count, False)
        self.table.weights = <ComplexBlock*>memcpy(aligned_table, &table[0, 0, 0, 0], byte_count)
        self.table.node_count, self.table.row_count = nodes.shape[0], table.shape[1]
        self.table.linear_threshold, self.table.rows_per_unit = linear_threshold, rows_per_unit
        for i in range(nodes.shape[0]):
            self.table.sinh[i], self.table.cosh[i] = sinh(nodes[i]), cosh(nodes[i])

    def __dealloc__(self):
        free_arena(&self.arena)

    cdef QuadratureNodes* allocate_nodes(self, Arena* arena) except NULL nogil:
        cdef QuadratureNodes* nodes = <QuadratureNodes*>allocate_bytes(arena, sizeof(QuadratureNodes), False)
        nodes.table = &self.table
        return nodes


@cython.final
cdef class CalibrationQuotes:
    """The quotes of all days, in units of the discounted forward."""

    cdef const Py_ssize_t[::1] day_offsets, expiry_offsets
    cdef const double[::1] maturity, black_sd, log_strike, black_error, half_spread

    def __cinit__(
        self,
        *,
        const Py_ssize_t[::1] day_offsets,  # (day + 1): index of each day's first expiry
        const Py_ssize_t[::1] expiry_offsets,  # (expiry + 1): index of each expiry's first quote
        const double[::1] maturity,  # (expiry), in years
        const double[::1] black_sd,  # (expiry): total volatility of the Black control variate
        const double[::1] log_strike,  # (quote)
        const double[::1] black_error,  # (quote): Black price minus quoted price
        const double[::1] half_spread,  # (quote)
    ):
        self.day_offsets, self.expiry_offsets = day_offsets, expiry_offsets
        self.maturity, self.black_sd = maturity, black_sd
        self.log_strike, self.black_error, self.half_spread = log_strike, black_error, half_spread

    cdef int load_day(self, Py_ssize_t day_index, DailyProblem* day, Arena* arena) except -1 nogil:
        cdef Py_ssize_t count = self.day_offsets[day_index + 1] - self.day_offsets[day_index], i, index, first_quote
        cdef Expiry* expiry
        day.expiry_count, day.evaluations = count, 0
        day.expiries = <Expiry*>allocate_bytes(arena, count * sizeof(Expiry), False)
        day.projections = <Projection*>allocate_bytes(arena, count * sizeof(Projection), False)
        day.fine_matrices = <StrikeMatrix*>allocate_bytes(arena, count * sizeof(StrikeMatrix), False)
        day.residuals = <DoubleVector*>allocate_bytes(arena, count * MAX_ROWS * COLUMN_COUNT * sizeof(double), False)
        for i in range(count):
            expiry, index = &day.expiries[i], self.day_offsets[day_index] + i
            first_quote = self.expiry_offsets[index]
            expiry.maturity, expiry.black_sd = self.maturity[index], self.black_sd[index]
            expiry.quote_count = self.expiry_offsets[index + 1] - first_quote
            expiry.log_strike = &self.log_strike[first_quote]
            load_quotes(arena, expiry, &self.black_error[first_quote], &self.half_spread[first_quote])
            allocate_matrix(arena, &day.fine_matrices[i], expiry, day.fine_nodes)
            allocate_matrix(arena, &day.projections[i].matrix, expiry, day.coarse_nodes)
            build_basis(arena, &day.projections[i])
        return 0


@cython.final
cdef class MultistartOptimizer:
    """A bounded multistart Levenberg-Marquardt optimiser, configured once for all days."""

    cdef const double[:, ::1] starts
    cdef const double[::1] lower, upper
    cdef double penalty
    cdef QuadratureRule coarse_rule, fine_rule

    def __cinit__(
        self,
        *,
        const double[:, ::1] starts,  # (start, parameter): offsets from the prior
        const double[::1] lower,  # (parameter): bounds on z
        const double[::1] upper,
        double penalty,
        QuadratureRule coarse_rule not None,  # used to rank the starting points
        QuadratureRule fine_rule not None,  # used to refine the best minimum
    ):
        self.starts, self.lower, self.upper, self.penalty = starts, lower, upper, penalty
        self.coarse_rule, self.fine_rule = coarse_rule, fine_rule

    def fit(
        self,
        CalibrationQuotes quotes not None,
        *,
        Py_ssize_t first_day,  # in: index in `quotes` of the day in row 0
        const double[:, ::1] prior,  # in (day, parameter): on the scale of z
        double[:, ::1] z,  # out (day, parameter)
        double[:, ::1] parameters,  # out (day, parameter)
        Py_ssize_t[::1] evaluations,  # out (day)
        Py_ssize_t[::1] converged,  # out (day): 0 or 1
    ):
        """Fit one day per row of `prior`, starting at `first_day`."""
        cdef DailyProblem day
        cdef Arena arena = Arena(NULL)
        cdef Iterate best
        cdef Py_ssize_t row, i
        day.lower, day.upper, day.penalty = &self.lower[0], &self.upper[0], self.penalty
        with nogil:
            for row in range(prior.shape[0]):
                day.prior = &prior[row, 0]
                try:
                    day.coarse_nodes = self.coarse_rule.allocate_nodes(&arena)
                    day.fine_nodes = self.fine_rule.allocate_nodes(&arena)
                    quotes.load_day(first_day + row, &day, &arena)
                    converged[row] = fit_day(&day, self.starts, &best)
                finally:
                    free_arena(&arena)
                evaluations[row] = day.evaluations
                (<Model*>&parameters[row, 0])[0] = build_model(best.z)
                for i in range(PARAMETER_COUNT):
                    z[row, i] = best.z[i]
