#' Regressions corrected for the measurement error of latent scores
#'
#' Join posterior draws of democracy and elite collective action to your data with [pd_attach()],
#' then fit a regression with [pd_regress()] or any other model with [pd_fit()]. The numbers are
#' computed by the Python package of the same name, which starts when it is first needed;
#' [pd_setup()] says how it is found.
#'
#' @section Conditions:
#' Errors have the class `probdem_error`, and one of `probdem_input_error` (your data or options),
#' `probdem_estimation_error` (a model could not be fitted), `probdem_release_error` (a release is
#' missing or corrupt), `probdem_file_error`, `probdem_setup_error` (Python or an R package is
#' missing) and `probdem_internal_error` (a bug in probdem; the condition has a `traceback`).
#' Warnings have the class `probdem_warning`.
#'
#' Every error and warning has a `code`, such as `"unknown_column"`, which is the same as in Python.
#' Codes are stable across releases, and messages are not, so programs should test `condition$code`.
#' @importFrom stats confint df.residual fitted nobs predict residuals update vcov
"_PACKAGE"
