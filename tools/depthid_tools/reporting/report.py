"""One description of the results, written as a self-contained page, as JSON, and as text for the terminal."""

import base64
import io
import math
import re
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, field
from importlib.resources import files
from pathlib import Path
from typing import Any

import msgspec
import numpy as np
from numpy.typing import NDArray
from PIL import Image

from depthid import __version__
from depthid.cli.table import format_table
from depthid_tools.reporting.chart import Chart
from depthid_tools.reporting.metrics import Rate, percent
from depthid_tools.reporting.terms import terms_in

Value = str | int | float | Rate | None


@dataclass(frozen=True)
class Flagged:
    """A value that shows an error, and stands out on the page: a wrong answer, or else a missing one."""

    value: Value
    wrong: bool


Cell = Value | Flagged


def none_expected(rate: Rate) -> Cell:
    """For a rate of wrong answers."""
    return Flagged(rate, wrong=True) if rate.count else rate


def all_expected(rate: Rate) -> Cell:
    """For a rate of right answers."""
    return Flagged(rate, wrong=False) if rate.count < rate.total else rate


def mark_errors(measure: str, cell: Cell) -> Cell:
    """For a table of mixed measures: flags a rate by whether its name says that it counts wrong or right names."""
    if not isinstance(cell, Rate):
        return cell
    return none_expected(cell) if "wrong" in measure else all_expected(cell) if "named" in measure else cell


def mark_unless(aim: str, cell: Cell) -> Cell:
    """Flags a rate that misses an aim of "none" or "all"."""
    if isinstance(cell, Rate) and aim in ("none", "all"):
        return none_expected(cell) if aim == "none" else all_expected(cell)
    return cell


class Share(float):
    """A number from 0 to 1 that has no count behind it, shown as a percentage."""


@dataclass(frozen=True)
class Figures:
    """Headline numbers."""

    values: Mapping[str, Cell]


@dataclass(frozen=True)
class Table:
    """A titled table in a report."""

    title: str
    columns: Sequence[str]
    rows: Sequence[Sequence[Cell]]


@dataclass(frozen=True)
class Matrix:
    """A table shaded by value: a rate or share by itself, a count by its part of the row."""

    title: str
    row_labels: Sequence[str]
    column_labels: Sequence[str]
    cells: Sequence[Sequence[Cell]]
    corner: str = ""  # what the rows and columns are

    @classmethod
    def of_confusion(cls, title: str, people: Sequence[str], counts: NDArray[np.int64]) -> "Matrix":
        cells = [
            [Flagged(n, wrong=answer < len(people)) if n and answer != truth else n for answer, n in enumerate(row)]
            for truth, row in enumerate(counts.tolist())
        ]
        return cls(title, people, [*people, "no face"], cells, "true \N{RIGHTWARDS ARROW} answer")


@dataclass(frozen=True)
class Pictures:
    """Grey 8-bit images with captions. The JSON holds the captions alone."""

    title: str
    pictures: Sequence[tuple[str, NDArray[np.uint8]]]


ReportBlock = Figures | Table | Matrix | Chart | Pictures


@dataclass(frozen=True)
class ReportSection:
    """A heading and a paragraph, with the tables and charts under them."""

    title: str
    text: str
    blocks: Sequence[ReportBlock]


@dataclass
class Findings:
    """The plain sentences that open a report."""

    works: list[str] = field(default_factory=list)
    failed: list[str] = field(default_factory=list)
    enough: str = ""

    def paragraphs(self) -> dict[str, str]:
        """By the question that each answers."""
        answers = {
            "How well does it work?": " ".join(self.works),
            "What failed?": " ".join(self.failed),
            "Were there enough people to tell?": self.enough,
        }
        return {question: answer for question, answer in answers.items() if answer}


@dataclass
class Report:
    """A command's sections for people to read, and its `results`, nested freely, for scripts to look up by key."""

    title: str
    text: str = ""
    results: dict[str, Any] = field(default_factory=dict)
    sections: list[ReportSection] = field(default_factory=list)
    findings: Findings = field(default_factory=Findings)

    def add(self, title: str, text: str, *blocks: ReportBlock) -> None:
        self.sections.append(ReportSection(title, text, blocks))

    def write(self, folder: Path) -> Path:
        """Writes `report.html` and `results.json`, and returns the page's path."""
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)  # the page may show faces
        content = {"title": self.title, "version": __version__, **self.results}
        content |= {"findings": self.findings, "sections": self.sections}
        (folder / "results.json").write_bytes(msgspec.json.format(msgspec.json.encode(_plain(content)), indent=1))
        page = folder / "report.html"
        page.write_text(self._html(), encoding="utf-8")
        return page

    def summary(self) -> str:
        """For the terminal: the findings, the first section, and each table that bears its section's title."""
        tables = []
        for section in self.sections:
            for block in section.blocks:
                if isinstance(block, Figures) and section is self.sections[0]:
                    tables.append(Table(section.title, ["Measure", "Result"], list(block.values.items())))
                elif isinstance(block, Table) and block.title == section.title:
                    tables.append(block)
        findings = [f"{question} {answer}\n" for question, answer in self.findings.paragraphs().items()]
        return "\n".join([f"{self.title}. {self.text}\n", *findings, *map(markdown, tables)])

    def _html(self) -> str:
        import jinja2  # here, since `depthid bench` prints tables on boards that have no "tools" extra

        pages = jinja2.Environment(autoescape=True, undefined=jinja2.StrictUndefined, trim_blocks=True)
        pages.filters |= {"shown": shown, "png": _png, "shades": _shades, "kind": lambda block: type(block).__name__}
        pages.filters |= {"unflagged": _unflagged, "terms": lambda html: terms_in(re.sub("<[^>]*>", " ", html))}
        template = files(__package__).joinpath("report.html").read_text(encoding="utf-8")
        return pages.from_string(template).render(report=self, version=__version__)


def shown(cell: Cell) -> str:
    """A cell as text, without a rate's counts."""
    match cell:
        case Flagged():
            return shown(cell.value)
        case None:
            return ""
        case Rate():
            return percent(cell.value)
        case Share():
            return percent(cell)
        case int() | np.integer():
            return f"{cell:,}"
        case float() | np.floating():
            return "n/a" if math.isnan(cell) else f"{cell:,.0f}" if abs(cell) >= 100 else f"{cell:.3g}"
    return cell


def markdown(table: Table) -> str:
    """A table that reads well in a terminal and can be pasted into a document."""
    rows = [map(_unflagged, row) for row in table.rows]
    cells = [[str(cell) if isinstance(cell, Rate) else shown(cell) for cell in row] for row in rows]
    return f"{table.title}\n\n{format_table([table.columns, *cells], markdown=True)}\n"


def _unflagged(cell: Cell) -> Value:
    return cell.value if isinstance(cell, Flagged) else cell


def _shades(cells: Sequence[Cell]) -> list[float]:
    row = [_unflagged(cell) for cell in cells]
    total = sum(cell for cell in row if isinstance(cell, int)) or 1
    shares = [cell.value if isinstance(cell, Rate) else cell / total if isinstance(cell, int) else cell for cell in row]
    return [round(share, 2) if isinstance(share, float) and share > 0 else 0.0 for share in shares]


def _png(image: NDArray[np.uint8]) -> str:
    file = io.BytesIO()
    Image.fromarray(image).save(file, "PNG")
    return f"data:image/png;base64,{base64.b64encode(file.getvalue()).decode()}"


def _plain(value: Any) -> Any:
    match value:
        case Flagged():
            return _plain(value.value)
        case Rate():
            return {"value": value.value, **asdict(value)}
        case Pictures():
            return {"title": value.title, "captions": [caption for caption, _ in value.pictures]}
        case np.ndarray() | np.generic():
            return value.tolist()
        case Share():
            return float(value)
        case Mapping():
            return {str(key): _plain(item) for key, item in value.items()}
        case list() | tuple() | range():
            return [_plain(item) for item in value]
    return _plain(vars(value)) if hasattr(value, "__dataclass_fields__") else value
