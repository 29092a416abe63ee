"""The plots of the protocols, each drawn from the table that is written beside it."""

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure


def accuracy_by_share(shares: pd.DataFrame) -> Figure:
    """A panel for shares of rows, of columns, or each, with a line for each method."""
    panels = shares.groupby("share_of", sort=False)
    figure, row = _panels(panels.ngroups, width=5.5, height=4)
    for axes, (of, panel) in zip(row, panels, strict=True):
        for name, line in panel.groupby("method", sort=False):
            # The error of the gain: most of the accuracy's own error is common to all the points.
            errors = line["gain_se"].fillna(0)
            axes.errorbar(line["share"], line["accuracy"], errors, fmt="o-", capsize=3, label=name)
        axes.axhline(panel["accuracy"].iloc[0], color="grey", linestyle="--", label="RLS")
        what = "Training rows with hidden information" if of == "rows" else "Hidden columns kept"
        axes.set_xlabel(f"{what} (%)")
    row[0].set_ylabel("Mean per-class accuracy (%)")
    row[0].legend(frameon=False)
    figure.suptitle("Bars: one standard error of the gain over RLS", fontsize="medium")
    return figure


def gain_by_pair(pairs: pd.DataFrame) -> Figure:
    """A panel for each method, with its gain over SVM on each pair, and the published gain."""
    svm = pairs[pairs["method"] == "SVM"]
    panels = pairs[pairs["method"] != "SVM"].groupby("method", sort=False)
    figure, row = _panels(
        panels.ngroups, width=3.8, height=min(1.8 + 0.2 * len(svm), 60), sharex=True
    )
    places = np.arange(len(svm))
    for axes, (name, panel) in zip(row, panels, strict=True):
        axes.barh(places, panel["gain"], 0.7, xerr=panel["gain_se"].fillna(0), label="lupi")
        if "published" in pairs:
            gains = panel["published"].to_numpy() - svm["published"].to_numpy()
            axes.plot(gains, places, "D", color="C1", markersize=4, label="published")
        axes.axvline(0, color="grey", linewidth=0.8)
        axes.set_title(name)
        axes.use_sticky_edges = False
    labels = svm["first"].astype(str) + " / " + svm["second"].astype(str)
    row[0].set_yticks(places, labels, fontsize="small", parse_math=False)
    row[0].set_ylim(len(svm), -1)
    if "published" in pairs:
        figure.legend(*row[0].get_legend_handles_labels(), loc="outside upper right", ncols=2)
    figure.supxlabel(
        "Gain over SVM in points of average precision, with one standard error", fontsize="medium"
    )
    return figure


def score_by_method(summary: pd.DataFrame, score: str) -> Figure:
    """A panel for each model and setting, with the score of the method and of each baseline."""
    panels = summary.groupby(["hidden_at_test", "model"], sort=False)
    figure, row = _panels(panels.ngroups, width=3, height=3.6)
    for axes, ((at_test, model), panel) in zip(row, panels, strict=True):
        errors = panel["sd"].fillna(0)
        axes.errorbar(panel["method"], panel[score], errors, fmt="o", capsize=3, label="lupi")
        if "published" in summary:
            axes.plot(panel["method"], panel["published"], "D", color="C1", label="published")
        axes.set_title(f"{model}, hidden at test: {at_test}", fontsize="medium")
        axes.margins(x=0.15)
    row[0].set_ylabel(f"{score} (%), with one standard deviation")
    if "published" in summary:
        row[0].legend(frameon=False)
    return figure


def _panels(
    count: int, width: float, height: float, sharex: bool = False
) -> tuple[Figure, list[Axes]]:
    """Not through pyplot, which would pick a back end and keep every figure alive."""
    figure = Figure(figsize=(count * width, height), layout="constrained")
    row = list(figure.subplots(1, count, sharex=sharex, sharey=True, squeeze=False)[0])
    for axes in row:
        axes.spines[["top", "right"]].set_visible(False)
    return figure, row
