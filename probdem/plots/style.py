"""Colors, markers and decorations that the figures share.

Labels that contain user text are drawn with `parse_math=False`, so that $ does not start mathtext.
"""

from collections.abc import Sequence

from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.figure import Figure

# The Okabe-Ito palette, which is distinguishable with color vision deficiency.
BLUE, RED, GREEN = "#0072B2", "#D55E00", "#009E73"
COLORS = (BLUE, RED, GREEN, "#CC79A7", "#E69F00", "#56B4E9", "#000000")
MARKERS = "osD^v<>"
_MAX_MULTICOLUMN_LABEL_LENGTH = 24


def remove_outer_spines(axes: Axes) -> None:
    axes.spines[["top", "right"]].set_visible(False)


def add_legend(figure: Figure, handles: Sequence[Artist], labels: Sequence[str]) -> None:
    column_count = 3 if max(map(len, labels)) <= _MAX_MULTICOLUMN_LABEL_LENGTH else 1
    legend = figure.legend(
        handles, labels, loc="outside lower center", ncols=column_count, frameon=False
    )
    for text in legend.get_texts():
        text.set_parse_math(False)
