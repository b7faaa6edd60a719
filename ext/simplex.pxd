# A long-step (Barrodale-Roberts) simplex for weighted quantile regression, on a working set of rows.
#
# A vertex is a basis of p rows with zero residual. Every other row has a side (the sign of its residual), stored
# separately so that a zero residual is unambiguous. Basis rows count as above the hyperplane. With
#     g = quantile * sum(w x) - sum(w x over rows below)     and     a = g' inverse(basis),
# a vertex is optimal if and only if 0 <= a_j <= w_j for every basis row j. Rows outside the working set enter only
# through g. These quantities are float64. The line search along an edge is approximate and may leave a row marginally
# on the wrong side, so the caller verifies every side afterwards.

from libc.math cimport INFINITY, copysign, fabs
from libc.stdint cimport uint32_t

from arena cimport Arena, allocate_doubles, allocate_floats, allocate_zeroed
from basis cimport (
    PLACEHOLDER, Basis, allocate_basis, are_duals_accurate, compute_coordinates, copy_edge, reinvert_basis, replace_row,
)
from design cimport compute_distance, get_row
from fixed_point cimport PRODUCT_UNIT
from rows cimport (
    PANEL_SIZE, PANEL_VECTORS, RowSet, append_marked_rows, count_panels, get_side, multiply_panel, set_operand,
)
from simd cimport LANES, DoubleVector, FloatVector, abs_floats, broadcast
from sort_keys cimport INDEX_MODULUS, KEY_LIMIT, attach_indices, encode_key, find_next_key, find_positive_max, max_lanes
from vectors cimport CHUNK_SIZE, CHUNK_VECTORS, axpy, compute_norm, multiply_rows

cdef extern from *:
    const double MAX_STEP_LENGTH "1e24"  # below the limit of clamp_to_float32
    const double MIN_PIVOT "1e-13"  # rows with lower rates are ignored, so it must not exceed the slope tolerance

cdef enum:
    MAX_SEQUENTIAL_CROSSINGS = 32  # per edge; the line search then switches to bisection

cdef enum SimplexStatus:
    OPTIMAL
    UNBOUNDED
    INTERRUPTED

cdef struct Simplex:
    RowSet rows  # distances are non-negative, in multiples of `distance_unit`
    Basis basis
    double* beta
    double* gradient
    double* direction
    double* products  # of each row and a vector, in float64
    double* step_lengths  # at which the hyperplane reaches each row, in float64
    float* side  # +1 above the hyperplane, -1 below, 0 for basis and padding rows
    float* approach_rate  # decrease in each row's distance per unit step
    float* slopes  # workspace
    uint32_t* row_keys  # larger for rows that the hyperplane reaches at a shorter step
    double* weight  # of each row
    double* y  # of each row
    double distance_unit
    double slope_tolerance  # slopes below this magnitude, for a unit direction, are treated as zero
    bint use_float64  # whether to use `find_entering_row_in_float64`


cdef inline Simplex allocate_simplex(Arena* arena, RowSet rows):
    cdef Py_ssize_t max_row_count = rows.design.row_count, width = rows.design.width
    return Simplex(
        rows=rows,
        basis=allocate_basis(arena, rows.design.column_count, width),
        beta=allocate_doubles(arena, width),
        gradient=allocate_doubles(arena, width),
        direction=allocate_doubles(arena, width),
        products=allocate_doubles(arena, max_row_count + PANEL_SIZE),
        step_lengths=allocate_doubles(arena, max_row_count),
        side=allocate_floats(arena, max_row_count + PANEL_SIZE),
        approach_rate=allocate_floats(arena, max_row_count + PANEL_SIZE),
        slopes=allocate_floats(arena, max_row_count + PANEL_SIZE),
        row_keys=<uint32_t*>allocate_zeroed(arena, max_row_count + PANEL_SIZE, sizeof(uint32_t)),
        y=allocate_doubles(arena, max_row_count + PANEL_SIZE),
        weight=allocate_doubles(arena, max_row_count + PANEL_SIZE),
        distance_unit=1,
        slope_tolerance=1e-13 * max_row_count,
        use_float64=False,
    )


cdef inline void set_side(Simplex* simplex, Py_ssize_t row, float side) noexcept nogil:
    cdef double change = (simplex.side[row] < 0) - (side < 0)
    cdef const double* x = get_row(&simplex.rows.design, simplex.rows.index[row])
    simplex.side[row] = side
    axpy(simplex.gradient, change * simplex.weight[row], x, simplex.basis.width)


cdef inline void flip_side(Simplex* simplex, Py_ssize_t row) noexcept nogil:
    set_side(simplex, row, -simplex.side[row])


cdef inline void extend_working_set(Simplex* simplex, RowSet* source) noexcept nogil:
    """Add the marked rows of `source` to the working set. The caller must then call `correct_sides`."""
    cdef Py_ssize_t first_row = simplex.rows.size, row
    append_marked_rows(&simplex.rows, source)
    for row in range(first_row, simplex.rows.size):
        simplex.side[row] = get_side(&simplex.rows, row)
        simplex.y[row] = simplex.rows.design.y[simplex.rows.index[row]]
        simplex.weight[row] = simplex.rows.design.weight[simplex.rows.index[row]]
    for row in range(simplex.rows.size, count_panels(&simplex.rows) * PANEL_SIZE):
        simplex.side[row] = 0


cdef inline void multiply_working_set(Simplex* simplex, const double* vector) noexcept nogil:
    cdef RowSet* rows = &simplex.rows
    cdef Py_ssize_t padded_size = count_panels(rows) * PANEL_SIZE
    multiply_rows(rows.design.x, rows.design.width, rows.index, padded_size, vector, simplex.products)


cdef inline bint correct_sides(Simplex* simplex, double tolerance) noexcept nogil:
    """Recompute the distances in float64, and flip each row that is on the wrong side by more than the tolerance.

    `tolerance` is relative to 1 + |beta|. Return whether any row was flipped.
    """
    cdef RowSet rows = simplex.rows
    cdef double* margin = simplex.products
    cdef const float* side = simplex.side
    cdef double beta_norm = compute_norm(simplex.beta, rows.design.width), scale
    cdef double min_margin = -tolerance * (1 + beta_norm)
    cdef Py_ssize_t flipped_count = 0, padded_size = count_panels(&rows) * PANEL_SIZE, row
    cdef const double* y = simplex.y
    # The unit exceeds 1 only if the hyperplane passes through an extreme outlier.
    simplex.distance_unit = max(1e-10 * beta_norm, 1.0)
    scale = 1 / simplex.distance_unit
    multiply_working_set(simplex, simplex.beta)
    for row in range(padded_size):
        margin[row] = (y[row] - margin[row]) * side[row]
        flipped_count += margin[row] < min_margin
    for row in range(padded_size):
        rows.distance[row] = min(fabs(margin[row]) * scale, 1e25)
    if flipped_count:
        for row in range(rows.size):
            if margin[row] < min_margin:
                flip_side(simplex, row)
    return flipped_count > 0


cdef inline Py_ssize_t find_steepest_edge(Simplex* simplex) noexcept nogil:
    """Return the basis position whose edge lowers the loss fastest, or -1 at the optimum.

    Placeholders are always eligible, so none remains in an optimal basis.
    """
    cdef Basis basis = simplex.basis
    cdef DoubleVector best = broadcast(-1), dual, infeasibility, slope
    cdef Py_ssize_t chunk, index
    cdef int i
    for chunk in range(<size_t>basis.width // CHUNK_SIZE):
        for i in range(CHUNK_VECTORS):
            index = chunk * CHUNK_VECTORS + i
            dual = (<DoubleVector*>basis.duals)[index]
            infeasibility = max_lanes(-dual, dual - (<DoubleVector*>basis.weight)[index])
            slope = infeasibility * (<DoubleVector*>basis.edge_scale)[index]
            slope = slope - (<DoubleVector*>basis.bias)[index] * simplex.slope_tolerance
            best = max_lanes(attach_indices(slope, index * LANES), best)
    return find_positive_max(best)


cdef inline void compute_approach_rates(Simplex* simplex, double scale) noexcept nogil:
    """Compute the approach rates along `scale` times the direction, whose norm must then be at most 1."""
    cdef FloatVector rates[PANEL_VECTORS]
    cdef RowSet* rows = &simplex.rows
    cdef FloatVector* approach_rate = <FloatVector*>simplex.approach_rate
    cdef const FloatVector* side = <const FloatVector*>simplex.side
    cdef Py_ssize_t panel, index
    cdef int i
    set_operand(rows, simplex.direction, scale)
    for panel in range(count_panels(rows)):
        multiply_panel(rows, panel, rates)
        for i in range(PANEL_VECTORS):
            index = panel * PANEL_VECTORS + i
            approach_rate[index] = rates[i] * (side[index] * <float>PRODUCT_UNIT)


cdef inline void take_step(Simplex* simplex, double step, double scale) noexcept nogil:
    """Move beta by `step` distance units along `scale` times the direction. The caller updates the sides."""
    cdef FloatVector* distance = <FloatVector*>simplex.rows.distance
    cdef const FloatVector* approach_rate = <const FloatVector*>simplex.approach_rate
    cdef Py_ssize_t panel, index
    cdef int i
    axpy(simplex.beta, step * simplex.distance_unit * scale, simplex.direction, simplex.basis.width)
    for panel in range(count_panels(&simplex.rows)):
        for i in range(PANEL_VECTORS):
            index = panel * PANEL_VECTORS + i
            distance[index] = abs_floats(distance[index] - approach_rate[index] * <float>step)


cdef inline double compute_slope_increment(const Simplex* simplex, Py_ssize_t row) noexcept nogil:
    """Return the increase in the loss's directional derivative from crossing `row`."""
    return simplex.approach_rate[row] * simplex.weight[row]


cdef inline uint32_t cross_rows_in_bulk(Simplex* simplex, uint32_t upper_bound, double* remaining_slope) noexcept nogil:
    """Cross the rows with keys below `upper_bound` whose slope increments sum to less than `remaining_slope`.

    Return the new upper bound, which is found by bisection.
    """
    cdef uint32_t low = 0, high = upper_bound, middle
    cdef const uint32_t* keys = simplex.row_keys
    cdef float* slopes = simplex.slopes
    cdef float sums[PANEL_SIZE]
    cdef double slope
    cdef Py_ssize_t panel, row
    cdef int i
    for row in range(simplex.rows.size):
        slopes[row] = simplex.approach_rate[row] * simplex.weight[row]
    while high - low > 1:
        middle = low + (high - low) // 2
        for i in range(PANEL_SIZE):
            sums[i] = 0
        for panel in range(count_panels(&simplex.rows)):
            for i in range(PANEL_SIZE):
                row = panel * PANEL_SIZE + i
                sums[i] += <float>(keys[row] - middle < upper_bound - middle) * slopes[row]
        slope = 0
        for i in range(PANEL_SIZE):
            slope += sums[i]
        if slope < 0.9999 * remaining_slope[0]:
            high = middle
        else:
            low = middle
    for row in range(simplex.rows.size):
        if high <= keys[row] < upper_bound:
            remaining_slope[0] -= compute_slope_increment(simplex, row)
            flip_side(simplex, row)
    return high


cdef inline Py_ssize_t find_entering_row(Simplex* simplex, double remaining_slope) noexcept nogil:
    """Cross rows in order of step length until their slope increments sum to `remaining_slope`.

    Return the row that reaches that sum, or -1 if none does.
    """
    cdef float min_rate = simplex.rows.design.product_error
    cdef Py_ssize_t panel_count = count_panels(&simplex.rows), crossing_count = 0, row
    cdef uint32_t* keys = simplex.row_keys
    cdef const float* approach_rate = simplex.approach_rate
    cdef const float* distance = simplex.rows.distance
    cdef uint32_t upper_bound = KEY_LIMIT, key, index
    for index in range(<uint32_t>panel_count * PANEL_SIZE):
        keys[index] = encode_key((approach_rate[index] - min_rate) / (distance[index] + <float>1e-30), index)
    while panel_count:
        key = find_next_key(keys, panel_count, upper_bound)
        if not INDEX_MODULUS <= key < upper_bound:
            break
        row = key % INDEX_MODULUS
        while row < simplex.rows.size:
            if keys[row] == key:
                remaining_slope -= compute_slope_increment(simplex, row)
                if remaining_slope <= 0:
                    return row
                flip_side(simplex, row)
            row += INDEX_MODULUS
        crossing_count += 1
        upper_bound = (
            cross_rows_in_bulk(simplex, key, &remaining_slope) if crossing_count == MAX_SEQUENTIAL_CROSSINGS else key
        )
    return -1


cdef inline Py_ssize_t find_entering_row_in_float64(
    Simplex* simplex, double scale, double remaining_slope
) noexcept nogil:
    """Do as `find_entering_row`, along `scale` times the direction, and set `step_lengths`.

    This is slower, but it lowers the loss even along a nearly flat edge that ends among nearly equal rows.
    """
    cdef RowSet* rows = &simplex.rows
    cdef double* step_lengths = simplex.step_lengths
    cdef double* rates = simplex.products
    cdef double distance, min_length
    cdef Py_ssize_t nearest, row
    multiply_working_set(simplex, simplex.direction)
    for row in range(rows.size):
        rates[row] *= simplex.side[row] * scale
        distance = simplex.side[row] * compute_distance(&rows.design, rows.index[row], simplex.beta)
        step_lengths[row] = max(distance, 0) / rates[row] if rates[row] > MIN_PIVOT else INFINITY
    while True:
        nearest, min_length = -1, INFINITY
        for row in range(rows.size):
            if step_lengths[row] < min_length:
                nearest, min_length = row, step_lengths[row]
        if nearest < 0:
            return -1
        remaining_slope -= rates[nearest] * simplex.weight[nearest]
        if remaining_slope <= 0:
            return nearest
        flip_side(simplex, nearest)
        step_lengths[nearest] = INFINITY


cdef inline void refresh_inverse(Simplex* simplex) noexcept nogil:
    """Recompute the inverse of a basis without placeholders, if rounding error has made the duals inaccurate."""
    cdef Py_ssize_t position
    for position in range(simplex.basis.column_count):
        if simplex.basis.row[position] == PLACEHOLDER:
            return
    if not are_duals_accurate(&simplex.basis, &simplex.rows, simplex.gradient, 0.01 * simplex.slope_tolerance):
        reinvert_basis(&simplex.basis, &simplex.rows, simplex.gradient)


cdef inline SimplexStatus run_simplex(Simplex* simplex) noexcept nogil:
    """Pivot until the working set is OPTIMAL, an edge is UNBOUNDED, or distances must be recomputed (INTERRUPTED)."""
    cdef Basis* basis = &simplex.basis
    cdef double dual, sign, scale, slope, step
    cdef Py_ssize_t position, entering, leaving, _
    compute_coordinates(basis, simplex.gradient, simplex.gradient)
    for _ in range(50 + 10 * basis.column_count):
        position = find_steepest_edge(simplex)
        if position < 0:
            return OPTIMAL
        dual, leaving = basis.duals[position], basis.row[position]
        sign = copysign(1, dual)
        scale = copysign(basis.edge_scale[position], dual)
        slope = max(-dual, dual - basis.weight[position]) * fabs(scale) - 0.5 * simplex.slope_tolerance
        copy_edge(basis, position, simplex.direction)
        compute_approach_rates(simplex, scale)
        if simplex.use_float64:
            entering = find_entering_row_in_float64(simplex, scale, slope)
        else:
            entering = find_entering_row(simplex, slope)
        if entering < 0:
            return UNBOUNDED
        if simplex.use_float64:
            step = simplex.step_lengths[entering] / simplex.distance_unit
        else:
            step = simplex.rows.distance[entering] / simplex.approach_rate[entering]
        step = min(step, MAX_STEP_LENGTH)
        take_step(simplex, step, scale)
        if leaving != PLACEHOLDER:
            set_side(simplex, leaving, -sign)
            simplex.rows.distance[leaving] = step * fabs(scale)
        # The remaining rows are too distant to order in float32, so the caller must recompute distances.
        if step == MAX_STEP_LENGTH:
            basis.row[position], basis.weight[position], basis.bias[position] = PLACEHOLDER, 0, -1
            break
        set_side(simplex, entering, 0)
        replace_row(basis, position, simplex.direction, &simplex.rows, entering, simplex.gradient)
        if simplex.use_float64:
            refresh_inverse(simplex)
    return INTERRUPTED
