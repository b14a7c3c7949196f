import gzip

import numpy as np
import pandas as pd
import pytest
from assertions import assert_raises_code
from hypothesis import given
from hypothesis import strategies as st

from probdem.tables import cells, match_columns, raw_table, read_table

CLEAN = "country,year,gdp,oil\nCôte d'Ivoire,1990,1234.5,1\nChad,1991,-0.25,0\nPeru,1992,,1\n"
EXPECTED = {
    "country": ["Côte d'Ivoire", "Chad", "Peru"],
    "year": [1990, 1991, 1992],
    "gdp": [1234.5, -0.25, np.nan],
    "oil": [1, 0, 1],
}
EUROPEAN = CLEAN.replace(",", ";").replace(".", ",")
FILE_VARIANTS = {
    "clean": CLEAN,
    "bom": "\ufeff" + CLEAN,
    "crlf": CLEAN.replace("\n", "\r\n"),
    "cr": CLEAN.replace("\n", "\r"),
    "tabs": CLEAN.replace(",", "\t"),
    "decimal commas": EUROPEAN,
    "thousands points": EUROPEAN.replace("1234", "1.234"),
    "thousands blanks": EUROPEAN.replace("1234", "1\u202f234"),
    "thousands commas": CLEAN.replace("1234.5", '"1,234.5"'),
    "separator line": "sep=;\n" + EUROPEAN,
    "title": "Growth, 1990-92\nExported,2024\n\n" + CLEAN,
    "padded title": "Growth,,,\n,,,\n" + CLEAN,
    "group names above": "Keys,,Values,\n" + CLEAN,
    "blank rows": CLEAN.replace("Chad", "\n  \n,,,\nChad") + ",,,\n\n",
    "trailing separator": CLEAN.replace("\n", ",\n"),
    "blanks": CLEAN.replace(",", " , "),
    "other case": CLEAN.replace("country,year,gdp", "Country,YEAR,GDP"),
    "decomposed accent": CLEAN.replace("ô", "o\u0302"),
    "minus sign": CLEAN.replace("-", "−"),
    "logical": CLEAN.replace(",1\n", ",TRUE\n").replace(",0\n", ",false\n"),
    **{mark: CLEAN.replace(",,", f",{mark},") for mark in ["NA", ".", "..", ".a", "#N/A"]},
}


@pytest.fixture
def read_content(tmp_path):
    def read_content(content, name="panel.csv", **options):
        (tmp_path / name).write_bytes(content.encode() if isinstance(content, str) else content)
        return read_table(tmp_path / name, **options)

    return read_content


@pytest.mark.parametrize("variant", FILE_VARIANTS)
def test_file_variants_give_expected_table(read_content, variant):
    pd.testing.assert_frame_equal(
        read_content(FILE_VARIANTS[variant], used=EXPECTED), pd.DataFrame(EXPECTED)
    )


def test_gzip_and_uppercase_extensions(read_content):
    expected = pd.DataFrame(EXPECTED)
    pd.testing.assert_frame_equal(read_content(gzip.compress(CLEAN.encode()), "a.csv.gz"), expected)
    pd.testing.assert_frame_equal(read_content(CLEAN, "A.CSV"), expected)


@pytest.mark.parametrize(("encoding", "line"), [("cp1252", 2), ("utf-16", 1)])
def test_non_utf8_encoding_must_be_specified(read_content, encoding, line):
    with assert_raises_code("invalid_encoding", f"line {line}", f"--encoding {encoding}"):
        read_content(CLEAN.encode(encoding))
    assert read_content(CLEAN.encode(encoding), encoding=encoding)["country"][0] == "Côte d'Ivoire"


def test_undecodable_byte_raises_only_in_used_column(read_content):
    cp1252_content = CLEAN.replace("oil", "pétrole").encode("cp1252")
    table = read_content(cp1252_content, used=["year", "gdp"])
    pd.testing.assert_frame_equal(table[["year", "gdp"]], pd.DataFrame(EXPECTED)[["year", "gdp"]])
    with assert_raises_code("invalid_encoding", "line 2", "'country'"):
        read_content(cp1252_content, used=["country"])
    with assert_raises_code("invalid_encoding", "line 1"):
        read_content(cp1252_content, used=["pétrole"])
    with assert_raises_code("invalid_encoding", "line 1"):
        read_content(CLEAN.encode("utf-16"), used=["year"])


@pytest.mark.parametrize("used", [None, ["ccode", "year"]])
@pytest.mark.parametrize(
    "content",
    [
        "ccode,year,1990,1991\nUSA,none,low,high\n",
        "ccode,year,1990,1991\nUSA,none,low,high\nCAN,1,2,3\n",
        "ccode,year,1,2\nUSA,none,low,high\nCAN,some,low,low\n",
        "Exported,2024\nccode,year\nUSA,1990\n",
        "My data,draft,2024,\nccode,year,x,y\nUSA,1990,1,2\n",
    ],
)
def test_header_is_not_data_row_or_title(read_content, content, used):
    assert list(read_content(content, used=used, missing=["none", "low", "high"]))[:2] == [
        "ccode",
        "year",
    ]


@pytest.mark.parametrize("length", [200_000, 3_000_000])
def test_long_line_is_read(read_content, length):
    table = read_content(f"year,shape\n1990,{'x' * length}\n1991,y\n")
    assert table["shape"].str.len().tolist() == [length, 1]


@pytest.mark.filterwarnings("error")
def test_wide_table_has_no_fragmentation_warning(read_content):
    table = read_content(",".join(f"v{n}" for n in range(150)) + "\n" + ",".join(["0.5"] * 150))
    assert table.assign(more=1).shape == (1, 151)


def test_oversized_table_raises(read_content, monkeypatch):
    monkeypatch.setattr(raw_table, "MAX_BYTES", 1000)
    with assert_raises_code("limit_exceeded", 101):
        read_content("a,b\n" + "1,2\n" * 100)

    def raise_memory_error(*arguments):
        raise MemoryError

    monkeypatch.setattr(cells, "normalize_numeric_dtype", raise_memory_error)
    with assert_raises_code("out_of_memory"):
        read_content(CLEAN)


def test_na_is_code_only_among_iso2_codes(read_content):
    table = read_content("iso2,x,regime\nNA,NA,party\n,1,NA\nZA,.,military\n")
    assert table["iso2"].fillna("missing").tolist() == ["NA", "missing", "ZA"]
    np.testing.assert_array_equal(table["x"], [np.nan, 1, np.nan])
    assert table["regime"].isna().tolist() == [False, True, False]


def test_r_quoting_distinguishes_na_from_missing(read_content):
    table = read_content('"iso2","year"\n"NA",1990\nNA,1991\n"ZA",1992\n')
    assert table["iso2"].fillna("missing").tolist() == ["NA", "missing", "ZA"]


def test_na_among_abbreviations_is_ambiguous(read_content):
    content = "region,year\nMENA,1990\nNA,1990\nLAC,1990\n"
    with assert_raises_code("ambiguous_value", "line 3", "'NA'"):
        read_content(content)
    assert read_content(content, text=["region"])["region"][1] == "NA"
    assert read_content(content, missing=["NA"])["region"].isna().tolist() == [False, True, False]


@pytest.mark.parametrize("value", ["ca. 5", "#DIV/0!", "(0.25)", "0.25-", "5%", "-", "1.2.3"])
def test_non_numeric_cell_in_numeric_column_raises(read_content, value):
    content = "Title\n\n" + CLEAN.replace("Chad", " \n\nChad").replace("-0.25", value)
    with assert_raises_code("non_numeric_column", "line 7", "'gdp'", repr(value)):
        read_content(content)
    assert read_content(content, missing=[value])["gdp"].isna().tolist() == [False, True, True]
    assert read_content(content, text=["GDP"])["gdp"][1] == value
    assert read_content(content, used=["year"])["year"].tolist() == EXPECTED["year"]


@pytest.mark.parametrize("template", ["{}%", "${}", "{} km", "USD {}.5"])
def test_numbers_with_units_raise(read_content, template):
    with assert_raises_code("non_numeric_column", "line 2", "'x'"):
        read_content("year,x\n" + "".join(f"1990,{template.format(n)}\n" for n in range(5)))


@pytest.mark.parametrize("template", ["199{}s", "Region {}", "2-2{}", "2020-01-0{}", "0{}.01.2020"])
def test_categories_with_digits_stay_text(read_content, template):
    values = [template.format(n) for n in range(1, 5)]
    assert read_content("year,x\n" + "".join(f"1990,{v}\n" for v in values))["x"].tolist() == values


def test_ambiguous_decimal_mark_is_inferred_or_specified(read_content):
    with assert_raises_code("ambiguous_value", "line 3", "'x'", "1.234", "--decimal"):
        read_content("year;x\n1990;12\n1991;1.234\n")
    with assert_raises_code("ambiguous_value", "1,234", "--decimal"):
        read_content('year,x\n1990,"1,234"\n')
    assert read_content("year;x\n1991;1.234\n", decimal=",")["x"][0] == 1234
    assert read_content("year;x\n1991;1.234\n", decimal=".")["x"][0] == 1.234
    assert read_content("y;x\n0,5;1.234\n")["x"][0] == 1234
    assert read_content("y;x\n0.5;1.234\n")["x"][0] == 1.234
    assert read_content("year,x\n1991,1.234\n")["x"][0] == 1.234


@pytest.mark.parametrize(
    ("content", "code", "value"),
    [
        ("", "no_rows", "panel.csv"),
        ("\n \n", "no_rows", "panel.csv"),
        ("a,b\n", "no_rows", "panel.csv"),
        ("a,b\n,\n", "no_rows", "panel.csv"),
        ("a,a\n1,2\n", "duplicate_column", "'a'"),
        ("a;b\n1;2.5\n2;3.5\n3;2,5\n", "ambiguous_value", "line 4"),
        (CLEAN + "Korea, South,1990,1,1\n", "malformed_row", "line 5"),
        (CLEAN + "Togo,19", "malformed_row", "line 5"),
        ('a,b\n1,x\n2,"y\n3,z\n', "malformed_row", "line 3"),
    ],
)
def test_malformed_file_raises_with_code(read_content, content, code, value):
    with assert_raises_code(code, value):
        read_content(content)


def test_size_limit_counts_uncompressed_bytes(read_content, monkeypatch):
    monkeypatch.setattr(raw_table, "MAX_BYTES", 1000)
    for name, compress in [("a.csv", bytes), ("a.csv.gz", gzip.compress)]:
        with assert_raises_code("limit_exceeded", name, "GB"):
            read_content(compress(b"a,b\n" + b"1,2\n" * 1000), name)


def test_long_identifiers_stay_distinct(read_content):
    assert read_content("id,x\n9007199254740993,1\n9007199254740992,1\n")["id"].nunique() == 2


def test_header_option_selects_row(read_content):
    assert list(read_content("x,y\na,b\n1,2\n", header=2)) == ["a", "b"]


def test_match_columns_prefers_exact_name():
    columns = ["GDP", "gdp", " Log Pop"]
    assert match_columns(["gdp", "log_pop", "oil"], columns) == {
        "gdp": "gdp",
        "log_pop": " Log Pop",
    }
    with assert_raises_code("ambiguous_column", "'GDP'", "'gdp'"):
        match_columns(["Gdp"], columns)


@given(
    st.lists(st.floats(allow_nan=False), min_size=1, max_size=20),
    st.sampled_from([(",", "."), (";", ","), ("\t", ","), (";", ".")]),
)
def test_floats_round_trip_exactly(tmp_path_factory, numbers, dialect):
    path = tmp_path_factory.getbasetemp() / "numbers.csv"
    frame = pd.DataFrame({"x": numbers, "half": 0.5})
    frame.to_csv(path, sep=dialect[0], decimal=dialect[1], index=False)
    assert read_table(path)["x"].tolist() == numbers


def test_rows_after_sample_are_validated(read_content):
    leading_rows = "year;x;y\n" + "1990;1;\n" * 100
    assert read_content(leading_rows + "1991;2,5;0,5\n").iloc[-1].tolist() == [1991, 2.5, 0.5]
    with assert_raises_code("ambiguous_value", "line 102"):
        read_content(leading_rows + "1991;2.500;\n")
    with assert_raises_code("non_numeric_column", "line 102", "'true'"):
        read_content(leading_rows + "1991;true;\n")


def test_numeric_missing_code_is_masked(read_content):
    assert read_content("a,x\n1,-99\n2,3\n", missing=["-99"])["x"].isna().tolist() == [True, False]


@pytest.mark.parametrize("spelling", ["Party", "party.", "ｐａｒｔｙ"])
def test_inconsistent_spelling_raises(read_content, spelling):
    content = f"year,regime\n1990,{spelling}\n1991,party\n1992,party\n1993,junta\n"
    with assert_raises_code("inconsistent_spelling", "line 2", "'party'"):
        read_content(content)
    assert read_content(content, text=["regime"])["regime"].nunique() == 3


def test_inconsistent_apostrophe_raises(read_content):
    with assert_raises_code("inconsistent_spelling", "line 2"):
        read_content("year,name\n1990,Côte d’Ivoire\n1991,Côte d'Ivoire\n1992,Côte d'Ivoire\n")


def test_missing_markers_are_masked_in_text_columns(read_content):
    table = read_content("iso2,group\nNA,01\nNA,NA\nNA,.\n", text=["iso2", "group"])
    assert table["iso2"].tolist() == ["NA"] * 3
    assert table["group"].fillna("missing").tolist() == ["01", "missing", "missing"]
