"""The files of statistical packages: SPSS, Stata and SAS."""

import codecs
import re
from collections.abc import Iterator
from contextlib import suppress
from functools import partial
from typing import IO, Any

import numpy as np
import pandas as pd
import pyarrow as pa

from lupi.cells.arrays import plain, series_array
from lupi.cells.options import ReadOptions
from lupi.cells.spelling import cell_text, clean
from lupi.messages import InputError, quoted
from lupi.tables.batches import Batch, Source

_PACKAGES = {"sav": "SPSS", "por": "SPSS", "dta": "Stata", "sas7bdat": "SAS", "xport": "SAS"}
_DAY = 86_400
_SECONDS = {"duration": 1, "s": 1, "ms duration": 1e-3, "ms": 1e-3, "days": _DAY}
_MONTHS = {"months": 1, "quarters": 3, "halves": 6, "years": 12, "weeks": 12}
# For each package: the day that times count from, and what the numbers of a format count.
# pyreadstat's own conversion knows few of these formats, and wraps durations at 24 hours.
_FORMATS = {
    "SPSS": (
        "1582-10-14",
        {"duration": "[DM]?TIME", "s": "[AEJS]?DATE|DATETIME|YMDHMS|QYR|MOYR|WKYR"},
    ),
    "Stata": (
        "1960-01-01",
        {
            "ms duration": r"%-?t[cC](HH|Hh|hH|hh|MM|mm|SS|ss|\.s+|[aA]\.?[mM]|[_:.+])+",
            "ms": "%-?t[cC].*",
            "days": "%-?t?d.*",
            **{unit: f"%-?t{unit[0]}.*" for unit in _MONTHS},
        },
    ),
    "SAS": (
        "1960-01-01",
        {
            "duration": "TIME(AMPM)?|TOD|HHMM|HOUR|MMSS|([BE]|IS)8601(T.|LZ)|NLTIM.*",
            "s": "DATETIME|DATEAMPM|MDYAMPM|DT(DATE|MONYY|WKDATX|YEAR|YYQC)|NLDATM.*|...DFDT"
            "|([BE]|IS)8601(D[NTXZ]|LX)",
            "days": "DATE|DAY|(DDMMYY|MMDDYY|YYMMDD|MMYY|YYMM|YYQR?)[BCDNPS]?|YYMON|MONYY|MONTH"
            "|(MON|DOW)NAME|JULDAY|JULIAN|PDJUL[GI]|QTRR?|(WEEK|WORD)DAT[EX]|WEEKDAY|YEAR"
            "|(YY)?WEEK[UVW]|([BE]|IS)8601DA|NLDATE.*|...DF(D[DEN]|DWN|M[NY]|W[DK]X)|MINGUO|NENGO",
        },
    ),
}
# To reach a chunk, the library may have to pass over all the rows before it.
_CHUNK_CELLS = 4_000_000
_MEMBER = re.compile(rb"HEADER RECORD\*{7}MEMB")  # It starts one of the records, of 80 bytes each.


def package_source(form: str, file: IO[bytes], name: str, options: ReadOptions) -> Source:
    """Values that the file declares missing are missing. Labelled values keep their codes."""
    import pyreadstat

    if form == "xport" and (n_members := _count_members(file)) > 1:
        raise InputError(f"{name} holds {n_members} data sets. Save each as a file of its own.")
    given = {"encoding": _for_iconv(options.encoding)} if options.encoding and form != "por" else {}

    def read(**part: Any) -> Any:
        file.seek(0)
        try:
            reader = getattr(pyreadstat, f"read_{form}")
            return reader(file, disable_datetime_conversion=True, **given, **part)
        except (pyreadstat.ReadstatError, pyreadstat.PyreadstatError, ValueError) as error:
            is_text = isinstance(error, UnicodeError) or "encoding" in str(error)
            raise InputError(
                f"{name} cannot be read as a file of {_PACKAGES[form]}: {error}.",
                *(options.advice("To name its text's encoding", "encoding") if is_text else ()),
            ) from None

    about = read(metadataonly=True)[1]
    size = max(_CHUNK_CELLS // max(len(about.column_names), 1), 1)

    def array(column: pd.Series) -> pa.Array:
        epoch, patterns = _FORMATS[_PACKAGES[form]]
        declared = about.original_variable_types.get(column.name) or ""
        declared = declared if form == "dta" else declared.upper().rstrip("0123456789.")
        unit = next((u for u, pattern in patterns.items() if re.fullmatch(pattern, declared)), None)
        if unit is None or pd.api.types.infer_dtype(column) == "string":
            return series_array(column)
        if (times := _times(column.to_numpy(float, na_value=np.nan), unit, epoch)) is None:
            raise InputError(
                f"{name}, column {quoted(column.name)}: it holds a date outside the years 1 to "
                "9999. Correct it, or give the column a number's format."
            )
        return plain(times)

    def batches() -> Iterator[Batch]:
        done = 0
        while len(frame := read(row_offset=done, row_limit=size)[0]):
            yield Batch(np.arange(len(frame)) + done + 1, [array(c) for _, c in frame.items()])
            if len(frame) < size:
                return
            done += size

    labels = {
        clean(column): {cell_text(code): str(label) for code, label in codes.items() if label}
        for column, codes in about.variable_value_labels.items()
    }
    return Source(name, list(map(clean, about.column_names)), batches(), labels=labels)


def _times(numbers: np.ndarray, unit: str, epoch: str) -> pa.Array | None:
    """Durations or timestamps, or None if one is outside the calendar."""
    missing = np.isnan(numbers)
    numbers = np.where(missing, 0, numbers - 1960 * (unit == "years")).clip(-1e15, 1e15)
    start = np.datetime64(0 if "duration" in unit else epoch, "s")
    if unit in _MONTHS:  # Stata's year has 52 weeks, from 1 January.
        periods, weeks = np.divmod(np.floor(numbers).clip(-1e9, 1e9), 52 if unit == "weeks" else 1)
        months = start.astype("M8[M]") + (periods * _MONTHS[unit]).astype(int).astype("m8[M]")
        seconds = months.astype("M8[s]").astype(float) + weeks * 7 * _DAY
    else:
        seconds = start.astype(float) + numbers * _SECONDS[unit]
    first, end = np.array(["0001", "10000"], "M8[s]").astype(float)
    if not ((first <= seconds) & (seconds < end)).all():
        return None
    kind = pa.duration("us") if "duration" in unit else pa.timestamp("us")
    return pa.array(np.rint(seconds * 1e3).astype(np.int64) * 1000, mask=missing).cast(kind)


def _for_iconv(encoding: str) -> str:
    with suppress(LookupError):  # It may be a name that only iconv knows.
        encoding = codecs.lookup(encoding).name.replace("_", "-")
    return {"mac-roman": "macintosh", "utf-8-sig": "utf-8"}.get(encoding, encoding)


def _count_members(file: IO[bytes]) -> int:
    """The library would take the bytes of a transport file's later data sets for further rows."""
    return sum(len(_MEMBER.findall(block)) for block in iter(partial(file.read, 80 * 2**14), b""))
