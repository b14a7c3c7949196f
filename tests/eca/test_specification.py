import pytest
from assertions import assert_raises_code, assert_warns_code

from probdem.estimation.eca.specification import load_specification


def load_from_text(tmp_path, text, encoding="utf-8"):
    (tmp_path / "items.toml").write_text(text, encoding=encoding)
    return load_specification(tmp_path / "items.toml")


def test_overrides_drop_recode_and_add_items(tmp_path):
    actual = load_from_text(
        tmp_path,
        """
        drop = ["single_party"]
        model.persistence = 0.9
        items.stable_cabinet.rule = "retention_rateadj_core > 0.5"
        items.military_involvement.direction = -1
        items.added = { dimension = "cohesion", source = "user", rule = "x" }
        tables.user = { file = "user.csv", country = "ccode", system = "cow" }
        """,
        encoding="utf-8-sig",
    )
    default = load_specification()
    assert set(default.items) ^ set(actual.items) == {"single_party", "added"}
    assert actual.items["stable_cabinet"].source == "whogov"
    assert actual.items["stable_cabinet"].description == ""
    assert (actual.items["stable_cabinet"].cuts, actual.items["stable_cabinet"].paper_grade) == (
        [],
        1,
    )
    assert actual.items["military_involvement"].direction == -1
    assert actual.model == default.model.model_copy(update={"persistence": 0.9})
    assert actual.tables["user"].file == str(tmp_path / "user.csv")
    assert actual.to_dict()["tables"]["user"]["file"] == "user.csv"


@pytest.mark.parametrize(
    ("text", "values"),
    [
        ("drop = ['single_prty']", ["drop", "'single_prty'"]),
        ("drop = 'single_party'", ["drop", "list", "'single_party'"]),
        ("", ["items.toml"]),
        ("drop = ['cohesion']", ["cohesion", "2 items"]),
        ("[item.legislature]", ["'item'"]),
        ("items.legislatur.direction = -1", ["[items.legislatur]", "dimension"]),
        ("items.legislature.direction = 0", ["direction", "1 or -1"]),
        ("items.legislature.rule = ''", ["[items.legislature] rule"]),
        ("items.legislature = 3", ["[items] legislature", "table"]),
        ("model.persistence = 1", ["[model] persistence"]),
        ("model.within_sd = nan", ["[model] within_sd", "nan"]),
        ("model.within_sd = 0", ["[model] within_sd"]),
        ("items.legislature.years = '5'", ["years", "'5'"]),
        ("items.legislature.rul = 'x'", ["[items.legislature] 'rul'", "dimension"]),
        ("items.consultation.cuts = [1, 0]", ["cuts", [1.0, 0.0]]),
        ("items.consultation.cuts = ['a']", ["cuts", "'a'"]),
        ("items.stable_cabinet.cuts = [0.5]", ["[items.stable_cabinet] paper_grade"]),
        ("tables.t = { file = 'f', country = 'c', system = 'un' }", ["system", "'un'"]),
        ("model.kind = '3pl'", ["kind", "'2pl'", "'3pl'"]),
    ],
)
def test_invalid_entry_raises_with_its_key(tmp_path, text, values):
    with assert_raises_code("invalid_specification", *values):
        load_from_text(tmp_path, text)


def test_rule_syntax_error_keeps_its_code(tmp_path):
    with assert_raises_code("syntax_error", "[items.legislature]"):
        load_from_text(tmp_path, "items.legislature.rule = 'x >'")


def test_csv_passed_as_items_file_raises(tmp_path):
    with assert_raises_code("unreadable_file", "[tables]"):
        load_from_text(tmp_path, "ccode,year,x\n40,1990,1")


def test_paper_only_scale_warns(tmp_path):
    with assert_warns_code("paper_only_option", "difficulty_sd"):
        assert (
            load_from_text(tmp_path, "model.difficulty_sd = 3").model.paper_scales["difficulty_sd"]
            == 3
        )
