# The rows of a weighted regression, in float64 and in fixed point.
# Each row is divided by its norm, so its residual is its distance from the hyperplane.

from libc.math cimport sqrt

from arena cimport Arena, allocate_doubles, allocate_zeroed
from fixed_point cimport FIXED_POINT_ONE, Pair, quantize_vector
from simd cimport round_up
from vectors cimport CHUNK_SIZE, compute_norm, dot

# Each array ends with a row of zeros, at index `row_count`, for padding.
cdef struct Design:
    Py_ssize_t row_count, column_count, width
    double* x  # [row][width]
    Pair* quantized_x  # [row][width / 2]
    double* y
    double* row_norm
    double* weight  # the row's multiplicity in the resample, times its norm
    double product_error  # bounds the error of a fixed-point product of a row and a vector whose norm is at most 1


cdef inline Design allocate_design(Arena* arena, const double[:, ::1] matrix):
    """Return the design of `matrix` (row, column). The caller sets `y` and `weight`."""
    cdef Py_ssize_t row_count = matrix.shape[0], column_count = matrix.shape[1], row, c
    cdef Py_ssize_t width = round_up(column_count, CHUNK_SIZE)
    cdef double* x
    cdef double scale
    cdef Design design = Design(
        row_count=row_count,
        column_count=column_count,
        width=width,
        x=allocate_doubles(arena, (row_count + 1) * width),
        quantized_x=<Pair*>allocate_zeroed(arena, (row_count + 1) * width // 2, sizeof(Pair)),
        y=allocate_doubles(arena, row_count + 1),
        row_norm=allocate_doubles(arena, row_count + 1),
        weight=allocate_doubles(arena, row_count + 1),
        # Rounding moves each of the two vectors by at most sqrt(p) / 2 units. The extra 5% covers float32 arithmetic.
        product_error=1.05 * sqrt(column_count) / FIXED_POINT_ONE,
    )
    with nogil:
        for row in range(row_count):
            x = design.x + row * width
            for c in range(column_count):
                x[c] = matrix[row, c]
            design.row_norm[row] = compute_norm(x, width)
            scale = 1 / design.row_norm[row]
            for c in range(width):
                x[c] *= scale
            quantize_vector(x, 1, width, design.quantized_x + row * width // 2)
    return design


cdef inline const double* get_row(const Design* design, Py_ssize_t index) noexcept nogil:
    return design.x + index * design.width


cdef inline double compute_distance(const Design* design, Py_ssize_t index, const double* beta) noexcept nogil:
    """Return the signed distance of row `index` from the hyperplane `beta`, in float64."""
    return design.y[index] - dot(get_row(design, index), beta, design.width)
