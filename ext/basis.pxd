# The simplex basis: the p rows with zero residual and their inverse matrix, in float64.
# It is initialised to p zero-weight placeholders (the coordinate axes), so a fit can start from any coefficients.

from libc.math cimport fabs
from libc.string cimport memcpy, memset

from arena cimport Arena, allocate_doubles, allocate_indices
from design cimport get_row
from rows cimport RowSet
from simd cimport LANES, DoubleVector, broadcast
from vectors cimport CHUNK_SIZE, CHUNK_VECTORS, axpy, dot, estimate_inverse_sqrt, load_strided

cdef enum:
    PLACEHOLDER = -1

cdef struct Basis:
    Py_ssize_t column_count, width
    Py_ssize_t* row  # the working-set index of the row at each position
    double* weight
    double* inverse  # [column][position], zero-padded to `width` rows
    double* coordinates  # of one row, with respect to the basis rows
    double* duals  # the coordinates of the gradient
    double* edge_scale  # for each column of `inverse`, slightly less than the reciprocal of its norm
    double* bias  # -1 at placeholders, otherwise 1: the sign of the tolerance in the optimality test
    # Row c of `inverse` is the unit vector c until position c is first replaced, so the loops skip it.
    double* is_unit_row  # 1 or 0
    Py_ssize_t* dense_rows  # the indices of the other rows
    Py_ssize_t dense_row_count
    double* workspace
    double* one_hot  # zero from -width to width - 1, except for a 1 at index 0
    Py_ssize_t* row_workspace


cdef inline Basis allocate_basis(Arena* arena, Py_ssize_t column_count, Py_ssize_t width):
    cdef double* one_hot = allocate_doubles(arena, 2 * width) + width
    one_hot[0] = 1
    return Basis(
        column_count=column_count,
        width=width,
        row=allocate_indices(arena, width),
        weight=allocate_doubles(arena, width),
        inverse=allocate_doubles(arena, width * width),
        coordinates=allocate_doubles(arena, width),
        duals=allocate_doubles(arena, width),
        edge_scale=allocate_doubles(arena, width),
        bias=allocate_doubles(arena, width),
        is_unit_row=allocate_doubles(arena, width),
        dense_rows=allocate_indices(arena, width + 1),
        dense_row_count=0,
        workspace=allocate_doubles(arena, width),
        one_hot=one_hot,
        row_workspace=allocate_indices(arena, width),
    )


cdef inline void reset_basis(Basis* basis) noexcept nogil:
    cdef Py_ssize_t c
    memset(basis.inverse, 0, basis.column_count * basis.width * sizeof(double))
    for c in range(basis.width):
        basis.row[c], basis.weight[c], basis.edge_scale[c] = PLACEHOLDER, 0, 1
        basis.bias[c] = -1 if c < basis.column_count else 1
    for c in range(basis.column_count):
        basis.inverse[c * basis.width + c] = basis.is_unit_row[c] = 1
    basis.dense_row_count = 0


cdef inline void copy_edge(const Basis* basis, Py_ssize_t position, double* out) noexcept nogil:
    """Copy column `position` of the inverse."""
    cdef const double* column = basis.inverse + position
    cdef Py_ssize_t width = basis.width, chunk
    cdef int i
    for chunk in range(<size_t>width // CHUNK_SIZE):
        for i in range(CHUNK_VECTORS):
            (<DoubleVector*>out)[chunk * CHUNK_VECTORS + i] = load_strided(
                column + (chunk * CHUNK_SIZE + i * LANES) * width, width
            )


cdef inline void compute_coordinates(Basis* basis, const double* x, const double* gradient) noexcept nogil:
    """Set `coordinates` to x' inverse and `duals` to gradient' inverse."""
    cdef DoubleVector coordinates[CHUNK_VECTORS]
    cdef DoubleVector duals[CHUNK_VECTORS]
    cdef DoubleVector entry
    cdef DoubleVector* coordinates_out = <DoubleVector*>basis.coordinates
    cdef DoubleVector* duals_out = <DoubleVector*>basis.duals
    cdef const DoubleVector* inverse_row
    cdef Py_ssize_t width = basis.width, chunk, c, k
    cdef int i
    for chunk in range(<size_t>width // CHUNK_SIZE):
        for i in range(CHUNK_VECTORS):
            entry = (<DoubleVector*>basis.is_unit_row)[chunk * CHUNK_VECTORS + i]
            coordinates[i] = entry * (<const DoubleVector*>x)[chunk * CHUNK_VECTORS + i]
            duals[i] = entry * (<const DoubleVector*>gradient)[chunk * CHUNK_VECTORS + i]
        for k in range(basis.dense_row_count):
            c = basis.dense_rows[k]
            inverse_row = <const DoubleVector*>(basis.inverse + c * width + chunk * CHUNK_SIZE)
            for i in range(CHUNK_VECTORS):
                entry = inverse_row[i]
                coordinates[i] = coordinates[i] + entry * x[c]
                duals[i] = duals[i] + entry * gradient[c]
        for i in range(CHUNK_VECTORS):
            coordinates_out[chunk * CHUNK_VECTORS + i] = coordinates[i]
            duals_out[chunk * CHUNK_VECTORS + i] = duals[i]


cdef inline void replace_row(
    Basis* basis, Py_ssize_t position, const double* edge, const RowSet* rows, Py_ssize_t row, const double* gradient
) noexcept nogil:
    """Replace the basis row at `position` with `row` by a rank-one update of the inverse, and recompute `duals`.

    `edge` is a copy of column `position` of the inverse. Arrays are written a vector at a time or well before they
    are read, because loading a vector right after storing one of its lanes stalls the processor.
    """
    cdef DoubleVector update[CHUNK_VECTORS]
    cdef DoubleVector squared_norms[CHUNK_VECTORS]
    cdef DoubleVector entry
    cdef DoubleVector* inverse_row
    cdef DoubleVector* duals = <DoubleVector*>basis.duals
    cdef DoubleVector* is_unit_row = <DoubleVector*>basis.is_unit_row
    cdef const DoubleVector* coordinates = <const DoubleVector*>basis.coordinates
    cdef const DoubleVector* one_hot = <const DoubleVector*>(basis.one_hot - position)
    cdef double* inverse = basis.inverse
    cdef const double* x = get_row(&rows.design, rows.index[row])
    cdef Py_ssize_t width = basis.width, dense_row_count, chunk, index, c, k
    cdef Py_ssize_t* dense_rows = basis.dense_rows
    cdef double inv_pivot = 1 / dot(x, edge, width), dual, edge_entry
    cdef int i
    basis.row[position], basis.weight[position] = row, rows.design.weight[rows.index[row]]
    basis.bias[position] = 1
    compute_coordinates(basis, x, gradient)
    dual = basis.duals[position]
    dense_rows[basis.dense_row_count] = position
    basis.dense_row_count += basis.is_unit_row[position] != 0
    dense_row_count = basis.dense_row_count
    for chunk in range(<size_t>width // CHUNK_SIZE):
        for i in range(CHUNK_VECTORS):
            index = chunk * CHUNK_VECTORS + i
            update[i] = (coordinates[index] - one_hot[index]) * inv_pivot
            duals[index] = duals[index] - update[i] * dual
            squared_norms[i] = is_unit_row[index] - is_unit_row[index] * one_hot[index]
            is_unit_row[index] = squared_norms[i]
        for k in range(dense_row_count):
            c = dense_rows[k]
            inverse_row, edge_entry = <DoubleVector*>(inverse + c * width + chunk * CHUNK_SIZE), edge[c]
            for i in range(CHUNK_VECTORS):
                entry = inverse_row[i] - update[i] * edge_entry
                inverse_row[i] = entry
                squared_norms[i] = squared_norms[i] + entry * entry
        for i in range(CHUNK_VECTORS):
            (<DoubleVector*>basis.edge_scale)[chunk * CHUNK_VECTORS + i] = estimate_inverse_sqrt(squared_norms[i])


cdef inline void reinvert_basis(Basis* basis, const RowSet* rows, const double* gradient) noexcept nogil:
    """Recompute the inverse with partial pivoting, to remove the rounding error accumulated by updates."""
    cdef Py_ssize_t i, j, position
    memcpy(basis.row_workspace, basis.row, basis.column_count * sizeof(Py_ssize_t))
    reset_basis(basis)
    for i in range(basis.column_count):
        compute_coordinates(basis, get_row(&rows.design, rows.index[basis.row_workspace[i]]), gradient)
        position = -1
        for j in range(basis.column_count):
            if (
                basis.row[j] == PLACEHOLDER
                and (position < 0 or fabs(basis.coordinates[j]) > fabs(basis.coordinates[position]))
            ):
                position = j
        copy_edge(basis, position, basis.workspace)
        replace_row(basis, position, basis.workspace, rows, basis.row_workspace[i], gradient)


cdef inline bint are_duals_accurate(
    const Basis* basis, const RowSet* rows, const double* gradient, double tolerance
) noexcept nogil:
    """Return whether duals' basis reproduces `gradient` to within `tolerance`."""
    cdef Py_ssize_t j
    memcpy(basis.workspace, gradient, basis.width * sizeof(double))
    for j in range(basis.column_count):
        axpy(basis.workspace, -basis.duals[j], get_row(&rows.design, rows.index[basis.row[j]]), basis.width)
    for j in range(basis.column_count):
        if not fabs(basis.workspace[j]) < tolerance:
            return False
    return True
