# Subsets of the design's rows, stored in fixed-point panels for fast approximate multiplication.

from libc.math cimport INFINITY, copysignf, sqrt
from libc.stdint cimport uint64_t, uint8_t
from libc.string cimport memset

from arena cimport Arena, allocate_floats, allocate_zeroed
from design cimport Design, get_row
from fixed_point cimport (
    PRODUCT_UNIT, IntVector, Pair, broadcast_int, convert_to_floats, get_sign_bits, multiply_pairs, multiply_signs,
    quantize_vector, transpose_pairs, xor_floats,
)
from simd cimport FLOAT_LANES, DoubleVector, FloatVector, Int32x8, abs_floats, count_bits, round_up
from vectors cimport CHUNK_SIZE, CHUNK_VECTORS, estimate_inverse_norm

cdef extern from * nogil:
    const double UNLIMITED_RADIUS "1e30"  # includes every row except padding

cdef enum:
    PANEL_SIZE = 64  # rows per panel, and bits per mask
    PANEL_VECTORS = PANEL_SIZE // FLOAT_LANES

cdef struct RowSet:
    Design design
    Py_ssize_t size
    int* index  # in `design`
    float* distance  # from the current hyperplane; the sign bit is set for the rows that count as below it
    float* base_distance  # from the hyperplane to which the offset of `move_hyperplane` is added
    Pair* panels  # [panel][pair][row]
    Pair* quantized_vector  # the operand of `multiply_panel`
    uint64_t* marked  # one bit mask per panel
    uint64_t* copied  # the rows that `append_marked_rows` has copied from this set
    int* selected
    const Int32x8* bit_positions  # see tabulate_bit_positions
    double radius  # of the latest `mark_nearest_rows`


cdef inline float clamp_to_float32(double distance) noexcept nogil:
    """Clamp `distance` to a range in which float32 addition and division do not overflow."""
    return <float>min(max(distance, -1e25), 1e25)


cdef inline float get_side(const RowSet* rows, Py_ssize_t row) noexcept nogil:
    """Return 1 for a row above the hyperplane, and -1 for a row below it."""
    return copysignf(1, rows.distance[row])


cdef inline int* tabulate_bit_positions(Arena* arena) except NULL:
    """Return a [byte][8] table of the positions of each byte's set bits, ascending. Later entries are unspecified."""
    cdef int* table = <int*>allocate_zeroed(arena, 256 * 8, sizeof(int))
    cdef int byte, bit
    for byte in range(256):
        for bit in range(8):
            table[8 * byte + count_bits(byte % (1 << bit))] = bit
    return table


cdef inline RowSet allocate_row_set(Arena* arena, Design design, const int* bit_positions):
    cdef Py_ssize_t capacity = round_up(design.row_count + 1, PANEL_SIZE)
    return RowSet(
        design=design,
        size=0,
        index=<int*>allocate_zeroed(arena, capacity, sizeof(int)),
        distance=allocate_floats(arena, capacity),
        base_distance=allocate_floats(arena, capacity),
        panels=<Pair*>allocate_zeroed(arena, capacity * round_up(design.column_count, 8) // 2, sizeof(Pair)),
        quantized_vector=<Pair*>allocate_zeroed(arena, design.width // 2, sizeof(Pair)),
        marked=<uint64_t*>allocate_zeroed(arena, capacity // PANEL_SIZE, sizeof(uint64_t)),
        copied=<uint64_t*>allocate_zeroed(arena, capacity // PANEL_SIZE, sizeof(uint64_t)),
        selected=<int*>allocate_zeroed(arena, capacity + PANEL_SIZE, sizeof(int)),
        bit_positions=<const Int32x8*>bit_positions,
        radius=0,
    )


cdef inline Py_ssize_t count_panels(const RowSet* rows) noexcept nogil:
    return <size_t>(rows.size + PANEL_SIZE - 1) // PANEL_SIZE


cdef inline Pair* get_panel(const RowSet* rows, Py_ssize_t panel) noexcept nogil:
    return rows.panels + panel * (PANEL_SIZE // 2) * ((rows.design.column_count + 7) & ~7)


cdef inline void clear_rows(RowSet* rows, RowSet* source) noexcept nogil:
    """Empty `rows`, a subset of `source`."""
    rows.size = 0
    memset(source.copied, 0, (rows.design.row_count // PANEL_SIZE + 1) * sizeof(uint64_t))


cdef inline void fill_panels(RowSet* row_set, size_t first_row) noexcept nogil:
    """Copy the design's rows at `index[first_row:]` into the panels, and pad the last panel."""
    cdef RowSet rows = row_set[0]
    cdef const Pair* tile[8]
    cdef size_t end = count_panels(&rows) * PANEL_SIZE, row, group
    cdef Py_ssize_t pair
    cdef Pair* out
    cdef int i
    for row in range(rows.size, end):
        rows.index[row], rows.distance[row], rows.base_distance[row] = rows.design.row_count, INFINITY, INFINITY
    for group in range(first_row // 8, end // 8):
        out = get_panel(&rows, 8 * group // PANEL_SIZE) + 8 * group % PANEL_SIZE
        for i in range(8):
            tile[i] = rows.design.quantized_x + rows.index[8 * group + i] * (rows.design.width >> 1)
        for pair in range(0, (rows.design.column_count + 1) >> 1, 4):
            transpose_pairs(tile, pair, out + pair * PANEL_SIZE, PANEL_SIZE)


cdef inline void set_operand(RowSet* rows, const double* vector, double scale) noexcept nogil:
    """Make `scale` times `vector`, whose norm must be at most 1, the operand of `multiply_panel`."""
    quantize_vector(vector, scale, rows.design.width, rows.quantized_vector)


cdef inline void multiply_panel(const RowSet* rows, Py_ssize_t panel, FloatVector* out) noexcept nogil:
    """Write the products of the panel's rows and the operand to `out` (PANEL_SIZE), in units of PRODUCT_UNIT."""
    cdef const IntVector* entries = <const IntVector*>get_panel(rows, panel)
    cdef IntVector totals[PANEL_VECTORS]
    cdef IntVector operand = broadcast_int(rows.quantized_vector[0])
    cdef Py_ssize_t pair
    cdef int i
    for i in range(PANEL_VECTORS):
        totals[i] = multiply_pairs(entries[i], operand)
    for pair in range(1, (rows.design.column_count + 1) >> 1):
        operand = broadcast_int(rows.quantized_vector[pair])
        for i in range(PANEL_VECTORS):
            totals[i] = totals[i] + multiply_pairs(entries[pair * PANEL_VECTORS + i], operand)
    for i in range(PANEL_VECTORS):
        out[i] = convert_to_floats(totals[i])


cdef inline void unmark_row(RowSet* rows, size_t row) noexcept nogil:
    rows.marked[row // PANEL_SIZE] &= ~(1ULL << row % PANEL_SIZE)


cdef inline Py_ssize_t select_marked_rows(RowSet* rows) noexcept nogil:
    """Write the marked rows' positions to `rows.selected`, and return their count.

    A lookup table yields eight positions at a time without branching.
    """
    cdef int* selected = rows.selected
    cdef const Int32x8* bit_positions = rows.bit_positions
    cdef const uint8_t* marked = <const uint8_t*>rows.marked  # little-endian
    cdef Int32x8 offset = bit_positions[0] * 0
    cdef size_t byte
    cdef Py_ssize_t panel
    cdef int i
    for panel in range(count_panels(rows)):
        for i in range(8):
            byte = marked[8 * panel + i]
            (<Int32x8*>selected)[0] = bit_positions[byte] + offset
            selected += count_bits(byte)
            offset = offset + 8
    return selected - rows.selected


cdef inline void append_marked_rows(RowSet* rows, RowSet* source) noexcept nogil:
    """Append to `rows` the marked rows of `source` that it lacks. Their `distance` becomes also `base_distance`."""
    cdef RowSet target = rows[0], origin = source[0]
    cdef Py_ssize_t position, panel, row, i
    cdef uint64_t added = 0
    for panel in range(count_panels(source)):
        origin.marked[panel] &= ~origin.copied[panel]
        origin.copied[panel] |= origin.marked[panel]
        added |= origin.marked[panel]
    if not added:
        return
    rows.size += select_marked_rows(source)
    for i in range(rows.size - target.size):
        row, position = target.size + i, origin.selected[i]
        target.index[row] = origin.index[position]
        target.distance[row] = target.base_distance[row] = origin.distance[position]
    fill_panels(rows, target.size)


cdef inline Py_ssize_t mark_nearby_rows(RowSet* rows, float radius) noexcept nogil:
    """Mark the rows within `radius` of the hyperplane, and return their count."""
    cdef const FloatVector* distance = <const FloatVector*>rows.distance
    cdef FloatVector margins[PANEL_VECTORS]
    cdef uint64_t* marked = rows.marked
    cdef Py_ssize_t marked_count = 0, panel
    cdef int i
    for panel in range(count_panels(rows)):
        for i in range(PANEL_VECTORS):
            margins[i] = abs_floats(distance[panel * PANEL_VECTORS + i]) - radius
        marked[panel] = get_sign_bits(margins)
        marked_count += count_bits(marked[panel])
    return marked_count


cdef inline double mark_nearest_rows(RowSet* rows, Py_ssize_t target_count) noexcept nogil:
    """Mark the rows nearest the hyperplane: 84% to 100% of `target_count`, unless ties prevent it.

    Return the radius that was used. The search starts from `rows.radius`, and updates it.
    """
    cdef double low = 1e-30, high = 1e20, scaled_radius
    cdef Py_ssize_t marked_count, attempt
    if target_count >= rows.size:
        mark_nearby_rows(rows, UNLIMITED_RADIUS)
        return UNLIMITED_RADIUS
    for attempt in range(16):
        marked_count = mark_nearby_rows(rows, rows.radius)
        if 0.84 * target_count <= marked_count <= target_count or attempt == 15:
            break
        if marked_count > target_count:
            high = rows.radius
        else:
            low = rows.radius
        scaled_radius = rows.radius * 0.92 * target_count / (marked_count + 0.1)
        rows.radius = scaled_radius if attempt < 4 and low < scaled_radius < high else sqrt(low * high)
    return rows.radius


cdef inline Py_ssize_t move_hyperplane(RowSet* row_set, const double* offset, double* gradient) noexcept nogil:
    """Approximate the distances from the base hyperplane plus `offset`, and return how many rows change side.

    `gradient` is updated for those rows in float64, so it stays exact for the recorded sides.
    """
    cdef RowSet rows = row_set[0]
    cdef FloatVector values[PANEL_VECTORS]
    cdef DoubleVector total[CHUNK_VECTORS]
    cdef FloatVector* distance = <FloatVector*>rows.distance
    cdef FloatVector new_distance
    cdef const DoubleVector* x
    cdef double scale = estimate_inverse_norm(offset, rows.design.width), weight
    cdef float unit = clamp_to_float32(1 / scale) * <float>PRODUCT_UNIT
    cdef Py_ssize_t flipped_count, panel, chunk, index, n
    cdef int i
    set_operand(&rows, offset, scale)
    for panel in range(count_panels(&rows)):
        multiply_panel(&rows, panel, values)
        for i in range(PANEL_VECTORS):
            index = panel * PANEL_VECTORS + i
            new_distance = (<const FloatVector*>rows.base_distance)[index] - values[i] * unit
            values[i] = xor_floats(new_distance, distance[index])
            distance[index] = new_distance
        rows.marked[panel] = get_sign_bits(values)
    flipped_count = select_marked_rows(&rows)
    for chunk in range(<size_t>rows.design.width // CHUNK_SIZE):
        for i in range(CHUNK_VECTORS):
            total[i] = (<DoubleVector*>gradient)[chunk * CHUNK_VECTORS + i]
        for n in range(flipped_count):
            index = rows.index[rows.selected[n]]
            x = <const DoubleVector*>get_row(&rows.design, index) + chunk * CHUNK_VECTORS
            weight = get_side(&rows, rows.selected[n]) * rows.design.weight[index]
            for i in range(CHUNK_VECTORS):
                total[i] = total[i] + x[i] * weight
        for i in range(CHUNK_VECTORS):
            (<DoubleVector*>gradient)[chunk * CHUNK_VECTORS + i] = total[i]
    return flipped_count


cdef inline float get_safe_radius(double radius) noexcept nogil:
    """Round `radius` up to float32, or to UNLIMITED_RADIUS if `clamp_to_float32` may have affected the distances."""
    return 1.001 * radius + 1e-30 if radius < 1e18 else UNLIMITED_RADIUS


cdef inline void mark_uncertain_rows(RowSet* row_set, const double* offset, double base_error) noexcept nogil:
    """Mark the rows, except copied ones, whose recorded side may be wrong for the base hyperplane plus `offset`.

    `base_error` bounds the error of `base_distance`.
    """
    cdef RowSet rows = row_set[0]
    cdef FloatVector values[PANEL_VECTORS]
    cdef FloatVector distance
    cdef double scale = estimate_inverse_norm(offset, rows.design.width)
    cdef float unit = clamp_to_float32(1 / scale) * <float>PRODUCT_UNIT
    cdef float error_bound = get_safe_radius(base_error + rows.design.product_error / scale)
    cdef Py_ssize_t panel, index
    cdef int i
    set_operand(&rows, offset, scale)
    for panel in range(count_panels(&rows)):
        multiply_panel(&rows, panel, values)
        for i in range(PANEL_VECTORS):
            index = panel * PANEL_VECTORS + i
            distance = (<const FloatVector*>rows.base_distance)[index] - values[i] * unit
            values[i] = multiply_signs(distance, (<const FloatVector*>rows.distance)[index]) - error_bound
        rows.marked[panel] = get_sign_bits(values) & ~rows.copied[panel]
