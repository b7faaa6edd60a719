"""Nadaraya-Watson regression with a Gaussian kernel."""

from libc.math cimport INFINITY, fabs, sqrt

from elementary cimport BLOCK_SIZE, inline_exp

cdef double LOG_WEIGHT_CUTOFF = 40  # weights below exp(-40) times the nearest point's are ignored
cdef double MIN_NEIGHBOUR_WEIGHT = 0.05  # below this total weight, the series is inaccurate and the sum is direct

cdef enum:
    TERM_COUNT = 16  # gives a weight error of 1e-12 within half a bandwidth of the cluster centre

cdef struct KernelSums:
    double weights[BLOCK_SIZE]
    double weighted_y[BLOCK_SIZE]


cdef Py_ssize_t bisect_left(const double[::1] x, double value) noexcept nogil:
    cdef Py_ssize_t low = 0, high = x.shape[0], middle
    while low < high:
        middle = (low + high) // 2
        if x[middle] < value:
            low = middle + 1
        else:
            high = middle
    return low


cdef inline void accumulate_block(
    const double* x, const double* y, Py_ssize_t count, double query, double min_distance, double rate, KernelSums* sums
) noexcept nogil:
    cdef double weight
    cdef Py_ssize_t i
    for i in range(count):
        weight = inline_exp(rate * (min_distance - fabs(x[i] - query)) * (min_distance + fabs(x[i] - query)))
        sums.weights[i] += weight
        sums.weighted_y[i] += weight * y[i]


cdef inline void accumulate_range(
    const double* x, const double* y, Py_ssize_t count, double query, double min_distance, double rate, KernelSums* sums
) noexcept nogil:
    cdef Py_ssize_t block_count = count // BLOCK_SIZE, block
    for block in range(block_count):
        accumulate_block(x + block * BLOCK_SIZE, y + block * BLOCK_SIZE, BLOCK_SIZE, query, min_distance, rate, sums)
    accumulate_block(
        x + block_count * BLOCK_SIZE, y + block_count * BLOCK_SIZE, count % BLOCK_SIZE, query, min_distance, rate, sums
    )


cdef double compute_local_mean(
    const double[::1] x, const double[::1] y, double bandwidth, double query, Py_ssize_t left, Py_ssize_t right
) noexcept nogil:
    """Return the weighted mean at `query` of y[:left], whose x are below `query`, and y[right:].

    Weights are relative to the nearest point's, so far from the data the result is that point's y and never 0 / 0.
    """
    cdef KernelSums sums
    cdef double rate = 0.5 / (bandwidth * bandwidth), weight = 0, y_sum = 0
    cdef Py_ssize_t point_count = x.shape[0], i
    cdef double min_distance = min(
        query - x[left - 1] if left else INFINITY, x[right] - query if right < point_count else INFINITY
    )
    cdef double radius = sqrt(min_distance * min_distance + LOG_WEIGHT_CUTOFF / rate) * (1 + 1e-12)
    cdef Py_ssize_t start = min(bisect_left(x, query - radius), max(left - 1, 0))
    cdef Py_ssize_t stop = max(bisect_left(x, query + radius), min(right + 1, point_count))
    for i in range(BLOCK_SIZE):
        sums.weights[i] = sums.weighted_y[i] = 0
    accumulate_range(&x[0] + start, &y[0] + start, left - start, query, min_distance, rate, &sums)
    accumulate_range(&x[0] + right, &y[0] + right, stop - right, query, min_distance, rate, &sums)
    for i in range(BLOCK_SIZE):
        weight += sums.weights[i]
        y_sum += sums.weighted_y[i]
    return y_sum / weight


def compute_local_means(
    const double[::1] x,  # in (points), sorted
    const double[::1] y,  # in (points)
    double bandwidth,
    const double[::1] grid,  # in (grid)
    double[::1] out,  # out (grid)
):
    """Compute the Nadaraya-Watson fit at each point of `grid`."""
    cdef Py_ssize_t point, insertion_index
    with nogil:
        for point in range(grid.shape[0]):
            insertion_index = bisect_left(x, grid[point])
            out[point] = compute_local_mean(x, y, bandwidth, grid[point], insertion_index, insertion_index)


cdef void accumulate_cluster(
    const double* x, Py_ssize_t count, double centre, double inv_bandwidth, const double* weight_polynomial,
    const double* y_polynomial, double* weights, double* weighted_y,
) noexcept nogil:
    cdef double distance, weight, y_sum, gaussian
    cdef Py_ssize_t i
    cdef int k
    for i in range(count):
        distance, weight, y_sum = (x[i] - centre) * inv_bandwidth, 0, 0
        for k in range(TERM_COUNT):
            weight = weight * distance + weight_polynomial[TERM_COUNT - 1 - k]
            y_sum = y_sum * distance + y_polynomial[TERM_COUNT - 1 - k]
        gaussian = inline_exp(-0.5 * distance * distance)
        weights[i] += gaussian * weight
        weighted_y[i] += gaussian * y_sum


def compute_leave_one_out_means(
    const double[::1] x,  # in (points), sorted
    const double[::1] y,  # in (points)
    double bandwidth,
    double[::1] weights,  # workspace (points)
    double[::1] out,  # out (points): the fit at each x, excluding its own observation
):
    """Compute the leave-one-out fits in linear time, by the fast Gauss transform.

    In bandwidths from a cluster's centre, a point at a has weight exp(-d^2 / 2) exp(-a^2 / 2) exp(a d) at d. The Taylor
    series of the last factor reduces each of the cluster's sums to one polynomial in d.
    """
    cdef double weight_polynomial[TERM_COUNT]
    cdef double y_polynomial[TERM_COUNT]
    cdef double inv_bandwidth = 1 / bandwidth, radius = (sqrt(2 * LOG_WEIGHT_CUTOFF) + 0.5) * bandwidth, centre, offset
    cdef double term
    cdef Py_ssize_t point_count = x.shape[0], point = 0, start = 0, stop = 0
    cdef int k
    with nogil:
        weights[:] = 0
        out[:] = 0
        while point < point_count:
            centre = x[point] + bandwidth / 2
            for k in range(TERM_COUNT):
                weight_polynomial[k] = y_polynomial[k] = 0
            while point < point_count and x[point] <= centre + bandwidth / 2:
                offset = (x[point] - centre) * inv_bandwidth
                term = inline_exp(-0.5 * offset * offset)
                for k in range(TERM_COUNT):
                    weight_polynomial[k] += term
                    y_polynomial[k] += term * y[point]
                    term *= offset * (1.0 / (k + 1))
                point += 1
            while x[start] < centre - radius:
                start += 1
            while stop < point_count and x[stop] <= centre + radius:
                stop += 1
            accumulate_cluster(
                &x[start], stop - start, centre, inv_bandwidth, weight_polynomial, y_polynomial, &weights[start],
                &out[start],
            )
        for point in range(point_count):
            if weights[point] - 1 > MIN_NEIGHBOUR_WEIGHT:
                out[point] = (out[point] - y[point]) / (weights[point] - 1)
            else:
                out[point] = compute_local_mean(x, y, bandwidth, x[point], point, point + 1)
