"""Several fits in one table or plot."""

from xml.etree import ElementTree

import pytest
import statsmodels.formula.api as smf

import probdem
from probdem import plots

pytestmark = pytest.mark.filterwarnings("ignore::probdem.AnalysisWarning")


def read_cells(fits, **options):
    root = ElementTree.fromstring(probdem.table(fits, "html", **options))
    return [[(cell.text or "").strip() for cell in row] for row in root.iter("tr")]


@pytest.mark.parametrize(
    "spellings",
    [
        ["s * w", "w * s"],
        ["l(w)", "l(w, 1)", "l(w,1)", "f(w, -1)"],
        ["log(w) + I(s^2)", "I(s ** 2) + np.log(w)"],
        ["kind * w", "w * factor(kind)", "C(kind) * w"],
    ],
)
def test_equivalent_terms_share_a_row(simulated_panel, spellings):
    fits = [probdem.regress(f"y ~ {terms}", simulated_panel, method="mean") for terms in spellings]
    rows = read_cells(fits)[1 : 1 + 2 * len(fits[0].params)]
    assert [row[0] for row in rows[::2]] == list(fits[0].params.index)
    assert all(len(set(row[1:])) == 1 for row in rows)
    assert len(read_cells(fits)) == len(read_cells(fits[0]))
    axes = plots.coefficients(dict(zip(spellings, fits, strict=True))).axes[0]
    assert len(axes.get_yticks()) == len(fits[0].params) - 1


def test_terms_and_labels_accept_any_spelling(simulated_panel):
    fits = [
        probdem.regress("y ~ s * w", simulated_panel, method="mean"),
        probdem.fit(simulated_panel, lambda rows: smf.ols("y ~ w * s", rows).fit(), method="mean"),
    ]
    estimate = f"{fits[0].params['s:w']:.3f}"
    rows = read_cells(fits, terms=["w:s"], labels={"w:s": "Product"})
    assert rows[1] == ["Product", estimate, estimate]


def test_different_terms_have_separate_rows(simulated_panel):
    formulas = ["y ~ l(w) + kind", "y ~ l(w, 2) + relevel(kind, 'b')"]
    fits = [probdem.regress(formula, simulated_panel) for formula in formulas]
    assert [row[0] for row in read_cells(fits)].index("Outcome") == 1 + 2 * 7


@pytest.mark.filterwarnings("ignore:The design matrix is rank-deficient")
def test_terms_of_one_fit_are_never_merged(simulated_panel):
    def fit_duplicate_columns(rows):
        return smf.ols("y ~ s + w + I(w)", rows).fit()

    fit = probdem.fit(simulated_panel, fit_duplicate_columns, method="mean")
    assert [row[0] for row in read_cells(fit)[1:9:2]] == ["Intercept", "s", "w", "I(w)"]


def test_html_table_escapes_all_text(simulated_panel):
    fit, text = probdem.regress("y ~ s + I(w < 1) | cow", simulated_panel), "<b>R&D</b> &lt;"
    rows = read_cells({text: fit}, labels={"s": text, "y": text, "cow": text})
    assert [rows[0][1], rows[1][0], rows[3][0], rows[5][1]] == [text, text, "I(w < 1)", text]
    assert ["Standard errors", f"by {text}"] in rows
