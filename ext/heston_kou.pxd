# The Heston-Kou cumulant function K(s) = log E[exp(s x)], x = log(S_T / F), and its gradient.
#
# With m = s(s - 1), b = kappa - rho sigma s and D = sqrt(b^2 - sigma^2 m):
#     w = (1 - exp(-D T)) / 2D       beta = m / (b + D)       y = sigma^2 beta w       n = (y - log(1 + y)) / y^2
#     K = v0 m w / (1 + y) + kappa theta beta (T - 2 w (1 - y n)) + jumps
# This form never divides by sigma and never crosses the logarithm's branch cut.

from libc.math cimport INFINITY, atan2, expm1, log, sqrt

from elementary cimport (
    BLOCK_SIZE, ComplexBlock, abs_squared, add_real, block_exp, block_log, complex_sqrt, load_complex, make_complex,
    mul_real, reciprocal, select_complex, store_complex,
)

cdef enum:  # indices of the fields of Model
    V0, KAPPA, THETA, SIGMA, RHO, JUMP_RATE, P_UP, MEAN_UP, MEAN_DOWN, PARAMETER_COUNT

cdef struct Model:
    double v0, kappa, theta, sigma, rho, jump_rate, p_up, mean_up, mean_down

cdef struct CumulantTerms:  # at a block of points s; a single struct lets the compiler rule out pointer aliasing
    ComplexBlock s
    ComplexBlock m, b, root, inv_root, beta, up, down, annual_jump_term  # independent of maturity
    ComplexBlock exponent, decay, w, y, q, log_q, n, inv_q, v0_loading, drift_loading
    ComplexBlock cumulant
    ComplexBlock gradient[PARAMETER_COUNT]  # dK / d(parameter); per year of maturity for the jump parameters
    double min_root_squared  # the minimum of |D|^2 over the block


cdef inline void compute_shared_terms(const Model* source, CumulantTerms* t) noexcept nogil:
    """Compute the terms that are independent of maturity, from `t.s`."""
    cdef Model model = source[0]
    cdef double up_weight = model.jump_rate * model.p_up * model.mean_up * model.mean_up / (1 - model.mean_up)
    cdef double down_weight = model.jump_rate * (1 - model.p_up) * model.mean_down**2 / (1 + model.mean_down)
    cdef double min_root_squared = INFINITY
    cdef double complex s, m, b, root, up, down
    cdef int i
    for i in range(BLOCK_SIZE):
        s = load_complex(&t.s, i)
        m = s * add_real(-1, s)
        b = add_real(model.kappa, mul_real(-model.rho * model.sigma, s))
        root = complex_sqrt(b * b - mul_real(model.sigma * model.sigma, m))
        up = reciprocal(add_real(1, mul_real(-model.mean_up, s)))
        down = reciprocal(add_real(1, mul_real(model.mean_down, s)))
        store_complex(&t.m, i, m)
        store_complex(&t.b, i, b)
        store_complex(&t.root, i, root)
        store_complex(&t.inv_root, i, reciprocal(root))
        store_complex(&t.beta, i, m * reciprocal(b + root))
        store_complex(&t.up, i, up)
        store_complex(&t.down, i, down)
        store_complex(&t.annual_jump_term, i, m * (mul_real(up_weight, up) + mul_real(down_weight, down)))
    for i in range(BLOCK_SIZE):
        min_root_squared = min(min_root_squared, abs_squared(load_complex(&t.root, i)))
    t.min_root_squared = min_root_squared


cdef inline void compute_maturity_terms(const Model* source, double T, CumulantTerms* t) noexcept nogil:
    """Compute the terms that depend on `T`, including `t.cumulant`. Requires compute_shared_terms."""
    cdef Model model = source[0]
    cdef double complex z, w, y, n, series, inv_y
    cdef double linear, constant
    cdef int i, power

    for i in range(BLOCK_SIZE):
        store_complex(&t.exponent, i, mul_real(-T, load_complex(&t.root, i)))
    block_exp(&t.exponent, &t.decay)

    for i in range(BLOCK_SIZE):
        store_complex(&t.w, i, mul_real(-0.5, add_real(-1, load_complex(&t.decay, i))) * load_complex(&t.inv_root, i))
    if t.min_root_squared * T * T < 1e-6:  # 1 - exp(-D T) cancels
        for i in range(BLOCK_SIZE):
            z = load_complex(&t.exponent, i)
            series = mul_real(0.5 * T, add_real(1, z * add_real(0.5, z * add_real(1.0 / 6, mul_real(1.0 / 24, z)))))
            store_complex(&t.w, i, select_complex(abs_squared(z) < 1e-6, series, load_complex(&t.w, i)))
    for i in range(BLOCK_SIZE):
        y = mul_real(model.sigma * model.sigma, load_complex(&t.beta, i) * load_complex(&t.w, i))
        store_complex(&t.y, i, y)
        store_complex(&t.q, i, add_real(1, y))
    block_log(&t.q, &t.log_q)

    for i in range(BLOCK_SIZE):
        w, y = load_complex(&t.w, i), load_complex(&t.y, i)
        # Horner's rule for 1/2 - y/3 + ... + y^6/8, on constant + linear y. It uses y^2 = 2 Re(y) y - |y|^2.
        linear, constant = 1.0 / 8, -1.0 / 7
        for power in range(5):
            linear, constant = (
                constant + 2 * y.real * linear, (-1.0 if power % 2 else 1.0) / (6 - power) - abs_squared(y) * linear
            )
        series = add_real(constant, mul_real(linear, y))
        inv_y = reciprocal(y)
        n = select_complex(abs_squared(y) < 1e-4, series, (y - load_complex(&t.log_q, i)) * inv_y * inv_y)
        store_complex(&t.n, i, n)
        store_complex(&t.inv_q, i, reciprocal(load_complex(&t.q, i)))
        store_complex(&t.v0_loading, i, load_complex(&t.m, i) * w * load_complex(&t.inv_q, i))
        store_complex(&t.drift_loading, i, load_complex(&t.beta, i) * add_real(T, mul_real(2, w) * add_real(-1, y * n)))
        store_complex(
            &t.cumulant, i,
            mul_real(model.v0, load_complex(&t.v0_loading, i))
            + mul_real(model.kappa * model.theta, load_complex(&t.drift_loading, i))
            + mul_real(T, load_complex(&t.annual_jump_term, i)),
        )


cdef inline void compute_cumulant(
    const Model* model, double T, const ComplexBlock* points, ComplexBlock* out
) noexcept nogil:
    """Evaluate K at each of the complex `points`."""
    cdef CumulantTerms terms
    terms.s = points[0]
    compute_shared_terms(model, &terms)
    compute_maturity_terms(model, T, &terms)
    out[0] = terms.cumulant


cdef inline void compute_jump_gradient(const Model* source, CumulantTerms* t) noexcept nogil:
    """Compute the jump parameters' entries of `t.gradient`. Requires compute_shared_terms."""
    cdef Model model = source[0]
    cdef double up_at_one = 1 / (1 - model.mean_up), down_at_one = 1 / (1 + model.mean_down), rate = model.jump_rate
    cdef double complex up, down
    cdef int i
    for i in range(BLOCK_SIZE):
        up = mul_real(model.mean_up * up_at_one, load_complex(&t.m, i) * load_complex(&t.up, i))
        down = mul_real(model.mean_down * down_at_one, load_complex(&t.m, i) * load_complex(&t.down, i))
        store_complex(
            &t.gradient[JUMP_RATE], i,
            mul_real(model.p_up * model.mean_up, up) + mul_real((1 - model.p_up) * model.mean_down, down),
        )
        store_complex(&t.gradient[P_UP], i, mul_real(rate * model.mean_up, up) - mul_real(rate * model.mean_down, down))
        store_complex(
            &t.gradient[MEAN_UP], i, mul_real(rate * model.p_up, up * add_real(up_at_one, load_complex(&t.up, i)))
        )
        store_complex(
            &t.gradient[MEAN_DOWN], i,
            mul_real(rate * (1 - model.p_up), down * add_real(down_at_one, load_complex(&t.down, i))),
        )


cdef inline void compute_diffusion_gradient(const Model* source, double T, CumulantTerms* t) noexcept nogil:
    """Compute the diffusion parameters' entries of `t.gradient`. Requires compute_maturity_terms.

    Here a = sigma^2, r = beta w, and `d_x` is the derivative of K with respect to x.
    """
    cdef Model model = source[0]
    cdef double a = model.sigma * model.sigma, kappa_theta = model.kappa * model.theta
    cdef double complex m, w, beta, inv_root, inv_q, loading, r, d_r, d_w, d_beta, d_b, d_a
    cdef int i
    for i in range(BLOCK_SIZE):
        m, w, beta = load_complex(&t.m, i), load_complex(&t.w, i), load_complex(&t.beta, i)
        inv_root = load_complex(&t.inv_root, i)
        inv_q = load_complex(&t.inv_q, i)
        loading = load_complex(&t.v0_loading, i)
        r = beta * w
        d_r = add_real(-2 * kappa_theta, mul_real(-model.v0 * a, loading)) * inv_q
        # d_w and d_beta include the factor common to the derivatives of w (or beta) with respect to b and a.
        d_w = mul_real(model.v0, m * inv_q) + d_r * beta
        d_w = d_w * (mul_real(0.5 * T, load_complex(&t.decay, i)) - w) * (inv_root * inv_root)
        d_beta = add_real(kappa_theta * T, d_r * w) * (beta * inv_root)
        d_b = d_w * load_complex(&t.b, i) - d_beta
        d_a = mul_real(0.5, d_beta * beta - d_w * m) - r * (
            mul_real(model.v0, loading * inv_q) + mul_real(2 * kappa_theta, r * (load_complex(&t.n, i) - inv_q))
        )
        store_complex(&t.gradient[V0], i, loading)
        store_complex(&t.gradient[KAPPA], i, mul_real(model.theta, load_complex(&t.drift_loading, i)) + d_b)
        store_complex(&t.gradient[THETA], i, mul_real(model.kappa, load_complex(&t.drift_loading, i)))
        d_b = load_complex(&t.s, i) * d_b
        store_complex(&t.gradient[SIGMA], i, mul_real(2 * model.sigma, d_a) - mul_real(model.rho, d_b))
        store_complex(&t.gradient[RHO], i, mul_real(-model.sigma, d_b))


cdef inline double compute_diffusive_sd(const Model* model, double T) noexcept nogil:
    return sqrt(model.theta * T - (model.v0 - model.theta) * expm1(-model.kappa * T) / model.kappa)


cdef inline double compute_explosion_time(const Model* model, double s) noexcept nogil:
    """Return the maturity at which the diffusion's moment of real order `s`, outside [0, 1], becomes infinite."""
    cdef double b = model.kappa - model.rho * model.sigma * s
    cdef double discriminant = b * b - model.sigma * model.sigma * s * (s - 1)
    if discriminant < 0:
        return 2 * atan2(sqrt(-discriminant), -b) / sqrt(-discriminant)
    if b >= 0:
        return INFINITY
    return log((b - sqrt(discriminant)) / (b + sqrt(discriminant))) / sqrt(discriminant)


cdef inline double find_critical_order(const Model* model, double T, double sign) noexcept nogil:
    """Return a finite-moment order close to the critical one: above 1 if `sign` is +1, below 0 if it is -1."""
    cdef double mean_jump = model.mean_up if sign > 0 else model.mean_down
    cdef double lower = 0.5, upper = 1 + 1000 / compute_diffusive_sd(model, T), middle  # distances from 1/2
    cdef int _
    if mean_jump > 0:
        upper = min(upper, 1 / mean_jump - 0.5 * sign)
    if compute_explosion_time(model, 0.5 + sign * upper) > T:
        return 0.5 + sign * upper
    for _ in range(12):
        middle = sqrt(lower * upper)
        if compute_explosion_time(model, 0.5 + sign * middle) > T:
            lower = middle
        else:
            upper = middle
    return 0.5 + sign * lower
