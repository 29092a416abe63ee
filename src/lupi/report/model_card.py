"""A model card: what a reviewer asks of a prediction model, after the TRIPOD+AI checklist."""

from dataclasses import dataclass
from typing import Any

from lupi.assessment.cohort import Cohort
from lupi.assessment.evaluation import Performance
from lupi.messages import counted
from lupi.report.text import Rounding, named, percent

Fields = dict[str, str]

_MOST_CATEGORIES = 8

ANSWERED = {
    "Outcome and output": "the outcome and its horizon (8a), the output and any cutoff (15)",
    "Data": "checks and cleaning (7), omitted rows (11), counts of rows and events (20a, 21)",
    "Columns": "the choice of predictors (9a), their distribution and missing cells (20b)",
    "Method": "missing cells (11), the use of the rows, transformations, tuning and internal "
    "validation (12a to 12c), class imbalance (13)",
    "Scores, and the plots": "the measures (12e), and their estimates with intervals (23a)",
    "Computing a prediction": "the full model (12g, 22), and absent or unusual input (27a)",
}
FOR_AUTHORS = {
    "1 to 4": "Write the title and the abstract. What is the model for, who is to use it and on "
    "whom, which models exist already, and which groups are known to fare worse?",
    "5, 6": "Where and when were the rows collected, and why these? Who could be included, at how "
    "many sites, and under what treatment?",
    "7, 8": "What was done to the table before it came here? How, when and by whom was the outcome "
    "established, alike in all groups, and did they know the predictors?",
    "9": "Why were these columns collected? How, when and by whom is each measured, and did they "
    "know the outcome?",
    "10, 11": "Why is this number of rows enough? Why are cells and outcomes missing?",
    "12c": "Why this method? If others were tried on this table and the best was kept, say so: "
    "the scores here do not allow for that.",
    "12d, 14, 23": "Does the model do as well at each site and in each social group, and what was "
    "done about fairness? The option “by” scores each subgroup of a column.",
    "17 to 19": "Give the ethical approval and consent, the funding and competing interests, the "
    "protocol and registration, access to data and code, and any part that patients or the "
    "public had.",
    "22": "Who may use the model, and on what terms?",
    "25 to 27": "What do the results mean, and what limits them? What must a user know and do, "
    "and which study should come next?",
}


@dataclass(frozen=True, repr=False, eq=False)
class Card:
    """`facts` and `fields` are those of the model's description, as values and in words."""

    evaluation: Performance
    equation: str | None
    versions: dict[str, str]
    facts: dict[str, Any]
    fields: Fields

    @property
    def cohort(self) -> Cohort:
        assert self.evaluation.cohort is not None
        return self.evaluation.cohort


def outcome_fields(card: Card) -> Fields:
    facts, threshold = card.facts, card.facts["threshold"]
    split = "" if threshold is None else f", split at {threshold:.15g}"
    output = "A number, with a conformal prediction interval from its errors on held-out rows."
    decision = ""
    if facts["classes"]:
        output, decision = (
            "A probability for each class.",
            "None: the likeliest class is predicted.",
        )
    if facts["cutoff"]:
        decision = (
            f"{card.fields['Cutoff']} "
            + "Those rows chose the cutoff. " * (facts["cutoff"]["rule"] != "cutoff")
            + "The scores below say what to expect of it on new rows."
        )
    return {
        "Outcome": named(facts["target"]) + split,
        "Horizon": card.fields["Horizon"],
        "Output": output,
        "Cutoff": decision,
    }


def data_fields(card: Card) -> Fields:
    data, roles = card.cohort.data, card.facts["recipe"]["roles"]
    rows = f"{data.rows:,}, of which {data.labelled:,} have an outcome."
    if (in_file := card.facts["recipe"]["rows"]) > data.rows:
        drawn = data.rows == roles.get("max_rows")
        why = "were drawn at random from" if drawn else "have a weight above 0, of"
        rows += f" They {why} the table's {in_file:,}."
    groups = "None were named or found. Duplicate rows are held out together."
    if data.groups is not None:
        how = "as named" if roles.get("group") else "found as repeated subjects"
        groups = f"{data.groups:,}, {how}. Each is held out whole."
    elif roles.get("group") or data.by_time:
        groups = "None were named or looked for."
    return {
        "Rows": rows,
        "Unlabelled rows": _unlabelled(card),
        "Groups": groups,
        "Time": f"Rows are tested after those that are earlier in {named(roles['time'])}."
        if data.by_time
        else "",
        "Weights": f"Training and the scores are weighted by {named(roles['weight'])}. The counts "
        "and means of the table are not."
        if card.cohort.weighted and roles.get("weight")
        else "",
    }


def _unlabelled(card: Card) -> str:
    cohort, facts = card.cohort, card.facts
    if not (count := cohort.data.rows - cohort.data.labelled):
        return "None."
    use = "This method does not train on them."
    if facts["learns_from_unlabelled"]:
        teaching = cohort.unlabelled_with_hidden * bool(facts["rows_with_hidden"])
        use = f"They train too, {teaching:,} of them with hidden values to learn from."
    return f"{count:,}. {use} None is scored. Labels are {card.fields['Labels']}."


def column_rows(card: Card) -> list[tuple[str, str, str]]:
    """Each visible column's name, its values in words, and its missing cells."""
    total = card.cohort.data.rows
    return [
        (name, _values(facts), f"{facts['missing']:,} ({facts['missing'] / total:.0%})")
        for name, facts in card.cohort.columns.items()
    ]


def _values(facts: dict[str, Any]) -> str:
    if "mean" in facts:
        figure, unit = Rounding.for_size(facts["std"] * 10).plain, facts["unit"]
        return f"Mean {figure(facts['mean'])}, SD {figure(facts['std'])}" + f" {unit}s" * bool(unit)
    if "backbone" in facts:
        return f"Images, embedded by the network of SHA-256 {facts['backbone']['digest'][:12]}..."
    if "years" in facts:
        return "Dates in " + " to ".join(map(str, dict.fromkeys(facts["years"])))
    counts = sorted(facts.get("counts", {}).items(), key=lambda each: -each[1])
    shown = [f"{named(name)} ({count:,})" for name, count in counts[:_MOST_CATEGORIES]]
    more = [f"and {len(counts) - len(shown):,} more"] * (len(counts) > len(shown))
    return ", ".join(shown + more) or facts["kind"].capitalize()


def hidden_columns(card: Card) -> list[tuple[str, str]]:
    shares = card.cohort.data.hidden.missing
    return [(name, f"{percent(share)} missing" if share else "") for name, share in shares.items()]


def method_fields(card: Card) -> Fields:
    facts = card.facts
    hidden = "None are used."
    unused = card.cohort.unlabelled_with_hidden * (not facts["learns_from_unlabelled"])
    if (count := facts["rows_with_hidden"] - unused) > 0:
        hidden = f"Those of {counted(count, 'row')} help to train. Prediction does not need them."
    given = {name: v for name, v in facts["parameters"].items() if v not in (None, [])}
    tuned, calibration = card.fields["Tuned"], "None: the probabilities are the method's own."
    if facts["tempered"]:
        calibration = "Scores become probabilities by temperature scaling on held-out rows."
    elif facts["summary"]:
        calibration = "The method calibrates its probabilities on held-out training rows."
    return {
        "Method": f"{facts['method']}. {facts['about']}",
        "Hidden columns": hidden,
        "Tuning": f"{tuned}, chosen by cross-validation within the training rows."
        if tuned
        else "The method weighs the models below by their loss on held-out training rows."
        if facts["summary"]
        else "None.",
        "Parameters": ", ".join(
            f"{name}={value}" for name, value in given.items() if name != "valid"
        ),
        "Preparation": "Categories become indicators, and features are scaled. A missing cell is "
        "filled in from the training rows, and costs no row. Each fold learns all this anew. What "
        "the columns hold, their codes and wild cells, and the groups are decided once.",
        "Calibration": calibration if facts["classes"] else "",
        "Class imbalance": "No rows are resampled, and no class is given more weight, unless a "
        "parameter above says so."
        if facts["classes"]
        else "",
    }


def member_cells(card: Card) -> list[list[str]]:
    """The parts of a model that is an average."""
    rows = [
        [each["student"], "yes" if each["uses_hidden"] else "no", f"{each['weight']:.3f}"]
        for each in card.facts["summary"] or ()
        if each["weight"]
    ]
    return [["Model", "Learnt from hidden columns", "Weight"], *rows] if rows else []
