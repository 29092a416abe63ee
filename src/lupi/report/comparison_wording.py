"""A comparison in words and rounded figures, the same for the terminal and the report."""

from collections.abc import Sequence
from typing import Any

from lupi.assessment.advice import Reason
from lupi.assessment.experiment import CEILING, CONTROL, HIDDEN_SHARE, LABELLED_ROWS
from lupi.assessment.inference import CORRECTED_T, POWERED, ROW_WISE
from lupi.assessment.result import ColumnSummary, Findings
from lupi.report.outcomes import outcome_of
from lupi.report.text import (
    INTERVAL,
    Rounding,
    aligned,
    named,
    p_value,
    percent,
    printable,
    score_title,
    wrapped,
)

CURVE_TITLES = {LABELLED_ROWS: "Labelled rows", HIDDEN_SHARE: "Hidden rows kept"}

_HEADLINES = {
    "helps": "The hidden columns help{}.",
    "hurts": "The hidden columns hurt{}.",
    "no evidence": "There is no evidence that the hidden columns help{}.",
}
_COLOURS = {
    "helps": "Green means that the whole interval is above zero.",
    "hurts": "Red means that the whole interval is below zero.",
    "no evidence": "Grey means that the interval includes zero.",
}
_AUTO = (
    "auto is lupi's default method. It averages linear, kernel and tree models, and lets the "
    "hidden columns teach them as far as that helps on held-out rows."
)
_AGAINST_HEADLINES = {
    "helps": "{method} is better than {name}.",
    "hurts": "{method} is worse than {name}.",
    "no evidence": "There is no evidence that {method} is better or worse than {name}.",
}
_TESTS = {
    POWERED: "the unlabelled rows are held out too, and their hidden columns sharpen every figure.",
    ROW_WISE: "intervals come from the influence function of the gain, over the labelled rows.",
    CORRECTED_T: "intervals come from the splits' scores, and allow for their overlap.",
}
_ADVICE = {"use": "Train with the hidden columns{}.", "skip": "Train without the hidden columns{}."}
_REASONS = {
    Reason.PROVEN: "The gain is proven.",
    Reason.LIKELY: "The gain is not proven, but it is likelier than a loss.",
    Reason.USUAL: "The loss seen is well within chance, and {method} found that they tell of the "
    "target. Such columns mostly give a small gain.",
    Reason.DRIFT: "The outcome drifts, so these rows cannot show a loss, and only the hidden "
    "columns tell of the latest rows.",
    Reason.CHOICE: "The labelled rows were chosen by them, so predictions would be biased without.",
    Reason.HARMFUL: "They make {method} worse.",
    Reason.UNUSED: "In most splits {method} made no use of them.",
    Reason.UNINFORMATIVE: "No gain is proven, and they do not even help a model that sees them.",
    Reason.LOSS: "A loss is not proven, but it is likelier than a gain.",
}
# A number of labels that is more than this times the present one is no plan, and a wild guess.
_WITHIN_REACH = 10
_BLOCKS_NAMED = 6


def advice(result: Findings, target: str | None = None) -> str:
    return _ADVICE[result.advice].format("" if target is None else f" to predict {named(target)}")


def reason(result: Findings) -> str:
    return _REASONS[result._reason].format(method=result.method)


def headline(result: Findings, target: str | None = None) -> str:
    purpose = "" if target is None else f" in predicting {named(target)}"
    return _HEADLINES[result.verdict].format(purpose)


def glossary(result: Findings) -> str:
    """For a reader who was sent the page, and has never run lupi."""
    hidden = (
        "Hidden columns are known in training, but not when the model predicts. The advice is for "
        "columns that you have. The verdict asks for proof, which matters before you pay for more."
    )
    return " ".join([hidden, *[_AUTO] * ("auto" in result.table.index), _COLOURS[result.verdict]])


def evidence(result: Findings) -> str:
    row = result.table.loc[result.method]
    score, plain, gain, interval = _figures(result, row)
    text = (
        f"With them in training, the {score_title(result.scoring)} of {result.method} is {score}; "
        f"without, {plain}. The gain is {gain} ({INTERVAL} {interval})."
    )
    if forward := result.forward:
        title, rounding = score_title(result.scoring), rounding_of(result)
        text = (
            f"With them in training, {result.method} gains {gain} in {title} ({INTERVAL} "
            f"{interval}), in folds that ignore time and train on the late rows. In forward "
            f"splits, which cannot use those rows, its {title} is {rounding.plain(forward.score)}."
        )
    if row["low"] == row["high"] == 0:
        return f"{text} They changed the score in no split, so this says nothing of other methods."
    if result.verdict == "no evidence" and row["high"] > 0:
        text += f" A gain as large as {rounding_of(result).plain(row['high'])} is not ruled out."
    if (
        result.gain > 0
        and 0 < (result.labelled_needed or 0) <= _WITHIN_REACH * result.data.labelled
    ):
        text += (
            f" Settling a gain of the size seen would take about {result.labelled_needed:,} "
            f"labelled rows, where there are {result.data.labelled:,}."
        )
    return text


def against_headline(result: Findings) -> str:
    assert result.against
    words = _AGAINST_HEADLINES[result.against.verdict]
    return words.format(method=result.method, name=result.against.name)


def against_evidence(result: Findings) -> str:
    against, rounding = result.against, rounding_of(result)
    where = ", in forward splits" if result.forward else ""
    assert against
    return (
        f"The {score_title(result.scoring)} of {result.method} is "
        f"{rounding.plain(against.method_score)}; of {against.name}, "
        f"{rounding.plain(against.score)}. The difference is {rounding.signed(against.gain)} "
        f"({INTERVAL} {rounding.interval(*against.interval)}){where}."
    )


def table_cells(result: Findings) -> list[list[str]]:
    """The table as text, with its heading first."""
    cells = [["Method", score_title(result.scoring), "Plain", "Gain", INTERVAL, "p"]]
    for name, row in result.table.iterrows():
        cells.append([str(name), *_figures(result, row), p_value(row["p_value"])])
    return cells


def block_cells(result: Findings) -> list[list[str]]:
    """The blocks as text, with the heading first and then the best."""
    cells, rounding = [["Block", "Alone", INTERVAL, "Lost", INTERVAL]], rounding_of(result)
    for name, row in result.blocks.sort_values("gain", ascending=False, kind="stable").iterrows():
        alone = rounding.signed(row["gain"]), rounding.interval(row["low"], row["high"])
        lost = rounding.signed(row["lost"]), rounding.interval(row["lost_low"], row["lost_high"])
        cells.append([str(name), *alone, *lost])
    return cells


def block_advice(result: Findings) -> str:
    """Which blocks are worth collecting."""
    blocks = result.blocks.sort_values("gain", ascending=False, kind="stable")
    helping = (blocks["low"] > 0) | (blocks["lost_low"] > 0)
    repeating = (blocks["lost_low"] <= 0) & (blocks["lost"] < blocks["gain"] / 2)
    spare = helping & repeating
    if not helping.any():
        text, best = "No block is proven to be worth collecting.", blocks["gain"].iloc[0]
        if best <= 0 or len(blocks) == 1:
            return text
        if len(alike := blocks.index[repeating & (blocks["gain"] > best / 2)]) > 1:
            return f"{text} {_series(alike)} are the likeliest, and one of them would seem to do."
        return f"{text} The likeliest is {named(blocks.index[0])}."
    if spare.sum() == helping.sum() == 1:
        spare[:] = False
    needed, spares, others = (blocks.index[each] for each in (helping & ~spare, spare, ~helping))
    sentences = [f"Worth collecting: {_series(needed)}."] if len(needed) else []
    if len(spares) > 1:
        sentences.append(
            f"{_series(spares)} each help alone, but repeat what the others say, so one of them "
            f"will do{', if any' * bool(len(needed))}. {named(spares[0])} gains most."
        )
    elif len(spares):
        sentences.append(f"{named(spares[0])} helps alone, but adds little to that.")
    if len(others):
        sentences.append(f"No gain is proven for {_series(others)}.")
    return " ".join(sentences)


def _series(names: Sequence[str]) -> str:
    shown = list(map(named, names[:_BLOCKS_NAMED]))
    shown += [f"{len(names) - len(shown):,} more"] * (len(names) > len(shown))
    return " and ".join(filter(None, [", ".join(shown[:-1]), shown[-1]]))


def block_legend(result: Findings) -> list[tuple[str, str]]:
    entries = [
        ("Alone", f"the gain of {result.method} with no other hidden columns."),
        ("Lost", "how much of the whole gain goes if that block alone is left out."),
    ]
    if (count := len(result.blocks)) > 1:
        entries.append(("Intervals", f"simultaneous for all {count:,} blocks (Bonferroni)."))
    return entries


def curve_cells(result: Findings) -> list[list[list[str]]]:
    """Each curve as text, with its heading first."""
    tables, score = [], score_title(result.scoring)
    for curve, points in result.curves.groupby("curve", sort=False):
        cells = [["Method", CURVE_TITLES[curve], score, "Plain", "Gain", INTERVAL]]
        for _, point in points.iterrows():
            value = curve_value(curve, point["value"])
            cells.append([point["method"], value, *_figures(result, point)])
        tables.append(cells)
    return tables


def curve_value(curve: str, value: float) -> str:
    return f"{value:.0%}" if curve == HIDDEN_SHARE else f"{value:,.0f}"


def legend(result: Findings) -> list[tuple[str, str]]:
    """What the table's rows and columns mean."""
    roles = result.table["role"]
    entries = [
        ("Test", f"{result.test}; {_TESTS[result.test]}"),
        ("Plain", "the same kind of model, tuned and trained without the hidden columns."),
        (CONTROL, f"{result.method} with the hidden rows shuffled; it should gain nothing."),
        (CEILING, "a model that also sees the hidden columns when it predicts."),
    ]
    if forward := result.forward:
        score, plain, gain, interval = _figures(result, vars(forward))
        meaning = (
            f"in {forward.splits} splits of past against future, which never train on the late "
            f"rows, {result.method} scores {score} and its plain model {plain}: a gain of {gain} "
            f"({interval}). Unlike the table's, these scores allow for drift."
        )
        entries.insert(0, ("Forward", meaning))
    if references := list(roles.index[roles == "reference"]):
        meaning = f"no hidden columns; set against the plain model of {result.method}."
        entries.append((", ".join(references), meaning))
    if len(further := list(roles.index[roles == "further"])) > 1:
        entries.append(("p", f"for {', '.join(further)}, corrected for their number (Holm)."))
    return entries


def design(result: Findings) -> str:
    data = result.data
    how = [", by group"] * (data.groups is not None)
    if result.forward:
        how.append(f", which ignore time and train on the {data.rows - data.labelled:,} late rows")
    elif data.by_time:
        how.insert(0, ", past against future")
    others = f" and {data.rows - data.labelled:,} unlabelled" if result.test == POWERED else ""
    return (
        f"From {len(result.scores)} splits of {data.labelled:,} labelled{others} rows"
        f"{''.join(how)}. The verdict is about {result.method}. {outcome_of(result).scope(data)}"
    ).rstrip()


def missing_shares(columns: ColumnSummary) -> list[tuple[str, str]]:
    """Each column with a remark on its missing cells, the emptiest first."""
    shares = sorted(columns.missing.items(), key=lambda item: -item[1])
    return [(name, f"{percent(share)} missing" if share else "") for name, share in shares]


def as_text(
    result: Findings, warnings: Sequence[str], notes: Sequence[str], fit_command: str | None
) -> str:
    lead = wrapped([f"Advice: {result.advice}", f"{advice(result)} {reason(result)}"], "")
    parts = [
        lead + (f"\n  {printable(fit_command)}" if fit_command else ""),  # One line, to be copied.
        wrapped([f"Verdict: {result.verdict}", f"{headline(result)} {evidence(result)}"], ""),
        aligned(table_cells(result)),
        wrapped([design(result), *map(": ".join, legend(result))]),
    ]
    if result.against:
        sentence = f"{against_headline(result)} {against_evidence(result)}"
        parts.append(wrapped([f"Against {result.against.name}:", sentence], ""))
    if len(result.blocks):
        parts.append(wrapped([block_advice(result)], ""))
        parts += [aligned(block_cells(result)), wrapped(map(": ".join, block_legend(result)))]
    parts += map(aligned, curve_cells(result))
    parts.append(wrapped([*(f"Note: {n}" for n in notes), *(f"Warning: {w}" for w in warnings)]))
    return "\n\n".join(part for part in parts if part)


def rounding_of(result: Findings) -> Rounding:
    has_units = outcome_of(result).has_units and result.scoring.startswith(("neg_", "score"))
    return Rounding.for_size(result.table["plain"].iloc[0]) if has_units else Rounding()


def _figures(result: Findings, row: Any) -> list[str]:
    rounding = rounding_of(result)
    return [
        rounding.plain(row["score"]),
        rounding.plain(row["plain"]),
        rounding.signed(row["gain"]),
        rounding.interval(row["low"], row["high"]),
    ]
