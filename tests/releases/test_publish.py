import dataclasses
import errno
import gzip
import hashlib
import importlib.resources
import json
import multiprocessing
import os

import frictionless
import jsonschema
import numpy as np
import pandas as pd
import pytest
from assertions import assert_raises_code
from scipy.special import ndtr
from typer.testing import CliRunner

from probdem.catalog import open_release
from probdem.catalog.diff import diff_releases
from probdem.catalog.verification import find_problems, verify_release
from probdem.cli import app
from probdem.draws import Draws
from probdem.errors import SourceError
from probdem.estimation.convergence import list_failures
from probdem.estimation.estimate import Estimate
from probdem.publishing import package, pipeline, publish_estimates
from probdem.publishing.quantization import TARGET_VARIANCE_SHARE, quantize_draws


def test_release_passes_frictionless_validation(releases):
    report = frictionless.validate(str(releases / "1.0.0" / "datapackage.json"))
    assert report.valid, report.flatten(["message"])


@pytest.mark.parametrize("standard", ["1.0", "2.0"])
def test_descriptor_matches_data_package_profile(releases, standard):
    profile = importlib.resources.files("dplib") / "profiles" / standard / "datapackage.json"
    descriptor = open_release("1.0.0", releases).descriptor
    validator = jsonschema.Draft7Validator(json.loads(profile.read_bytes()))
    assert [error.message for error in validator.iter_errors(descriptor)] == []


def test_state_lists_are_credited_with_license_terms(releases):
    release = open_release("1.0.0", releases)
    source_names = {source["name"] for source in release.descriptor["sources"]}
    assert {"cow_states", "gw_states"} <= source_names
    assert b"forbids commercial use" in release.read_bytes("codebook")


@pytest.mark.parametrize("transform", [lambda x: x, lambda x: 1000 + 50 * x, ndtr])
def test_quantization_error_is_within_limits(transform):
    rng = np.random.default_rng(0)
    values = transform(rng.normal(size=(300, 1)) * 1.5 + 0.6 * rng.normal(size=(300, 500)))
    if transform is ndtr:
        values[:2] = [[0], [1]]
    rounded, share = quantize_draws("m", values, 3)
    variance = values.var(axis=1).mean()
    assert 0.002 < share <= TARGET_VARIANCE_SHARE
    assert rounded.var(axis=1).mean() / variance == pytest.approx(1 + share, abs=0.003)
    assert np.abs((rounded - values).mean(axis=1)).max() <= (variance / 500) ** 0.5
    if transform is ndtr:
        np.testing.assert_array_equal(rounded[:2], values[:2])


def test_saved_estimate_publishes_identical_bytes(releases, make_estimate, tmp_path):
    saved = Estimate.from_directory(make_estimate().save_to_directory(tmp_path / "estimates"))
    actual = publish_estimates("1.0.0", [saved], tmp_path / "output").descriptor["resources"]
    assert actual == open_release("1.0.0", releases).descriptor["resources"]


def test_release_preserves_filtered_mean_and_input_sources(releases):
    draws = open_release("1.0.0", releases).load("toy")
    assert draws.filtered_mean.tolist() == [-0.5, 0.75, 0.25, 1.25]  # in key order
    assert draws.input_sources == {"a": "Survey", "b": "Archive"}
    assert list(draws.details) == ["basis"]


def test_saved_estimate_preserves_unit_keys(make_estimate, tmp_path):
    estimate, keys = make_estimate(), pd.DataFrame({"unit": ["a", "b"], "year": 2000})
    estimate.measures[0].draws = Draws("toy", keys, np.eye(2), error="row")
    saved = Estimate.from_directory(estimate.save_to_directory(tmp_path))
    assert saved.draws("toy").keys.to_dict() == keys.to_dict()


def test_existing_version_is_not_overwritten(releases, make_estimate):
    with assert_raises_code("file_exists", releases / "1.0.0"):
        publish_estimates("1.0.0", [make_estimate(shift=1)], releases)
    assert not find_problems(open_release("1.0.0", releases))


def test_user_text_is_escaped_in_csv_and_markdown(releases):
    assert b"'=1+1" in (releases / "1.0.0" / "toy_items.csv").read_bytes()
    assert rb"\<b> \| x" in (releases / "1.0.0" / "codebook.md").read_bytes()


@pytest.mark.parametrize(
    ("column", "value", "expected_values"),
    [
        ("rhat", 1.011, ["R-hat", 1.01]),
        ("rhat", np.nan, ["R-hat", 1.01]),
        ("ess_bulk", 399, ["bulk ESS", 400]),
        ("ess_tail", 399, ["tail ESS", 400]),
        ("divergences", 1, ["1 divergent"]),
    ],
)
def test_unconverged_fit_is_rejected(make_estimate, tmp_path, column, value, expected_values):
    estimate = make_estimate()
    estimate.diagnostics.loc[1, column] = value
    with assert_raises_code("not_converged", *expected_values):
        publish_estimates("1.0.0", [estimate], tmp_path / "output")
    assert not (tmp_path / "output").exists()


@pytest.mark.parametrize(
    ("failure_count", "rhat", "has_converged"),
    [(20, 1.04, True), (21, 1.02, False), (1, 1.051, False)],
)
def test_large_fit_tolerates_one_percent_of_failures(failure_count, rhat, has_converged):
    diagnostics = pd.DataFrame(
        {
            "fit": "f",
            "quantity": range(2000),
            "rhat": 1.0,
            "ess_bulk": 500,
            "ess_tail": 500,
            "divergences": 0,
        }
    )
    diagnostics.loc[: failure_count - 1, "rhat"] = rhat
    assert (not list_failures(diagnostics)) == has_converged


def test_quick_fit_is_rejected(make_estimate, tmp_path):
    with assert_raises_code("quick_fit", "toy"):
        publish_estimates("1.0.0", [dataclasses.replace(make_estimate(), quick=True)], tmp_path)


def test_too_few_decimals_are_rejected(make_estimate, tmp_path):
    estimate = make_estimate()
    estimate.measures[0].decimals = 0
    with assert_raises_code("insufficient_precision", "toy"):
        publish_estimates("1.0.0", [estimate], tmp_path)


def test_full_disk_leaves_no_partial_output(make_estimate, tmp_path, monkeypatch):
    def raise_disk_full(*arguments):
        raise OSError(errno.ENOSPC, "No space left on device")

    monkeypatch.setattr(package, "_write_countries", raise_disk_full)
    with assert_raises_code("write_failed", "1.0.0", "No space left"):
        publish_estimates("1.0.0", [make_estimate()], tmp_path / "output")
    assert not list((tmp_path / "output").iterdir())


@pytest.mark.filterwarnings("ignore:.*fork")
@pytest.mark.usefixtures("cache_directory")
def test_killed_publisher_leaves_no_version_and_can_be_rerun(make_estimate, tmp_path):
    output_directory = tmp_path / "output"

    def write_and_exit(directory, *_):
        (directory / "partial.csv").touch()
        os._exit(9)

    def publish_until_exit():
        package.write_measure = write_and_exit
        publish_estimates("1.0.0", [make_estimate()], output_directory)

    process = multiprocessing.get_context("fork").Process(target=publish_until_exit)
    process.start()
    process.join()
    assert process.exitcode == 9
    assert not (output_directory / "1.0.0").exists()
    release = publish_estimates("1.0.0", [make_estimate()], output_directory)
    assert list(output_directory.iterdir()) == [release.directory]
    assert not (release.directory / "partial.csv").exists()


def test_build_replaces_preview_only_on_success(make_estimate, tmp_path, monkeypatch):
    def raise_source_error():
        raise SourceError("No sources.", code="file_not_found")

    def build_preview(create_sources):
        return pipeline.build_release("1.0.0", create_sources, estimates_directory=tmp_path)

    monkeypatch.chdir(tmp_path)
    # The stub estimator takes a shift in place of the sources.
    monkeypatch.setattr(
        pipeline, "ESTIMATORS", {"toy": lambda shift, _: make_estimate(shift=shift)}
    )
    first = build_preview(lambda: 0)
    (first.directory / "notes.txt").write_bytes(b"user file")
    with assert_raises_code("file_not_found"):
        build_preview(raise_source_error)
    assert not find_problems(first)
    second = build_preview(lambda: 1)
    assert second.descriptor != first.descriptor
    assert not find_problems(second)
    assert (second.directory / "notes.txt").read_bytes() == b"user file"


def test_resaving_estimate_preserves_user_files(make_estimate, tmp_path):
    directory = make_estimate().save_to_directory(tmp_path)
    (directory / "notes.txt").write_bytes(b"user file")
    dataclasses.replace(make_estimate(shift=1), tables=[]).save_to_directory(tmp_path)
    assert (directory / "notes.txt").read_bytes() == b"user file"
    assert not (directory / "toy_items.parquet").exists()
    (directory / "toy_items.parquet").write_bytes(b"user file")
    with assert_raises_code("file_exists", "toy_items.parquet"):
        make_estimate().save_to_directory(tmp_path)
    assert Estimate.from_directory(directory).draws("toy").mean == pytest.approx(
        make_estimate(shift=1).draws("toy").mean
    )


def rewrite_resource(directory, file_name, transform_lines):
    """Modify a CSV file and update its checksum, as a faulty publisher would."""
    path, descriptor_path = directory / file_name, directory / "datapackage.json"
    is_gzipped = file_name.endswith(".gz")
    content = gzip.decompress(path.read_bytes()) if is_gzipped else path.read_bytes()
    content = ("\n".join(transform_lines(content.decode().splitlines())) + "\n").encode()
    content = gzip.compress(content) if is_gzipped else content
    path.write_bytes(content)
    descriptor = json.loads(descriptor_path.read_bytes())
    (resource,) = (entry for entry in descriptor["resources"] if entry["path"] == file_name)
    resource.update(bytes=len(content), hash=f"sha256:{hashlib.sha256(content).hexdigest()}")
    descriptor_path.write_text(json.dumps(descriptor), encoding="utf-8")


def append_digit(lines):
    return [*lines[:-1], lines[-1] + "1"]


def corrupt_means(lines):
    return [line.replace("States,", "States,9").replace("9-", "9") for line in lines]


@pytest.mark.parametrize(
    ("file_name", "transform_lines", "code", "value"),
    [
        ("toy_draws.csv.gz", append_digit, "invalid_release", "toy_draws.parquet"),
        ("countries.csv", lambda lines: [*lines, lines[1]], "duplicate_key", (2, 2000)),
        ("countries.csv", lambda lines: [lines[0], *lines[2:]], "invalid_release", "cow 2, year"),
        ("countries.csv", lambda lines: [*lines, "x" + lines[1]], "unreadable_file", "countries"),
        ("toy_inputs.csv", lambda lines: lines[:-1], "invalid_release", "toy_inputs"),
        ("toy_absent.csv", lambda lines: [*lines, "2,2000,x"], "invalid_release", "toy_absent"),
        ("toy_items.csv", lambda lines: ["name,rule", *lines[1:]], "invalid_release", "toy_items"),
        ("toy_summary.csv", corrupt_means, "invalid_release", "toy_summary"),
    ],
)
def test_verification_detects_inconsistent_content(
    releases, file_name, transform_lines, code, value
):
    rewrite_resource(releases / "1.0.0", file_name, transform_lines)
    with assert_raises_code(code, value):
        verify_release(open_release("1.0.0", releases))


def test_verification_requires_csv_draws_outside_wheel(releases):
    (releases / "1.0.0" / "toy_draws.csv.gz").unlink()
    with assert_raises_code("file_not_found", "toy_draws.csv.gz"):
        verify_release(open_release("1.0.0", releases))


def test_diff_reports_added_removed_and_changed_rows(releases):
    old, new = (open_release(version, releases) for version in ("1.0.0", "1.10.0"))
    (diff,) = diff_releases(old, new)
    assert set(diff.added["year"]) == {2002}
    assert set(diff.removed["year"]) == {2001}
    (row,) = diff.changed.itertuples()
    assert (row.cow, row.year) == (565, 2000)
    assert row.shift == pytest.approx(3 / row.sd_old, rel=1e-3)


def run_command(*arguments):
    result = CliRunner().invoke(app, list(map(str, arguments)))
    assert result.exit_code == 0, result.exception
    return result.stdout


def test_release_commands_print_results(releases, make_estimate, tmp_path):
    make_estimate().save_to_directory(tmp_path / "estimates")
    output = run_command("publish", "2.0.0", "--estimates", tmp_path / "estimates", "-o", releases)
    assert str(releases / "2.0.0") in output
    assert "2.0.0" in run_command("verify", releases / "2.0.0")
    output = run_command("diff", releases / "1.0.0", releases / "1.10.0")
    assert "2 rows added, 2 removed, 1 changed" in output
    assert "4 rows x 50 draws" in run_command("info", "--release", releases)
    output = run_command("cite", "--release", releases)
    for expected in ["version 2.0.0", "Kaire, José", "@article{kaire2022", r"R\&D"]:
        assert expected in output
    run_command("archive", "--release", releases, "-o", tmp_path / "release.zip")
    assert open_release(source=tmp_path / "release.zip").version == "2.0.0"
