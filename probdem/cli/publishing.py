"""Commands that create a release. They import their modules on use, so that --help is fast."""

from pathlib import Path
from typing import Annotated

import typer

from probdem.cli import options
from probdem.version import __version__

app = typer.Typer()


@app.command("sources")
def fetch_sources(
    names: Annotated[list[str] | None, typer.Argument(help="Default: all of them.")] = None,
    source: options.SourceOverrides = None,
) -> None:
    """Download the sources, and verify their checksums."""
    from probdem.estimation.sources import load_registry

    sources = options.parse_source_overrides(source)
    for name in names or load_registry():
        is_user_file = name in sources.user_files
        if is_user_file:
            sources.read_table(name)  # it has no checksum, so its columns are validated instead
        print(f"{name}: {sources.fetch_path(name)} ({'your own' if is_user_file else 'verified'})")


@app.command("publish")
def run_publish(
    version: Annotated[str, typer.Argument(help="Such as 1.1.0.")],
    only: Annotated[
        list[str] | None, typer.Option(help="An estimate to publish; default: all.")
    ] = None,
    estimates: options.Estimates = options.DEFAULT_ESTIMATES_DIRECTORY,
    output: Annotated[
        Path, typer.Option("--output", "-o", help="The directory of releases.")
    ] = Path("datapackage"),
) -> None:
    """Write saved estimates as a new version. Rejects fits that have not converged."""
    from probdem.publishing.publisher import publish_estimates, read_estimates

    release = publish_estimates(version, read_estimates(estimates, only), output)
    print(f"Published {', '.join(release.measures)} in {release.directory}")


@app.command("build")
def run_build(
    only: Annotated[
        list[str] | None, typer.Argument(help="democracy or eca; default: both.")
    ] = None,
    version: Annotated[str, typer.Option(help="The version to give the release.")] = __version__,
    output: Annotated[
        Path | None,
        typer.Option(
            "--output", "-o", help="The directory of releases; default: build/datapackage."
        ),
    ] = None,
    estimates: options.Estimates = options.DEFAULT_ESTIMATES_DIRECTORY,
    source: options.SourceOverrides = None,
) -> None:
    """Fetch the sources, estimate, publish, and show what changed since the shipped release."""
    from probdem.catalog import open_release
    from probdem.catalog.diff import diff_releases, format_diffs
    from probdem.publishing.pipeline import build_release

    shipped_release = open_release()
    release = build_release(
        version,
        lambda: options.parse_source_overrides(source),
        estimator_names=only or (),
        estimates_directory=estimates,
        output_directory=output,
        on_estimate=lambda estimate: print(estimate.format_summary()),
    )
    diffs = [
        diff for diff in diff_releases(shipped_release, release) if diff.measure in release.measures
    ]
    print(f"Published {', '.join(release.measures)} in {release.directory}")
    print(f"\nSince {shipped_release.version}:\n{format_diffs(diffs, max_rows=5)}")


@app.command("archive")
def write_archive(
    output: Annotated[
        Path | None, typer.Option("--output", "-o", help="Default: NAME-VERSION.zip.")
    ] = None,
    version: options.Version = None,
    release: options.Release = None,
) -> None:
    """Create a self-contained zip of a release, for a replication archive or Zenodo."""
    from probdem.catalog import open_release
    from probdem.publishing import archive_release

    package = open_release(version, release)
    print(f"Wrote {archive_release(package, output or f'{package.name}-{package.version}.zip')}")
