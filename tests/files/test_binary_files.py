import subprocess
from decimal import Decimal

import numpy as np
import openpyxl
import pandas as pd
import pyreadstat
import pytest
from assertions import assert_raises_code

from probdem.tables import labels, read_table

PANEL = pd.DataFrame(
    {
        "ccode": [565, 437, 560],
        "iso2": ["NA", "CI", "ZA"],
        "name": ["Namibia", "Côte d'Ivoire", None],
        "year": [1995, 1996, 1997],
        "gdp": [1.234, np.nan, -2.0],
    }
)
LABELS = {"ccode": {565: "Namibia", 437: "Ivory Coast", 560: "South Africa"}}
R_SCRIPT = """
panel <- tibble::tibble(
  ccode = haven::labelled(c(565, 437, 560), c(Namibia = 565)), iso2 = c("NA", "CI", "ZA"),
  name = c("Namibia", "C\\u00f4te d'Ivoire", NA), year = 1995:1997, gdp = c(1.234, NA, -2))
saveRDS(panel, "tibble.rds")
saveRDS(data.table::as.data.table(panel), "table.rds")
haven::write_dta(panel, "haven.dta")
write.csv(haven::zap_labels(panel), "r.csv", row.names = FALSE, fileEncoding = "UTF-8")
write.table(haven::zap_labels(panel), "r.txt", sep = "\t", fileEncoding = "UTF-8")
matrices <- data.frame(x = 1:3, with_na = addNA(factor(c("b", NA, "a"))))
matrices$scaled <- scale(matrices$x)
matrices$basis <- poly(matrices$x, 2)
matrices$named <- factor(c(p = "u", q = NA, r = "v"))
saveRDS(matrices, "matrices.rds")
types <- data.frame(count = c(1L, NA), flag = c(TRUE, NA), group = factor(c("b", NA)))
types$big <- bit64::as.integer64(c("5000000000", NA))
types$answer <- haven::labelled_spss(c(3, -99), c(refused = -99), na_values = -99)
save(panel, types, file = "both.RData")
saveRDS(1:3, "vector.rds")
"""


def assert_is_panel(table):
    pd.testing.assert_frame_equal(table, PANEL, check_dtype=False)


@pytest.fixture(scope="module")
def r_directory(tmp_path_factory):
    directory = tmp_path_factory.mktemp("r")
    subprocess.run(["Rscript", "-"], input=R_SCRIPT, text=True, cwd=directory, check=True)
    return directory


def write_workbook(path, **sheets):
    book = openpyxl.Workbook()
    for name, rows in sheets.items():
        sheet = book.create_sheet(name)
        for row in rows:
            sheet.append(row)
    book.save(path)
    return path


@pytest.mark.parametrize("name", ["tibble.rds", "table.rds", "haven.dta", "r.csv"])
def test_files_written_by_r(r_directory, name):
    assert_is_panel(read_table(r_directory / name))


def test_r_row_names_and_matrix_columns(r_directory):
    assert_is_panel(read_table(r_directory / "r.txt").drop(columns="column_1"))
    table = read_table(r_directory / "matrices.rds")
    assert list(table) == ["x", "with_na", "scaled", "named"]
    assert table["scaled"].tolist() == [-1, 0, 1]
    assert table["with_na"].tolist() == ["b", "<NA>", "a"]
    assert table["named"].cat.codes.tolist() == [0, -1, 1]


def test_r_missing_values_of_every_type(r_directory):
    with assert_raises_code("ambiguous_sheet", "'panel', 'types'", "--sheet"):
        read_table(r_directory / "both.RData")
    table = read_table(r_directory / "both.RData", sheet="types")
    assert table.iloc[0].tolist() == [1, 1, "b", 5e9, 3]
    assert len(table) == 1  # the second row is entirely missing
    with assert_raises_code("unreadable_file", "vector.rds"):
        read_table(r_directory / "vector.rds")


def test_labelled_codes_and_formatted_years_stay_numeric(tmp_path):
    formats = {"year": "%ty"}
    pyreadstat.write_dta(
        PANEL, tmp_path / "a.dta", variable_value_labels=LABELS, variable_format=formats
    )
    assert_is_panel(read_table(tmp_path / "a.dta"))
    pyreadstat.write_sav(
        PANEL.fillna({"gdp": -99}),
        tmp_path / "a.sav",
        variable_value_labels=LABELS,
        missing_ranges={"gdp": [-99]},
    )
    assert_is_panel(read_table(tmp_path / "a.sav"))


def test_squared_integers_do_not_overflow(tmp_path):
    pd.DataFrame({"age": np.int8([90]), "gdp": [10**13]}).to_parquet(tmp_path / "a.parquet")
    assert (read_table(tmp_path / "a.parquet") ** 2).iloc[0].tolist() == [8100, 1e26]


def test_parquet_index_string_and_decimal_columns(tmp_path):
    saved = PANEL.assign(year=PANEL["year"].astype(str), gdp=[Decimal("1.234"), None, Decimal(-2)])
    saved.set_index("ccode").to_parquet(tmp_path / "a.parquet")
    assert_is_panel(read_table(tmp_path / "a.parquet"))


def test_workbook_with_notes_title_and_offset(tmp_path):
    rows = [[None, *row] for row in [list(PANEL), *PANEL.fillna({"name": ""}).to_numpy()]]
    rows[2][-1], rows[3][-1] = "NA", "-2"
    path = write_workbook(
        tmp_path / "a.xlsx", notes=[["Read me"], ["Draft"]], data=[["GDP"], [], *rows]
    )
    assert_is_panel(read_table(path))


def test_sheet_selection(tmp_path):
    path = write_workbook(tmp_path / "a.xlsx", old=[["a", "x"], [1, 2]], new=[["a", "y"], [3, 4]])
    with assert_raises_code("ambiguous_sheet", "'old', 'new'", "--sheet"):
        read_table(path, used=["a"])
    assert read_table(path, sheet="New")["a"].tolist() == [3]
    assert read_table(path, used=["a", "x"])["a"].tolist() == [1]
    with assert_raises_code("unknown_sheet", "'other'"):
        read_table(path, sheet="other")


def test_numeric_cell_conflicts_with_decimal_comma(tmp_path):
    path = write_workbook(tmp_path / "a.xlsx", data=[["a", "x"], [1, 1.234], [2, "2,5"]])
    with assert_raises_code("ambiguous_value", "row 3", "'x'", "2,5"):
        read_table(path)


@pytest.mark.parametrize("extension", ["xlsx", "xls", "dta", "sav", "rds", "parquet", "csv.gz"])
def test_mismatched_format_raises(tmp_path, extension):
    (tmp_path / f"a.{extension}").write_text("<html>Not found</html>")
    with assert_raises_code("unreadable_file", f"a.{extension}"):
        read_table(tmp_path / f"a.{extension}")


def test_merged_cell_fills_its_rows(tmp_path):
    path = write_workbook(
        tmp_path / "a.xlsx", data=[["name", "year"], ["Chad", 1990], [None, 1991]]
    )
    book = openpyxl.load_workbook(path)
    book["data"].merge_cells("A2:A3")
    book.save(path)
    assert read_table(path)["name"].tolist() == ["Chad", "Chad"]


def test_formula_error_cell_raises(tmp_path):
    path = write_workbook(
        tmp_path / "a.xlsx", data=[["a", "x"], [1, 0.5], [2, "#N/A"], [3, "#REF!"]]
    )
    with assert_raises_code("non_numeric_column", "row 4", "'x'", "#REF!"):
        read_table(path)


def test_value_labels_are_retained(tmp_path, r_directory):
    pyreadstat.write_dta(PANEL, tmp_path / "a.dta", variable_value_labels=LABELS)
    pyreadstat.write_sav(PANEL, tmp_path / "a.sav", variable_value_labels=LABELS)
    for file in [tmp_path / "a.dta", tmp_path / "a.sav", r_directory / "tibble.rds"]:
        assert labels.get_value_labels(read_table(file, used=["CCode"]), "CCode")[565] == "Namibia"


def test_oversized_sheet_range_raises(tmp_path):
    book = openpyxl.load_workbook(
        path := write_workbook(tmp_path / "a.xlsx", data=[["a", "x"], [1, 2]])
    )
    book["data"]["ZZ200000"] = "x"
    book.save(path)
    with assert_raises_code("limit_exceeded", "'data'"):
        read_table(path)


def test_undecodable_stata_label_requires_encoding(tmp_path):
    pyreadstat.write_dta(PANEL, path := tmp_path / "a.dta", variable_value_labels=LABELS)
    path.write_bytes(path.read_bytes().replace(b"Ivory Coast", "Côte Ivoire".encode("cp1252")))
    with assert_raises_code("invalid_encoding", "a.dta", "--encoding"):
        read_table(path)
    table = read_table(path, encoding="cp1252")
    assert labels.get_value_labels(table, "ccode")[437] == "Côte Ivoire"


@pytest.mark.filterwarnings("ignore::UnicodeWarning")
def test_undecodable_stata_cell_does_not_prevent_reading(tmp_path):
    pyreadstat.write_dta(PANEL, path := tmp_path / "a.dta", variable_value_labels=LABELS)
    path.write_bytes(path.read_bytes().replace("ô".encode(), "ôo".encode("cp1252")))
    table = read_table(path)
    assert table["ccode"].tolist() == PANEL["ccode"].tolist()
    assert labels.get_value_labels(table, "ccode") == LABELS["ccode"]
