"""The options of a measure that `--measure` reads from another file or release."""

import numpy as np
import pandas as pd
import pytest
from assertions import assert_raises_code

import probdem
from probdem.analysis.from_file import read_panel
from probdem.analysis.from_file.declarations import MeasureDeclaration

MEANS = [1.125, 2.375, 4.625]


def read_means(directory, csv_options, keys="", means=MEANS, **table_options):
    table = pd.DataFrame({"name": ["México", "Perú", "Chile"], "year": 2000, "m": means, "s": 1})
    table.to_csv(directory / "measure.csv", index=False, **csv_options)
    (directory / "data.csv").write_text("cow,year,y\n70,2000,1\n135,2000,2\n155,2000,3\n", "utf-8")
    declaration = f"x mean=m sd=s country=name system=name file='{directory}/measure.csv' {keys}"
    panel = read_panel(
        directory / "data.csv",
        "y ~ x",
        country=["cow"],
        system="cow",
        year="year",
        extra_columns=[],
        version=None,
        source=None,
        text=None,
        declarations=[declaration],
        **table_options,
    )
    return panel.data["x"].tolist()


@pytest.mark.parametrize(
    "csv_options",
    [{}, {"encoding": "cp1252"}, {"decimal": ","}, {"encoding": "cp1252", "decimal": ","}],
)
def test_encoding_and_decimal_are_inherited_only_if_needed(tmp_path, csv_options):
    assert read_means(tmp_path, csv_options, encoding="cp1252", decimal=",") == pytest.approx(MEANS)


@pytest.mark.filterwarnings("ignore::probdem.AnalysisWarning")
@pytest.mark.parametrize(
    ("keys", "expected"), [("", [np.nan, 2, 4]), ("missing=4", [-99, 2, np.nan])]
)
def test_missing_is_inherited_unless_declared(tmp_path, keys, expected):
    actual = read_means(tmp_path, {}, keys, [-99, 2, 4], missing=["-99"])
    assert actual == pytest.approx(expected, nan_ok=True)


def test_read_error_names_the_key_of_the_declaration(tmp_path):
    with assert_raises_code("invalid_encoding", "encoding= to --measure x"):
        read_means(tmp_path, {"encoding": "cp1252"})


def test_input_sources_are_pairs():
    declaration = MeasureDeclaration.from_text("x sd=s inputs=a,b input_sources=a:vdem,b:gwf")
    assert declaration.options["input_sources"] == {"a": "vdem", "b": "gwf"}
    with assert_raises_code("invalid_measure_declaration", "input_sources"):
        MeasureDeclaration.from_text("x sd=s input_sources=vdem")


def test_measure_is_loaded_from_a_release():
    source = probdem.catalog.open_release("2.0.0", None).directory
    declaration = MeasureDeclaration.from_text(f"eca release='{source}' version=2.0.0")
    assert not declaration.is_in_data
    measure = declaration.read_measure(pd.DataFrame(), ["a", "b"], "cow", "year")
    assert (measure.name, measure.origin.version) == ("eca", "2.0.0")
