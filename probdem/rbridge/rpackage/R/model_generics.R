# The generics that read a fitted model, with their default methods. To support a further package,
# add a file methods_<package>.R with the methods whose defaults are wrong for its classes.
#
# `frame` is the environment of the user's function, where the model's call can be evaluated again.

get_element <- function(model, name) if (is.list(model)) .subset2(model, name)

# Estimates ----------------------------------------------------------------------------------------

# The model's name in the summary.
get_model_name <- function(model) UseMethod("get_model_name")

#' @export
get_model_name.default <- function(model) class(model)[1]

has_converged <- function(model) UseMethod("has_converged")

#' @export
has_converged.default <- function(model) !isFALSE(get_element(model, "converged"))

# A named numeric vector.
get_coefficients <- function(model) UseMethod("get_coefficients")

#' @export
get_coefficients.default <- function(model) if (is.object(model)) stats::coef(model)

# The number of rows used, or NULL if unknown.
count_rows <- function(model) UseMethod("count_rows")

#' @export
count_rows.default <- function(model) {
  tryCatch(stats::nobs(model), error = function(error) get_element(model, "nobs"))
}

# Covariance ---------------------------------------------------------------------------------------

# The coefficients' covariance, as the model reports it.
get_covariance <- function(model) UseMethod("get_covariance")

#' @export
get_covariance.default <- function(model) stats::vcov(model)

# The model-based covariance, which is the bread of a sandwich estimator.
get_unclustered_covariance <- function(model) UseMethod("get_unclustered_covariance")

#' @export
get_unclustered_covariance.default <- function(model) get_covariance(model)

# The degrees of freedom of the model's t tests, or NULL if it uses the normal distribution.
get_residual_df <- function(model) UseMethod("get_residual_df")

#' @export
get_residual_df.default <- function(model) try_or_null(stats::df.residual(model))

# The clusters of the model's covariance, as written in its call.
get_declared_clusters <- function(model) UseMethod("get_declared_clusters")

#' @export
get_declared_clusters.default <- function(model) NULL

# list(vcov, lag), if the model requests a covariance type other than clustered.
get_declared_vcov_type <- function(model) UseMethod("get_declared_vcov_type")

#' @export
get_declared_vcov_type.default <- function(model) NULL

# The grouping factors of a mixed model, as a named list.
get_random_groups <- function(model) UseMethod("get_random_groups")

#' @export
get_random_groups.default <- function(model) NULL

# list(vcov, df, clustered_by). `cluster` is the argument of pd_fit(), or NULL.
compute_covariance <- function(model, frame, cluster) UseMethod("compute_covariance")

#' @export
compute_covariance.default <- function(model, frame, cluster) {
  if (length(groups <- get_random_groups(model))) {
    return(list(vcov = get_covariance(model), df = min(vapply(groups, nlevels, 0)) - 1))
  }
  declared <- get_declared_clusters(model)
  if (length(cluster) && !setequal(declared, cluster)) {
    return(compute_sandwich_covariance(model, frame, cluster))
  }
  df <- if (length(declared)) {
    compute_cluster_df(get_cluster_factors(model, frame, declared))
  } else {
    get_residual_df(model)
  }
  list(vcov = get_covariance(model), df = df, clustered_by = declared)
}

# Specification ------------------------------------------------------------------------------------

get_model_call <- function(model) UseMethod("get_model_call")

#' @export
get_model_call.default <- function(model) try_or_null(stats::getCall(model))

# The formula of the outcome equation, or NULL if the model has none.
get_model_formula <- function(model) UseMethod("get_model_formula")

#' @export
get_model_formula.default <- function(model) stats::formula(model)

# Term labels by role: `term`, `fixed`, `random`, `endogenous` and `instrument`. `sides` is the
# formula's right side, split at its bars. `has_unknown_parts` is set if a side has no known role.
classify_terms <- function(model, sides) UseMethod("classify_terms")

#' @export
classify_terms.default <- function(model, sides) {
  if ("." %in% all.vars(sides[[1]])) {
    return(classify_labels(attr(stats::terms(model), "term.labels")))
  }
  roles <- classify_labels(get_term_labels(sides[[1]]))
  c(roles, if (length(sides) > 1) list(has_unknown_parts = TRUE))
}

# Whether the estimates are linear in the outcome.
is_linear_model <- function(model) UseMethod("is_linear_model")

#' @export
is_linear_model.default <- function(model) FALSE

# The share of a Cox model's rows that end in an event.
get_event_share <- function(model) UseMethod("get_event_share")

#' @export
get_event_share.default <- function(model) 0

# Rows ---------------------------------------------------------------------------------------------

# The indices of the rows that the model's na.action removed, after its `subset`.
get_omitted_rows <- function(model) UseMethod("get_omitted_rows")

#' @export
get_omitted_rows.default <- function(model) stats::na.action(model)

# The indices of the rows used, in `data`, which is the data frame named in the model's call.
get_row_indices <- function(model, data, frame) UseMethod("get_row_indices")

#' @export
get_row_indices.default <- function(model, data, frame) {
  indices <- seq_len(nrow(data))
  subset <- get_model_call(model)$subset
  if (!is.null(subset)) indices <- indices[eval(subset, data, find_call_environment(model, frame))]
  omitted <- get_omitted_rows(model)
  if (length(omitted)) indices[-omitted] else indices
}

# A row per used row, and a named column per coefficient.
get_model_matrix <- function(model) UseMethod("get_model_matrix")

#' @export
get_model_matrix.default <- function(model) stats::model.matrix(model)

# A number per used row; for a survival model, the event indicator.
get_outcome <- function(model) UseMethod("get_outcome")

#' @export
get_outcome.default <- function(model) {
  outcome <- stats::model.response(stats::model.frame(model))
  if (is.character(outcome)) outcome <- as.factor(outcome)
  if (is.matrix(outcome)) unclass(outcome)[, ncol(outcome)] else as.numeric(outcome)
}

# list(link, values, weights, residuals), as in Python's LinearPredictor; NULL for another link.
# Dispatch is on the first class only, as in compute_influence().
get_linear_predictor <- function(model) {
  UseMethod("get_linear_predictor", structure(list(), class = class(model)[1]))
}

#' @export
get_linear_predictor.default <- function(model) NULL

# From a GLM's family, linear predictor, outcome and prior weights.
build_glm_predictor <- function(family, values, outcome, prior_weights) {
  if (!family$link %in% c("identity", "log", "logit", "probit", "cloglog")) {
    return(NULL)
  }
  mean <- family$linkinv(values)
  slope <- family$mu.eta(values)
  weights <- (prior_weights %||% 1) * slope^2 / family$variance(mean)
  list(link = family$link, values = values, weights = weights, residuals = (outcome - mean) / slope)
}

# The influence function, which replaces a refit per cluster; NULL if there is no closed form.
# For n rows and the p coefficients in `terms`, returns a list of
#   values           n x p; row i approximates b - b(-i), the estimate minus that without row i
#   weighted_design  kn x p; its cross-product is the information matrix
# Dispatch is on the first class only: a subclass, such as rlm or gam, has other estimating equations.
compute_influence <- function(model, terms) {
  UseMethod("compute_influence", structure(list(), class = class(model)[1]))
}

#' @export
compute_influence.default <- function(model, terms) NULL

# values = S (D'D)^-1, for score contributions S (n x p) and the weighted design D (kn x p).
build_influence <- function(scores, weighted_design) {
  list(
    values = scores %*% chol2inv(qr.R(qr(weighted_design, tol = 0))),
    weighted_design = weighted_design
  )
}
