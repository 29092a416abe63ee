"""What a model file holds, as plain values and as text."""

import json
import os
import textwrap
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from lupi import registry
from lupi.assessment.coefficients import linear_coefficients
from lupi.messages import counted, listed, quoted
from lupi.persistence.archive import read_header
from lupi.persistence.contents import training_rows
from lupi.predictors.conformal import Conformal
from lupi.predictors.cutoff import Cutoff
from lupi.predictors.links import Link
from lupi.report.text import aligned, printable
from lupi.workflow.cutoff import RULES
from lupi.workflow.model_files import load
from lupi.workflow.results import Printed, json_value
from lupi.workflow.table_model import TableModel

_LABELS = {
    "random": "taken to be missing at random",
    "chosen": "chosen by the rows' columns; the model is corrected to hold for all the rows",
    "late": "late: the unlabelled rows are the latest",
}
_LABEL_WIDTH = 12
_MOST_COLUMNS, _MOST_OUTPUTS = 60, 6
_HORIZON = (
    "{horizon:g} in {duration!r}. The probability of {event!r} is the risk of the event by then. "
    "Rows censored earlier: {censored:,}"
)


@dataclass(frozen=True, repr=False)
class Description(Printed):
    """The result of `describe`."""

    _facts: dict[str, Any]

    def to_dict(self) -> dict[str, Any]:
        """Everything as plain values that strict JSON can hold."""
        return self._facts

    def to_text(self, *, in_full: bool = True) -> str:
        """`in_full` adds the columns, and any coefficients."""
        return _as_text(self._facts, in_full)


def describe(path: str | os.PathLike[str]) -> Description:
    """What a model file holds, as ``lupi inspect`` shows it.

    Parameters
    ----------
    path : str or path

    Returns
    -------
    Description
        The method, what it was trained on, the columns that it needs, any coefficients, and the
        number of "training_rows" that the file holds.
    """
    return Description(read_header(path) | model_facts(load(path)))


def model_facts(model: Any) -> dict[str, Any]:
    estimator = model.estimator_ if isinstance(model, TableModel) else model
    facts = {
        "method": registry.method_name(estimator),
        "task": model.predictor_.link.task,
        "parameters": estimator.get_params(deep=False),
        "classes": np.asarray(getattr(estimator, "classes_", [])).tolist(),
        "summary": estimator.summary().reset_index().to_dict("records")
        if hasattr(estimator, "summary")
        else None,
        "coefficients": linear_coefficients(model.predictor_),
        "training_rows": training_rows(model.predictor_),
    }
    if isinstance(model, TableModel):
        facts |= {
            "target": model.target_,
            "threshold": model.threshold_,
            "follow_up": model.follow_up_,
            "class_counts": model.class_counts_,
            "rows": model.n_rows_,
            "rows_with_hidden": model.n_hidden_rows_,
            "labels": model.labelling_,
            "tuned": model.best_params_,
            "fixed": model.params or {},
            "columns": model.columns_,
            "hidden_columns": model.hidden_columns_,
            "left_out": model.left_out_,
            "missing": model.missing_,
            "target_summary": model.target_summary_,
            "held_out_error": _held_out_error(model.predictor_.link),
            "cutoff": _cutoff(model),
        }
    return json.loads(json.dumps(facts, default=json_value), parse_constant=str)


def _held_out_error(link: Link) -> dict[str, float] | None:
    if not isinstance(link, Conformal) or not len(link.residuals):
        return None
    margin = link.margin(0.9)
    return {"mean": link.mean_error} | ({"margin_90": margin} if np.isfinite(margin) else {})


def _cutoff(model: TableModel) -> dict[str, Any] | None:
    link, counts = model.predictor_.link, model.held_out_
    if not isinstance(link, Cutoff) or counts is None:
        return None
    rule = next((name for name in RULES if getattr(model, name) is not None), "cutoff")
    positives, others = (
        counts["found"] + counts["missed"],
        counts["cleared"] + counts["false_alarms"],
    )
    return counts | {
        "value": link.cutoff,
        "positive": model.classes_[link.positive],
        "rule": rule,
        "wanted": getattr(model, rule),
        "sensitivity": counts["found"] / positives if positives else None,
        "specificity": counts["cleared"] / others if others else None,
    }


def _as_text(facts: dict[str, Any], in_full: bool) -> str:
    fields = {
        "File": f"{facts['file']} ({facts['bytes']:,} bytes, lupi {facts['lupi_version']})",
        "Method": facts["method"],
    }
    if "target" in facts:
        fields |= table_fields(facts)
    else:
        fields |= {
            "Parameters": _settings(facts["parameters"]),
            "Classes": listed(facts["classes"], 30),
        }
    if count := facts["training_rows"]:
        fields["Holds"] = f"{counted(count, 'training row')}, which anyone with the file can read"
    parts = ["\n".join(_field(label, text) for label, text in fields.items() if text)]
    if in_full and facts["summary"]:
        students = pd.DataFrame(facts["summary"]).to_string(
            index=False, float_format="{:.3f}".format
        )
        parts.append("The model averages these:\n" + textwrap.indent(students, "  "))
    if in_full and "target" in facts:
        parts.append(_column_list("Columns that prediction needs", facts["columns"]))
        parts.append(_column_list("Hidden columns", facts["hidden_columns"]))
    if in_full and facts["coefficients"]:
        parts.append(_coefficient_list(facts["coefficients"]))
    return "\n\n".join(filter(None, parts))


def table_fields(facts: dict[str, Any]) -> dict[str, str]:
    classes = zip(facts["classes"], facts["class_counts"], strict=True)
    numbers, error = facts["target_summary"], facts["held_out_error"] or {}
    unlabelled = facts["rows"] - int(numbers["count"] if numbers else sum(facts["class_counts"]))
    follow_up = facts["follow_up"] or {}
    unlabelled -= follow_up.get("censored", 0)
    about = ", a number from {min:.6g} to {max:.6g} with mean {mean:.4g}"
    hidden = f"{listed(facts['hidden_columns'])}, in {counted(facts['rows_with_hidden'], 'row')}"
    return {
        "Tuned": _settings(facts["tuned"]),
        "Fixed": _settings(facts["fixed"]),
        "Target": facts["target"] + (about.format(**numbers) if numbers else ""),
        "Horizon": _HORIZON.format(**follow_up) if follow_up else "",
        "Error": (f"{error['mean']:.4g} on average on held-out rows" if error else "")
        + (
            f"; a typical 90% interval is ±{error['margin_90']:.4g}" if "margin_90" in error else ""
        ),
        "Classes": ", ".join(f"{label} ({counted(count, 'row')})" for label, count in classes),
        "Cutoff": _cutoff_text(facts["cutoff"]) if facts["cutoff"] else "",
        "Rows": f"{facts['rows']:,}"
        + (f", of which {unlabelled:,} unlabelled" if unlabelled else ""),
        "Labels": _LABELS[facts["labels"]] if unlabelled else "",
        "Visible": f"{counted(len(facts['columns']), 'column')}: {listed(facts['columns'], 5)}",
        "Hidden": hidden if facts["rows_with_hidden"] else "none used",
        "Left out": ", ".join(f"{name} ({why})" for name, why in facts["left_out"].items()),
        "Missing": listed(facts["missing"]),
    }


def _cutoff_text(cutoff: dict[str, Any]) -> str:
    wanted = cutoff["wanted"]
    wanted = ":".join(map("{:g}".format, wanted)) if isinstance(wanted, list) else wanted
    why = "" if cutoff["rule"] == "cutoff" else f", chosen for {cutoff['rule']} {wanted}"
    text = f"{quoted(cutoff['positive'])} from a probability of {cutoff['value']:.4g}{why}."
    reached = [
        f"{name} {cutoff[name]:.3f} ({cutoff[right]:,} of {cutoff[right] + cutoff[wrong]:,})"
        for name, right, wrong in (
            ("sensitivity", "found", "missed"),
            ("specificity", "cleared", "false_alarms"),
        )
        if cutoff[name] is not None
    ]
    return text + (f" On held-out rows: {', '.join(reached)}." if reached else "")


def _coefficient_list(linear: dict[str, Any]) -> str:
    def name(term: dict[str, Any]) -> str:
        level = "" if term["level"] is None else f" = {term['level']}"
        return term["column"] + level + (f" (a {term['unit']})" if term["unit"] else "")

    terms, outputs = linear["terms"], linear["outputs"]
    rows = [
        ("(intercept)", linear["intercept"]),
        *((name(t), t["values"]) for t in terms[:_MOST_COLUMNS]),
    ]
    cells = [[label, *map("{:+.4g}".format, values[:_MOST_OUTPUTS])] for label, values in rows]
    lines = [aligned([["", *outputs[:_MOST_OUTPUTS]], *cells])]
    if len(terms) > _MOST_COLUMNS or len(outputs) > _MOST_OUTPUTS:
        lines.append("and more, which the JSON lists")
    scale = "prediction" if linear["scale"] == "number" else linear["scale"]
    title = f"Coefficients: the change in the {scale} for one unit of a column, or for a category:"
    return "\n".join([title, textwrap.indent("\n".join(lines), "  ")])


def _settings(values: dict[str, Any]) -> str:
    return ", ".join(
        f"{k}={v:.4g}" if isinstance(v, float) else f"{k}={v}" for k, v in values.items()
    )


def _field(label: str, text: str) -> str:
    return textwrap.fill(
        printable(text),
        100,
        initial_indent=f"{label}:".ljust(_LABEL_WIDTH),
        subsequent_indent=" " * _LABEL_WIDTH,
        break_long_words=False,
        break_on_hyphens=False,
    )


def _column_list(title: str, columns: dict[str, dict[str, Any]]) -> str:
    shown = list(columns)[:_MOST_COLUMNS]
    width = max(map(len, shown), default=0)
    lines = [f"  {printable(name):{width}}  {_values(columns[name])}" for name in shown]
    if len(columns) > len(shown):
        lines.append(f"  and {len(columns) - len(shown):,} more, which the JSON lists")
    return "\n".join([f"{title}:", *lines]) if lines else ""


def _values(column: dict[str, Any]) -> str:
    if "backbone" in column:
        return f"{column['kind']:8}  {printable(column['backbone']['name'])}"
    if "range" in column:
        return "{:8}  {:g} to {:g}".format(column["kind"], *column["range"])
    return (
        f"category  {listed(column['categories'], 6)}" if "categories" in column else column["kind"]
    )
