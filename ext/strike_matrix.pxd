# One expiry's prices as the product of a strike-by-node matrix and the model's transform at the nodes. Only the
# transform changes during optimisation.
#
# With u = scale sinh(t), m = u^2 + 1/4 and phi = exp K(1/2 + iu), the time value at log strike k is Black's plus
#     exp(k / 2) / pi  Re sum over nodes of  weight(scale k, node) (phi_Black - phi) (du / dt) / m.
# surface/heston_kou/fitting.py tabulates the weights. float32 would be faster, but its rounding differs enough
# between CPUs to move a downstream quantile fit to another vertex.

from libc.math cimport M_PI, fabs, sqrt
from libc.string cimport memcpy

from arena cimport Arena, allocate_bytes, allocate_doubles
from elementary cimport (
    BLOCK_SIZE, ComplexBlock, block_exp, inline_exp, inline_log, load_complex, mul_real, store_complex,
)
from heston_kou cimport (
    JUMP_RATE, PARAMETER_COUNT, CumulantTerms, Model, compute_diffusion_gradient, compute_jump_gradient,
    compute_maturity_terms, compute_shared_terms,
)
from simd cimport LANES, DoubleVector, broadcast, round_up, sum_lanes

cdef extern from *:
    enum:
        BLOCK_VECTORS "(32 / LANES)"  # 2 BLOCK_SIZE / LANES: the SIMD vectors in a ComplexBlock

cdef enum:
    COLUMN_COUNT = PARAMETER_COUNT + 1  # the derivatives, then the value
    MAX_BLOCKS = 4
    MAX_NODES = MAX_BLOCKS * BLOCK_SIZE

cdef struct QuadratureTable:
    Py_ssize_t node_count, row_count
    double sinh[MAX_NODES]
    double cosh[MAX_NODES]
    const ComplexBlock* weights  # [block][row]: the factors of the transform's real and imaginary parts
    double linear_threshold, rows_per_unit

cdef struct QuadratureNodes:  # shared by all expiries of one day
    CumulantTerms terms[MAX_BLOCKS]  # first, so that it is aligned
    double jacobian[MAX_NODES]  # (du / dt) / (pi m)
    const QuadratureTable* table
    double scale
    Py_ssize_t prepared_block_count  # blocks of `terms` that are valid for the current model

cdef struct Expiry:
    double maturity, black_sd, min_half_spread
    Py_ssize_t quote_count
    const double* log_strike
    # These arrays have one element per quote, and are padded with zeros to a multiple of LANES.
    double* precision  # 1 / half_spread
    double* black_residual  # Black's time value minus the quoted one, in half-spreads
    double* factor  # exp(k / 2) / half_spread

cdef struct StrikeMatrix:  # of one expiry and one quadrature rule
    const Expiry* expiry
    QuadratureNodes* nodes
    double node_tolerance
    int block_count  # node blocks for which `black_transform` and `weights` are filled
    double black_transform[MAX_NODES]
    double* table_position  # [quote]: fractional row index in the quadrature table
    double* residuals  # [quote]: workspace
    ComplexBlock* weights  # [block][quote], in half-spreads


cdef inline int load_quotes(
    Arena* arena, Expiry* expiry, const double* black_error, const double* half_spread
) except -1 nogil:
    """Compute the per-quote arrays of `expiry`, whose other fields must be set."""
    cdef Py_ssize_t padded_count = round_up(expiry.quote_count, LANES), quote
    cdef double* precision = allocate_doubles(arena, 3 * padded_count)
    cdef double* black_residual = precision + padded_count
    cdef double* factor = black_residual + padded_count
    cdef const double* log_strike = expiry.log_strike
    cdef double min_half_spread = half_spread[0]
    for quote in range(expiry.quote_count):
        precision[quote] = 1 / half_spread[quote]
        black_residual[quote] = black_error[quote] * precision[quote]
    for quote in range(expiry.quote_count):
        factor[quote] = inline_exp(0.5 * log_strike[quote]) * precision[quote]
    for quote in range(expiry.quote_count):
        min_half_spread = min(min_half_spread, half_spread[quote])
    expiry.precision, expiry.black_residual, expiry.factor = precision, black_residual, factor
    expiry.min_half_spread = min_half_spread
    return 0


cdef inline int allocate_matrix(
    Arena* arena, StrikeMatrix* matrix, const Expiry* expiry, QuadratureNodes* nodes
) except -1 nogil:
    cdef Py_ssize_t byte_count = nodes.table.node_count // BLOCK_SIZE * expiry.quote_count * sizeof(ComplexBlock)
    matrix.expiry, matrix.nodes = expiry, nodes
    matrix.table_position = <double*>allocate_bytes(arena, 2 * expiry.quote_count * sizeof(double), False)
    matrix.residuals = matrix.table_position + expiry.quote_count
    matrix.weights = <ComplexBlock*>allocate_bytes(arena, byte_count, False)
    return 0


cdef inline void scale_nodes(QuadratureNodes* nodes, double node_scale) noexcept nogil:
    cdef double u
    cdef size_t node
    nodes.scale = node_scale
    for node in range(nodes.table.node_count):
        u = node_scale * nodes.table.sinh[node]
        nodes.terms[node // BLOCK_SIZE].s.re[node % BLOCK_SIZE] = 0.5
        nodes.terms[node // BLOCK_SIZE].s.im[node % BLOCK_SIZE] = u
        nodes.jacobian[node] = node_scale * nodes.table.cosh[node] / (M_PI * (u * u + 0.25))


cdef inline void reset_matrix(StrikeMatrix* matrix, double tolerance) noexcept nogil:
    """Empty `matrix`. Nodes that contribute less than `tolerance` times the smallest half-spread will be omitted."""
    cdef const QuadratureTable* table = matrix.nodes.table
    cdef const double* log_strike = matrix.expiry.log_strike
    cdef double* table_position = matrix.table_position
    cdef double strike_scale = matrix.nodes.scale / table.linear_threshold, rows_per_unit = table.rows_per_unit
    cdef double max_position = table.row_count - 4, x
    cdef Py_ssize_t quote
    matrix.block_count = 0
    matrix.node_tolerance = tolerance * min(matrix.expiry.min_half_spread, 1e-3)
    for quote in range(matrix.expiry.quote_count):
        x = strike_scale * fabs(log_strike[quote])
        table_position[quote] = min(max(rows_per_unit * inline_log(x + sqrt(x * x + 1)), 0.0), max_position)


cdef inline void append_node_block(StrikeMatrix* matrix) noexcept nogil:
    """Compute Black's transform and the weights at the next BLOCK_SIZE nodes.

    A quote's weights are a cubic interpolation of four table rows.
    """
    cdef Expiry expiry = matrix.expiry[0]
    cdef Py_ssize_t block = matrix.block_count, quote, table_row
    cdef const ComplexBlock* table = matrix.nodes.table.weights + block * matrix.nodes.table.row_count
    cdef const double* table_position = matrix.table_position
    cdef const DoubleVector* entries
    cdef DoubleVector* out = <DoubleVector*>(matrix.weights + block * expiry.quote_count)
    cdef DoubleVector weight
    cdef double u, x, inner, outer, a, b, c, d, sign
    cdef int i
    for i in range(BLOCK_SIZE):
        u = matrix.nodes.terms[block].s.im[i]
        matrix.black_transform[block * BLOCK_SIZE + i] = inline_exp(-0.5 * (u * u + 0.25) * expiry.black_sd**2)
    for quote in range(expiry.quote_count):
        table_row = <Py_ssize_t>table_position[quote]
        entries, x = <const DoubleVector*>(table + table_row), table_position[quote] - table_row
        outer, inner = expiry.factor[quote] * x * (x - 1) * (1.0 / 6), expiry.factor[quote] * (x + 1) * (x - 2) * 0.5
        a, b, c, d = outer * (2 - x), inner * (x - 1), -inner * x, outer * (x + 1)
        sign = -1 if expiry.log_strike[quote] < 0 else 1
        for i in range(BLOCK_VECTORS):
            weight = (
                a * entries[i] + b * entries[BLOCK_VECTORS + i] + c * entries[2 * BLOCK_VECTORS + i]
                + d * entries[3 * BLOCK_VECTORS + i]
            )
            out[i] = weight if 2 * i < BLOCK_VECTORS else sign * weight  # the imaginary part's factor is odd in k
        out += BLOCK_VECTORS
    matrix.block_count += 1


cdef inline int evaluate_node_block(
    StrikeMatrix* matrix, const Model* model, Py_ssize_t block, ComplexBlock* out
) noexcept nogil:
    """Write each node's derivatives and term to `out` (COLUMN_COUNT). Return the count of non-negligible nodes."""
    cdef QuadratureNodes* nodes = matrix.nodes
    cdef CumulantTerms* terms = &nodes.terms[block]
    cdef ComplexBlock phi
    cdef double maturity = matrix.expiry.maturity, jacobian, black
    cdef int node_count = 0, i, column
    if block == matrix.block_count:
        append_node_block(matrix)
    if block == nodes.prepared_block_count:
        compute_shared_terms(model, terms)
        compute_jump_gradient(model, terms)
        nodes.prepared_block_count += 1
    compute_maturity_terms(model, maturity, terms)
    compute_diffusion_gradient(model, maturity, terms)
    block_exp(&terms.cumulant, &phi)
    for i in range(BLOCK_SIZE):
        jacobian, black = nodes.jacobian[block * BLOCK_SIZE + i], matrix.black_transform[block * BLOCK_SIZE + i]
        node_count += (fabs(phi.re[i]) + fabs(phi.im[i]) + black) * jacobian > matrix.node_tolerance
        store_complex(&phi, i, mul_real(-jacobian, load_complex(&phi, i)))
        out[PARAMETER_COUNT].re[i], out[PARAMETER_COUNT].im[i] = phi.re[i] + black * jacobian, phi.im[i]
        for column in range(JUMP_RATE):
            store_complex(&out[column], i, load_complex(&terms.gradient[column], i) * load_complex(&phi, i))
        for column in range(JUMP_RATE, PARAMETER_COUNT):  # these derivatives are per year of maturity
            store_complex(
                &out[column], i, load_complex(&terms.gradient[column], i) * mul_real(maturity, load_complex(&phi, i))
            )
    return node_count


cdef inline DoubleVector multiply_blocks(const ComplexBlock* a, const DoubleVector* b) noexcept nogil:
    """Return a vector whose lanes sum to the real dot product of two blocks."""
    cdef DoubleVector total = broadcast(0)
    cdef int i
    for i in range(BLOCK_VECTORS):
        total = total + (<const DoubleVector*>a)[i] * b[i]
    return total


cdef inline void add_sum_of_squares(StrikeMatrix* matrix, const Model* model, double* out) noexcept nogil:
    """Add the gradient of half the sum of squared residuals, and then that sum, to `out` (COLUMN_COUNT).

    The gradient is computed in reverse mode, so it takes one product with the matrix and not one per parameter.
    """
    cdef ComplexBlock terms[MAX_BLOCKS][COLUMN_COUNT]
    cdef DoubleVector operand[BLOCK_VECTORS]
    cdef const ComplexBlock* weights = matrix.weights
    cdef double* residuals = matrix.residuals
    cdef Py_ssize_t quote_count = matrix.expiry.quote_count, quote, block
    cdef double sum_of_squares = 0
    cdef int node_count, i
    memcpy(residuals, matrix.expiry.black_residual, quote_count * sizeof(double))
    for block in range(matrix.nodes.table.node_count // BLOCK_SIZE):
        node_count = evaluate_node_block(matrix, model, block, terms[block])
        for i in range(BLOCK_VECTORS):
            operand[i] = (<DoubleVector*>&terms[block][PARAMETER_COUNT])[i]
        for quote in range(quote_count):
            residuals[quote] += sum_lanes(multiply_blocks(weights + block * quote_count + quote, operand))
        # Dropping a block that an earlier model needed would make the cost discontinuous.
        if node_count < BLOCK_SIZE and block + 1 == matrix.block_count:
            break
    for block in range(matrix.block_count):
        for i in range(BLOCK_VECTORS):
            operand[i] = broadcast(0)
        sum_of_squares = 0
        for quote in range(quote_count):
            sum_of_squares += residuals[quote] * residuals[quote]
            for i in range(BLOCK_VECTORS):
                operand[i] = operand[i] + residuals[quote] * (<const DoubleVector*>weights)[i]
            weights += 1
        for i in range(PARAMETER_COUNT):
            out[i] += sum_lanes(multiply_blocks(&terms[block][i], operand))
    out[PARAMETER_COUNT] += sum_of_squares
