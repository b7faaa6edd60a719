# One expiry's residuals and their Jacobian, projected onto a few orthonormal vectors.
#
# Two models' prices differ by a smooth function of the strike, which a dozen polynomials in asinh(2 k / sd) span almost
# exactly. The sum of squares that the projection omits is therefore almost the same for all models, and the projected
# Jacobian J gives almost the same J'J.

from libc.math cimport copysign, fabs, sqrt

from arena cimport Arena, allocate_bytes, allocate_doubles
from elementary cimport BLOCK_SIZE, ComplexBlock, inline_log
from heston_kou cimport PARAMETER_COUNT, Model
from simd cimport LANES, DoubleVector, broadcast, round_up, sum_lanes
from strike_matrix cimport COLUMN_COUNT, Expiry, StrikeMatrix, evaluate_node_block

cdef enum:
    MIN_ROWS = 12
    MAX_ROWS = 24
    QUOTES_PER_ROW = 6
    TILE_SIZE = 2 * BLOCK_SIZE
    HALF_COLUMN_COUNT = COLUMN_COUNT // 2

cdef struct Projection:
    StrikeMatrix matrix
    Py_ssize_t group_count  # groups of LANES rows; a row is one basis vector
    Py_ssize_t block_count  # node blocks for which `weights` is filled
    DoubleVector* basis  # [group][quote]
    DoubleVector* weights  # [block][group][real or imaginary part][node]
    double black_residual[MAX_ROWS]


cdef inline double compute_dot_product(
    const DoubleVector* a, const DoubleVector* b, Py_ssize_t vector_count
) noexcept nogil:
    cdef DoubleVector total = broadcast(0)
    cdef Py_ssize_t i
    for i in range(vector_count):
        total = total + a[i] * b[i]
    return sum_lanes(total)


cdef inline int build_basis(Arena* arena, Projection* projection) except -1 nogil:
    """Compute the polynomials, divided by the half-spreads, by the Lanczos recurrence. `matrix` must be allocated."""
    cdef Expiry expiry = projection.matrix.expiry[0]
    cdef Py_ssize_t vector_count = round_up(expiry.quote_count, LANES) // LANES, row, i
    cdef Py_ssize_t row_count = min(max(round_up(expiry.quote_count // QUOTES_PER_ROW, 4), MIN_ROWS), MAX_ROWS)
    cdef DoubleVector* abscissa = <DoubleVector*>allocate_doubles(arena, 3 * LANES * vector_count)
    cdef DoubleVector* previous = abscissa + vector_count
    cdef DoubleVector* current = previous + vector_count
    cdef double* out
    cdef double x, norm, inv_norm, diagonal, inv_scale = 2 / expiry.black_sd
    row_count = min(row_count, expiry.quote_count)
    projection.group_count, projection.block_count = round_up(row_count, LANES) // LANES, 0
    projection.basis = <DoubleVector*>allocate_doubles(arena, projection.group_count * expiry.quote_count * LANES)
    projection.weights = <DoubleVector*>allocate_bytes(
        arena, 2 * projection.matrix.nodes.table.node_count * projection.group_count * sizeof(DoubleVector), False
    )
    for i in range(expiry.quote_count):
        x = inv_scale * expiry.log_strike[i]
        (<double*>abscissa)[i] = copysign(inline_log(fabs(x) + sqrt(x * x + 1)), x)
    for i in range(vector_count):
        current[i] = (<DoubleVector*>expiry.precision)[i]
    for row in range(projection.group_count * LANES):
        norm = sqrt(compute_dot_product(current, current, vector_count))
        inv_norm = 1 / norm if row < row_count and norm > 1e-8 else 0  # repeated strikes reduce the rank
        for i in range(vector_count):
            current[i] = inv_norm * current[i]
            previous[i] = abscissa[i] * current[i] - norm * previous[i]
        diagonal = compute_dot_product(previous, current, vector_count)
        for i in range(vector_count):
            previous[i] = previous[i] - diagonal * current[i]
        projection.black_residual[row] = compute_dot_product(
            current, <DoubleVector*>expiry.black_residual, vector_count
        )
        out = <double*>(projection.basis + row // LANES * expiry.quote_count) + row % LANES
        for i in range(expiry.quote_count):
            out[i * LANES] = (<double*>current)[i]
        previous, current = current, previous
    return 0


cdef inline DoubleVector* get_tile(const Projection* projection, Py_ssize_t block, Py_ssize_t group) noexcept nogil:
    return projection.weights + TILE_SIZE * (block * projection.group_count + group)


cdef inline void project_node_block(Projection* projection) noexcept nogil:
    """Project the next block of the strike matrix onto the basis."""
    cdef Py_ssize_t block = projection.block_count, quote_count = projection.matrix.expiry.quote_count, group, quote
    cdef const double* weights = <const double*>(projection.matrix.weights + block * quote_count)
    cdef const DoubleVector* basis
    cdef DoubleVector sums[8]
    cdef int first, i
    for group in range(projection.group_count):
        basis = projection.basis + group * quote_count
        for first in range(0, <int>TILE_SIZE, 8):
            for i in range(8):
                sums[i] = broadcast(0)
            for quote in range(quote_count):
                for i in range(8):
                    sums[i] = sums[i] + basis[quote] * weights[quote * TILE_SIZE + first + i]
            for i in range(8):
                get_tile(projection, block, group)[first + i] = sums[i]
    projection.block_count += 1


cdef inline void add_products(
    const DoubleVector* weights, int group_count, const ComplexBlock* terms, int column_count, int node_count,
    DoubleVector* out,
) noexcept nogil:
    """Add weights times terms to `out` [group][COLUMN_COUNT].

    There are at most COLUMN_COUNT sums, so they stay in registers.
    """
    cdef DoubleVector sums[COLUMN_COUNT]
    cdef int node, i
    for i in range(group_count * column_count):
        sums[i] = out[i % group_count * COLUMN_COUNT + i // group_count]
    for node in range(node_count):
        for i in range(group_count * column_count):
            sums[i] = sums[i] + weights[i % group_count * TILE_SIZE + node] * terms[i // group_count].re[node]
        for i in range(group_count * column_count):
            sums[i] = (
                sums[i] + weights[i % group_count * TILE_SIZE + BLOCK_SIZE + node] * terms[i // group_count].im[node]
            )
    for i in range(group_count * column_count):
        out[i % group_count * COLUMN_COUNT + i // group_count] = sums[i]


cdef inline DoubleVector* compute_residuals(
    Projection* projection, const Model* model, DoubleVector* out
) noexcept nogil:
    """Write each row's derivatives and residual to `out` [group][COLUMN_COUNT], and return the end pointer."""
    cdef ComplexBlock terms[COLUMN_COUNT]
    cdef const DoubleVector* weights
    cdef Py_ssize_t group_count = projection.group_count, group, block
    cdef int node_count, column
    for group in range(group_count):
        for column in range(PARAMETER_COUNT):
            out[group * COLUMN_COUNT + column] = broadcast(0)
        out[group * COLUMN_COUNT + PARAMETER_COUNT] = (<const DoubleVector*>projection.black_residual)[group]
    for block in range(projection.matrix.nodes.table.node_count // BLOCK_SIZE):
        node_count = evaluate_node_block(&projection.matrix, model, block, terms)
        if block == projection.block_count:
            project_node_block(projection)
        for group in range(0, group_count - 1, 2):  # in pairs, so that each term is loaded half as often
            weights = get_tile(projection, block, group)
            add_products(weights, 2, terms, HALF_COLUMN_COUNT, node_count, out + group * COLUMN_COUNT)
            add_products(
                weights, 2, terms + HALF_COLUMN_COUNT, HALF_COLUMN_COUNT, node_count,
                out + group * COLUMN_COUNT + HALF_COLUMN_COUNT,
            )
        if group_count % 2:
            group = group_count - 1
            add_products(
                get_tile(projection, block, group), 1, terms, COLUMN_COUNT, node_count, out + group * COLUMN_COUNT
            )
        if node_count < BLOCK_SIZE:
            break
    return out + group_count * COLUMN_COUNT
