"""Detection of static arbitrages that are executable at the bid and ask."""

cdef double TOLERANCE = 1e-12


def find_violations(
    const double[::1] strike, const double[::1] maturity, const double[::1] bid, const double[::1] ask,
    const unsigned char[::1] is_active, const double[::1] maturities, Py_ssize_t[::1] hull, Py_ssize_t[:, ::1] out,
):
    """Write the quote indices (sold, bought, bought) of each arbitrage to `out`, and return the row count.

    The quotes are one day's call prices divided by the discounted forward, sorted by strike / forward. A bid is an
    arbitrage if it exceeds the decreasing convex hull of the asks of the same and later expiries. Quote 0 must be the
    underlying: a call with strike 0, price 1 and the longest maturity. Index 0 also denotes an unused leg. `hull` is
    workspace.
    """
    cdef Py_ssize_t violation_count = 0, hull_size, vertex, expiry, i, left, right
    cdef double upper_bound
    with nogil:
        for expiry in range(maturities.shape[0]):
            hull[0], hull_size = 0, 1
            for i in range(1, strike.shape[0]):
                if not is_active[i] or maturity[i] < maturities[expiry] or ask[i] >= ask[hull[hull_size - 1]]:
                    continue
                while hull_size > 1:
                    left, right = hull[hull_size - 2], hull[hull_size - 1]
                    if ((ask[right] - ask[left]) * (strike[i] - strike[left])
                            < (ask[i] - ask[left]) * (strike[right] - strike[left])):
                        break
                    hull_size -= 1
                hull[hull_size] = i
                hull_size += 1
            vertex = 0
            for i in range(1, strike.shape[0]):
                if not is_active[i] or maturity[i] != maturities[expiry]:
                    continue
                while vertex + 1 < hull_size and strike[hull[vertex + 1]] <= strike[i]:
                    vertex += 1
                left, right, upper_bound = hull[vertex], 0, ask[hull[vertex]]
                if vertex + 1 < hull_size and strike[left] < strike[i]:
                    right = hull[vertex + 1]
                    upper_bound += (
                        (ask[right] - ask[left]) * (strike[i] - strike[left]) / (strike[right] - strike[left])
                    )
                if bid[i] > upper_bound + TOLERANCE:
                    out[violation_count, 0], out[violation_count, 1], out[violation_count, 2] = i, left, right
                    violation_count += 1
    return violation_count
