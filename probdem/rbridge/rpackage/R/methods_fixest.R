#' @export
has_converged.fixest <- function(model) !isFALSE(model[["convStatus"]])

#' @export
get_unclustered_covariance.fixest <- function(model) stats::vcov(model, vcov = "iid")

#' @export
compute_covariance.fixest <- function(model, frame, cluster) {
  if (length(cluster)) model <- summary(model, cluster = build_sum_formula(cluster))
  declared <- get_declared_clusters(model)
  df <- if (length(declared) || is_linear_model(model)) fixest::degrees_freedom(model, "t")
  list(vcov = stats::vcov(model), df = df, clustered_by = declared)
}

# Such as "IID", "Driscoll-Kraay (L=2)" or "Clustered (ccode & year)".
get_fixest_vcov_label <- function(model) attr(stats::vcov(model, attr = TRUE), "vcov_type")

#' @export
get_declared_clusters.fixest <- function(model) {
  label <- get_fixest_vcov_label(model)
  if (!startsWith(label, "Clustered")) {
    return(NULL)
  }
  clusters <- strsplit(sub("^Clustered *[(]?(.*?)[)]?$", "\\1", label), " & ", fixed = TRUE)[[1]]
  clusters <- sub("^combine_\\w+[(](.*)[)]$", "\\1", clusters) # fixest's label for a^b
  if (length(clusters)) gsub(", ", "^", clusters, fixed = TRUE) else "a vector"
}

# Types that pd_regress() supports get its names for them.
#' @export
get_declared_vcov_type.fixest <- function(model) {
  label <- get_fixest_vcov_label(model)
  if (startsWith(label, "Driscoll-Kraay")) {
    list(vcov = "DK", lag = as.integer(gsub("\\D", "", label)))
  } else if (startsWith(label, "Heteroskedasticity")) {
    list(vcov = "robust")
  } else if (label == "IID") {
    is_explicit <- !is.null(model$summary_flags$vcov)
    if (is_explicit) list(vcov = label)
  } else if (!startsWith(label, "Clustered")) {
    list(vcov = label)
  }
}

#' @export
get_model_formula.fixest <- function(model) model$fml_all$linear

#' @export
classify_terms.fixest <- function(model, sides) {
  formulas <- model$fml_all
  list(
    term = get_term_labels(formulas$linear[[3]]),
    fixed = if (!is.null(formulas$fixef)) deparse_summands(formulas$fixef[[2]]),
    endogenous = if (!is.null(formulas$iv)) get_term_labels(formulas$iv[[2]]),
    instrument = if (!is.null(formulas$iv)) get_term_labels(formulas$iv[[3]])
  )
}

# stats::terms() would parse the fixed effect region^year as a power.
deparse_summands <- function(side) {
  if (is_call_to(side, "+")) {
    unlist(lapply(side[-1], deparse_summands))
  } else {
    deparse1(side, backtick = TRUE)
  }
}

#' @export
is_linear_model.fixest <- function(model) model$method == "feols"

#' @export
get_row_indices.fixest <- function(model, data, frame) fixest::obs(model)

# The second stage of an instrumented model has fitted values in place of its regressors.
#' @export
get_model_matrix.fixest <- function(model) if (is.null(model$fml_all$iv)) stats::model.matrix(model)

#' @export
get_outcome.fixest <- function(model) as.numeric(model$fitted.values + model$residuals)

#' @export
get_linear_predictor.fixest <- function(model) {
  family <- if (model$method == "feols") stats::gaussian() else model$family
  values <- model$linear.predictors %||% model$fitted.values
  if (is.list(family)) build_glm_predictor(family, values, get_outcome(model), model$weights)
}
