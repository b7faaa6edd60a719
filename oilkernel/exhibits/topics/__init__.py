"""One module for each topic's tables and figures, which register themselves in `oilkernel.exhibits.registry`.

Snakemake imports these modules while it plans, so every import that loads a numerical library must be lazy. A module's
imports are also the code fingerprint of its exhibits.
"""

import pkgutil
from importlib import import_module

from oilkernel.exhibits.registry import Exhibit, list_registered_exhibits


def load_exhibits() -> list[Exhibit]:
    """Import every topic and return its exhibits. In the registry, this would put every topic in each fingerprint."""
    for module in pkgutil.iter_modules(__path__, f"{__name__}."):
        import_module(module.name)
    return list_registered_exhibits()
