"""The files of statistical packages: SPSS, Stata and SAS."""

import re
from collections.abc import Iterator
from functools import partial
from typing import IO, Any

import numpy as np

from lupi.cells.options import ReadOptions
from lupi.cells.spelling import cell_text, clean
from lupi.messages import InputError
from lupi.tables.batches import Batch, Source
from lupi.tables.frames import series_array

_PACKAGES = {"sav": "an SPSS", "dta": "a Stata", "sas7bdat": "a SAS", "xport": "a SAS transport"}
# To reach a chunk, the library may have to pass over all the rows before it.
_CHUNK_CELLS = 4_000_000
_MEMBER = re.compile(rb"HEADER RECORD\*{7}MEMB")  # It starts one of the records, of 80 bytes each.


def package_source(form: str, file: IO[bytes], name: str, options: ReadOptions) -> Source:
    """Values that the file declares missing are missing. Labelled values keep their codes."""
    import pyreadstat

    if form == "xport" and (n_members := _count_members(file)) > 1:
        raise InputError(f"{name} holds {n_members} data sets. Save each as a file of its own.")

    def read(**part: Any) -> Any:
        file.seek(0)
        try:
            return getattr(pyreadstat, f"read_{form}")(file, encoding=options.encoding, **part)
        except OverflowError:
            raise InputError(
                f"{name} holds a date outside the years 1 to 9999. Correct it, or give its column "
                "a number's format."
            ) from None
        except (pyreadstat.ReadstatError, pyreadstat.PyreadstatError, ValueError) as error:
            is_text = isinstance(error, UnicodeError) or "encoding" in str(error)
            raise InputError(
                f"{name} cannot be read as {_PACKAGES[form]} file: {error}.",
                *(options.advice("To name its text's encoding", "encoding") if is_text else ()),
            ) from None

    about = read(metadataonly=True)[1]
    size = max(_CHUNK_CELLS // max(len(about.column_names), 1), 1)

    def batches() -> Iterator[Batch]:
        done = 0
        while len(frame := read(row_offset=done, row_limit=size)[0]):
            columns = [series_array(column) for _, column in frame.items()]
            yield Batch(np.arange(len(frame)) + done + 1, columns)
            if len(frame) < size:
                return
            done += size

    labels = {
        clean(column): {cell_text(code): str(label) for code, label in codes.items() if label}
        for column, codes in about.variable_value_labels.items()
    }
    return Source(name, list(map(clean, about.column_names)), batches(), labels=labels)


def _count_members(file: IO[bytes]) -> int:
    """The library would take the bytes of a transport file's later data sets for further rows."""
    return sum(len(_MEMBER.findall(block)) for block in iter(partial(file.read, 80 * 2**14), b""))
