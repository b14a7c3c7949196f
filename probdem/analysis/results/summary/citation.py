"""The citation of a fit's data and software."""

from collections.abc import Sequence

from probdem.draws import Draws
from probdem.version import __version__


def format_citation(measures: Sequence[Draws], method: str, n_draws: int) -> str:
    lines = list(dict.fromkeys(measure.origin.citation for measure in measures if measure.origin))
    for measure in measures:
        derivation = f"{measure.derivation}, from " if measure.derivation else ""
        lines.append(f"Measure {measure.name}: {derivation}{_describe_source(measure)}.")
    lines.append(f"Fitted with probdem {__version__}, method {method}, {n_draws:,} draws.")
    return "\n".join(lines)


def _describe_source(measure: Draws) -> str:
    if measure.origin:
        return f"version {measure.origin.version}, SHA-256 {measure.origin.sha256}"
    if (summary := measure.root[0].published) and measure.draws_in_mean > measure.n_draws:
        return f"draws simulated from the analyst's table of means, with seed {summary.seed}"
    return "the analyst's own draws"
