"""The CPU time of the default `compare` on 300 rows of 20 columns, over that of auto alone.

python benchmarks/compare_speed.py
"""

from dataclasses import replace
from functools import partial

import numpy as np
from measure import seconds
from verdict import NUMBERS, USUAL, simulate

from lupi import compare

ROWS, FOLDS = 300, 5

if __name__ == "__main__":
    for name, case in ("classes", USUAL), ("numbers", NUMBERS):
        case = replace(case, labelled=ROWS, unlabelled=0)
        X, y, H, _ = (part[:ROWS] for part in simulate(case, np.random.default_rng(0)))
        default = partial(compare, X, y, hidden=H, cv=FOLDS, progress=False)
        alone, three = seconds(partial(default, methods="auto"), default, repeats=3)
        print(f"{name}: auto alone {alone:.2f} s, the default {three:.2f} s: {three / alone:.2f}")
