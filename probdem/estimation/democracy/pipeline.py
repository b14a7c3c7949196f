"""The estimation pipeline, from the sources to an estimate that can be published."""

import sys

import pandas as pd

from probdem.errors import InputError
from probdem.estimation import environment
from probdem.estimation.democracy import (
    agreement,
    election_probabilities,
    forecasts,
    replicated_rates,
    scores,
)
from probdem.estimation.democracy.inputs import (
    Inputs,
    build_inputs,
    cross_checks,
    list_variables,
    overrides,
)
from probdem.estimation.democracy.inputs.keys import FIRST_YEAR
from probdem.estimation.democracy.measure_metadata import build_measure
from probdem.estimation.democracy.model import build_model, load_stan_model
from probdem.estimation.democracy.posterior import Posterior, sample_posterior
from probdem.estimation.democracy.specs import Specification, specification
from probdem.estimation.estimate import Estimate, Measure, Table
from probdem.estimation.sources import Sources

_COEFFICIENT_FIELDS = {
    "measure": "The measure",
    "equation": "The utility (the voter's of manipulation or of a step-down, or the leader's), "
    "detection, the path, a source, or a warning",
    "term": "The term, in its own units, or the parameter. Loadings, errors and the voter's slope "
    "are per sd of the path",
    "mean": "Posterior mean",
    "sd": "Posterior standard deviation",
    "q05": "5th percentile",
    "q95": "95th percentile",
}
_VARIABLE_FIELDS = {
    "variable": "Its name in formulas",
    "source": "Its sources",
    "rule": "How it is coded",
}
_OVERRIDE_FIELDS = {
    "variable": "What is overridden",
    "key": "The election, leader or COW code",
    "value": "The value used",
    "reason": "Why; model-labelled",
}


def estimate(
    sources: Sources | None = None,
    spec: Specification | None = None,
    *,
    seed: int = 1,
    quick: bool = False,
) -> Estimate:
    """Estimate `spec`, or by default the published `democracy` and `democracy_paper`."""
    sources = sources or Sources()
    specifications = _select_specifications(spec)
    name, environment_record = specifications[0].name, environment.describe_environment()
    load_stan_model()  # a missing compiler fails here, before the sources are read
    _log_progress("Coding elections and covariates")
    inputs = build_inputs(sources, specifications[0].elections)

    fits, measures = [], []
    for model_spec in specifications:
        _log_progress(f"Sampling {model_spec.name}")
        model = build_model(model_spec, inputs, inputs.report)
        fit = sample_posterior(model, seed=seed, quick=quick)
        fits.append(fit)
        measures.append(build_measure(scores.score(fit, inputs, inputs.report), model))

    _log_progress("Comparing with other indices")
    tables = [
        _build_validation_table(name, measures, sources, inputs),
        *_build_fit_tables(name, fits),
        *_build_input_tables(name, inputs),
    ]
    if spec is None and not quick:
        _log_progress("Forecasting later elections from earlier ones")
        tables.append(_build_comparison_table(specifications[0], inputs, seed))
    provenance = {
        "model": "democracy",
        "specifications": [model_spec.to_json() for model_spec in specifications],
        "seed": seed,
        "sampler": {fit.model.specification.name: fit.sampler_settings for fit in fits},
        "sources": sources.describe_provenance(),
        **environment_record,
    }
    diagnostics = pd.concat([fit.diagnostics for fit in fits], ignore_index=True)
    return Estimate(name, measures, tables, diagnostics, provenance, quick)


def _select_specifications(spec: Specification | None) -> list[Specification]:
    if spec is None:
        return [specification("path").replace(name="democracy"), specification("paper")]
    if spec.name == "democracy":
        raise InputError(
            "name = 'democracy' is reserved for the published measure. Choose another name.",
            code="reserved_name",
        )
    return [spec]


def _log_progress(step: str) -> None:
    print(f"{step}...", file=sys.stderr)


def _build_validation_table(
    name: str, measures: list[Measure], sources: Sources, inputs: Inputs
) -> Table:
    nelda_years = (FIRST_YEAR + 1, inputs.nelda_last_year)
    later_years = (inputs.nelda_last_year + 1, int(inputs.years["year"].max()))
    periods = [agreement.PAPER_YEARS, nelda_years, later_years]
    rows = pd.concat(
        agreement.agreement_with_indices(measure.draws, sources, years)
        for measure in measures
        for years in periods
    )
    description = "Agreement with other indices: in the paper's years, in NELDA's, and after them."
    return Table(f"{name}_validation", description, rows.round(4), agreement.FIELDS)


def _build_comparison_table(published_spec: Specification, inputs: Inputs, seed: int) -> Table:
    covariate_spec = specification("entrenchment").replace(caretakers=False)
    candidates = (published_spec, covariate_spec, forecasts.PlainProbit(covariate_spec))
    return Table(
        "democracy_comparison",
        "Forecasts of later elections from earlier ones, beside those of release 1.0.0's "
        "specification (entrenchment) and of a plain probit on its terms.",
        forecasts.compare_forecasts(candidates, inputs, seed=seed).round(3),
        forecasts.FIELDS,
    )


def _build_fit_tables(name: str, fits: list[Posterior]) -> list[Table]:
    names = [fit.model.specification.name for fit in fits]
    parameter_tables = [fit.coefficients() for fit in fits]
    parameters = pd.concat(parameter_tables, keys=names, names=["measure"]).reset_index("measure")
    tables = [
        Table(f"{name}_parameters", "The parameters.", parameters, _COEFFICIENT_FIELDS),
        Table(
            f"{name}_elections",
            f"Estimates for each election that {name} is fitted to.",
            election_probabilities.election_estimates(fits[0]).round(4),
            election_probabilities.FIELDS,
        ),
    ]
    if fits[0].model.specification.uses_detection:
        description = "Observed and replicated counts of outcomes, in each fifth of the score."
        rates = replicated_rates.compare_replicated_rates(fits[0]).round(3)
        tables.append(
            Table(f"{name}_replicated_rates", description, rates, replicated_rates.FIELDS)
        )
    return tables


def _build_input_tables(name: str, inputs: Inputs) -> list[Table]:
    return [
        Table(
            f"{name}_variables",
            "The variables that a formula can use.",
            list_variables(),
            _VARIABLE_FIELDS,
        ),
        Table(
            f"{name}_overrides",
            "Model-labelled corrections to the coding rules.",
            overrides.load_table(),
            _OVERRIDE_FIELDS,
        ),
        Table(
            f"{name}_splice_validation",
            "How often the sources agree on a transfer, in NELDA's years and after them.",
            inputs.agreement.round(4),
            cross_checks.AGREEMENT_FIELDS,
        ),
        inputs.report.to_table(f"{name}_report"),
    ]
