"""The extension modules compiled from ext/. Importing one loads its build for the CPU's widest SIMD instruction set.

The environment variable OILKERNEL_SIMD (avx512, avx2 or baseline) selects another build.
"""

import os
from pathlib import Path

from oilkernel._ext.cpu import get_instruction_sets

_DIRECTORY = Path(__file__).parent
_SUPPORTED_SETS = get_instruction_sets()
_COMPILED_SETS = [name for name in _SUPPORTED_SETS if any((_DIRECTORY / name).glob("*.so"))]

INSTRUCTION_SET = os.environ.get("OILKERNEL_SIMD") or (_COMPILED_SETS or _SUPPORTED_SETS)[0]
if INSTRUCTION_SET not in _SUPPORTED_SETS:
    raise ImportError(f"OILKERNEL_SIMD is {INSTRUCTION_SET!r}; this CPU supports {', '.join(_SUPPORTED_SETS)}")
if INSTRUCTION_SET not in _COMPILED_SETS:
    raise ImportError(
        f"the extension modules are not compiled for {INSTRUCTION_SET}: run `make install` to compile every build"
    )

__path__.append(str(_DIRECTORY / INSTRUCTION_SET))
