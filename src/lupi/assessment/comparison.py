"""Running a comparison: do these hidden columns give a better model?"""

import re
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import asdict, astuple, dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from lupi.assessment.advice import advise
from lupi.assessment.experiment import (
    AGAINST,
    CEILING,
    CONTROL,
    LABELS_ONLY,
    Contrast,
    Experiment,
    plain_name,
)
from lupi.assessment.inference import (
    CORRECTED_T,
    POWERED,
    ROW_WISE,
    Choice,
    CorrectedT,
    RowTest,
    Test,
    choose_test,
)
from lupi.assessment.late import UnderDrift, drift_doubts, late_rows_matter
from lupi.assessment.result import Against, DataSummary, Findings, Forward
from lupi.assessment.runner import Arm, Run, run_arms
from lupi.assessment.statistics import CONFIDENCE, Measured, holm
from lupi.auto.correction import is_auto, stated_labels
from lupi.auto.labels import Labelling, examine_labels
from lupi.core.capabilities import Capabilities
from lupi.core.data import TrainingData
from lupi.core.doubts import verdict_doubts
from lupi.core.duplicates import find_duplicates, grouped_by
from lupi.core.examining import Examined
from lupi.messages import Doubt, Note, Option, warn
from lupi.model_selection.metrics import RANKS
from lupi.model_selection.scoring import Scorer
from lupi.model_selection.splits import Split, is_own_cv, make_splits

_MOST_MESSAGES = 5
# What differs from split to split in one message: figures, plurals and lists of quoted names.
_PARTICULARS = re.compile(r"(?<!\w)'[^']*'(, )?|[-+]?\d[\d.,e%]*|s\b")


@dataclass(frozen=True, kw_only=True)
class Question:
    """The checked arguments of `compare`. `against` is an estimator or `GivenPredictions`."""

    methods: Mapping[str, Arm]
    scorer: Scorer
    labels: str
    test: str
    cv: Any
    labelled_curve: Any
    hidden_curve: Any
    blocks: Any
    against: Any
    against_name: str
    seed: int


def assess(
    examined: Examined,
    question: Question,
    notes: Sequence[Note] = (),
    *,
    unread: TrainingData | None = None,
    n_jobs: int | None = None,
    progress: bool | None = None,
) -> Findings:
    """Each doubt is raised as soon as it is known. `notes` go before those made here."""
    scorer, seed, own_cv = question.scorer, question.seed, is_own_cv(question.cv)
    labelling = _labelling(examined.data, question)
    given, duplicates = labelling.data, find_duplicates(examined.data)
    data, n_repeated = grouped_by(duplicates, given)
    experiment = Experiment.of(question.methods, data.target.task)
    method = experiment.arms[experiment.method].estimator
    has_late = late_rows_matter(labelling, method)
    ignores_time = has_late and not (own_cv and data.time is not None)
    folded, said = _without_time(data, examined) if ignores_time else (data, [])
    if not own_cv:
        splits, lost = _usable_splits(folded, question, duplicates)
    elif examined.subjects:
        splits, lost = _usable_splits(replace(given, groups=None), question, data.groups)
    else:
        splits, lost = _usable_splits(given, question, duplicates)
    said += [*lost, *_design_notes(data, n_repeated, has_late and not ignores_time)]
    _complete(experiment, data, question, splits, labelling.kind)
    choice = choose_test(
        question.test, replace(labelling, data=folded), scorer, splits, own_cv, seed
    )
    if choice.unlabelled is not None:
        splits = make_splits(folded, question.cv, seed, choice.unlabelled)

    drift = drift_doubts(given, ignores_time) if labelling.kind == "late" else []
    doubts = [*verdict_doubts(given.as_tables()), *drift]
    for doubt in doubts:  # Before the long part, so that the user can stop it.
        warn(doubt)
    options: Any = {"unread": unread, "n_jobs": n_jobs, "progress": progress}
    options |= {"scoring": scorer, "random_state": seed}
    arms, forward, rival_test = dict(experiment.arms), None, None
    in_time = make_splits(data, question.cv, seed) if ignores_time and data.time is not None else []
    if len(past := [split for split in in_time if data.target.can_score(*split)]) > 1:
        # The user's model may have seen only the past, so it is met on the same terms.
        names = {experiment.method, plain_name(experiment.method), experiment.challenger, AGAINST}
        tested = run_arms(data, {n: arm for n, arm in arms.items() if n in names}, past, **options)
        rival_test = CorrectedT(data, past, tested)
        forward = Forward(splits=len(past), **asdict(_measured(experiment.table[0], rival_test)))
        arms = {name: arm for name, arm in arms.items() if name not in (AGAINST, LABELS_ONLY)}
    elif in_time:
        said.append(
            Note(
                "The labelled rows have too few times for forward splits, so all "
                "the figures come from folds that ignore time."
            )
        )
    surrogates = (CEILING, experiment.method) if choice.name == POWERED else ()
    run = run_arms(
        data,
        arms,
        splits,
        keep_responses=choice.name != CORRECTED_T,
        surrogates=surrogates,
        **options,
    )
    refusing = [arm for arm in arms if run.refused_rows(arm)]
    if refusing and refusing != [AGAINST]:
        why = (
            f"{refusing[0]} cannot predict some unlabelled rows, so only labelled ones are tested."
        )
        choice, surrogates = Choice(ROW_WISE, notes=(Note(why),)), ()

    def make_test(surrogates: Sequence[str]) -> Test:
        if choice.name == CORRECTED_T:
            return CorrectedT(folded, splits, run)
        return RowTest(folded, splits, run, scorer, surrogates)

    test, against = make_test(surrogates), None
    if question.against is not None:
        judge = rival_test or (make_test(()) if refusing else test)
        measured = judge.measure(experiment.challenger, AGAINST)
        against = Against(question.against_name, *astuple(measured))
    if drifts := bool(drift) and ignores_time:
        test = UnderDrift(test, max(forward.high, 0.0) if forward else 0.0)
    table = _table(experiment, test)
    of_fits = _fit_messages(experiment, run)
    later_doubts = _control_doubt(table) + [each for each in of_fits if isinstance(each, Doubt)]
    for later in later_doubts:
        warn(later)
    raised = [*notes, *examined.notes]
    said += [*choice.notes, *_method_notes(question, experiment, data)]
    said += _choice_notes(labelling, experiment)
    return Findings(
        method=experiment.method,
        task=data.target.task,
        scoring=scorer.name,
        labelling=labelling.kind,
        test=choice.name,
        table=table,
        scores=run.scores,
        curves=_curves(experiment, test),
        blocks=_blocks(experiment, test),
        against=against,
        forward=forward,
        data=DataSummary.of(replace(given, time=folded.time)),
        random_state=seed,
        _warnings=(*examined.doubts, *doubts, *later_doubts),
        _notes=(*raised, *said, *(each for each in of_fits if isinstance(each, Note))),
        _n_raised=len(raised),
        _reason=advise(
            experiment.method,
            table,
            run.scores,
            is_auto=is_auto(method),
            drifts=drifts,
            chosen_by_hidden=bool(labelling.choice and labelling.choice.goes_by_hidden),
        ),
    )


def _without_time(data: TrainingData, examined: Examined) -> tuple[TrainingData, list[Note]]:
    """The rows as folds that ignore time split them, with any subjects whole."""
    subjects = examined.find_subjects() if examined.find_subjects else None
    if subjects is None:
        return replace(data, time=None), []
    grouped = replace(data, time=None, groups=subjects.groups)
    return grouped_by(find_duplicates(grouped), grouped)[0], [subjects.note()]


def _design_notes(data: TrainingData, n_repeated: int, misses_late_rows: bool) -> list[Note]:
    repeats = Note(
        f"{n_repeated:,} of the {len(data):,} rows repeat: they have the values of another "
        "row, more often than chance explains. Such duplicates are held out together."
    )
    late = Note(
        "Your splits never train on the late unlabelled rows, so the gain is not that of the model "
        "which all the rows give. For that, leave out ",
        *(Option("cv"), "."),
    )
    return [repeats] * bool(n_repeated) + [late] * misses_late_rows


def _labelling(data: TrainingData, question: Question) -> Labelling:
    first = next(iter(question.methods.values()), None)
    if question.labels != "auto" or first is None:
        return examine_labels(data, question.labels)
    return examine_labels(data, stated_labels(first.estimator, "auto"))


def _choice_notes(labelling: Labelling, experiment: Experiment) -> list[Note]:
    if labelling.kind != "chosen":
        return []
    weighted = [row.name for row in experiment.table if experiment.arms[row.arm].reweighted]
    weighted = [name for name in weighted if name not in (CONTROL, CEILING)]
    return [
        Note(
            "The labelled rows were chosen, so the figures are weighted to hold for all "
            f"{len(labelling.data):,} rows. Each model corrects for the choice by the columns that "
            "it trains on, so a plain one by the visible columns alone."
            + f" Inverse-probability weights do that for {', '.join(weighted)}."
            * bool(weighted)
        )
    ]


def _usable_splits(
    data: TrainingData, question: Question, together: np.ndarray | None
) -> tuple[list[Split], list[Note]]:
    if not np.ptp(known := data.target.values[data.labelled]):
        raise ValueError(f"y is {known[0]:g} in every labelled row: there is nothing to predict.")
    made = make_splits(data, question.cv, question.seed)
    if together is not None:  # The user's own splits know nothing of duplicates and subjects.
        made = [(train[~np.isin(together[train], together[test])], test) for train, test in made]
    splits = [split for split in made if data.target.can_score(*split)]
    one, two = data.target.nouns
    if len(splits) < 2:
        without = (
            ""
            if together is None
            else ", once no test row has a duplicate or its subject in training"
        )
        raise ValueError(
            f"A verdict needs at least 2 splits with two {two} in both their training and their "
            f"test rows, but {len(splits)} of {len(made)} have that{without}."
        )
    lost = len(made) - len(splits)
    note = Note(
        f"{lost} of {len(made)} splits are left out, because one side holds a single {one}."
    )
    return splits, [note] if lost else []


def _complete(
    experiment: Experiment, data: TrainingData, question: Question, splits: list[Split], labels: str
) -> None:
    most_labelled = max(int(data.labelled[train].sum()) for train, _ in splits)
    n_classes = max(len(data.target.class_counts), 2)
    experiment.add_curves(question.labelled_curve, question.hidden_curve, most_labelled, n_classes)
    experiment.add_blocks(question.blocks, data)
    if question.against is not None:
        experiment.add_against(question.against, question.scorer.reads == RANKS)
    experiment.tell(labels)


def _measured(row: Contrast, test: Test, confidence: float = CONFIDENCE) -> Measured:
    return test.measure(row.arm, row.baseline, confidence)


def _table(experiment: Experiment, test: Test) -> pd.DataFrame:
    table = pd.DataFrame(
        [{"role": row.role} | asdict(_measured(row, test)) for row in experiment.table],
        index=pd.Index([row.name for row in experiment.table], name="method"),
    )
    further = table["role"] == "further"
    table.loc[further, "p_value"] = holm(table.loc[further, "p_value"])
    # These rows are there to be read beside the methods. They test no claim about them.
    table.loc[table["role"].isin(["reference", CEILING]), "p_value"] = np.nan
    return table


def _curves(experiment: Experiment, test: Test) -> pd.DataFrame:
    points = [
        {"curve": row.role, "value": value, "method": row.name} | asdict(_measured(row, test))
        for value, row in experiment.curves
    ]
    columns = ["curve", "value", "method", "score", "plain", "gain", "low", "high"]
    return pd.DataFrame(points, columns=columns)


def _blocks(experiment: Experiment, test: Test) -> pd.DataFrame:
    """By Bonferroni's correction, the intervals of either kind are simultaneous."""
    confidence = 1 - (1 - CONFIDENCE) / max(len(experiment.blocks), 1)
    pairs = ([_measured(row, test, confidence) for row in pair] for pair in experiment.blocks)
    return pd.DataFrame(
        [(one.gain, one.low, one.high, lost.gain, lost.low, lost.high) for one, lost in pairs],
        index=pd.Index([alone.name for alone, _ in experiment.blocks], name="block"),
        columns=["gain", "low", "high", "lost", "lost_low", "lost_high"],
    )


def _control_doubt(table: pd.DataFrame) -> list[Doubt | Note]:
    if table.loc[CONTROL, "low"] <= 0:
        return []
    return [
        Doubt(
            "The control, whose hidden rows are shuffled, beats the plain model too. That much of "
            "the gain comes from the method, or from which rows have hidden values, not from the "
            "values."
        )
    ]


def _fit_messages(experiment: Experiment, run: Run) -> list[Doubt | Note]:
    """What the fits said, once for all the arms and splits, whatever counts and names it held."""
    arms = [arm for row in experiment.table for arm in (row.arm, row.baseline)]
    kinds: dict[str, dict[str, Counter[str]]] = {}
    for arm in dict.fromkeys(arms + [AGAINST] * (AGAINST in run.warnings)):
        for text, count in run.warnings[arm].items():
            kinds.setdefault(_PARTICULARS.sub("", text), {}).setdefault(arm, Counter())[text] = (
                count
            )
    found, n_splits = [], len(run.scores)
    for by_arm in kinds.values():
        if experiment.method in by_arm:
            by_arm.pop(CONTROL, None)
        counts = {arm: min(texts.total(), n_splits) for arm, texts in by_arm.items()}
        message = run.messages[next(iter(by_arm.values())).most_common(1)[0][0]]
        most = max(counts.values())
        share = f"{'up to ' * (min(counts.values()) < most)}{most} of {n_splits} splits"
        found.append((most, message, (f"{', '.join(counts)}, in {share}: ", *message.args)))
    found.sort(key=lambda each: -each[0])
    doubts = [Doubt(*parts) for _, message, parts in found if not isinstance(message, Note)]
    # A rare note is about one split's rows.
    notes = [
        Note(*parts) for n, said, parts in found if isinstance(said, Note) and 2 * n > n_splits
    ]
    return [*doubts[:_MOST_MESSAGES], *notes[:_MOST_MESSAGES]]


def _method_notes(question: Question, experiment: Experiment, data: TrainingData) -> list[Note]:
    methods = {name: arm.estimator for name, arm in question.methods.items()}
    notes = []
    refusing = [name for name, method in methods.items() if not Capabilities.of(method).unlabelled]
    if refusing and (unlabelled := np.count_nonzero(~data.labelled)):
        notes.append(f"The {unlabelled:,} unlabelled rows are left out for {', '.join(refusing)}.")
    if calibrated := [name for name, each in methods.items() if not question.scorer.suits(each)]:
        notes.append(
            f"The probabilities of {', '.join(calibrated)} come from calibration inside the "
            "training rows."
        )
    if experiment.challenger != experiment.method:
        notes.append(
            f"The model to beat gives only classes, so against it {experiment.method} is scored by "
            "its predicted classes too. Probabilities would tell more."
        )
    return [Note(note) for note in notes]
