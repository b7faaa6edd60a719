"""The Heston-Kou surface model."""

lazy from oilkernel.surface.heston_kou.fitting import fit_heston_kou
lazy from oilkernel.surface.heston_kou.model import HestonKouBatch
lazy from oilkernel.surface.registry import SurfaceModel

_PARAMETER_LABELS = frozendict(
    v0=r"Current variance \(v_0\)",
    kappa=r"Speed of reversion \(\kappa\)",
    theta=r"Long-run variance \(\theta\)",
    sigma=r"Volatility of variance \(\sigma\)",
    rho=r"Correlation \(\rho\)",
    jump_rate="Jumps a year",
    p_up="Share of jumps upward",
    mean_up="Mean upward jump",
    mean_down="Mean downward jump",
)
HESTON_KOU_PARAMETERS = list(_PARAMETER_LABELS)
"""The parameter names, in the order that the compiled kernels require."""


def create_model() -> SurfaceModel:
    """Create the model's registry entry."""
    return SurfaceModel(
        name="heston_kou",
        label="Heston-Kou",
        noun_phrase="Heston–Kou model",
        description="The price follows Heston's stochastic volatility model with Kou's double-exponential jumps, whose "
        "nine parameters are fitted to each day's quotes by least squares in units of the half-spread.",
        parameter_labels=_PARAMETER_LABELS,
        parameter_note="Variances are annual and jumps are in the log price. One day's quotes don't identify all nine "
        "parameters, so they mean less than the densities that they give.",
        fit=lambda *args: fit_heston_kou(*args),
        build_batch=lambda fits: HestonKouBatch.from_fits(fits),
    )
