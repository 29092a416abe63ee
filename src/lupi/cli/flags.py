"""The options that lower layers name in their messages, as flags."""

import shlex

from lupi.messages import Message, Option

# Where a flag is not named as its keyword.
_FLAGS = {"groups": "group", "sample_weight": "weight"}


def flag(option: Option) -> str:
    """What to type in a shell to pass the option."""
    return flag_of(option.name, option.value)


def flag_of(keyword: str, value: object) -> str:
    name = "--" + _FLAGS.get(keyword, keyword).replace("_", "-")
    if value is None or value is True:
        return name
    if value is False:
        return f"{name} none"
    items = list(map(str, value)) if isinstance(value, list | tuple) else [str(value)]
    # A flag that takes words, or a name with a comma in it, has to be repeated.
    if len(items) > 1 and (keyword in ("missing", "valid") or any("," in item for item in items)):
        return " ".join(flag_of(keyword, item) for item in items)
    text = ",".join(items)
    return f"{name} {shlex.quote(text)}"


def worded(message: object, *, quotes: bool = True) -> str:
    return message.worded(flag, quotes=quotes) if isinstance(message, Message) else str(message)
