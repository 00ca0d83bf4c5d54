"""Reads a table of marks on images, as people and spreadsheets save it."""

import csv
import io
import re
import unicodedata
from collections.abc import Sequence
from pathlib import Path

from depthid.errors import DepthidError

SEPARATORS = ",;\t|"
MAX_BYTES = 16 << 20  # a quarter of a million images
NUMBER = re.compile(r"\+?\d*[.,]?\d+(e[+-]?\d+)?", re.IGNORECASE)
THOUSANDS_OR_NOT = re.compile(r"[1-9][.,]\d{3}")


def read_landmark_table(path: Path, columns: Sequence[str]) -> list[tuple[str, list[str]]]:
    """Each row's place, for messages, and its cells in `columns`, none empty.

    Lines above the header, empty rows, comments and other columns are passed over.
    """
    if path.stat().st_size > MAX_BYTES:
        raise DepthidError(f"{path} is over {MAX_BYTES >> 20} MB. List fewer images.")
    try:
        rows = _rows(path.read_text(encoding="utf-8-sig"), path, columns)
    except UnicodeDecodeError:
        raise DepthidError(f'{path} is not UTF-8 text. Save it as "CSV UTF-8".') from None
    except csv.Error as error:
        raise DepthidError(f"{path} is not a table: {error}. Save it as CSV.") from None
    if not rows:
        raise DepthidError(f"{path} lists no images. Add a row for each.")
    for line, cells in rows:
        if "" in cells:
            raise DepthidError(
                f"{path}, line {line}: {columns[cells.index('')]} is empty. Fill it in, or remove the row."
            )
    return [(f"{path}, line {line}", cells) for line, cells in rows]


def pixels(text: str, column: str, where: str) -> float:
    text = unicodedata.normalize("NFKC", text)
    if THOUSANDS_OR_NOT.fullmatch(text):
        raise DepthidError(f'{where}: {column} "{text}" may or may not count thousands. Write it without a separator.')
    if not NUMBER.fullmatch(text):
        raise DepthidError(f'{where}: {column} "{text}" is not a position. Give it in pixels, such as 188.5')
    return float(text.replace(",", "."))


def _rows(text: str, path: Path, columns: Sequence[str]) -> list[tuple[int, list[str]]]:
    """The line number and the cells of each row. The separator is the one that splits a line into the header."""
    fewest_missing = list(columns)
    for separator in SEPARATORS:
        reader = csv.reader(io.StringIO(text), delimiter=separator, skipinitialspace=True)
        for header in reader:
            names = [re.sub(r"[\s_-]+", "_", name.strip().lower()) for name in header]
            if missing := [column for column in columns if column not in names]:
                fewest_missing = min(fewest_missing, missing, key=len)
                continue
            if twice := [column for column in columns if names.count(column) > 1]:
                raise DepthidError(f'{path} has two columns named "{twice[0]}". Remove one.')
            rows = []
            for row in reader:
                if any(cell.strip() for cell in row[len(header) :]):
                    raise DepthidError(
                        f"{path}, line {reader.line_num} has more cells than the header. "
                        f'Quote any value that holds a "{separator}".'
                    )
                cells = [(row + [""] * len(header))[names.index(column)].strip() for column in columns]
                if any(cells) and row != header and not (row[0].startswith("#") and not any(cells[2:])):
                    rows.append((reader.line_num, cells))
            return rows
    raise DepthidError(f"{path} has no column {fewest_missing[0]}. Its header must name {', '.join(columns)}.")
