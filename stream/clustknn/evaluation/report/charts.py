"""Charts as inline SVG, in one style. The first series is drawn in the accent colour."""

import io
from collections.abc import Callable, Mapping, Sequence

import matplotlib.style
import numpy as np
from markupsafe import Markup
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.rcsetup import cycler
from matplotlib.ticker import NullLocator, PercentFormatter
from numpy.typing import ArrayLike, NDArray

from clustknn.evaluation.report.page import Chart

INK, MUTED, RULE = "#1c2433", "#5d6879", "#e2e6ed"
COLOURS = ("#2557d6", "#e08a1e", "#2a9d8f", "#8d97a8", "#b5489b", "#d1493f", "#6b8e23", "#5b3fa8")
STYLE = {
    "axes.axisbelow": True,
    "axes.edgecolor": RULE,
    "axes.grid": True,
    "axes.grid.axis": "y",
    "axes.labelcolor": MUTED,
    "axes.prop_cycle": cycler(color=COLOURS),
    "axes.spines.left": False,
    "axes.spines.right": False,
    "axes.spines.top": False,
    "font.size": 9,
    "grid.color": RULE,
    "legend.frameon": False,
    "lines.linewidth": 1.8,
    "lines.markersize": 3.5,
    "svg.fonttype": "none",
    "svg.hashsalt": "clustknn",
    "text.color": INK,
    "text.parse_math": False,
    "xtick.color": RULE,
    "xtick.labelcolor": MUTED,
    "ytick.labelcolor": MUTED,
    "ytick.left": False,
}
NO_METADATA = dict.fromkeys(("Creator", "Date", "Format", "Type"))


def chart(title: str, draw: Callable[[Axes], None], note: str = "") -> Chart:
    """Let `draw` fill one pair of axes. Whatever it labels gets a legend."""
    with matplotlib.style.context(["default", STYLE]):
        figure = Figure(figsize=(5.4, 3.4), layout="constrained")
        axes = figure.add_subplot()
        draw(axes)
        if axes.get_legend_handles_labels()[0]:
            figure.legend(loc="outside upper left", ncols=4, columnspacing=1.2, handlelength=1.4)
        document = io.StringIO()
        figure.savefig(document, format="svg", metadata=NO_METADATA, transparent=True)
    svg = document.getvalue()
    return Chart(title, Markup(svg[svg.index("<svg") :]), note)


def lines(
    title: str,
    x: ArrayLike,
    series: Mapping[str, ArrayLike],
    x_label: str,
    y_label: str,
    *,
    levels: Mapping[str, float] | None = None,
    log_x: bool = False,
    percent: bool = False,
    note: str = "",
) -> Chart:
    """A line for each series over the same `x`, and a dashed horizontal one for each of `levels`."""

    def draw(axes: Axes) -> None:
        for place, (name, y) in enumerate(series.items()):
            axes.plot(x, y, marker="o", label=name, zorder=3 if place == 0 else 2)
        for place, (name, level) in enumerate((levels or {}).items(), len(series)):
            axes.axhline(level, linestyle="--", linewidth=1.2, color=f"C{place}", label=name)
        if log_x:
            axes.set_xscale("log")
            axes.set_xticks(x, [f"{tick:g}" for tick in np.asarray(x)])
            axes.xaxis.set_minor_locator(NullLocator())
        axes.set_xlabel(x_label)
        _label_y(axes, y_label, percent)

    return chart(title, draw, note)


def bars(
    title: str,
    groups: Sequence[str],
    series: Mapping[str, ArrayLike],
    y_label: str,
    *,
    percent: bool = False,
    note: str = "",
) -> Chart:
    """In each group, a bar for each series."""

    def draw(axes: Axes) -> None:
        width, centres = 0.8 / len(series), np.arange(len(groups))
        for place, (name, heights) in enumerate(series.items()):
            axes.bar(centres - 0.4 + (place + 0.5) * width, heights, 0.9 * width, label=name)
        axes.set_xticks(centres, groups)
        _label_y(axes, y_label, percent)

    return chart(title, draw, note)


def deciles(actual: NDArray[np.float64], predicted: Mapping[str, NDArray[np.float64]]) -> Chart:
    """Mean actual against mean predicted rating in each tenth of the predictions, lowest to highest."""

    def draw(axes: Axes) -> None:
        for place, (name, predictions) in enumerate(predicted.items()):
            tenths = np.array_split(np.argsort(predictions, kind="stable"), min(10, len(actual)))
            x, y = ([values[tenth].mean() for tenth in tenths] for values in (predictions, actual))
            axes.plot(x, y, marker="o", label=name, zorder=3 if place == 0 else 2)
        middle = float(actual.mean())
        axes.axline((middle, middle), slope=1, linestyle=":", linewidth=1, color=MUTED)
        axes.set(xlabel="mean predicted rating", ylabel="mean actual rating")

    note = "A point is a tenth of the predictions. On the dotted line they are right on average."
    return chart("Actual against predicted rating, by decile", draw, note)


def _label_y(axes: Axes, label: str, percent: bool) -> None:
    axes.set_ylabel(label)
    if percent:
        axes.set_ylim(bottom=0)
        axes.yaxis.set_major_formatter(PercentFormatter(1))
