"""Compiled routines for physical densities: KDEs and counts of scores, exponential tilting, and moments."""

from libc.math cimport INFINITY, M_PI, M_SQRT1_2, erfc, exp2, fabs, floor, log, log2, sqrt
from libc.stdlib cimport calloc, free

from elementary cimport BLOCK_SIZE, inline_exp, inline_log
from simd cimport LANES, DoubleVector, broadcast, sum_lanes

cdef enum:
    BINS_PER_BANDWIDTH = 8  # minimum; the actual number is below twice this value
    TAP_COUNT = 256  # covers at least eight bandwidths on each side
    MAX_NODES = 256
    TAIL_TERM_COUNT = 24
    CHUNK_SIZE = 256

cdef struct Bins:
    double width, origin
    double* weight
    double* cumulative_weight  # prefix sums of `weight`
    Py_ssize_t count, score_count


cdef inline void add_gaussians(
    const double* values, Py_ssize_t count, double query, double min_distance, double rate, double* sums
) noexcept nogil:
    cdef Py_ssize_t i
    for i in range(count):
        sums[i] += inline_exp(rate * (min_distance - (values[i] - query)) * (min_distance + (values[i] - query)))


def evaluate_exact_log_kde(
    const double[::1] sample,  # in
    double bandwidth,
    const double[::1] points,  # in (point)
    double[::1] out,  # out (point)
):
    """Evaluate the exact Gaussian log KDE of `sample` at `points`.

    Terms are scaled by that of the nearest sample value, so the sum never underflows.
    """
    cdef double sums[BLOCK_SIZE]
    cdef double distances[BLOCK_SIZE]
    cdef double min_distance, total, rate = 0.5 / (bandwidth * bandwidth)
    cdef const double* values = &sample[0]
    cdef Py_ssize_t sample_size = sample.shape[0], block_count = sample_size // BLOCK_SIZE, point, block, i
    with nogil:
        for point in range(points.shape[0]):
            for i in range(BLOCK_SIZE):
                sums[i], distances[i] = 0, fabs(values[max(sample_size - 1 - i, 0)] - points[point])
            for block in range(block_count):
                for i in range(BLOCK_SIZE):
                    distances[i] = min(distances[i], fabs(values[block * BLOCK_SIZE + i] - points[point]))
            min_distance, total = INFINITY, 0
            for i in range(BLOCK_SIZE):
                min_distance = min(min_distance, distances[i])
            for block in range(block_count):
                add_gaussians(values + block * BLOCK_SIZE, BLOCK_SIZE, points[point], min_distance, rate, sums)
            add_gaussians(
                values + block_count * BLOCK_SIZE, sample_size % BLOCK_SIZE, points[point], min_distance, rate, sums
            )
            for i in range(BLOCK_SIZE):
                total += sums[i]
            out[point] = log(total / (sample_size * bandwidth * sqrt(2 * M_PI))) - rate * min_distance * min_distance


def evaluate_exact_kde_cdf(
    const double[::1] sample,  # in
    double bandwidth,
    const double[::1] tail_polynomial,  # in (TAIL_TERM_COUNT): the coefficients of p, by increasing power
    double tail_scale,
    const double[::1] points,  # in (point)
    double[::1] out,  # out (point)
):
    """Evaluate the exact CDF of the Gaussian KDE of `sample` at `points`.

    The normal tail beyond z is t p(2t - 1) exp(-z^2 / 2), where t = 1 / (1 + tail_scale z). Unlike erfc, it vectorises.
    """
    cdef double z[CHUNK_SIZE]
    cdef double tails[CHUNK_SIZE]
    cdef double sums[CHUNK_SIZE]
    cdef double coefficients[TAIL_TERM_COUNT]
    cdef double t, u, even, odd, total, inverse_bandwidth = 1 / bandwidth
    cdef Py_ssize_t sample_size = sample.shape[0], point, chunk, count, i
    cdef int k
    if tail_polynomial.shape[0] != TAIL_TERM_COUNT:
        raise ValueError(f"tail_polynomial has {tail_polynomial.shape[0]} coefficients; expected {TAIL_TERM_COUNT}")
    with nogil:
        for k in range(TAIL_TERM_COUNT):
            coefficients[k] = tail_polynomial[TAIL_TERM_COUNT - 1 - k]
        for point in range(points.shape[0]):
            for i in range(CHUNK_SIZE):
                sums[i] = 0
            for chunk in range((sample_size + CHUNK_SIZE - 1) // CHUNK_SIZE):
                count = min(<Py_ssize_t>CHUNK_SIZE, sample_size - chunk * CHUNK_SIZE)
                for i in range(count):
                    z[i] = (points[point] - sample[chunk * CHUNK_SIZE + i]) * inverse_bandwidth
                    t = 1 / (1 + tail_scale * fabs(z[i]))
                    u, even, odd = 2 * t - 1, 0, 0  # two independent sums, for pipelining
                    for k in range(TAIL_TERM_COUNT // 2):
                        odd = odd * (u * u) + coefficients[2 * k]
                        even = even * (u * u) + coefficients[2 * k + 1]
                    tails[i] = t * (even + u * odd)
                for i in range(count):
                    t = tails[i] * inline_exp(-0.5 * z[i] * z[i])
                    sums[i] += 1 - t if z[i] > 0 else t
            total = 0
            for i in range(CHUNK_SIZE):
                total += sums[i]
            out[point] = total / sample_size


def count_scores_below(
    const double[:, ::1] scores,  # in (sample, score)
    const double[::1] edges,  # in (edge)
    double[:, ::1] out,  # out (sample, edge)
):
    """Count each sample's scores below each of `edges`. For a few edges this is faster than sorting."""
    cdef Py_ssize_t sample, edge, count, i
    with nogil:
        for sample in range(scores.shape[0]):
            for edge in range(edges.shape[0]):
                count = 0
                for i in range(scores.shape[1]):
                    count += scores[sample, i] < edges[edge]
                out[sample, edge] = count


cdef inline Py_ssize_t compute_cubic_weights(const Bins* bins, double value, double* weights) noexcept nogil:
    """Write the cubic interpolation `weights` of the four bins around `value`, and return the first bin's index."""
    cdef double t = (value - bins.origin) / bins.width
    cdef Py_ssize_t cell = <Py_ssize_t>t
    t -= cell
    weights[0], weights[1] = -t * (t - 1) * (t - 2) / 6, (t + 1) * (t - 1) * (t - 2) / 2
    weights[2], weights[3] = -(t + 1) * t * (t - 2) / 2, (t + 1) * t * (t - 1) / 6
    return cell - 1


cdef int bin_scores(
    Bins* bins, const double* scores, Py_ssize_t score_count, double bandwidth, double max_abs_score
) except -1 nogil:
    """Bin the first `score_count` scores with cubic weights, which preserve each score's first three moments.

    The bin width is a power of two that depends only on `bandwidth`, so results are independent of how days are
    partitioned among threads.
    """
    cdef double width = exp2(floor(log2(bandwidth / BINS_PER_BANDWIDTH)))
    cdef double weights[4]
    cdef Py_ssize_t i, first_bin, k
    if width != bins.width or score_count < bins.score_count:
        free(bins.weight)
        bins.width, bins.score_count, bins.origin = width, 0, -width * (floor(max_abs_score / width) + TAP_COUNT)
        bins.count = 1 - 2 * <Py_ssize_t>(bins.origin / width)
        bins.weight = <double*>calloc(2 * bins.count, sizeof(double))
        if bins.weight == NULL:
            raise MemoryError
        bins.cumulative_weight = bins.weight + bins.count
    for i in range(bins.score_count, score_count):
        first_bin = compute_cubic_weights(bins, scores[i], weights)
        for k in range(4):
            bins.weight[first_bin + k] += weights[k]
    bins.score_count = score_count
    return 0


cdef void convolve_bins(
    const Bins* bins, const double* values, const double* taps, const double* z, Py_ssize_t point_count, double* out
) noexcept nogil:
    """Convolve `values` with `taps` at the four bins around each `z`, and interpolate cubically."""
    cdef double weights[4]
    cdef DoubleVector sums[4]
    cdef const double* window
    cdef Py_ssize_t point, i
    cdef int k
    for point in range(point_count):
        window = values + compute_cubic_weights(bins, z[point], weights) - TAP_COUNT // 2
        for k in range(4):
            sums[k] = broadcast(0)
        for i in range(TAP_COUNT // LANES):
            for k in range(4):
                sums[k] = sums[k] + (<const DoubleVector*>(window + k))[i] * (<const DoubleVector*>taps)[i]
        out[point] = max(
            sum_lanes(sums[0] * weights[0] + sums[1] * weights[1] + sums[2] * weights[2] + sums[3] * weights[3]), 0.0
        )


cdef void compute_pdf_taps(const Bins* bins, double bandwidth, double* taps) noexcept nogil:
    cdef double distance, scale = 1 / (bins.score_count * bandwidth * sqrt(2 * M_PI))
    cdef int i
    for i in range(TAP_COUNT):
        distance = (i - TAP_COUNT // 2) * bins.width / bandwidth
        taps[i] = scale * inline_exp(-0.5 * distance * distance)


cdef void compute_cdf_taps(Bins* bins, double bandwidth, double* taps) noexcept nogil:
    """Compute `bins.cumulative_weight` and the CDF's `taps`.

    By summation by parts, the CDF is the convolution of the cumulative weights with each bin's normal probability.
    """
    cdef double total = 0, step = bins.width / bandwidth * M_SQRT1_2
    cdef Py_ssize_t i
    for i in range(bins.count):
        total += bins.weight[i]
        bins.cumulative_weight[i] = total
    for i in range(TAP_COUNT // 2 + 1):
        taps[i] = erfc((TAP_COUNT // 2 - i) * step) / (2 * bins.score_count)
    for i in range(TAP_COUNT // 2):
        taps[i] = taps[i + 1] - taps[i]
    for i in range(TAP_COUNT // 2):
        taps[TAP_COUNT - 1 - i] = taps[i]


def evaluate_binned_kde(
    const double[::1] scores,  # in
    const Py_ssize_t[::1] sample_size,  # in (day): number of leading scores in each day's sample
    const double[::1] bandwidth,  # in (day)
    double max_abs_score,  # bound on the absolute value of every score and every z
    bint cumulative,
    const double[:, ::1] z,  # in (day, point)
    double[:, ::1] out,  # out (day, point): unchanged where sample_size is 0
):
    """Evaluate each day's Gaussian KDE at `z`: the CDF if `cumulative`, otherwise the PDF."""
    cdef Bins bins = Bins(0, 0, NULL, NULL, 0, 0)
    cdef double taps[TAP_COUNT]
    cdef Py_ssize_t day
    with nogil:
        for day in range(z.shape[0]):
            if sample_size[day] == 0:
                continue
            bin_scores(&bins, &scores[0], sample_size[day], bandwidth[day], max_abs_score)
            if cumulative:
                compute_cdf_taps(&bins, bandwidth[day], taps)
            else:
                compute_pdf_taps(&bins, bandwidth[day], taps)
            convolve_bins(
                &bins, bins.cumulative_weight if cumulative else bins.weight, taps, &z[day, 0], z.shape[1], &out[day, 0]
            )
        free(bins.weight)


def integrate_tilted_moments(
    const double[:, ::1] r,  # in (day, node): the node count is a multiple of 8
    const double[:, ::1] mass,  # in (day, node)
    const double[::1] linear,  # in (day)
    const double[::1] quadratic,  # in (day)
    double[:, ::1] out,  # out (5, day)
):
    """Tilt `mass` by exp(linear r + quadratic r^2), and write the log total mass and the means of r to r^4."""
    cdef double tilted[MAX_NODES]
    cdef DoubleVector sums[5]
    cdef DoubleVector term
    cdef const double* nodes
    cdef const double* masses
    cdef double a, b, total
    cdef Py_ssize_t day, i, node_count = r.shape[1]
    cdef int power
    if node_count % 8 or node_count > MAX_NODES:
        raise ValueError(f"r has {node_count} nodes; expected a multiple of 8, at most {MAX_NODES}")
    with nogil:
        for day in range(r.shape[0]):
            nodes, masses, a, b = &r[day, 0], &mass[day, 0], linear[day], quadratic[day]
            for i in range(node_count):
                tilted[i] = masses[i] * inline_exp(nodes[i] * (a + b * nodes[i]))
            for power in range(5):
                sums[power] = broadcast(0)
            for i in range(node_count // LANES):
                term = (<DoubleVector*>&tilted[0])[i]
                for power in range(5):
                    sums[power] = sums[power] + term
                    term = term * (<const DoubleVector*>nodes)[i]
            total = out[0, day] = sum_lanes(sums[0])
            for power in range(1, 5):
                out[power, day] = sum_lanes(sums[power]) / total
        for day in range(r.shape[0]):
            out[0, day] = inline_log(out[0, day])


def integrate_grid_moments(
    const double[:, ::1] x,  # in (row, node)
    const double[:, ::1] weight,  # in (row, node)
    const double[:, ::1] density,  # in (row, node)
    double[:, ::1] out,  # out (row, 4)
):
    """Write each row's total mass, and the SD, skewness and kurtosis of its renormalised density."""
    cdef double mass, mean, m2, m3, m4, deviation, term
    cdef Py_ssize_t row, i
    with nogil:
        for row in range(x.shape[0]):
            mass = mean = m2 = m3 = m4 = 0
            for i in range(x.shape[1]):
                mass += weight[row, i] * density[row, i]
                mean += weight[row, i] * density[row, i] * x[row, i]
            mean /= mass
            for i in range(x.shape[1]):
                deviation = x[row, i] - mean
                term = weight[row, i] * density[row, i] / mass * deviation * deviation
                m2 += term
                m3 += term * deviation
                m4 += term * deviation * deviation
            out[row, 0] = mass
            out[row, 1] = sqrt(m2)
            out[row, 2] = m3 / (m2 * sqrt(m2))
            out[row, 3] = m4 / (m2 * m2)
