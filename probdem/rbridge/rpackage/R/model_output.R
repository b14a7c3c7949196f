# Converts a fitted model to the fields of Python's ModelOutput that `request$outputs` names.
# `sample` is the data frame passed to the user's function, and `data` the whole panel.
build_model_output <- function(model, sample, frame, data, request) {
  model <- wrap_estimate_list(model)
  if (!has_converged(model)) {
    raise_error("it did not converge", code = "not_converged", kind = "estimation")
  }
  estimates <- drop_aliased_terms(check_coefficients(model), names(request$scores))
  terms <- names(estimates)
  output <- list(
    model_name = get_model_name(model),
    terms = pack_strings(terms),
    coef = pack_numbers(estimates),
    nobs = as.integer(count_rows(model) %||% nrow(sample))
  )
  if ("covariance" %in% request$outputs) {
    covariance <- compute_covariance(model, frame, request$cluster)
    if (is.null(covariance$vcov)) {
      raise_error(
        "This method requires the model's covariance: return it as vcov.",
        code = "invalid_model_output"
      )
    }
    output$vcov <- select_covariance(covariance$vcov, terms)
    if (isTRUE(is.finite(covariance$df))) output$df <- as.double(covariance$df)
    output$clustered_by <- pack_strings(covariance$clustered_by)
  }
  if ("metadata" %in% request$outputs) {
    output$metadata <- c(
      build_model_metadata(model, sample, frame, data, request), pack_model_rows(model, terms)
    )
  }
  if ("influence" %in% request$outputs && !is.null(output$metadata$used_rows)) {
    output$influence <- pack_influence(model, terms)
  }
  if ("bread" %in% request$outputs && is.null(output$influence)) {
    output$vcov <- try_or_null(select_covariance(get_unclustered_covariance(model), terms))
  }
  output
}

check_coefficients <- function(model) {
  estimates <- get_coefficients(model)
  if (!is.numeric(estimates) || is.null(names(estimates))) {
    raise_error(
      "The function must return a fitted model with coef() and vcov(), or ",
      "list(coef = , vcov = , nobs = , df = ) with named estimates; got ", describe_value(model), ".",
      code = "invalid_model_output"
    )
  }
  estimates
}

drop_aliased_terms <- function(estimates, score_names) {
  aliased <- names(estimates)[is.na(estimates)]
  if (any(aliased %in% score_names)) {
    raise_error(
      "it has no estimate of ", format_list(aliased),
      code = "collinear_terms", kind = "estimation"
    )
  }
  if (length(aliased)) {
    emit_warning("dropped as collinear: ", format_list(aliased), code = "dropped_terms")
  }
  estimates[!is.na(estimates)]
}

# A coefficients x outcomes matrix becomes a vector with names "outcome:coefficient".
flatten_coefficients <- function(estimates) {
  terms <- paste0(colnames(estimates)[col(estimates)], ":", rownames(estimates))
  stats::setNames(c(estimates), terms)
}

# `vcov` can have further rows, for cut points, a scale parameter or aliased terms.
select_covariance <- function(vcov, terms) {
  vcov <- as.matrix(vcov)
  if (all(terms %in% rownames(vcov))) {
    indices <- match(terms, rownames(vcov))
    vcov <- vcov[indices, indices, drop = FALSE]
  }
  matrix(as.double(vcov), nrow(vcov))
}

# The model matrix, outcome and linear predictor. Each is NULL unless it has a row per used row.
pack_model_rows <- function(model, terms) {
  pack_rows <- function(values) {
    values <- try_or_null(as.matrix(values))
    if (isTRUE(nrow(values) == count_rows(model)) && all(is.finite(values))) {
      matrix(as.double(values), nrow(values))
    }
  }
  predictor <- try_or_null(get_linear_predictor(model))
  columns <- pack_rows(do.call(cbind, predictor[c("values", "weights", "residuals")]))
  list(
    model_matrix = pack_rows(get_model_matrix(model)[, terms, drop = FALSE]),
    outcome = pack_rows(get_outcome(model)),
    predictor = if (!is.null(columns)) list(link = predictor$link, columns = columns)
  )
}

# NULL makes Python refit the model without each cluster.
pack_influence <- function(model, terms) {
  influence <- try_or_null(compute_influence(model, terms))
  if (length(influence) && all(is.finite(unlist(influence, use.names = FALSE)))) {
    lapply(influence, function(values) matrix(as.double(values), ncol = length(terms)))
  }
}
