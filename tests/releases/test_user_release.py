import importlib.resources
import json
import subprocess

import frictionless
import jsonschema
import numpy as np
import pandas as pd
import pytest
from assertions import assert_raises_code, assert_warns_code
from scipy.special import expit, logit
from typer.testing import CliRunner

import probdem
from probdem import Draws, countries
from probdem.catalog.diff import diff_releases
from probdem.catalog.verification import find_problems
from probdem.cli import app
from probdem.draws.joint import group_by_posterior

METADATA = {
    "name": "mine",
    "title": "R&D capacity",
    "authors": ["Asha Rao", "Law and Order Lab"],
    "license": "CC-BY-4.0",
}
NOISE = np.arange(4)[:, None] + np.random.default_rng(0).normal(size=(4, 200))
CODES = {
    "cow": [2, 9999],
    "gw": [2, 20],
    "iso2": ["NA", "US"],
    "name": ["Côte d'Ivoire", "Peru"],
    "unit": ["'=1", '=Bihar, "north"'],
}


def build_draws(system="unit", values=NOISE, name="capacity", codes=None, **options):
    keys = pd.DataFrame({system: np.repeat(codes or CODES[system], 2), "year": [2000, 2001] * 2})
    return Draws(name, keys, values, error="row", **options)


def publish_draws(draws, directory, version="0.1.0", **metadata):
    return probdem.publish_release(version, draws, directory, **METADATA | metadata)


def run_command(*arguments):
    result = CliRunner().invoke(app, list(map(str, arguments)))
    assert result.exit_code == 0, result.exception
    return result.stdout


@pytest.fixture(scope="module")
def release(tmp_path_factory):
    """A measure in each code system, with every optional part."""
    measures = [
        build_draws(
            system,
            name=f"Élite_{system}",
            inputs=pd.DataFrame({"-tax": [123456789.25, np.nan, 0, 1]}),
            input_sources={"-tax": "=IMF"},
            filtered_mean=[0.5, 1.5, 2.5, 3.5],
            details=pd.DataFrame({"note": ["+1", "a\nb", None, "c"], "weight": 1e-7}),
            absent=pd.DataFrame({system: CODES[system][:1], "year": 1999, "reason": "war"}),
        )
        for system in CODES
    ]
    directory = tmp_path_factory.mktemp("mine")
    return publish_draws(measures, directory, sources="IMF (2020).", labels={"-tax": "Tax"})


@pytest.mark.parametrize("system", CODES)
def test_load_returns_the_published_measure(release, system):
    draws = probdem.load(f"Élite_{system}", source=release.directory.parent)
    pd.testing.assert_frame_equal(draws.keys, build_draws(system).keys)
    np.testing.assert_allclose(draws.values, NOISE, atol=0.005)
    np.testing.assert_array_equal(draws.coded_inputs["-tax"], [123456789.25, np.nan, 0, 1])
    assert draws.input_sources == {"-tax": "=IMF"}
    assert draws.filtered_mean.tolist() == [0.5, 1.5, 2.5, 3.5]
    assert draws.details.iloc[:2].to_numpy().tolist() == [["+1", 1e-7], ["a\nb", 1e-7]]
    assert draws.absent.to_numpy().tolist() == [[CODES[system][0], 1999, "war"]]


def test_frictionless_accepts_the_package(release):
    path = release.directory / "datapackage.json"
    report = frictionless.validate(str(path))
    assert report.valid, report.flatten(["message"])
    for standard in ("1.0", "2.0"):
        profile = importlib.resources.files("dplib") / "profiles" / standard / "datapackage.json"
        jsonschema.Draft7Validator(json.loads(profile.read_bytes())).validate(release.descriptor)
    script = """
    package <- frictionless::read_package(commandArgs(TRUE)[1])
    for (name in commandArgs(TRUE)[-1]) {
      table <- frictionless::read_resource(package, name)
      cat(sum(!is.na(table[[1]])) - nrow(readr::problems(table)), "")
    }"""
    names = [name for name in release.resources if name.endswith(("_draws", "_summary", "_inputs"))]
    command = ["Rscript", "-e", script, path, *names]
    output = subprocess.run(command, check=True, capture_output=True, text=True).stdout
    assert output.split() == ["4"] * 15


def test_package_is_credited_only_to_its_authors(release, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    assert release.descriptor["licenses"] == [{"name": "CC-BY-4.0", "title": "CC-BY-4.0"}]
    citation = run_command("cite", "--release", release.directory)
    assert citation.startswith("Asha Rao and Law and Order Lab (")
    assert "author = {Asha Rao and {Law and Order Lab}}" in citation
    assert "IMF (2020)." in citation
    run_command("export", "Élite_unit", "--release", release.directory, "-o", "mine.parquet")
    texts = [
        citation,
        run_command("info", "--release", release.directory),
        run_command("archive", "--release", release.directory),
        release.load("Élite_cow").origin.citation,
        release.read_bytes("codebook").decode(),
        json.dumps(release.descriptor).replace('"probdem": {"format"', ""),
        (tmp_path / "mine.parquet").read_bytes().decode("latin-1"),
    ]
    assert [text for text in texts if "probdem" in text.lower() or "BY-SA" in text] == []


def test_draws_from_another_release_keep_their_citation(release, tmp_path):
    draws = release.load("Élite_cow")
    derived = publish_draws(draws.change(), tmp_path, name="other", license="https://a.example/l")
    assert derived.descriptor["sources"][0]["title"] == draws.origin.citation
    assert derived.descriptor["licenses"][0]["path"] == "https://a.example/l"


@pytest.mark.parametrize(
    ("transform", "inverse"),
    [
        (lambda x: 1e-12 * x, lambda y: 1e12 * y),
        (lambda x: 1e12 * x, lambda y: 1e-12 * y),
        (lambda x: 1e9 + x / 100, lambda y: (y - 1e9) * 100),
        (lambda x: np.exp(6 * x), lambda y: np.log(y) / 6),
        (lambda x: expit(3 * x), lambda y: logit(y) / 3),
    ],
)
def test_rounding_suits_any_scale(tmp_path, transform, inverse):
    release = publish_draws(build_draws(values=transform(NOISE)), tmp_path)
    draws = release.load("capacity")
    np.testing.assert_allclose(inverse(draws.values), NOISE, atol=0.01)
    summary = release.read_summary("capacity")
    assert (abs(summary["mean"] - draws.mean) < 1e-3 * summary["sd"]).all()


def test_constant_and_binary_rows_are_exact(tmp_path):
    values = np.vstack([np.full(200, 1 / 3), np.zeros(200), NOISE[2:] > 2])
    draws = publish_draws(build_draws(values=values), tmp_path).load("capacity")
    np.testing.assert_array_equal(draws.values, values)


def test_details_may_be_nullable_booleans(tmp_path):
    details = pd.DataFrame({"flag": pd.array([True, None, False, True])})
    draws = publish_draws(build_draws(details=details), tmp_path).load("capacity")
    assert draws.details["flag"].tolist() == [True, None, False, True]


def test_verification_tolerance_follows_the_scale(tmp_path, monkeypatch):
    release = publish_draws(build_draws(values=1e-9 * NOISE), tmp_path)
    summary = release.read_summary("capacity").assign(mean=0.0)
    monkeypatch.setattr(type(release), "read_summary", lambda *_: summary)
    assert [problem.code for problem in find_problems(release)] == ["invalid_release"]


def test_existing_version_is_not_overwritten(tmp_path):
    release = publish_draws(build_draws(), tmp_path)
    with assert_raises_code("file_exists", "0.1.0"):
        publish_draws(build_draws(values=-NOISE), tmp_path)
    assert not find_problems(release)


@pytest.mark.parametrize(
    ("arguments", "code", "value"),
    [
        ({"name": "probdem"}, "invalid_argument", "reserved"),
        ({"name": "My data"}, "invalid_argument", "My data"),
        ({"title": " "}, "invalid_argument", "title"),
        ({"authors": []}, "missing_argument", "authors"),
        ({"license": "CC BY 4.0"}, "invalid_argument", "CC BY 4.0"),
        ({"version": "1.0"}, "invalid_argument", "1.0"),
        ({"labels": {"typo": "x"}}, "unknown_column", "typo"),
        ({"labels": ["x"]}, "invalid_argument", "labels"),
        ({"draws": ["eca"]}, "invalid_argument", "str"),
        ({"draws": [build_draws(), build_draws(name="Capacity")]}, "invalid_argument", "capacity"),
        ({"draws": build_draws(details=pd.DataFrame({"sd": [1] * 4}))}, "duplicate_column", "sd"),
        ({"draws": build_draws(details=pd.DataFrame(NOISE[:, :1]))}, "invalid_argument", "0"),
    ],
)
def test_invalid_arguments_write_nothing(tmp_path, arguments, code, value):
    with assert_raises_code(code, value):
        publish_draws(**{"draws": build_draws(), "directory": tmp_path} | arguments)
    assert not list(tmp_path.iterdir())


def test_suspect_code_system_warns_the_publisher(tmp_path):
    keys = countries.build_state_years(2000, 2001)[["gw", "year"]].dropna().drop_duplicates()
    draws = Draws("capacity", keys, np.resize(NOISE, (len(keys), 3)), error="row", system="cow")
    with assert_warns_code("suspect_country_system", "gw"):
        publish_draws(draws, tmp_path)


def test_descriptor_with_unsafe_name_is_rejected(tmp_path):
    release = publish_draws(build_draws(), tmp_path)
    content = json.dumps(release.descriptor | {"name": "../mine"})
    (release.directory / "datapackage.json").write_text(content, encoding="utf-8")
    with assert_raises_code("invalid_release", "../mine"):
        probdem.load("capacity", source=tmp_path)


def test_same_fit_name_and_version_in_two_packages_is_not_joint(tmp_path):
    other_noise = np.random.default_rng(1).normal(size=NOISE.shape)
    first, second = (
        publish_draws(build_draws(values=values), tmp_path / name, name=name).load("capacity")
        for name, values in {"a": NOISE, "b": other_noise}.items()
    )
    assert group_by_posterior([[first], [second]])[first] == {first}


def test_diff_handles_units_and_a_changed_system(tmp_path):
    old = publish_draws(build_draws(codes=[1, 2]), tmp_path)
    new = publish_draws(build_draws(codes=["2", "b"]), tmp_path, "0.2.0")
    (diff,) = diff_releases(old, new)
    assert [set(rows["unit"]) for rows in (diff.removed, diff.changed, diff.added)] == [
        {"1"},
        {"2"},
        {"b"},
    ]
    diffs = diff_releases(old, publish_draws(build_draws("gw"), tmp_path, "0.3.0"))
    assert [(len(diff.removed), len(diff.added)) for diff in diffs] == [(4, 0), (0, 4)]


@pytest.mark.parametrize("system", ["unit", "iso2", "gw", "name"])
@pytest.mark.parametrize("extension", ["parquet", "dta"])
def test_export_has_own_keys_and_lags(tmp_path, system, extension):
    path = tmp_path / f"capacity.{extension}"
    probdem.export_measure(build_draws(system), path, draws=2, lags=[1])
    table = pd.read_stata(path) if extension == "dta" else pd.read_parquet(path)
    assert table[system].tolist() == np.repeat(CODES[system], 3).tolist()
    first, second, third, fourth = NOISE.mean(axis=1)
    expected = [np.nan, first, second, np.nan, third, fourth]
    np.testing.assert_allclose(table.filter(like="lag1_mean").iloc[:, 0], expected)
    if extension == "dta":
        assert f'local system "{system}"' in path.with_suffix(".do").read_text("utf-8")


def test_rds_export_keeps_large_unit_labels(tmp_path):
    import rdata

    draws = build_draws(codes=[1, 2**40])
    (path,) = probdem.export_measure(draws, tmp_path / "capacity.rds", draws=0)
    assert rdata.read_rds(path)["unit"].tolist() == [1, 1, 2**40, 2**40]


@pytest.mark.filterwarnings("ignore::probdem.AnalysisWarning")
@pytest.mark.parametrize(
    "options", [{"kind": "classical", "persistence": 0.5}, {"scale": (0, None)}]
)
def test_summary_measure_keeps_its_correction_beside_a_shipped_measure(tmp_path, options):
    rng = np.random.default_rng(0)
    data = countries.build_state_years(1990, 2004).query("cow <= 200")[["cow", "iso3", "year"]]
    truth = 20 + rng.normal(size=len(data))
    data = data.assign(m=truth + rng.normal(0, 0.5, len(data)), s=0.5)
    data["y"] = truth + rng.normal(size=len(data))
    original = Draws.from_summary(
        "mine", data, mean="m", sd="s", country="iso3", system="iso3", **options
    )
    loaded = publish_draws(original, tmp_path).load("mine")
    expected, actual = (
        probdem.regress(
            "y ~ mine + democracy",
            probdem.attach(data, [draws, "democracy"], country="cow", system="cow"),
        ).tidy()
        for draws in (original, loaded)
    )
    pd.testing.assert_frame_equal(actual, expected, rtol=1e-3)
    with assert_raises_code("derived_error_model", "mine_change"):
        publish_draws(original.change(), tmp_path, "0.2.0")


def test_command_publishes_table_columns_and_stan_output(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    table = pd.DataFrame({"code": ["NA", "US"], "yr": 2000, "i": [2, 1], "tax": [0.5, 0.25]})
    table.assign(draw_1=[1, 2], draw_2=[3, 4]).to_csv("keys.csv", index=False)
    pd.DataFrame({"theta.1": [5, 6], "theta.2": [7, 8]}).to_csv("output.csv", index=False)
    arguments = "publish-release 0.1.0 keys.csv -o out --name mine --title T --author A --license"
    arguments += " CC0-1.0 --country code --system iso2 --year yr --label second=Second"
    for extra, code in [
        (["--variable", "theta"], "missing_argument"),
        (["--measure", "a from=eca change=1"], "invalid_measure_declaration"),
    ]:
        assert CliRunner().invoke(app, [*arguments.split(), *extra]).exception.code == code
    arguments += " --posterior output.csv --variable second=theta --index i --inputs tax"
    run_command(*arguments.split(), "--measure", "first values=draw_*")
    assert probdem.load("first", source="out").values.tolist() == [[1, 3], [2, 4]]
    second = probdem.load("second", source="out")
    assert second.values.tolist() == [[7, 8], [5, 6]]
    assert second.keys.join(second.coded_inputs).iloc[0].tolist() == ["NA", 2000, 0.5]
    assert "0.1.0 is valid" in run_command("verify", "out")
