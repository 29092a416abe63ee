"""The bias and the AUC of a risk by a horizon when most rows were followed only briefly, and speed.

    python benchmarks/censored.py FOLDER [--repeats 30] [--by-risk] [--methods auto lir]
    python benchmarks/censored.py

Each folder in FOLDER has a table and an about.json that names its `file`, `duration`, `event`,
`horizon` and `hidden` columns. Two thirds of the rows train, 1,000 at most. Of those, 100 keep
their follow-up, and the rest are censored at a uniform time before 0.15 of the horizon. With
--by-risk, the odds of being among the 100 fall by e with each SD of a Cox score of visible columns.

`bias` is the mean risk in the whole cohort less its Kaplan-Meier risk, in points. `AUC` is the
points of time-dependent AUC on the test rows over scikit-survival's Cox model of the standardized
visible columns, with the ridge penalty 10. `plain` has no hidden columns, and `unlabelled` takes
the censored rows as having no label. Without FOLDER, it times simulated tables.
"""

import json
import warnings
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
from gains import argument_parser, show
from measure import seconds
from sksurv.linear_model import CoxPHSurvivalAnalysis
from sksurv.metrics import cumulative_dynamic_auc
from sksurv.nonparametric import kaplan_meier_estimator
from sksurv.util import Surv

import lupi
from lupi.solvers.survival import Cox
from lupi.tables.roles import Roles
from lupi.tables.training import read_training_table


def draw(table, about, seed, methods, by_risk):
    duration, event, horizon, hidden = (
        about[name] for name in ("duration", "event", "horizon", "hidden")
    )
    rng, survival = np.random.default_rng(seed), partial(Surv.from_dataframe, event, duration)
    X = pd.get_dummies(table.drop(columns=[duration, event, *hidden])).astype(float)
    X = ((X - X.mean()) / X.std()).fillna(0).to_numpy()
    own, test = np.split(rng.permutation(len(table)), [min(2 * len(table) // 3, 1000)])
    train, turn = table.iloc[own].copy(), rng.gumbel(size=len(own))
    if by_risk:
        score = CoxPHSurvivalAnalysis(10).fit(X[own], survival(train)).predict(X[own])
        turn -= score / score.std()
    left = rng.uniform(0, 0.15 * horizon, len(own))
    left[np.argsort(turn)[-100:]] = np.inf
    train[event] *= train[duration] <= left
    train[duration] = np.minimum(train[duration], left)

    times, surviving = kaplan_meier_estimator(table[event] == 1, table[duration])
    outcomes = survival(table.iloc[test])

    def auc(risk):
        return 100 * cumulative_dynamic_auc(outcomes, outcomes, risk[test], [horizon])[0][0]

    to_beat = auc(CoxPHSurvivalAnalysis(10).fit(X[own], survival(train)).predict(X))
    roles = {"target": event, "duration": duration, "horizon": horizon, "group": False}
    fits = {name: partial(lupi.TableModel(name).fit, train, hidden=hidden) for name in methods}
    if methods == ["auto"]:
        fits["plain"] = partial(lupi.TableModel().fit, train, ignore=hidden)
        happened = (train[event] == 1) & (train[duration] <= horizon)
        naive = train.assign(**{event: happened.where(happened | (train[duration] >= horizon))})
        fits["unlabelled"] = lambda **_: lupi.TableModel(params={"labels": "late"}).fit(
            naive, target=event, hidden=hidden, ignore=duration, group=False
        )
    found = {}
    for name, fit in fits.items():
        risk = fit(**roles).predict_proba(table)[:, 1]
        found[f"bias, {name}"] = 100 * (risk.mean() - 1 + surviving[times <= horizon][-1])
        found[f"AUC, {name}"] = auc(risk) - to_beat
    return found


def cohort(folder, repeats, *design):
    about = json.loads((folder / "about.json").read_text())
    table = pd.read_csv(folder / about["file"])
    return pd.DataFrame([draw(table, about, seed, *design) for seed in range(repeats)]).mean()


def timed(n_rows):
    """20 visible columns and 5 hidden ones. The visits are five rows a patient of those 5."""
    rng = np.random.default_rng(0)
    X = rng.normal(size=(n_rows, 25))
    death, left = rng.exponential(np.exp(-X[:, 0] - X[:, -1])), rng.uniform(0, 2, n_rows)
    duration, event = np.minimum(death, left), death <= left
    names = [f"{'xh'[j >= 20]}{j}" for j in range(25)]
    table = pd.DataFrame(X, columns=names).assign(t=duration, y=event)
    complete = table.drop(columns="t").assign(y=death <= 1)
    fit = partial(lupi.TableModel().fit, target="y", hidden="h*")
    model = lupi.TableModel().fit(table, target="y", hidden="h*", duration="t", horizon=1)
    new = table.assign(**{name: table[name] + rng.normal(0, 0.1, n_rows) for name in names})
    visits = pd.DataFrame(rng.normal(size=(5 * n_rows, 5)), columns=list("abcde"))
    visits = visits.assign(id=rng.integers(n_rows, size=len(visits)), day=rng.random(len(visits)))
    with_visits = Roles("y", hidden_file=visits, key="id", time="day")
    calls = {
        "Cox": partial(Cox.fit, X, duration, event, np.ones(n_rows), np.full(25, 10.0)),
        "scikit-survival's": partial(
            CoxPHSurvivalAnalysis(10).fit, X, Surv.from_arrays(event, duration)
        ),
        "fit": partial(fit, table, duration="t", horizon=1),
        "fit, uncensored": partial(fit, complete),
        "evaluate": partial(lupi.evaluate, model, new),
        "read with visits": partial(
            read_training_table, complete.assign(id=range(n_rows)), with_visits
        ),
    }
    if n_rows > 1000:
        del calls["scikit-survival's"]
    return dict(zip(calls, seconds(*calls.values(), repeats=1), strict=True))


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    parser = argument_parser(__doc__)
    parser.add_argument("folder", type=Path, nargs="?")
    parser.add_argument("--repeats", type=int, default=30)
    parser.add_argument("--by-risk", action="store_true")
    parser.add_argument("--methods", nargs="+", default=["auto"])
    given = parser.parse_args()
    if given.folder is None:
        print(pd.DataFrame({n: timed(n) for n in (1000, 10_000)}).T.round(3).to_string())
    else:
        folders = sorted(about.parent for about in given.folder.glob("*/about.json"))
        design = given.repeats, given.methods, given.by_risk
        show({folder.name: cohort(folder, *design) for folder in folders})
