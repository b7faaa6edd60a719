# A test of whether a weighted design matrix has full column rank.

from libc.string cimport memset

from design cimport get_row
from rows cimport RowSet
from vectors cimport axpy


cdef inline bint has_full_rank(const RowSet* rows, double min_pivot, double* gram) noexcept nogil:
    """Return whether every pivot of the weighted Gram matrix exceeds `min_pivot`.

    `gram` (width, width) is workspace. Adding rows cannot lower the rank, so growing prefixes are tested and the first
    usually suffices.
    """
    cdef Py_ssize_t column_count = rows.design.column_count, width = rows.design.width, row_count = 0, row, c
    cdef const double* x
    cdef double weight
    while row_count < rows.size:
        row_count = min(max(4 * row_count, 2 * column_count), rows.size)
        memset(gram, 0, width * width * sizeof(double))
        for row in range(row_count):
            x = get_row(&rows.design, rows.index[row])
            weight = rows.design.weight[rows.index[row]] * rows.design.row_norm[rows.index[row]]
            for c in range(column_count):
                axpy(gram + c * width, x[c] * weight, x, width)
        if are_pivots_above(gram, column_count, width, min_pivot):
            return True
    return False


cdef inline bint are_pivots_above(
    double* gram, Py_ssize_t column_count, Py_ssize_t width, double min_pivot
) noexcept nogil:
    """Return whether all pivots exceed `min_pivot`. Diagonal pivoting keeps rounding error from becoming a pivot."""
    cdef Py_ssize_t pivot_index, c, _
    cdef double* pivot_row
    for _ in range(column_count):
        pivot_index = 0
        for c in range(column_count):
            if gram[c * width + c] > gram[pivot_index * width + pivot_index]:
                pivot_index = c
        pivot_row = gram + pivot_index * width
        if not pivot_row[pivot_index] > min_pivot:
            return False
        for c in range(column_count):
            if c != pivot_index:
                axpy(gram + c * width, -gram[c * width + pivot_index] / pivot_row[pivot_index], pivot_row, width)
        memset(pivot_row, 0, width * sizeof(double))
    return True
