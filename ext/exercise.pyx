"""American options: early-exercise premiums on a binomial lattice, and implied volatilities.

The underlying is the present value of its cash dividends plus a lognormal component with constant drift to the forward,
so the European price is Black's. The premium is the American minus the European value on the same lattice, which
cancels most of the discretisation error. Nodes beyond TRUNCATION_SDS standard deviations are skipped, where the value
is linear in the price. Quotes are grouped by expiry and processed in blocks of BLOCK_SIZE. A block in which early
exercise is never optimal needs no lattice.
"""

from libc.math cimport M_PI, M_SQRT1_2, NAN, erfc, exp, fabs, ldexp, log, pow, sqrt

from arena cimport Arena, allocate_bytes, allocate_doubles, free_arena
from cauchy cimport compute_residual_scale, compute_reweighted_step
from elementary cimport inline_exp, inline_log
from simd cimport DoubleVector, broadcast

cdef extern from * nogil:
    """
    #define VECTORS (8 / LANES)
    #if LANES == 8
    #define maximum _mm512_max_pd
    #elif LANES == 4
    #define maximum _mm256_max_pd
    #elif defined(__SSE2__)
    #include <emmintrin.h>
    #define maximum _mm_max_pd
    #else
    static inline DoubleVector maximum(DoubleVector a, DoubleVector b) {
        __typeof__(a > b) mask = a > b;
        return (DoubleVector)((mask & (__typeof__(mask))a) | (~mask & (__typeof__(mask))b));
    }
    #endif
    """
    enum: VECTORS  # per block
    DoubleVector maximum(DoubleVector a, DoubleVector b)

ctypedef DoubleVector[VECTORS] NodeVectors

cdef enum:
    BLOCK_SIZE = 8
    MAX_STEPS = 1000
    MAX_ITERATIONS = 30

cdef double MIN_SD = 1e-5, MAX_SD = 8, PRESOLVE_TOLERANCE = 2e-4, TRUNCATION_SDS = 4.5, EXERCISE_SDS = 6

cdef struct Lattice:
    # One expiry. Amounts are present values, scaled by 2 at each earlier step, so backward induction is a sum.
    double value[MAX_STEPS + 1][BLOCK_SIZE]  # first, so that each node is one cache line
    double price_ratio[MAX_STEPS + 1][BLOCK_SIZE]  # each node's price divided by the lowest node's
    int step_count
    double forward, discount
    double lognormal_mean[MAX_STEPS + 1]  # mean of the lognormal component at each step
    double strike_discount[MAX_STEPS + 1]
    double cum_dividend_pv[MAX_STEPS + 1]  # remaining dividends, including those that go ex at the step
    double ex_dividend_pv[MAX_STEPS + 1]  # remaining dividends, excluding those
    double probability[MAX_STEPS + 1]  # of each terminal node
    int lowest_node[MAX_STEPS + 1]  # the nodes of a step are lowest_node to step - lowest_node

cdef struct QuoteBlock:
    double payoff_sign[BLOCK_SIZE]  # 1 for a call, -1 for a put
    double strike[BLOCK_SIZE]
    double sd[BLOCK_SIZE]
    double premium[BLOCK_SIZE]


cdef void initialize_lattice(
    Lattice* lattice, int step_count, double days, double discount, double spot, double forward,
    const double[::1] ex_days, const double[::1] dividends,
) noexcept nogil:
    cdef int step, dividend, ex_step
    cdef double present_value, lognormal_spot
    lattice.step_count, lattice.forward, lattice.discount = step_count, forward, discount
    for step in range(step_count + 1):
        lattice.cum_dividend_pv[step] = lattice.ex_dividend_pv[step] = 0
        lattice.lowest_node[step] = max(<int>((step - TRUNCATION_SDS * sqrt(step)) / 2), 0)
    for dividend in range(ex_days.shape[0]):
        if ex_days[dividend] <= days:
            ex_step = <int>(step_count * ex_days[dividend] / days + 0.5)
            present_value = dividends[dividend] * pow(discount, ex_days[dividend] / days)
            for step in range(ex_step + 1):
                lattice.cum_dividend_pv[step] += present_value
                lattice.ex_dividend_pv[step] += present_value * (step < ex_step)
    lognormal_spot = spot - lattice.cum_dividend_pv[0]
    cdef double drift = pow(forward * discount / lognormal_spot, 1.0 / step_count)
    cdef double step_discount = pow(discount, 1.0 / step_count)
    lattice.lognormal_mean[0] = lognormal_spot
    lattice.strike_discount[0] = 1
    lattice.probability[0] = pow(0.5, step_count)
    for step in range(step_count):
        lattice.lognormal_mean[step + 1] = lattice.lognormal_mean[step] * drift
        lattice.strike_discount[step + 1] = lattice.strike_discount[step] * step_discount
        lattice.probability[step + 1] = lattice.probability[step] * ((step_count - step) / (step + 1.0))


cdef inline DoubleVector smooth_payoff(DoubleVector payoff, DoubleVector width) noexcept nogil:
    """Return the mean of max(payoff, 0) over a cell across which `payoff` changes by `width`.

    Averaging suppresses the oscillation that the payoff's kink causes in lattice prices.
    """
    cdef DoubleVector overlap = maximum(0.5 * width - maximum(payoff, -payoff), broadcast(0))
    return maximum(payoff, broadcast(0)) + overlap * (overlap / (2 * width + 1e-300))


cdef bint can_exercise_early(const Lattice* lattice, const QuoteBlock* quotes) noexcept nogil:
    """Return whether exercising any of `quotes` is worth more than exercising one step later, at any likely price."""
    cdef double drift = lattice.lognormal_mean[1] - lattice.lognormal_mean[0], interest, price_ratio
    cdef int i
    for i in range(BLOCK_SIZE):
        if quotes.payoff_sign[i] > 0 and lattice.cum_dividend_pv[0] > 0:
            return True
        interest = quotes.strike[i] * (1 - lattice.strike_discount[1])
        price_ratio = exp(
            (EXERCISE_SDS + quotes.sd[i]) * quotes.sd[i] + fabs(log(lattice.forward / lattice.lognormal_mean[0]))
        )
        if min(
            quotes.payoff_sign[i] * (interest + drift * price_ratio),
            quotes.payoff_sign[i] * (interest + drift / price_ratio),
        ) < 0:
            return True
    return False


cdef void compute_premiums(Lattice* lattice, QuoteBlock* quotes) noexcept nogil:
    cdef double node_ratios[BLOCK_SIZE]
    cdef double lowest_ratios[BLOCK_SIZE]
    cdef int step_count = lattice.step_count, step, i
    cdef Py_ssize_t node, low, high
    if not can_exercise_early(lattice, quotes):
        for i in range(BLOCK_SIZE):
            quotes.premium[i] = 0
        return
    for i in range(BLOCK_SIZE):
        node_ratios[i] = inline_exp(2 * quotes.sd[i] / sqrt(step_count))
        lowest_ratios[i] = inline_exp(-step_count * inline_log((1 + node_ratios[i]) / 2))

    cdef const DoubleVector* sign = <DoubleVector*>quotes.payoff_sign
    cdef const DoubleVector* strike = <DoubleVector*>quotes.strike
    cdef DoubleVector node_ratio[VECTORS]  # ratio of adjacent nodes at one step
    cdef DoubleVector inverse_node_ratio[VECTORS]
    cdef DoubleVector lowest_ratio[VECTORS]  # ratio of the lowest node to the mean, times the payoff's sign
    cdef DoubleVector slope[VECTORS]  # exercise value = slope * price_ratio + intercept
    cdef DoubleVector intercept[VECTORS]
    cdef DoubleVector is_call[VECTORS]
    cdef DoubleVector european[VECTORS]
    cdef DoubleVector lower_value[VECTORS]
    cdef DoubleVector upper_value, payoff, continuation, width, dividend_pv
    cdef NodeVectors* value = <NodeVectors*>lattice.value
    cdef NodeVectors* price_ratio = <NodeVectors*>lattice.price_ratio
    # Starting below 1 keeps the scale in range for MAX_STEPS doublings.
    cdef double step_dividend, terminal_scale = ldexp(1, -step_count // 2), scale = terminal_scale / 2
    for i in range(VECTORS):
        node_ratio[i] = (<DoubleVector*>node_ratios)[i]
        inverse_node_ratio[i] = 1 / node_ratio[i]
        lowest_ratio[i] = sign[i] * (<DoubleVector*>lowest_ratios)[i]
        is_call[i] = maximum(sign[i], broadcast(0))
        price_ratio[0][i], european[i] = broadcast(1), broadcast(0)
    for node in range(step_count):
        for i in range(VECTORS):
            price_ratio[node + 1][i] = price_ratio[node][i] * node_ratio[i]

    for step in range(step_count, -1, -1):
        low, high = lattice.lowest_node[step], step - lattice.lowest_node[step]
        scale *= 2
        step_dividend = lattice.cum_dividend_pv[step] - lattice.ex_dividend_pv[step]
        for i in range(VECTORS):
            # A call is exercised just before a dividend, and a put just after.
            dividend_pv = lattice.ex_dividend_pv[step] + is_call[i] * step_dividend
            slope[i] = scale * lattice.lognormal_mean[step] * lowest_ratio[i]
            intercept[i] = scale * sign[i] * (dividend_pv - strike[i] * lattice.strike_discount[step])
            lowest_ratio[i] = lowest_ratio[i] * (0.5 + 0.5 * node_ratio[i])
        if step == step_count:
            for node in range(step + 1):
                for i in range(VECTORS):
                    payoff = slope[i] * price_ratio[node][i]
                    width = sign[i] * payoff * (node_ratio[i] - 1)
                    value[node][i] = smooth_payoff(payoff + intercept[i], width)
                    payoff = payoff - scale * sign[i] * strike[i] * lattice.discount
                    european[i] = european[i] + lattice.probability[node] * smooth_payoff(payoff, width)
            continue
        if low < lattice.lowest_node[step + 1] and step + 1 < step_count:  # extrapolate the two skipped successors
            for i in range(VECTORS):
                value[low][i] = value[low + 1][i] - (value[low + 2][i] - value[low + 1][i]) * inverse_node_ratio[i]
                value[high + 1][i] = value[high][i] + (value[high][i] - value[high - 1][i]) * node_ratio[i]
        if step_dividend and step:
            for node in range(low, high + 1):
                for i in range(VECTORS):
                    continuation = value[node][i] + value[node + 1][i]
                    payoff = slope[i] * price_ratio[node][i]
                    width = is_call[i] * (payoff * (node_ratio[i] - 1) - 2 * (value[node + 1][i] - value[node][i]))
                    value[node][i] = (
                        continuation + smooth_payoff(payoff + intercept[i] - continuation, maximum(width, -width))
                    )
        else:
            for i in range(VECTORS):
                lower_value[i] = value[low][i]
            for node in range(low, high + 1):
                for i in range(VECTORS):
                    upper_value = value[node + 1][i]
                    payoff = slope[i] * price_ratio[node][i] + intercept[i]
                    value[node][i] = maximum(payoff, lower_value[i] + upper_value)
                    lower_value[i] = upper_value
    for i in range(VECTORS):
        (<DoubleVector*>quotes.premium)[i] = maximum(
            value[0][i] / broadcast(scale) - european[i] / broadcast(terminal_scale), broadcast(0)
        )


cdef inline double price_black(
    const Lattice* lattice, double payoff_sign, double strike, double sd, double* vega
) noexcept nogil:
    cdef double d = log(lattice.forward / strike) / sd + sd / 2
    vega[0] = lattice.discount * lattice.forward * exp(-d * d / 2) / sqrt(2 * M_PI)
    return 0.5 * payoff_sign * lattice.discount * (
        lattice.forward * erfc(-payoff_sign * d * M_SQRT1_2) - strike * erfc(-payoff_sign * (d - sd) * M_SQRT1_2)
    )


cdef void solve_block(
    Lattice* lattice, QuoteBlock* quotes, const double* price, bint is_american, double tolerance
) noexcept nogil:
    """Update each `quotes.sd` until the model matches `price` or the sd reaches a bound.

    Uses a bracketed secant method on the log price. Unless `is_american`, `quotes.premium` is held constant.
    """
    cdef double low[BLOCK_SIZE]
    cdef double high[BLOCK_SIZE]
    cdef double previous_sd[BLOCK_SIZE]
    cdef double previous_residual[BLOCK_SIZE]
    cdef bint converged[BLOCK_SIZE]
    cdef double model_price, vega, residual, slope, sd, next_sd, error
    cdef int iteration, i, active_count = BLOCK_SIZE
    for i in range(BLOCK_SIZE):
        low[i], high[i], converged[i] = MIN_SD, MAX_SD, False
    for iteration in range(MAX_ITERATIONS):
        if is_american:
            compute_premiums(lattice, quotes)
        for i in range(BLOCK_SIZE):
            if converged[i]:
                continue
            sd = quotes.sd[i]
            model_price = max(
                price_black(lattice, quotes.payoff_sign[i], quotes.strike[i], sd, &vega) + quotes.premium[i], 1e-300
            )
            residual = log(model_price / price[i])
            low[i], high[i] = (low[i], sd) if residual > 0 else (sd, high[i])
            slope = (
                (residual - previous_residual[i]) / (sd - previous_sd[i]) if is_american and iteration
                else vega / model_price
            )
            next_sd = sd - residual / slope
            if not low[i] <= next_sd <= high[i]:
                next_sd = sqrt(low[i] * high[i])
            previous_sd[i], previous_residual[i], quotes.sd[i] = sd, residual, next_sd
            # A Newton step leaves only the error from the premium's vega, which is about proportional to the premium.
            error = fabs(next_sd - sd) * (1 if iteration else min(max(10 * quotes.premium[i] / price[i], 0.1), 1.0))
            converged[i] = error < tolerance * sd
            active_count -= converged[i]
        if not active_count:
            return


cdef Lattice* allocate_lattice(Arena* arena, const Py_ssize_t[::1] step_counts) except NULL:
    cdef Py_ssize_t expiry
    for expiry in range(step_counts.shape[0]):
        if not 1 <= step_counts[expiry] <= MAX_STEPS:
            raise ValueError(f"a lattice's step count must be from 1 to {MAX_STEPS}, not {step_counts[expiry]}")
    return <Lattice*>allocate_bytes(arena, sizeof(Lattice), False)


def price_american_options(
    const Py_ssize_t[::1] offsets,  # in (expiries + 1): index of each expiry's first quote
    const Py_ssize_t[::1] step_counts,  # in (expiries)
    const double[::1] days,  # in (expiries)
    const double[::1] discount,  # in (expiries)
    const double[::1] spot,  # in (expiries)
    const double[::1] forward,  # in (expiries)
    const double[::1] ex_days,  # in (dividends): days until each ex-dividend date
    const double[::1] dividends,  # in (dividends): cash amounts
    const double[::1] payoff_sign,  # in (quotes): 1 for a call, -1 for a put
    const double[::1] strike,  # in (quotes)
    const double[::1] sd,  # in (quotes): volatility * sqrt(maturity)
    double[::1] european,  # out (quotes)
    double[::1] premium,  # out (quotes)
    size_t first_expiry,  # in: the quotes of lower expiry indices are skipped
):
    """Compute each option's `european` price and early-exercise `premium`, whose sum is the American price."""
    cdef Arena arena = Arena(NULL)
    cdef Lattice* lattice = allocate_lattice(&arena, step_counts)
    cdef QuoteBlock quotes
    cdef Py_ssize_t expiry, block, start, row, i
    cdef double vega
    with nogil:
        for expiry in range(<Py_ssize_t>first_expiry, days.shape[0]):
            initialize_lattice(
                lattice, step_counts[expiry], days[expiry], discount[expiry], spot[expiry], forward[expiry], ex_days,
                dividends,
            )
            for block in range((offsets[expiry + 1] - offsets[expiry] + BLOCK_SIZE - 1) // BLOCK_SIZE):
                start = offsets[expiry] + block * BLOCK_SIZE
                for i in range(BLOCK_SIZE):
                    row = min(start + i, offsets[expiry + 1] - 1)
                    quotes.payoff_sign[i], quotes.strike[i], quotes.sd[i] = payoff_sign[row], strike[row], sd[row]
                compute_premiums(lattice, &quotes)
                for row in range(start, min(start + BLOCK_SIZE, offsets[expiry + 1])):
                    european[row] = price_black(lattice, payoff_sign[row], strike[row], sd[row], &vega)
                    premium[row] = quotes.premium[row - start]
    free_arena(&arena)


def solve_american_implied_sds(
    const Py_ssize_t[::1] offsets,  # in: the first ten parameters are those of price_american_options
    const Py_ssize_t[::1] step_counts,
    const double[::1] days,
    const double[::1] discount,
    const double[::1] spot,
    const double[::1] forward,
    const double[::1] ex_days,
    const double[::1] dividends,
    const double[::1] payoff_sign,
    const double[::1] strike,
    const double[::1] price,  # in (quotes): positive American prices
    double[::1] sd,  # in and out (quotes): initial values or NaN on entry, the solutions on return
    double[::1] premium,  # in and out (quotes): estimates or zero on entry, the premiums near the solutions on return
    double tolerance,  # in: of each sd, relative
    size_t first_expiry,  # in: the quotes of lower expiry indices are skipped
):
    """Solve for the `sd` at which each American price equals `price`; NaN if there is no solution."""
    cdef Arena arena = Arena(NULL)
    cdef Lattice* lattice = allocate_lattice(&arena, step_counts)
    cdef QuoteBlock quotes
    cdef double prices[BLOCK_SIZE]
    cdef Py_ssize_t expiry, block, start, row, i
    with nogil:
        for expiry in range(<Py_ssize_t>first_expiry, days.shape[0]):
            initialize_lattice(
                lattice, step_counts[expiry], days[expiry], discount[expiry], spot[expiry], forward[expiry], ex_days,
                dividends,
            )
            for block in range((offsets[expiry + 1] - offsets[expiry] + BLOCK_SIZE - 1) // BLOCK_SIZE):
                start = offsets[expiry] + block * BLOCK_SIZE
                for i in range(BLOCK_SIZE):
                    row = min(start + i, offsets[expiry + 1] - 1)
                    quotes.payoff_sign[i], quotes.strike[i], prices[i] = payoff_sign[row], strike[row], price[row]
                    quotes.sd[i] = sd[row] if sd[row] > 0 else 0.1
                    quotes.premium[i] = premium[row] if sd[row] > 0 and premium[row] < price[row] / 2 else 0
                solve_block(lattice, &quotes, prices, False, PRESOLVE_TOLERANCE)  # so one lattice pass often suffices
                solve_block(lattice, &quotes, prices, True, tolerance)
                for row in range(start, min(start + BLOCK_SIZE, offsets[expiry + 1])):
                    sd[row] = quotes.sd[row - start] if 2 * MIN_SD < quotes.sd[row - start] < MAX_SD / 2 else NAN
                    premium[row] = quotes.premium[row - start]
    free_arena(&arena)


def fit_linearized_carry(
    const double[:, ::1] jacobian,  # in (pairs, parameters), with at least one pair
    const double[::1] prior_sds,  # in (parameters or more)
    const double[::1] step_scales,  # in (parameters or more): the effect of each parameter on a log price
    double tolerance,  # in: iteration stops after a scaled step below this
    double[::1] parameters,  # in and out (parameters)
    double[::1] residuals,  # in and out (pairs): at `parameters`
):
    """Move `parameters` to the minimum of the Cauchy loss, assuming that `residuals` are linear in them."""
    cdef Py_ssize_t row, i, size = parameters.shape[0]
    cdef Arena arena = Arena(NULL)
    cdef double* step = allocate_doubles(&arena, size + max(size * size, residuals.shape[0]))
    cdef double* workspace = step + size
    cdef double residual_scale, step_size
    for _ in range(MAX_ITERATIONS):
        residual_scale, step_size = compute_residual_scale(residuals, workspace), 0
        compute_reweighted_step(jacobian, residuals, parameters, prior_sds, residual_scale, workspace, step)
        for i in range(size):
            parameters[i] += step[i]
            step_size = max(step_size, fabs(step[i]) * step_scales[i])
            for row in range(residuals.shape[0]):
                residuals[row] += jacobian[row, i] * step[i]
        if step_size < tolerance:
            break
    free_arena(&arena)
