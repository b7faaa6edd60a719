"""Exact quantile regression on a sample and on its block-bootstrap resamples.

A fit uses three nested sets of rows. One pass over the sample selects the band of rows near the predicted hyperplane.
Gradient steps on the band approach the optimum, and the simplex finds it on a working set of the nearest rows. The
solution is accepted once every row is proved to be on its assumed side: outside the band by its distance from the
prediction, inside by a fixed-point residual with an error bound, and otherwise in float64. Rows on the wrong side join
the working set, and the simplex resumes.
"""

cimport cython
from libc.math cimport INFINITY, NAN, fabs, sqrt
from libc.string cimport memcpy, memset

from arena cimport Arena, allocate_doubles, allocate_floats, allocate_indices, allocate_zeroed, free_arena
from basis cimport PLACEHOLDER, reset_basis
from design cimport Design, allocate_design, compute_distance, get_row
from rank cimport has_full_rank
from rows cimport (
    PANEL_SIZE, RowSet, allocate_row_set, append_marked_rows, clamp_to_float32, clear_rows, fill_panels,
    get_safe_radius, get_side, mark_nearby_rows, mark_nearest_rows, mark_uncertain_rows, move_hyperplane,
    select_marked_rows, tabulate_bit_positions, unmark_row,
)
from simd cimport round_up
from simplex cimport (
    INTERRUPTED, OPTIMAL, UNBOUNDED, Simplex, SimplexStatus, allocate_simplex, correct_sides, extend_working_set,
    find_steepest_edge, refresh_inverse, run_simplex,
)
from vectors cimport axpy, compute_norm, dot, estimate_inverse_norm, multiply_rows

cdef enum:
    MAX_GRADIENT_STEPS = 20
    MAX_ROUNDS = 1000

cdef double MOMENTUM = 0.3  # the fraction of each gradient step that is added to the next
cdef double MAX_UNCHECKED_SHIFT = 1e-9  # of beta when the jitter is removed, relative to 1 + its norm

# The arguments of `fit` that all resamples share.
cdef struct Problem:
    const double* response
    const double* jittered_response
    Py_ssize_t quantile_count
    const double* quantiles
    const Py_ssize_t* ranks
    const double* intercept
    const double* persistence
    const double* score_gain
    double* rank_sums  # workspace [rank][width]: the sum of the resampled rows of at most that rank


@cython.final
cdef class QuantileSolver:
    """One thread's solver and workspace for a whitened `design` (row, column), with X'X close to n I.

    `step_scale` (column) approximates the diagonal of the loss's inverse Hessian, up to a factor that makes it near 1.
    """

    cdef Arena arena
    cdef Design design
    cdef double* step_scale
    cdef float* y32  # `design.y`
    cdef Py_ssize_t* counts
    cdef RowSet sample  # the distinct resampled rows, with their distances from `centre`
    cdef float* sample_ranks
    cdef double* centre
    cdef double centre_error  # bounds the error of those distances
    cdef RowSet band  # includes every row of `sample` within `band_radius` of `centre`
    cdef double band_radius
    cdef Simplex simplex  # on a subset of `band`
    cdef Py_ssize_t band_size, working_set_size  # the initial sizes
    cdef double* offset  # of beta from `centre`
    cdef double* step
    cdef double* gram
    cdef double* basis_y
    cdef int* basis_indices  # in `design`
    cdef int* column_indices  # 0 to width - 1

    def __cinit__(self, const double[:, ::1] design, const double[::1] step_scale):
        cdef Py_ssize_t row_count = design.shape[0], column_count = design.shape[1], width, c
        cdef Arena* arena = &self.arena
        cdef const int* bit_positions = tabulate_bit_positions(arena)
        self.design = allocate_design(arena, design)
        width = self.design.width
        self.sample = allocate_row_set(arena, self.design, bit_positions)
        self.band = allocate_row_set(arena, self.design, bit_positions)
        self.simplex = allocate_simplex(arena, allocate_row_set(arena, self.design, bit_positions))
        self.y32, self.sample_ranks = allocate_floats(arena, row_count), allocate_floats(arena, row_count)
        self.counts = allocate_indices(arena, row_count + 1)
        self.centre, self.offset = allocate_doubles(arena, width), allocate_doubles(arena, width)
        self.step, self.step_scale = allocate_doubles(arena, width), allocate_doubles(arena, width)
        self.gram, self.basis_y = allocate_doubles(arena, width * width), allocate_doubles(arena, width)
        self.basis_indices = <int*>allocate_zeroed(arena, width, sizeof(int))
        self.column_indices = <int*>allocate_zeroed(arena, width, sizeof(int))
        memcpy(self.step_scale, &step_scale[0], column_count * sizeof(double))
        for c in range(width):
            self.column_indices[c] = c
        # The number of rows between a resample's hyperplane and a good prediction grows as sqrt(n p).
        self.band_size = round_up(<Py_ssize_t>max(20 * column_count, 1.25 * sqrt(row_count * column_count)), PANEL_SIZE)
        self.working_set_size = round_up(
            <Py_ssize_t>max(4 * column_count, 0.25 * sqrt(row_count * column_count)), PANEL_SIZE
        )

    def __dealloc__(self):
        free_arena(&self.arena)

    cdef void load_resample(
        self, const Py_ssize_t* block_starts, Py_ssize_t block_count, Py_ssize_t block_length
    ) noexcept nogil:
        """Concatenate circular blocks up to n rows, and weight each distinct row by its multiplicity."""
        cdef RowSet sample = self.sample
        cdef Py_ssize_t* counts = self.counts
        cdef Py_ssize_t n = self.design.row_count, count = 0, distinct_count = 0, end, i
        memset(counts, 0, (n + 1) * sizeof(Py_ssize_t))
        for i in range(block_count):
            end = block_starts[i] + min(block_length, n - i * block_length)
            counts[block_starts[i]] += 1
            if end > n:
                count += 1
                end -= n
            counts[end] -= 1
        for i in range(n):
            count += counts[i]
            sample.index[distinct_count], sample.design.weight[i] = i, count * sample.design.row_norm[i]
            distinct_count += count > 0
        self.sample.size = distinct_count
        fill_panels(&self.sample, 0)

    cdef bint is_singular(self) noexcept nogil:
        """Return whether the resample is singular, or so nearly that the fixed-point products are too coarse."""
        cdef Py_ssize_t n = self.design.row_count
        return self.sample.size < n and not has_full_rank(&self.sample, 1e-6 * n, self.gram)

    cdef void load_ranks(self, Problem problem) noexcept nogil:
        """Copy the resampled rows' responses and ranks, and compute `problem.rank_sums`."""
        cdef RowSet sample = self.sample
        cdef const float* y32 = self.y32
        cdef float* sample_ranks = self.sample_ranks
        cdef Py_ssize_t width = sample.design.width, index, rank, row
        memset(problem.rank_sums, 0, (problem.quantile_count + 1) * width * sizeof(double))
        for row in range(sample.size):
            index = sample.index[row]
            rank = problem.ranks[index]
            sample.base_distance[row], sample_ranks[row] = y32[index], rank
            axpy(problem.rank_sums + rank * width, sample.design.weight[index], get_row(&sample.design, index), width)
        for rank in range(problem.quantile_count):
            axpy(problem.rank_sums + (rank + 1) * width, 1, problem.rank_sums + rank * width, width)

    cdef void refine_small_distances(self) noexcept nogil:
        """Recompute in float64 the distances from `centre` that do not exceed their error bound."""
        cdef RowSet* sample = &self.sample
        cdef Py_ssize_t index, row, i
        cdef float previous_side
        mark_nearby_rows(sample, get_safe_radius(self.centre_error))
        for i in range(select_marked_rows(sample)):
            row = sample.selected[i]
            index, previous_side = sample.index[row], get_side(sample, row)
            sample.distance[row] = clamp_to_float32(compute_distance(&self.design, index, self.centre))
            if get_side(sample, row) != previous_side:
                axpy(
                    self.simplex.gradient, -previous_side * self.design.weight[index], get_row(&self.design, index),
                    self.design.width,
                )

    cdef double select_band(self) noexcept nogil:
        """Select the band around `centre`, after moving `centre` if the optimum is far outside the band.

        Return the loss's approximate curvature, per unit of `sample.radius`.
        """
        cdef Py_ssize_t target_count = min(self.band_size, 3 * self.sample.size // 4), width = self.design.width
        cdef double* gradient = self.simplex.gradient
        # A row's norm is about sqrt(p), and a fraction 1 / p of its squared norm lies in any one direction.
        cdef double curvature = (
            0.5 * (target_count + 1.0) * self.design.row_count / self.sample.size / sqrt(self.design.column_count)
        )
        cdef double gradient_norm, previous_gradient_norm = INFINITY
        while True:
            move_hyperplane(&self.sample, self.centre, gradient)
            self.centre_error = self.design.product_error / estimate_inverse_norm(self.centre, width)
            self.band_radius = mark_nearest_rows(&self.sample, target_count)
            if self.band_radius < 2 * self.centre_error:  # as with tied responses
                self.refine_small_distances()
                self.band_radius = mark_nearest_rows(&self.sample, target_count)
            gradient_norm = compute_norm(gradient, width)
            if gradient_norm < 4 * curvature or not gradient_norm < 0.9 * previous_gradient_norm:
                break
            axpy(self.centre, self.sample.radius / curvature, gradient, width)
            previous_gradient_norm = gradient_norm
        clear_rows(&self.band, &self.sample)
        append_marked_rows(&self.band, &self.sample)
        return curvature

    cdef void take_gradient_steps(self, double curvature) noexcept nogil:
        """Move `offset` from zero towards the band's optimum, until the steps cross few rows.

        The damping grows with each step, and faster if the step overshoots the minimum along its direction. The
        constants are empirical, and affect only speed.
        """
        cdef double* gradient = self.simplex.gradient
        cdef double* step = self.step
        cdef Py_ssize_t width = self.design.width, crossed_count, previous_crossed_count = self.band.size, c, _
        cdef double damping = 0.3, length, slope, slope_ratio
        memset(self.offset, 0, width * sizeof(double))
        memset(step, 0, width * sizeof(double))
        for _ in range(MAX_GRADIENT_STEPS):
            length = self.sample.radius * min(1 / (damping * curvature), 0.5 * estimate_inverse_norm(gradient, width))
            for c in range(width):
                step[c] = MOMENTUM * step[c] + length * self.step_scale[c] * gradient[c]
            axpy(self.offset, 1, step, width)
            slope = fabs(dot(step, gradient, width)) + 1e-100
            crossed_count = move_hyperplane(&self.band, self.offset, gradient)
            if crossed_count + previous_crossed_count < 8 + 0.6 * self.design.column_count:
                break
            slope_ratio = min(max(dot(step, gradient, width) / slope, -1), 1)
            damping += 0.5 - 0.4 * slope_ratio
            previous_crossed_count = crossed_count

    cdef void initialize_simplex(self) noexcept nogil:
        """Start the simplex from `centre` plus `offset`, on the band's nearest rows."""
        cdef Simplex* simplex = &self.simplex
        memcpy(simplex.beta, self.centre, self.design.width * sizeof(double))
        axpy(simplex.beta, 1, self.offset, self.design.width)
        self.band.radius = 0.9 * self.sample.radius * self.working_set_size / (self.band.size + 1)
        mark_nearest_rows(&self.band, self.working_set_size)
        clear_rows(&simplex.rows, &self.band)
        extend_working_set(simplex, &self.band)
        simplex.use_float64 = False
        reset_basis(&simplex.basis)
        correct_sides(simplex, 0)

    cdef void add_wrong_side_rows(self) noexcept nogil:
        """Add to the working set every other row of the sample whose recorded side is wrong for beta."""
        cdef RowSet* band = &self.band
        cdef Py_ssize_t width = self.design.width, row, i
        cdef float radius
        memcpy(self.offset, self.simplex.beta, width * sizeof(double))
        axpy(self.offset, -1, self.centre, width)
        # Rows have unit norm, so no distance has changed by more than the norm of the offset.
        radius = get_safe_radius(compute_norm(self.offset, width) + self.centre_error)
        if radius > self.band_radius:
            self.band_radius = radius
            mark_nearby_rows(&self.sample, radius)
            append_marked_rows(band, &self.sample)
        mark_uncertain_rows(band, self.offset, self.centre_error)
        for i in range(select_marked_rows(band)):
            row = band.selected[i]
            if compute_distance(&self.design, band.index[row], self.simplex.beta) * get_side(band, row) >= 0:
                unmark_row(band, row)
        extend_working_set(&self.simplex, band)

    cdef void add_nearest_rows(self, Py_ssize_t target_count) noexcept nogil:
        """Extend the working set to about `target_count` rows."""
        if target_count >= self.band.size:
            mark_nearest_rows(&self.sample, target_count)
            append_marked_rows(&self.band, &self.sample)
        mark_nearest_rows(&self.band, target_count)
        extend_working_set(&self.simplex, &self.band)

    cdef void interpolate_basis_rows(self, const double* response) noexcept nogil:
        """Refine beta iteratively until the hyperplane interpolates `response` at the basis rows."""
        cdef Simplex* simplex = &self.simplex
        cdef double* residual = simplex.basis.workspace
        cdef double* products = simplex.basis.coordinates
        cdef Py_ssize_t width = self.design.width, index, i, _
        for i in range(width):
            if simplex.basis.row[i] == PLACEHOLDER:
                self.basis_indices[i], self.basis_y[i] = self.design.row_count, 0
            else:
                index = simplex.rows.index[simplex.basis.row[i]]
                self.basis_indices[i], self.basis_y[i] = index, response[index] / self.design.row_norm[index]
        for _ in range(30):
            multiply_rows(self.design.x, width, self.basis_indices, width, simplex.beta, products)
            memcpy(residual, self.basis_y, width * sizeof(double))
            axpy(residual, -1, products, width)
            multiply_rows(simplex.basis.inverse, width, self.column_indices, width, residual, products)
            axpy(simplex.beta, 1, products, width)
            if dot(residual, residual, width) <= 1e-10 * dot(simplex.beta, simplex.beta, width):
                return

    cdef void remove_jitter(self, const double* response) noexcept nogil:
        """Move beta to the same basis's vertex for `response`, unless it is further from optimal than beta may be.

        A basis of nearly equal rows amplifies the jitter, so that vertex can be beyond other rows. Its excess loss is
        at most their weighted distances; that of the jittered optimum is at most the weighted jitter.
        """
        cdef Design* design = &self.design
        cdef double* beta = self.simplex.beta
        cdef double* jittered_beta = self.step
        cdef double* shift = self.offset
        cdef double duality_gap = 0, total_jitter = 0, y, distance
        cdef Py_ssize_t width = design.width, index, row
        memcpy(jittered_beta, beta, width * sizeof(double))
        self.interpolate_basis_rows(response)
        memcpy(shift, beta, width * sizeof(double))
        axpy(shift, -1, jittered_beta, width)
        if compute_norm(shift, width) <= MAX_UNCHECKED_SHIFT * (1 + compute_norm(beta, width)):
            return
        for row in range(self.sample.size):
            index = self.sample.index[row]
            y = response[index] / design.row_norm[index]
            distance = y - dot(get_row(design, index), beta, width)
            total_jitter += design.weight[index] * fabs(design.y[index] - y)
            if distance * compute_distance(design, index, jittered_beta) <= 0:
                duality_gap += design.weight[index] * fabs(distance)
        if duality_gap > total_jitter:
            memcpy(beta, jittered_beta, width * sizeof(double))

    cdef bint fit_quantile(self, const Problem* problem) noexcept nogil:
        """Set beta to the optimum for the current gradient. Return False only if rounding error prevents it."""
        cdef Simplex* simplex = &self.simplex
        cdef Py_ssize_t target_count = self.working_set_size, stalled_rounds = 0, previous_size, _
        cdef double tolerance = 1e-14
        cdef SimplexStatus status
        self.take_gradient_steps(self.select_band())
        self.initialize_simplex()
        for _ in range(MAX_ROUNDS):
            status = run_simplex(simplex)
            if status == OPTIMAL:
                refresh_inverse(simplex)
            self.interpolate_basis_rows(problem.jittered_response)
            previous_size = simplex.rows.size
            self.add_wrong_side_rows()
            if status == UNBOUNDED and simplex.rows.size < self.sample.size:
                target_count *= 2
                self.add_nearest_rows(target_count)
            elif simplex.rows.size == previous_size:
                # Without a new row, only rounding error can invalidate an optimum.
                stalled_rounds += 1
                simplex.use_float64 = stalled_rounds >= 2
                tolerance *= 2 if stalled_rounds >= 6 and status != INTERRUPTED else 1
                if tolerance > 1e-9:
                    break
            if not correct_sides(simplex, tolerance) and status == OPTIMAL and find_steepest_edge(simplex) < 0:
                self.remove_jitter(problem.response)
                return compute_norm(simplex.beta, self.design.width) < INFINITY
        return False

    cdef bint fit_process(self, Problem problem, double* coefficients, double* scores) noexcept nogil:
        """Write the loaded resample's `coefficients` and `scores` (quantile, column). See `fit`."""
        cdef Py_ssize_t column_count = self.design.column_count, width = self.design.width, q, c, row
        cdef const double* total = problem.rank_sums + problem.quantile_count * width
        cdef const float* ranks = self.sample_ranks
        cdef float* distance = self.sample.distance
        cdef double* gradient = self.simplex.gradient
        cdef double* beta = self.simplex.beta
        cdef float lowest_rank_above
        self.load_ranks(problem)
        self.sample.radius = 0.1
        memset(beta, 0, width * sizeof(double))
        for q in range(problem.quantile_count):
            lowest_rank_above = q + 1
            for row in range(self.sample.size):
                distance[row] = ranks[row] - lowest_rank_above  # only its sign is used
            memset(gradient, 0, width * sizeof(double))
            axpy(gradient, problem.quantiles[q], total, width)
            axpy(gradient, -1, problem.rank_sums + q * width, width)
            for c in range(column_count):
                self.centre[c] = (
                    problem.intercept[q * column_count + c]
                    + problem.persistence[q] * beta[c]
                    + problem.score_gain[q] * self.step_scale[c] * gradient[c]
                )
                scores[q * column_count + c] = self.step_scale[c] * gradient[c]
            if not self.fit_quantile(&problem):
                return False
            memcpy(coefficients + q * column_count, beta, column_count * sizeof(double))
        return True

    def fit(
        self,
        *,
        const double[::1] response,  # in (row): scaled to order 1
        const double[::1] jittered_response,  # in (row): `response` plus tiny noise that breaks ties
        const Py_ssize_t[:, ::1] block_starts,  # in (resample, block): index of each block's first row
        Py_ssize_t block_length,  # in: rows per block
        const double[::1] quantiles,  # in (quantile): ascending
        const Py_ssize_t[::1] ranks,  # in (row): the number of quantiles whose hyperplane is expected below the row
        const double[:, ::1] intercept,  # in (quantile, column)
        const double[::1] persistence,  # in (quantile)
        const double[::1] score_gain,  # in (quantile)
        double[:, :, ::1] coefficients,  # out (resample, quantile, column): NaN where the design is nearly singular
        double[:, :, ::1] scores,  # out (resample, quantile, column): `step_scale` times the gradient at `ranks`
    ):
        """Fit each resample, and return False if the optimality of any fit could not be verified.

        The original sample is one block of n rows. Each search starts from `intercept` + `persistence` * the previous
        quantile's coefficients + `score_gain` * `scores`. It uses `jittered_response` to prevent cycling; the
        coefficients are computed from `response`.
        """
        cdef Arena arena = Arena(NULL)
        cdef Problem problem = Problem(
            response=&response[0],
            jittered_response=&jittered_response[0],
            quantile_count=quantiles.shape[0],
            quantiles=&quantiles[0],
            ranks=&ranks[0],
            intercept=&intercept[0, 0],
            persistence=&persistence[0],
            score_gain=&score_gain[0],
            rank_sums=allocate_doubles(&arena, (quantiles.shape[0] + 1) * self.design.width),
        )
        cdef Py_ssize_t resample, i
        cdef bint succeeded = True
        with nogil:
            for i in range(self.design.row_count):
                self.design.y[i] = jittered_response[i] / self.design.row_norm[i]
                self.y32[i] = clamp_to_float32(self.design.y[i])
            for resample in range(block_starts.shape[0]):
                self.load_resample(&block_starts[resample, 0], block_starts.shape[1], block_length)
                if self.is_singular():
                    for i in range(coefficients.shape[1] * coefficients.shape[2]):
                        (&coefficients[resample, 0, 0])[i] = NAN
                elif not self.fit_process(problem, &coefficients[resample, 0, 0], &scores[resample, 0, 0]):
                    succeeded = False
            free_arena(&arena)
        return succeeded
