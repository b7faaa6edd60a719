# One expiry's density. With x = log(S_T / F) = shift + scale * sinh(u), the log density of u is a cubic B-spline on
# evenly spaced knots, and `shift` makes the mean of S_T equal the forward.
#
# Integrals are computed under two measures: the risk-neutral measure, and the share measure, which weights it by S_T /
# F. A call price is the share-measure mass above the strike, minus the strike times the risk-neutral mass above it.

from libc.math cimport copysign, fabs, log, sinh, sqrt

from elementary cimport BLOCK_SIZE, inline_exp, inline_log

cdef extern from *:
    """
    #define MAX_U 5.0
    #define CELL_WIDTH (2 * MAX_U / 45)
    static const double GAUSS_NODES[5] = {
        0.046910077030668004, 0.23076534494715845, 0.5, 0.7692346550528415, 0.953089922969332};
    static const double GAUSS_WEIGHTS[5] = {
        0.11846344252809454, 0.23931433524968324, 0.28444444444444444, 0.23931433524968324, 0.11846344252809454};
    """
    const double MAX_U, CELL_WIDTH  # the knots span |u| <= MAX_U
    const double GAUSS_NODES[5]  # Gauss-Legendre on [0, 1]
    const double GAUSS_WEIGHTS[5]
    ctypedef double aligned_double "__attribute__((aligned(64))) double"  # aligned to a cache line

cdef enum:
    SPLINE_COUNT = 48
    CELL_COUNT = 45  # spline j covers the cells from j - 3 to j
    NODE_COUNT = 5
    RISK_NEUTRAL = 0
    SHARE = 1

cdef struct Density:
    double coefficients[SPLINE_COUNT + 3]  # padded, so that loops over cells fill whole SIMD vectors
    double scale, shift
    aligned_double sinh_u[NODE_COUNT][SPLINE_COUNT]  # at each node of each cell
    aligned_double weight[2][NODE_COUNT][SPLINE_COUNT]  # each node's unnormalised mass
    double total[2]
    aligned_double mass_below[2][SPLINE_COUNT]  # total probability of the preceding cells
    aligned_double mass_above[2][SPLINE_COUNT]  # total probability of the following cells

cdef struct PointBlock:
    int cell[BLOCK_SIZE]
    aligned_double position[BLOCK_SIZE]  # within the cell, from 0 to 1
    aligned_double sinh_u[BLOCK_SIZE]
    aligned_double coefficients[4][BLOCK_SIZE]

cdef struct TailIntegrals:
    # `position` and `weight` cover the interval from each point to its cell's boundary; `mass` covers the whole tail.
    aligned_double position[NODE_COUNT][BLOCK_SIZE]
    aligned_double weight[2][NODE_COUNT][BLOCK_SIZE]
    aligned_double mass[2][BLOCK_SIZE]


cdef inline double evaluate_basis(int piece, double t) noexcept nogil:
    """Evaluate B-spline `cell + piece` at position `t` within a cell."""
    cdef double s = t if piece == 1 or piece == 3 else 1 - t
    return s * s * s * (1.0 / 6) if piece == 0 or piece == 3 else 2.0 / 3 + s * s * (0.5 * s - 1)


cdef inline double evaluate_spline(const double* coefficients, int stride, double t) noexcept nogil:
    return (
        coefficients[0] * evaluate_basis(0, t) + coefficients[stride] * evaluate_basis(1, t)
        + coefficients[2 * stride] * evaluate_basis(2, t) + coefficients[3 * stride] * evaluate_basis(3, t)
    )


cdef inline double compute_sinh_u(double knot_position) noexcept nogil:
    """Return sinh(u) at `knot_position`, measured in cells from the first knot."""
    cdef double exp_u = inline_exp(knot_position * CELL_WIDTH - MAX_U)
    return 0.5 * (exp_u - 1 / exp_u)


cdef inline void set_nodes(Density* density) noexcept nogil:
    """Initialise `density.sinh_u`, which is the same for every expiry. Call once, before any other use."""
    cdef int node, cell
    for node in range(NODE_COUNT):
        for cell in range(SPLINE_COUNT):
            density.sinh_u[node][cell] = compute_sinh_u(cell + GAUSS_NODES[node])


cdef inline void set_coefficients(Density* density, const double* coefficients, double scale) noexcept nogil:
    """Set the coefficients and scale, and integrate every cell."""
    cdef aligned_double mass[SPLINE_COUNT]
    cdef double log_density, lower_mass, upper_mass
    cdef int node, cell, measure
    density.scale = scale
    for cell in range(SPLINE_COUNT + 3):
        density.coefficients[cell] = coefficients[cell] if cell < SPLINE_COUNT else 0
    for node in range(NODE_COUNT):
        for cell in range(SPLINE_COUNT):
            log_density = evaluate_spline(&density.coefficients[cell], 1, GAUSS_NODES[node])
            density.weight[RISK_NEUTRAL][node][cell] = GAUSS_WEIGHTS[node] * inline_exp(log_density)
            log_density += scale * density.sinh_u[node][cell]
            density.weight[SHARE][node][cell] = GAUSS_WEIGHTS[node] * inline_exp(log_density)
    for measure in range(2):
        for cell in range(SPLINE_COUNT):
            mass[cell] = 0
            for node in range(NODE_COUNT):
                mass[cell] += density.weight[measure][node][cell]
        lower_mass = upper_mass = 0
        for cell in range(CELL_COUNT):
            density.mass_below[measure][cell] = lower_mass
            density.mass_above[measure][CELL_COUNT - 1 - cell] = upper_mass
            lower_mass += mass[cell]
            upper_mass += mass[CELL_COUNT - 1 - cell]
        density.total[measure] = lower_mass
        for cell in range(CELL_COUNT):
            density.mass_below[measure][cell] *= 1 / lower_mass
            density.mass_above[measure][cell] *= 1 / lower_mass
    density.shift = log(density.total[RISK_NEUTRAL] / density.total[SHARE])


cdef inline void locate_points(
    const Density* density, const double* x, Py_ssize_t count, PointBlock* points
) noexcept nogil:
    """Find the cells of the first min(count, BLOCK_SIZE) values of `x`, clamping them to the outer knots."""
    cdef aligned_double knot_position[BLOCK_SIZE]
    cdef double z, max_z = sinh(MAX_U)
    cdef int i, piece
    for i in range(BLOCK_SIZE):
        points.sinh_u[i] = x[i] if i < count else 0
    for i in range(BLOCK_SIZE):
        z = points.sinh_u[i] = min(max((points.sinh_u[i] - density.shift) / density.scale, -max_z), max_z)
        knot_position[i] = (copysign(inline_log(fabs(z) + sqrt(1 + z * z)), z) + MAX_U) * (1 / CELL_WIDTH)
    for i in range(BLOCK_SIZE):
        points.cell[i] = <int>min(knot_position[i], CELL_COUNT - 1.0) if knot_position[i] > 0 else 0
        points.position[i] = knot_position[i] - points.cell[i]
        for piece in range(4):
            points.coefficients[piece][i] = density.coefficients[points.cell[i] + piece]


cdef inline void integrate_tails(
    const Density* density, const PointBlock* points, const double* is_upper_tail, int measure_count,
    TailIntegrals* tails,
) noexcept nogil:
    """Compute the mass above each point where `is_upper_tail` is 1 and below it where it is 0.

    Only the first `measure_count` measures are computed.
    """
    cdef aligned_double log_density[NODE_COUNT][BLOCK_SIZE]
    cdef aligned_double scaled_weight[NODE_COUNT][BLOCK_SIZE]
    cdef int i, node, measure
    for node in range(NODE_COUNT):
        for i in range(BLOCK_SIZE):
            scaled_weight[node][i] = GAUSS_WEIGHTS[node] * fabs(is_upper_tail[i] - points.position[i])
            tails.position[node][i] = points.position[i] + GAUSS_NODES[node] * (is_upper_tail[i] - points.position[i])
            log_density[node][i] = evaluate_spline(&points.coefficients[0][i], BLOCK_SIZE, tails.position[node][i])
            tails.weight[RISK_NEUTRAL][node][i] = scaled_weight[node][i] * inline_exp(log_density[node][i])
    if measure_count > SHARE:
        for node in range(NODE_COUNT):
            for i in range(BLOCK_SIZE):
                tails.weight[SHARE][node][i] = scaled_weight[node][i] * inline_exp(
                    log_density[node][i] + density.scale * compute_sinh_u(points.cell[i] + tails.position[node][i])
                )
    for measure in range(measure_count):
        for i in range(BLOCK_SIZE):
            tails.mass[measure][i] = 0
            for node in range(NODE_COUNT):
                tails.mass[measure][i] += tails.weight[measure][node][i]
            tails.mass[measure][i] *= 1 / density.total[measure]
        for i in range(BLOCK_SIZE):
            tails.mass[measure][i] += (
                density.mass_above[measure][points.cell[i]] if is_upper_tail[i]
                else density.mass_below[measure][points.cell[i]]
            )


cdef inline void price_block(
    const Density* density, const double* log_strike, Py_ssize_t count, PointBlock* points, TailIntegrals* tails,
    double* out,
) noexcept nogil:
    """Compute time values at the first min(count, BLOCK_SIZE) strikes. `out` must have BLOCK_SIZE entries."""
    cdef aligned_double is_upper_tail[BLOCK_SIZE]
    cdef int i
    for i in range(BLOCK_SIZE):
        out[i] = log_strike[i] if i < count else 0
        is_upper_tail[i] = out[i] >= 0
    locate_points(density, log_strike, count, points)
    integrate_tails(density, points, is_upper_tail, 2, tails)
    for i in range(BLOCK_SIZE):
        out[i] = max(
            (2 * is_upper_tail[i] - 1) * (tails.mass[SHARE][i] - inline_exp(out[i]) * tails.mass[RISK_NEUTRAL][i]), 0.0
        )
