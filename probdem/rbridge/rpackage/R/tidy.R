# Methods for broom's generics, which modelsummary also calls.

#' @exportS3Method generics::tidy
tidy.pd_fit <- function(x, conf.int = FALSE, conf.level = 0.95, exponentiate = FALSE, ...) {
  x <- update_table_covariance(x, "tidy()", ...)
  table <- data.frame(names(x$coefficients), build_coefficient_table(x), row.names = NULL)
  names(table) <- c("term", "estimate", "std.error", "statistic", "p.value")
  if (conf.int) table[c("conf.low", "conf.high")] <- unname(confint(x, level = conf.level))
  if (exponentiate) {
    columns <- intersect(c("estimate", "conf.low", "conf.high"), names(table))
    table[columns] <- exp(table[columns])
  }
  table
}

# The column names are modelsummary's for a fixest model, so that the two share table rows.
#' @exportS3Method generics::glance
glance.pd_fit <- function(x, ...) {
  statistics <- update_table_covariance(x, "glance()", ...)$glance
  prefix_names <- function(prefix, values) {
    stats::setNames(values, sprintf("%s: %s", prefix, names(values)))
  }
  get_minimum <- function(values) if (length(unlist(values))) min(unlist(values))
  row <- c(
    list(
      nobs = statistics$nobs,
      r.squared = statistics[["r2"]] %||% statistics$pseudo_r2,
      adj.r.squared = statistics$adj_r2 %||% statistics$adj_pseudo_r2,
      r2.within = statistics$within_r2,
      r2.within.adjusted = statistics$adj_within_r2,
      aic = statistics$aic,
      bic = statistics$bic,
      rmse = statistics$rmse,
      weak.instruments = get_minimum(statistics$first_stage_f),
      vcov.type = format_vcov_type(statistics),
      nclusters = get_minimum(statistics$clusters)
    ),
    list(method = statistics$method, draws = if (statistics$n_draws > 0) statistics$n_draws),
    prefix_names("Reliability", lapply(statistics$reliability, round, 3)),
    prefix_names("FE", lapply(statistics$fixed_effects, function(level_count) "X"))
  )
  list2DF(Filter(length, row))
}

# NULL if the covariance is that of the user's model.
format_vcov_type <- function(statistics) {
  switch(statistics$vcov %||% "model",
    cluster = paste("by:", paste(names(statistics$clusters), collapse = " & ")),
    dyadic = "Dyad-robust",
    robust = "Heteroskedasticity-robust",
    iid = "IID",
    DK = "Driscoll-Kraay",
    NW = "Newey-West",
    pcse = "Panel-corrected"
  )
}

# Ignores the arguments that modelsummary forwards to every model.
update_table_covariance <- function(fit, caller, ..., coef_rename, gof_map, metrics, verbose,
                                    exponentiate) {
  update_covariance(fit, caller, ...)
}

# modelsummary calls this for its argument `vcov`.
#' @exportS3Method insight::get_varcov
get_varcov.pd_fit <- function(x, vcov = NULL, vcov_args = NULL, ...) {
  fit <- update_covariance(x, "modelsummary()", vcov = vcov_args$cluster %||% vcov)
  # modelsummary passes this matrix to tidy(), which needs the tests that belong to it.
  structure(fit$vcov, fit = fit)
}
