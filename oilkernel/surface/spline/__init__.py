"""The model-free spline surface."""

lazy from oilkernel.surface.registry import SurfaceModel
lazy from oilkernel.surface.spline.fitting import fit_splines
lazy from oilkernel.surface.spline.model import SplineBatch


def create_model() -> SurfaceModel:
    """Create the model's registry entry."""
    return SurfaceModel(
        name="spline",
        label="Spline",
        noun_phrase="spline",
        description="Each expiry's log density is a cubic spline with its mean at the forward, fitted to that day's "
        "quotes alone by least squares in units of the half-spread, with a penalty on roughness.",
        parameter_labels=frozendict(
            expiries_left_out="Expiries left out", calendar_arbitrage="Calendar arbitrage (spreads)"
        ),
        parameter_note="An expiry is left out of a day's surface if its quotes can't support a density. Calendar "
        "arbitrage is the most by which a fitted price exceeds the next expiry's, over the two half-spreads.",
        is_model_free=True,
        fit=lambda *args: fit_splines(*args),
        build_batch=lambda fits: SplineBatch.from_fits(fits),
    )
