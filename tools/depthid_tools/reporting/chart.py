"""Line charts for the report."""

import io
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

import numpy as np
from numpy.typing import ArrayLike

from depthid_tools.reporting.metrics import Rate

# Each shows on both a light and a dark page.
COLOURS = ["#2b87b8", "#d1600f", "#2c9660", "#b85aa2", "#80858d", "#a88c00", "#8072dc", "#d9463e"]
DASHES = [(1, 0), (4, 2), (1, 2)]  # so that colour alone never tells neighbours apart
SIZE_INCHES = (4.2, 2.8)  # in a window of 380 px, a point is then just over a pixel
MOST_TICKS = 5
STYLE = {
    "svg.fonttype": "none",  # the browser draws the text, in the page's colour
    "svg.hashsalt": "depthid",  # the same results give the same page
    "font.size": 11,
    "axes.edgecolor": "#80858d",
    "xtick.color": "#80858d",
    "ytick.color": "#80858d",
    "axes.formatter.useoffset": False,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.grid": True,
    "grid.color": "#80858d",
    "grid.alpha": 0.25,
}
MARKED_POINTS = 30  # a longer line is drawn without markers


@dataclass(frozen=True)
class Series:
    """One line of a chart, with a band round it if `low` and `high` are given."""

    x: ArrayLike
    y: ArrayLike
    low: ArrayLike | None = None
    high: ArrayLike | None = None

    @classmethod
    def of_rates(cls, points: Sequence[tuple[float, Rate]]) -> "Series":
        rates = [rate for _, rate in points]
        return cls([x for x, _ in points], [r.value for r in rates], [r.low for r in rates], [r.high for r in rates])


@dataclass(frozen=True)
class Chart:
    """A line chart in a report."""

    title: str
    x_label: str
    y_label: str
    lines: Mapping[str, Series]
    shares: str = "y"  # the axes that hold shares, labelled in percent: "", "x", "y" or "xy"
    log: str = ""  # the axes that are logarithmic away from zero
    good: str = field(kw_only=True)  # a sentence that says what a good result looks like

    @property
    def has_band(self) -> bool:
        return any(line.low is not None for line in self.lines.values())

    def legend(self) -> list[tuple[str, str, tuple[int, int]]]:
        """Each line's label, colour and dashes."""
        return [(label, COLOURS[n % len(COLOURS)], DASHES[n % len(DASHES)]) for n, label in enumerate(self.lines)]

    def svg(self) -> str:
        """The lines and the axes' numbers. All words are left to the page, where they wrap and are escaped."""
        import matplotlib
        from matplotlib.figure import Figure
        from matplotlib.ticker import MaxNLocator

        with matplotlib.rc_context(STYLE):  # type: ignore[arg-type]
            figure = Figure(figsize=SIZE_INCHES, layout="constrained")
            axes = figure.add_subplot()
            for label, colour, dashes in self.legend():
                line = self.lines[label]
                marker = "o" if np.size(line.x) <= MARKED_POINTS else ""
                axes.plot(line.x, line.y, color=colour, dashes=dashes, marker=marker, markersize=3.5)
                if line.low is not None and line.high is not None:
                    axes.fill_between(line.x, line.low, line.high, color=colour, alpha=0.18, linewidth=0)
            for name, axis in (("x", axes.xaxis), ("y", axes.yaxis)):
                values = np.concatenate([[], *(np.ravel(getattr(line, name)) for line in self.lines.values())])
                if name in self.log:
                    smallest = int(np.floor(np.log10(values[values > 0].min(initial=0.1))))
                    largest = int(np.ceil(np.log10(values.max(initial=1))))
                    getattr(axes, f"set_{name}scale")("symlog", linthresh=10.0**smallest, linscale=1)
                    getattr(axes, f"set_{name}lim")(-(10.0**smallest) / 5, 10.0**largest)
                    step = 1 + (largest - smallest + 1) // MOST_TICKS
                    axis.set_ticks([0, *10.0 ** np.arange(largest, smallest + step - 2, -step)])
                else:
                    whole = name not in self.shares and bool(np.all(values % 1 == 0))
                    axis.set_major_locator(MaxNLocator(MOST_TICKS, steps=[1, 2, 5, 10], integer=whole))
                axis.set_major_formatter(_percent if name in self.shares else "{x:g}")
            file = io.StringIO()
            no_metadata = dict.fromkeys(("Date", "Creator", "Format", "Type"))
            figure.savefig(file, format="svg", transparent=True, metadata=no_metadata)
        drawing = file.getvalue()
        return re.sub(r'<g id="[^"]*"', "<g", drawing[drawing.index("<svg") :])  # every chart has the same ids


def _percent(share: float, _position: float) -> str:
    return f"{round(100 * share, 6):g}%" if share <= 1 + 1e-9 else ""
