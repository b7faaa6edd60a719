"""The compressed form in which the page holds numerical arrays. assets/data.js decodes it."""

import base64
import zlib
from typing import TypedDict

import numpy as np
from numpy.typing import ArrayLike

MISSING_CODE = -(2**30)


class EncodedArray(TypedDict):
    """A flattened array, as integer multiples of `step`."""

    step: float
    order: int
    encoded: str


def encode_array(values: ArrayLike, step: float, order: int = 1) -> EncodedArray:
    """Round `values` to multiples of `step`, and compress their differences of the given `order`.

    A value that is not finite, or is over 2**30 steps from zero, is decoded as NaN.
    """
    multiples = np.rint(np.asarray(values, dtype=np.float64).ravel() / step)
    codes = np.where(np.abs(multiples) < -MISSING_CODE, multiples, MISSING_CODE).astype("<i4")
    for _ in range(order):
        codes = np.diff(codes, prepend=np.int32(0))  # an overflow wraps around, as it does in the decoder
    zigzag = (codes << 1) ^ (codes >> 31)  # small differences of either sign then have zero high bytes
    compressor = zlib.compressobj(strategy=zlib.Z_RLE)
    compressed = compressor.compress(zigzag.view(np.uint8).reshape(-1, 4).T.tobytes()) + compressor.flush()
    return {"step": step, "order": order, "encoded": base64.b64encode(compressed).decode()}
