"""How time and memory grow with ten times the rows, on simulated tables.

    python benchmarks/growth.py [--rows 1000] [WORK ...]

A table has 20 visible and 5 hidden columns. Memory is the peak of what Python, NumPy and Numba
allocate. The work `images` needs the extra of that name, and runs only if it is asked for.
"""

import tempfile
import warnings
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
from gains import argument_parser
from measure import extra_bytes, seconds
from scipy.special import expit

import lupi
from lupi.core.data import TrainingData
from lupi.core.subjects import find_subjects
from lupi.images import cache

ROLES = {"target": "y", "hidden": "h*"}


def simulated(n_rows, rng):
    table = pd.DataFrame(rng.normal(size=(n_rows, 25)))
    table.columns = [*(f"x{j}" for j in range(20)), *(f"h{j}" for j in range(5))]
    table["h0"] += table.x0 + table.x1
    return table.assign(y=(table.h0 + rng.normal(size=n_rows) > 0).astype(float))


def subjects(table, rng, folder):
    """Five visits of each, and no column that names them."""
    visits = table.iloc[np.arange(len(table)) // 5].reset_index(drop=True)
    X = visits.filter(like="x") + 0.1 * rng.normal(size=(len(table), 20))
    search = partial(find_subjects, TrainingData.of(X, visits.y))
    assert search() is not None
    return search


def chosen(table, rng, folder):
    """About 15% of the rows have a label, by their first hidden column."""
    table["y"] = table.y.where(rng.random(len(table)) < expit(0.5 * table.h0 - 2))
    fit = partial(lupi.TableModel().fit, table, **ROLES)
    assert fit().labelling_ == "chosen"
    return fit


def censored(table, rng, folder):
    event, lost = rng.exponential(np.exp(-table.h0 / 2)), rng.exponential(2, len(table))
    table = table.assign(y=event < lost, years=np.minimum(event, lost))
    return partial(lupi.TableModel().fit, table, **ROLES, duration="years", horizon=1)


def select(table, rng, folder):
    """20 rows, after 100 labels."""
    return partial(lupi.select, table.assign(y=table.y[:100]), **ROLES)


def validation(table, rng, folder):
    return partial(lupi.evaluate, lupi.TableModel().fit(table, **ROLES), table)


def images(table, rng, folder):
    """A file for each row, embedded by ResNet-18, and 100 labels."""
    from PIL import Image

    paths = [str(folder / f"{row}.png") for row in range(len(table))]
    for path, level in zip(paths, expit(table.x0), strict=True):
        Image.fromarray((255 * level * rng.random((64, 64, 3))).astype(np.uint8)).save(path)
    table = table.filter(like="h").assign(photo=paths, y=table.y[:100])

    def fit():
        cache._memory.clear()
        lupi.TableModel().fit(table, **ROLES, backbone="timm/resnet18.a1_in1k")

    return fit


def measured(work, n_rows):
    rng = np.random.default_rng(0)
    with tempfile.TemporaryDirectory() as folder:
        call = work(simulated(n_rows, rng), rng, Path(folder))
        return np.array([*seconds(call, repeats=1), extra_bytes(call) / 2**20])


if __name__ == "__main__":
    works = {w.__name__: w for w in (subjects, chosen, censored, select, validation, images)}
    parser = argument_parser(__doc__)
    parser.add_argument("works", nargs="*", default=list(works)[:-1])
    parser.add_argument("--rows", type=int, default=1000)
    given = parser.parse_args()
    warnings.simplefilter("ignore")
    print("| Work | Seconds | Ten times the rows | MiB | Ten times the rows |")
    for name in given.works:
        small, large = (measured(works[name], n * given.rows) for n in (1, 10))
        cells = (f"{a:.2f} | {b / a:.1f} times" for a, b in zip(small, large, strict=True))
        print(f"| {name} | {' | '.join(cells)} |", flush=True)
