"""Predicted labels as one short cell of results.csv, and how far two such cells agree."""

import math

import numpy as np

from sdopt._base.arrays import Indices

_MOST_KEPT = 2048


def pack(labels: Indices) -> str:
    """COUNT, "x", and a bit for each label in hexadecimal. Of very many, an even sample is kept."""
    kept = labels[np.linspace(0, len(labels) - 1, min(len(labels), _MOST_KEPT)).round().astype(int)]
    return f"{len(kept)}x{np.packbits(kept > 0).tobytes().hex()}"


def is_whole(packed: str) -> bool:
    """Whether the cell has all the bits that it announces."""
    count, _, bits = packed.partition("x")
    return count.isdigit() and len(bits) == 2 * math.ceil(int(count) / 8)


def agreement(packed: str, reference: str, *, up_to_sign: bool) -> float:
    """The share of equal labels. The names of two clusters mean nothing, hence `up_to_sign`."""
    count, _, bits = packed.partition("x")
    differing = (int(bits, 16) ^ int(reference.partition("x")[2], 16)).bit_count() / int(count)
    return max(differing, 1 - differing) if up_to_sign else 1 - differing
