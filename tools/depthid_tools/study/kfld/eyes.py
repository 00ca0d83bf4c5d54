"""Reads `eyes.csv`: which image shows whom, and where the eyes are."""

import csv
import io
import re
import unicodedata
from dataclasses import dataclass
from pathlib import Path

from depthid.errors import DepthidError

COLUMNS = ("file", "person", "eye1_x", "eye1_y", "eye2_x", "eye2_y")
SEPARATORS = ",;\t|"
MAX_BYTES = 16 << 20  # a quarter of a million images
NUMBER = re.compile(r"\+?\d*[.,]?\d+(e[+-]?\d+)?", re.IGNORECASE)
THOUSANDS_OR_NOT = re.compile(r"[1-9][.,]\d{3}")


@dataclass(frozen=True)
class Marked:
    image: Path
    person: str
    eyes: tuple[tuple[float, float], tuple[float, float]]  # x and y in pixels; the one on the image's left first
    where: str  # the file and line, for messages


def read_eyes(path: Path, folder: Path) -> list[Marked]:
    """In order of file name. Lines above the header, empty rows, comments and other columns are passed over."""
    if path.stat().st_size > MAX_BYTES:
        raise DepthidError(f"{path} is over {MAX_BYTES >> 20} MB. List fewer images.")
    try:
        rows = _rows(path.read_text(encoding="utf-8-sig"), path)
    except UnicodeDecodeError:
        raise DepthidError(f'{path} is not UTF-8 text. Save it as "CSV UTF-8".') from None
    except csv.Error as error:
        raise DepthidError(f"{path} is not a table: {error}. Save it as CSV.") from None
    if not rows:
        raise DepthidError(f"{path} lists no images. Add a row for each.")
    marks: dict[Path, Marked] = {}
    for line, cells in rows:
        mark = _marked(cells, folder, f"{path}, line {line}")
        if marks.setdefault(mark.image, mark) is not mark:
            raise DepthidError(f"{mark.where}: {mark.image.name} is listed twice. Keep one of its rows.")
    return [marks[image] for image in sorted(marks)]


def _rows(text: str, path: Path) -> list[tuple[int, list[str]]]:
    """The line number and the six cells of each row. The separator is the one that splits a line into the header."""
    fewest_missing = list(COLUMNS)
    for separator in SEPARATORS:
        reader = csv.reader(io.StringIO(text), delimiter=separator, skipinitialspace=True)
        for header in reader:
            names = [re.sub(r"[\s_-]+", "_", name.strip().lower()) for name in header]
            if missing := [column for column in COLUMNS if column not in names]:
                fewest_missing = min(fewest_missing, missing, key=len)
                continue
            if twice := [column for column in COLUMNS if names.count(column) > 1]:
                raise DepthidError(f'{path} has two columns named "{twice[0]}". Remove one.')
            rows = []
            for row in reader:
                if any(cell.strip() for cell in row[len(header) :]):
                    raise DepthidError(
                        f"{path}, line {reader.line_num} has more cells than the header. "
                        f'Quote any value that holds a "{separator}".'
                    )
                cells = [(row + [""] * len(header))[names.index(column)].strip() for column in COLUMNS]
                if any(cells) and row != header and not (row[0].startswith("#") and not any(cells[2:])):
                    rows.append((reader.line_num, cells))
            return rows
    raise DepthidError(f"{path} has no column {fewest_missing[0]}. Its header must name {', '.join(COLUMNS)}.")


def _marked(cells: list[str], folder: Path, where: str) -> Marked:
    if "" in cells:
        raise DepthidError(f"{where}: {COLUMNS[cells.index('')]} is empty. Fill it in, or remove the row.")
    file, person, *numbers = cells
    x1, y1, x2, y2 = (_pixels(text, column, where) for text, column in zip(numbers, COLUMNS[2:], strict=True))
    left, right = sorted([(x1, y1), (x2, y2)])
    name = unicodedata.normalize("NFC", " ".join(person.split())).casefold()
    return Marked(folder / file.replace("\\", "/"), name, (left, right), where)


def _pixels(text: str, column: str, where: str) -> float:
    text = unicodedata.normalize("NFKC", text)
    if THOUSANDS_OR_NOT.fullmatch(text):
        raise DepthidError(f'{where}: {column} "{text}" may or may not count thousands. Write it without a separator.')
    if not NUMBER.fullmatch(text):
        raise DepthidError(f'{where}: {column} "{text}" is not a position. Give it in pixels, such as 188.5')
    return float(text.replace(",", "."))
