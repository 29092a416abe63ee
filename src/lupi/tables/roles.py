"""What the user says about the columns, and which columns they mean."""

from dataclasses import dataclass, fields
from typing import Any, Self

from lupi.cells.options import check_choice, strings
from lupi.messages import InputError, Option, listed, quoted
from lupi.tables.names import Names
from lupi.tables.table import Table

CLASSIFICATION, REGRESSION = "classification", "regression"


@dataclass(frozen=True)
class Roles:
    """What the user says about the columns. Each is a keyword and a flag of the same name."""

    target: str
    hidden: tuple[str, ...] = ()
    task: str | None = None
    threshold: float | None = None
    group: tuple[str, ...] = ()
    time: str | None = None
    ignore: tuple[str, ...] = ()
    use: tuple[str, ...] = ()
    text: tuple[str, ...] = ()
    free_text: tuple[str, ...] = ()
    hidden_file: Any = None
    hidden_sheet: str | None = None
    key: str | None = None

    def __post_init__(self) -> None:
        for field in fields(self):
            value = getattr(self, field.name)
            if field.default == ():  # One name, or None, may stand for a list of names.
                object.__setattr__(self, field.name, strings(value))
            elif field.name in ("target", "time", "key") and value is not None:
                object.__setattr__(self, field.name, str(value))
        check_choice("task", self.task, [CLASSIFICATION, REGRESSION])
        if self.task == REGRESSION and self.threshold is not None:
            raise InputError(
                *(Option("threshold"), " makes two classes, and ", Option("task", REGRESSION)),
                " predicts the number itself. Pass only one of them.",
            )
        if (self.hidden_file is None) != (self.key is None):
            raise InputError(
                *(Option("hidden_file"), " and ", Option("key")),
                " go together: the key is the column that both files have.",
            )


@dataclass
class Assignment:
    """The roles, with every name found in the table."""

    target: str
    group: list[str]
    time: str | None
    visible: list[str]
    hidden: list[str]
    text: set[str]
    free_text: set[str]
    insisted: set[str]  # Never taken for identifiers.
    left_out: dict[str, str]

    @classmethod
    def of(cls, roles: Roles, table: Table, second: Table | None) -> Self:
        own = Names(table.names, table.name)
        added = [name for name in second.names if not own.find(name)] if second else []
        names = table.names + added
        every = Names(names, f"{table.name}, with {second.name}," if second else table.name)
        target = own.one(roles.target, "target")
        time = own.one(roles.time, "time") if roles.time else None
        key = own.one(roles.key, "key") if roles.key else None
        named = {
            role: every.many(getattr(roles, role), role)
            for role in ("hidden", "ignore", "use", "free_text")
        }
        named |= {"group": own.many(roles.group, "group")}
        named |= {"time": {time or "": True}, "key": {key or "": True}}
        for role, found in named.items():
            if found.pop(target, False):
                raise InputError(
                    f"{quoted(target)} is the target, so it cannot also be in ", Option(role), "."
                )
        namesakes = table.namesakes | (second.namesakes if second else {})
        for role in "hidden", "ignore":  # A name stands for every column that the file gives it.
            also = [n for n, old in namesakes.items() if old in named[role] and n != target]
            named[role] = dict.fromkeys(also, False) | named[role]
        named["text"] = every.many(roles.text, "text")
        for one, other in ("hidden", "ignore"), ("free_text", "ignore"), ("free_text", "text"):
            if both := [n for n, in_full in named[one].items() if in_full and named[other].get(n)]:
                raise InputError(
                    f"{listed(both)} cannot be both in ",
                    Option(one),
                    " and in ",
                    Option(other),
                    ".",
                )

        hidden = named["hidden"]
        if second and not any(name in hidden for name in added):
            hidden |= dict.fromkeys(added, False)
        insisted = set(named["use"]) | {name for name, in_full in hidden.items() if in_full}
        reasons: dict[str | None, str] = {
            n: "not named as hidden" for n in added if n not in hidden
        }
        others = {target, time, key, *named["group"]}
        reasons |= {n: f"a second {quoted(old)}" for n, old in namesakes.items() if old in others}
        reasons |= {key: "the key"} | dict.fromkeys(named["group"], "the groups")
        reasons |= {time: "the time order"} | dict.fromkeys(named["ignore"], "ignored")
        left_out = {n: reasons[n] for n in names if n in reasons and n not in insisted}
        left_out.pop(target, None)
        used = [name for name in names if name != target and name not in left_out]
        return cls(
            target,
            list(named["group"]),
            time,
            visible=[name for name in used if name not in hidden and name in table.arrays],
            hidden=[name for name in used if name in hidden or name not in table.arrays],
            text=set(named["text"]),
            free_text=set(named["free_text"]) - set(named["text"]),
            insisted=insisted,
            left_out=left_out,
        )
