"""Null samples of normal scores, and the shape statistics of a pricing kernel that are computed for each of them."""

from libc.math cimport isnan, sqrt


def sum_window_shocks(
    double[:, ::1] shocks,  # in and out (sample, day): the cumulative sums on return
    const Py_ssize_t[::1] first,  # in (score)
    const Py_ssize_t[::1] stop,  # in (score)
    const double[::1] sd,  # in (score)
    double[:, ::1] out,  # out (sample, score)
):
    """Write the sum of the shocks after day `first` up to day `stop`, divided by `sd`."""
    cdef Py_ssize_t sample, i
    cdef double total
    with nogil:
        for sample in range(shocks.shape[0]):
            total = 0
            for i in range(shocks.shape[1]):
                total += shocks[sample, i]
                shocks[sample, i] = total
            for i in range(first.shape[0]):
                out[sample, i] = (shocks[sample, stop[i]] - shocks[sample, first[i]]) / sd[i]


def mix_persistent_errors(
    double[:, ::1] shocks,  # in and out (sample, day): standard normal; the errors on return
    double persistence,
    double share,
    const Py_ssize_t[::1] days,  # in (score)
    double[:, ::1] scores,  # in and out (sample, score)
):
    """Replace `share` of the variance of `scores` by a stationary AR(1) error with unit variance, taken on `days`."""
    cdef double innovation_sd = sqrt(1 - persistence * persistence), score_weight = sqrt(1 - share)
    cdef double error_weight = sqrt(share), error
    cdef Py_ssize_t sample, i
    with nogil:
        for sample in range(shocks.shape[0]):
            error = shocks[sample, 0]
            for i in range(1, shocks.shape[1]):
                error = persistence * error + innovation_sd * shocks[sample, i]
                shocks[sample, i] = error
            for i in range(days.shape[0]):
                scores[sample, i] = score_weight * scores[sample, i] + error_weight * shocks[sample, days[i]]


def compute_convex_minorant_distances(
    const double[:, ::1] scores,  # in (sample, score), each row sorted
    const double[::1] edges,  # in (cell): upper edges of equiprobable cells; the last is infinite
    double[::1] cumulative_counts,  # workspace (cell + 1)
    Py_ssize_t[::1] vertices,  # workspace (cell + 1)
    double[::1] out,  # out (sample)
):
    """Compute the maximum distance between each empirical CDF over the cells and its greatest convex minorant."""
    cdef Py_ssize_t sample, cell, count, last_vertex, vertex, left, right, score_count = scores.shape[1]
    cdef double slope, max_distance
    with nogil:
        for sample in range(scores.shape[0]):
            count = last_vertex = vertices[0] = 0
            cumulative_counts[0] = max_distance = 0
            for cell in range(1, edges.shape[0] + 1):
                while count < score_count and scores[sample, count] < edges[cell - 1]:
                    count += 1
                cumulative_counts[cell] = count
                # Remove each vertex on or above the chord from the previous vertex to this cell.
                while last_vertex:
                    left, right = vertices[last_vertex - 1], vertices[last_vertex]
                    if (
                        (cumulative_counts[right] - cumulative_counts[left])
                        * (cell - left) < (count - cumulative_counts[left]) * (right - left)
                    ):
                        break
                    last_vertex -= 1
                last_vertex += 1
                vertices[last_vertex] = cell
            for vertex in range(last_vertex):
                left, right = vertices[vertex], vertices[vertex + 1]
                slope = (cumulative_counts[right] - cumulative_counts[left]) / (right - left)
                for cell in range(left + 1, right):
                    max_distance = max(
                        max_distance, cumulative_counts[cell] - cumulative_counts[left] - slope * (cell - left)
                    )
            out[sample] = max_distance / score_count


cdef double compute_max_rise(const double* curve, Py_ssize_t trough, Py_ssize_t stop, Py_ssize_t step) noexcept nogil:
    """Return the maximum rise above `curve[trough]` in direction `step`, up to a lower value, a NaN or `stop`."""
    cdef double max_rise = 0
    cdef Py_ssize_t i = trough + step
    while i != stop and not isnan(curve[i]) and curve[i] >= curve[trough]:
        max_rise = max(max_rise, curve[i] - curve[trough])
        i += step
    return max_rise


def compute_trough_prominences(
    const double[:, ::1] curves,  # in (sample, point): NaN at excluded points
    double[:, ::1] out,  # out (sample, 2)
):
    """Compute each curve's two largest trough prominences: the smaller of a trough's left and right maximum rise."""
    cdef Py_ssize_t sample, i, point_count = curves.shape[1]
    cdef const double* curve
    cdef double prominence
    with nogil:
        for sample in range(curves.shape[0]):
            curve = &curves[sample, 0]
            out[sample, 0] = out[sample, 1] = 0
            for i in range(1, point_count - 1):
                if curve[i] < curve[i - 1] and curve[i] <= curve[i + 1]:
                    prominence = min(compute_max_rise(curve, i, -1, -1), compute_max_rise(curve, i, point_count, 1))
                    out[sample, 1] = max(out[sample, 1], min(prominence, out[sample, 0]))
                    out[sample, 0] = max(out[sample, 0], prominence)
