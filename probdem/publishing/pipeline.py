"""The pipeline from sources to a release: estimate, save and publish."""

from collections.abc import Callable, Sequence
from pathlib import Path

from probdem.catalog import Release
from probdem.catalog.descriptor import validate_version
from probdem.errors import InputError, import_extra
from probdem.estimation import democracy, eca
from probdem.estimation.estimate import Estimate
from probdem.estimation.sources import Sources
from probdem.publishing.publisher import publish_estimates, publish_preview, require_new_version

PREVIEW_DIRECTORY = Path("build/datapackage")
# Each takes the sources and the estimates directory, in which it may cache fits between runs.
ESTIMATORS: dict[str, Callable[[Sources, Path], Estimate]] = {
    "democracy": lambda sources, _: democracy.estimate(sources),
    "eca": lambda sources, directory: eca.estimate(sources, cache_directory=directory / ".eca"),
}


def build_release(
    version: str,
    create_sources: Callable[[], Sources],
    *,
    estimator_names: Sequence[str] = (),
    estimates_directory: Path,
    output_directory: Path | None = None,
    on_estimate: Callable[[Estimate], None] = lambda estimate: None,
) -> Release:
    """Run the named estimators, or all of them, and publish their estimates.

    Each estimator gets a new `Sources`, so that its provenance lists only the sources that it read.
    Without `output_directory`, the release replaces that version in `PREVIEW_DIRECTORY`.
    """
    # These checks precede the fits, which are slow.
    if unknown_names := set(estimator_names) - set(ESTIMATORS):
        raise InputError(
            f"There is no estimator {min(unknown_names)!r}; choose from {', '.join(ESTIMATORS)}.",
            code="invalid_argument",
        )
    validate_version(version)
    if output_directory is not None:
        require_new_version(version, output_directory)
    import_extra("frictionless", "estimate")

    estimates = []
    for name in dict.fromkeys(estimator_names or ESTIMATORS):
        estimate = ESTIMATORS[name](create_sources(), estimates_directory)
        estimate.save_to_directory(estimates_directory)
        on_estimate(estimate)
        estimates.append(estimate)
    if output_directory is None:
        return publish_preview(version, estimates, PREVIEW_DIRECTORY)
    return publish_estimates(version, estimates, output_directory)
