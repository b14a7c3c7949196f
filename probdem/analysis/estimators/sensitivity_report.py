"""The error models that a calibrated fit assumed for its published summaries."""

from dataclasses import dataclass

from probdem.draws.published.summary import PublishedSummary


@dataclass(frozen=True, eq=False)
class SensitivityReport:
    summaries: list[PublishedSummary]

    @property
    def has_union_intervals(self) -> bool:
        return any(len(summary.plausible_models) > 1 for summary in self.summaries)


def list_unstated_options(summary: PublishedSummary) -> list[str]:
    options = {"kind": summary.kind, "persistence": summary.persistence}
    return [name for name, value in options.items() if value is None]
