"""Colours, axes and labels that all plots share."""

# pyplot selects a GUI back end, which a caller with their own axes may not have.
from matplotlib.axes import Axes
lazy from matplotlib import pyplot

from deap_cmla import checks

#: Okabe and Ito's colours, which readers with colour blindness can distinguish.
COLORS = ("#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9", "#000000")
#: These keep lines distinct in greyscale.
LINE_STYLES = ("-", "--", "-.", ":", (0, (5, 1, 1, 1, 1, 1)))
FAILURE_COLOR = COLORS[1]
INACTIVE_COLOR = "0.7"


def get_axes(ax: Axes | None) -> Axes:
    """`ax`, or the axes of a new figure."""
    if ax is None:
        return pyplot.subplots(layout="constrained")[1]
    if not isinstance(ax, Axes):
        raise TypeError(checks.format_argument_error("ax", "matplotlib axes", ax))
    return ax


def escape_label(label: object) -> str:
    """`label` as literal text: matplotlib parses $...$, and hides labels that start with _."""
    text = "".join(c if c.isprintable() or c == "\n" else repr(c)[1:-1] for c in str(label))
    text = text.replace("$", r"\$")
    return f"\N{ZERO WIDTH SPACE}{text}" if text.startswith("_") else text


def shorten_label(label: object, max_length: int = 28) -> str:
    """`escape_label` of one line of at most `max_length` characters, with both its ends."""
    text = " ".join(str(label).splitlines())
    if len(text) > max_length:
        tail_length = max_length // 3
        text = f"{text[: max_length - tail_length - 1]}\N{HORIZONTAL ELLIPSIS}{text[-tail_length:]}"
    return escape_label(text)
