"""The errors, in percent, in the two tables of Valizadegan and Jin's slides (NIPS 2006)."""

from math import nan

import pandas as pd
from protocol import SLIDES

PUBLISHED = pd.DataFrame(
    {
        "NC": [2, 7, 1.25, 25, 35, 45, 34, 48, 25, 36.5],
        "MMC": [0, 6.25, 2.5, nan, nan, nan, nan, nan, nan, nan],
        "GMMC": [0, 0, 1.25, 9.6, 5.6, 2.2, 0.5, 16, 23.5, 36.1],
        "learning, as printed": [0, 0, 3.75, 11.9, 5.6, 3, 5.6, 12, 27.3, 37],
        "self-tuning, best k": [0, 1, 5, 11, 5, 0, 1.5, 9, 26.5, 37.5],
        "self-tuning, worst k": [50, 45, 7.5, 40, 50, 47, 50, 48, 48, 41.5],
    },
    index=SLIDES,
)
