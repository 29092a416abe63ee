"""What the user says about the columns, and which columns they mean."""

from dataclasses import dataclass, fields
from numbers import Integral
from typing import Any, Protocol, Self

from lupi.cells.options import ReadOptions, strings
from lupi.core.censored import check_follow_up
from lupi.core.task import check_task
from lupi.messages import InputError, Option, listed, quoted, suggestion
from lupi.registry import REGRESSION
from lupi.tables.names import Names
from lupi.tables.table import Table

_NO_GROUPS = ("none",)
# The roles of one column each, and why such a column is not learnt from.
_SINGLE = {
    "key": "the key",
    "time": "the time order",
    "duration": "the duration",
    "weight": "the weights",
    "against": "the predictions to beat",
}
_EXCLUSIVE = (
    *(("hidden", "ignore"), ("free_text", "ignore"), ("free_text", "text")),
    *(("image", "ignore"), ("image", "text"), ("image", "free_text")),
)
_FEW_COLUMNS = 10


@dataclass(frozen=True)
class Roles:
    """What the user says about the columns. Each is a keyword and a flag of the same name."""

    target: str
    hidden: tuple[str, ...] = ()
    task: str | None = None
    threshold: float | None = None
    duration: str | None = None
    horizon: float | None = None
    group: tuple[str, ...] = ()
    time: str | None = None
    ignore: tuple[str, ...] = ()
    use: tuple[str, ...] = ()
    text: tuple[str, ...] = ()
    free_text: tuple[str, ...] = ()
    image: tuple[str, ...] = ()
    hidden_file: Any = None
    hidden_sheet: str | None = None
    key: str | None = None
    weight: str | None = None
    against: str | None = None
    max_rows: int | None = None

    @classmethod
    def among(cls, **keywords: Any) -> tuple[Self, ReadOptions]:
        """The roles among a user's keywords. The others are about reading."""
        if keywords.pop("groups", None) is False or keywords.get("group") is False:
            keywords["group"] = _NO_GROUPS
        own = {name: keywords.pop(name) for name in cls.__dataclass_fields__ if name in keywords}
        for name in keywords.keys() - ReadOptions.__dataclass_fields__:
            if hint := suggestion(name, cls.__dataclass_fields__):
                raise TypeError(f"Unexpected keyword argument {name!r}.{hint}")
        return cls(**own), ReadOptions.of(**keywords)

    def __post_init__(self) -> None:
        for field in fields(self):
            value = getattr(self, field.name)
            if field.default == ():  # One name, or None, may stand for a list of names.
                object.__setattr__(self, field.name, strings(value))
            elif field.name in ("target", *_SINGLE) and value is not None:
                if not isinstance(value, str | Integral):
                    raise InputError(Option(field.name), " takes the name of a column.")
                object.__setattr__(self, field.name, str(value))
        check_task(self.task)
        if self.task == REGRESSION and self.threshold is not None:
            raise InputError(
                *(Option("threshold"), " makes two classes, and ", Option("task", REGRESSION)),
                " predicts the number itself. Pass only one of them.",
            )
        check_follow_up(self.duration, self.horizon, self.task, self.threshold)
        if self.max_rows is not None and not (
            isinstance(self.max_rows, Integral) and self.max_rows > 1
        ):
            raise InputError(Option("max_rows"), " takes a whole number from 2 up.")
        if (self.hidden_file is None) != (self.key is None):
            raise InputError(
                *(Option("hidden_file"), " and ", Option("key")),
                " go together: the key is the column that both files have.",
            )


class AddedColumns(Protocol):
    """What a second table adds. `namesakes` has the first name of each column that got another."""

    name: str
    names: list[str]
    namesakes: dict[str, str]


@dataclass
class Assignment:
    """The roles, with every name found in the table."""

    target: str
    group: list[str]
    find_groups: bool
    single: dict[str, str]  # The column of each role that has one, such as "time".
    visible: list[str]
    hidden: list[str]
    text: set[str]
    free_text: set[str]
    image: set[str]
    insisted: set[str]  # Never taken for identifiers.
    left_out: dict[str, str]
    blocks: dict[str, list[str]]  # The hidden columns, by the name or pattern that gave them.

    @classmethod
    def of(cls, roles: Roles, table: Table, second: AddedColumns | None) -> Self:
        own = Names(table.names, table.name)
        added = second.names if second else []
        names = table.names + added
        every = Names(names, f"{table.name}, with {second.name}," if second else table.name)
        target = own.one(roles.target, "target")
        single = {
            role: (every if role == "against" else own).one(name, role)
            for role in _SINGLE
            if (name := getattr(roles, role))
        }
        find_groups = roles.group != _NO_GROUPS or bool(own.find(*_NO_GROUPS))
        named = {
            role: every.many(getattr(roles, role), role)
            for role in ("hidden", "ignore", "use", "free_text", "image")
        }
        named |= {"group": own.many(roles.group if find_groups else (), "group")}
        named |= {role: {name: True} for role, name in single.items()}
        for role, found in named.items():
            if found.pop(target, False):
                raise InputError(
                    f"{quoted(target)} is the target, so it cannot also be in ", Option(role), "."
                )
        picks_added = any(name in named["hidden"] for name in added)
        namesakes = table.namesakes | (second.namesakes if second else {})
        for role in "hidden", "ignore":  # A name stands for every column that the file gives it.
            also = [n for n, old in namesakes.items() if old in named[role] and n != target]
            named[role] = dict.fromkeys(also, False) | named[role]
        named["text"] = every.many(roles.text, "text")
        for one, other in _EXCLUSIVE:
            if both := [n for n, in_full in named[one].items() if in_full and named[other].get(n)]:
                raise InputError(
                    f"{listed(both)} cannot be both in ",
                    Option(one),
                    " and in ",
                    Option(other),
                    ".",
                )

        hidden = named["hidden"]
        if not picks_added:
            hidden |= dict.fromkeys(added, False)
        insisted = set(named["use"]) | {name for name, in_full in hidden.items() if in_full}
        insisted -= {single.get("against"), single.get("duration")}
        reasons = {n: "not named as hidden" for n in added if n not in hidden}
        others = {target, *single.values(), *named["group"]}
        reasons |= {n: f"a second {quoted(old)}" for n, old in namesakes.items() if old in others}
        reasons |= dict.fromkeys(named["ignore"], "ignored")
        reasons |= {name: _SINGLE[role] for role, name in single.items()}
        reasons |= dict.fromkeys(named["group"], "the groups")
        left_out = {n: reasons[n] for n in names if n in reasons and n not in insisted}
        left_out.pop(target, None)
        used = [name for name in names if name != target and name not in left_out]
        return cls(
            target,
            list(named["group"]),
            find_groups,
            single,
            visible=[name for name in used if name not in hidden and name in table.arrays],
            hidden=[name for name in used if name in hidden or name not in table.arrays],
            text=set(named["text"]),
            free_text=set(named["free_text"]) - set(named["text"]),
            image=set(named["image"]),
            insisted=insisted,
            left_out=left_out,
            blocks={
                every.find(item) or item: list(every.many([item], "hidden"))
                for text in roles.hidden
                for item in ([text] if every.find(text) else map(str.strip, text.split(",")))
            },
        )

    def leave_out(self) -> None:
        """Take the columns that have been added to `left_out` out of their roles."""
        self.visible = [name for name in self.visible if name not in self.left_out]
        self.hidden = [name for name in self.hidden if name not in self.left_out]
        if not self.visible:
            raise InputError(
                "No column is left to predict from: each is the target, hidden or left out."
            )

    def split_hidden(self, name: str, parts: list[str]) -> None:
        """Put these hidden columns in the place of one. They stay in one block."""
        if not any(name in block for block in self.blocks.values()):
            self.blocks[name] = [name]
        for names in self.hidden, *self.blocks.values():
            names[:] = [new for old in names for new in (parts if old == name else [old])]

    def hidden_blocks(self) -> dict[str, list[str]]:
        """A block for each name or pattern. A lone pattern gives one for each of a few columns."""
        blocks = {name: [n for n in of if n in self.hidden] for name, of in self.blocks.items()}
        blocks = {name: columns for name, columns in blocks.items() if columns}
        if len(blocks) == 1 and len(*blocks.values()) == len(self.hidden) <= _FEW_COLUMNS:
            blocks = {}
        named = {name for columns in blocks.values() for name in columns}
        return blocks | {name: [name] for name in self.hidden if name not in named}
