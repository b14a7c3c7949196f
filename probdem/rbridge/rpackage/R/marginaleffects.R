# The model interface of marginaleffects, which differentiates predictions by the coefficients.

.onLoad <- function(libname, pkgname) {
  options(marginaleffects_model_classes = union(getOption("marginaleffects_model_classes"), "pd_fit"))
}

# A model with fixed effects has one extra parameter, a common shift of all of them.
get_prediction_params <- function(fit) {
  if (is.null(fit$formula)) {
    return(list(params = fit$coefficients, vcov = fit$vcov))
  }
  response <- query_fit(fit, "get_prediction_params")
  terms <- response$terms
  list(
    params = stats::setNames(response$params, terms),
    vcov = matrix(response$vcov, length(terms), dimnames = list(terms, terms))
  )
}

#' @exportS3Method marginaleffects::get_coef
get_coef.pd_fit <- function(model, ...) {
  model$perturbed_params %||% get_prediction_params(model)$params
}

#' @exportS3Method marginaleffects::set_coef
set_coef.pd_fit <- function(model, coefs, ...) {
  model$perturbed_params <- coefs
  model$coefficients[] <- coefs[seq_along(model$coefficients)]
  model
}

#' @exportS3Method marginaleffects::get_vcov
get_vcov.pd_fit <- function(model, vcov = NULL, ...) {
  if (is.matrix(vcov)) {
    vcov
  } else if (!isFALSE(vcov)) {
    get_prediction_params(update_covariance(model, "vcov", vcov = if (!isTRUE(vcov)) vcov))$vcov
  }
}

#' @exportS3Method marginaleffects::get_predict
get_predict.pd_fit <- function(model, newdata = get_data.pd_fit(model), type = "response", ...) {
  check_marginaleffects_request(model, newdata, list(...)[["mfx"]])
  estimate <- query_fit(
    model, "predict_with_params",
    params = pack_numbers(get_coef.pd_fit(model)),
    newdata = pack_newdata(model, strip_attachment(newdata)),
    scale = check_type(type %||% "response")
  )
  data.frame(rowid = newdata[["rowid"]] %||% seq_along(estimate), estimate = estimate)
}

# Rejects the effects that marginaleffects would misreport. It identifies them in the columns `term`
# and `contrast` of `newdata`, or `contrast_NAME` if they are crossed, and passes `mfx` only for
# predictions. Perturbed params mean that it is computing standard errors.
check_marginaleffects_request <- function(fit, newdata, mfx) {
  added_columns <- setdiff(names(newdata), names(fit$job$panel))
  terms <- if ("contrast" %in% added_columns) as.character(newdata[["term"]])
  crossed_terms <- sub("^contrast_", "", grep("^contrast_", added_columns, value = TRUE))
  variables <- unique(c(terms, crossed_terms))
  if (is.null(fit$perturbed_params)) {
    for (name in variables) {
      is_slope <- terms == name & grepl("^[de]Y/[de]X", newdata[["contrast"]])
      step <- if (any(is_slope)) infer_difference_step(fit, name, newdata[[name]][is_slope])
      query_fit(fit, "check_external_effect", variable = name, step = step)
    }
  } else if (length(variables <- c(variables, if (!is.null(mfx) && is.character(mfx@by)) mfx@by))) {
    query_fit(fit, "check_external_std_errors", variables = as.list(variables))
  }
}

# marginaleffects' default is 1e-4 of the range. `values` reveal a smaller `eps` if they are those of
# the sample, shifted by eps / 2.
infer_difference_step <- function(fit, name, values) {
  observed <- get_data.pd_fit(fit)[[name]]
  shift <- if (length(values) == length(observed)) abs(mean(values - observed, na.rm = TRUE))
  min(1e-4 * diff(range(observed, na.rm = TRUE)), 2 * shift[shift > 0])
}

#' @exportS3Method insight::get_data
get_data.pd_fit <- function(x, ...) {
  as.data.frame(strip_attachment(x$job$panel))[x$rows, , drop = FALSE]
}

#' @exportS3Method insight::find_formula
find_formula.pd_fit <- function(x, ...) {
  if (is.null(x$formula)) {
    return(NULL)
  }
  parts <- split_formula(x$formula)
  regressors <- parts$linear
  if (!is.null(parts$instruments)) {
    regressors[[3]] <- call("+", parts$instruments[[2]], regressors[[3]])
  }
  formulas <- list(conditional = regressors)
  if (!is.null(parts$fixed)) formulas$cluster <- build_sum_formula(all.vars(parts$fixed))
  structure(formulas, class = c("insight_formula", "list"))
}
