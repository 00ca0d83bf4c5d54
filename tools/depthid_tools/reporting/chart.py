"""Line charts for the report."""

import base64
import io
import warnings
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from depthid_tools.reporting.metrics import Rate

COLOURS = ["#0b6e99", "#d1600f", "#2c8c5a", "#a8438f", "#6b6f76", "#b89a00", "#5646c0", "#b3261e"]
STYLE = {
    "svg.fonttype": "none",  # the browser draws the text, so that every script shows
    "svg.hashsalt": "depthid",  # the same results give the same page
    "text.parse_math": False,
    "font.size": 9,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.grid": True,
    "grid.color": "#e6e8eb",
    "legend.frameon": False,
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

    def svg(self) -> str:
        """As a data address."""
        import matplotlib
        from matplotlib.figure import Figure
        from matplotlib.ticker import MaxNLocator

        with matplotlib.rc_context(STYLE), warnings.catch_warnings():  # type: ignore[arg-type]
            warnings.filterwarnings("ignore", "Glyph .* missing")
            figure = Figure(figsize=(5.2, 3.3))
            axes = figure.add_axes((0.14, 0.15, 0.82, 0.81))
            for index, (label, line) in enumerate(self.lines.items()):
                colour, marker = COLOURS[index % len(COLOURS)], "o" if np.size(line.x) <= MARKED_POINTS else ""
                axes.plot(line.x, line.y, label=label, color=colour, marker=marker, markersize=3.5)
                if line.low is not None and line.high is not None:
                    axes.fill_between(line.x, line.low, line.high, color=colour, alpha=0.13, linewidth=0)
            for name, axis in (("x", axes.xaxis), ("y", axes.yaxis)):
                values = np.concatenate([[], *(np.ravel(getattr(line, name)) for line in self.lines.values())])
                if name in self.log:
                    smallest = 10 ** np.floor(np.log10(values[values > 0].min(initial=0.1)))
                    getattr(axes, f"set_{name}scale")("symlog", linthresh=smallest, linscale=1)
                    getattr(axes, f"set_{name}lim")(-smallest / 5, values.max(initial=1))
                elif name == "x" and np.all(values % 1 == 0):
                    axis.set_major_locator(MaxNLocator(integer=True))
                if name in self.shares:
                    axis.set_major_formatter(lambda share, _: f"{round(100 * share, 6):g}%")
            axes.set(xlabel=self.x_label, ylabel=self.y_label)
            if len(self.lines) > 1:
                axes.legend()
            file = io.BytesIO()
            figure.savefig(file, format="svg", metadata={"Date": None, "Creator": None})
        return f"data:image/svg+xml;base64,{base64.b64encode(file.getvalue()).decode()}"
