#' @rdname pd_mids
#' @param draw The draw's number, from 1.
#' @export
pd_draw <- function(panel, draw) {
  check_draw_number(draw, "draw", get_attachment(panel)$n_draws)
  assign_columns(strip_attachment(panel), fetch_draws(panel, draw)[[1]])
}

check_draw_number <- function(value, name, n_draws, minimum = 1) {
  if (!isTRUE(check_number(value, name) %in% minimum:n_draws)) {
    reject_argument(name, paste("an integer from", minimum, "to", n_draws), value)
  }
}

# A data frame of the panel's scores for each of the one-based `draw_numbers`.
fetch_draws <- function(panel, draw_numbers) {
  tables <- call_python(
    "get_panel_draws",
    panel = pack_panel(panel), draw_numbers = as.list(draw_numbers)
  )
  lapply(tables, unpack_table)
}

DEFAULT_IMPUTATION_COUNT <- 100

#' A panel's draws as data sets
#'
#' `pd_draw` gives the panel with its scores at one joint draw. `pd_mids` gives several draws as
#' \pkg{mice}'s imputations. Pooling over them is the composition method, which biases a score's
#' slope toward zero; [pd_fit()] corrects it.
#'
#' @param panel What [pd_attach()] returned.
#' @param m The number of evenly spaced draws; by default 100, or all if there are fewer.
#' @return A data frame, or a `mids` object. Rows without a score, and missing values in other
#'   columns, stay missing.
#' @examples
#' # Savings rates in 1960-1970, from R's datasets package
#' savings <- data.frame(LifeCycleSavings, country = rownames(LifeCycleSavings), year = 1965)
#' panel <- pd_attach(savings, "democracy", country = "country", system = "name")
#' head(pd_draw(panel, 1))
#' if (requireNamespace("mice", quietly = TRUE)) {
#'   summary(mice::pool(with(pd_mids(panel, m = 5), lm(sr ~ democracy + pop15))))
#' }
#' @export
pd_mids <- function(panel, m = NULL) {
  require_package("mice", "pd_mids()")
  attachment <- get_attachment(panel)
  m <- m %||% min(DEFAULT_IMPUTATION_COUNT, attachment$n_draws)
  check_draw_number(m, "m", attachment$n_draws, minimum = 2)
  draw_numbers <- call_python("select_draw_numbers", n_draws = attachment$n_draws, count = m)
  draws <- fetch_draws(panel, draw_numbers)
  data <- as.data.frame(strip_attachment(panel))
  has_score <- !is.na(draws[[1]])
  data[attachment$latent] <- NA_real_
  is_imputed <- matrix(FALSE, nrow(data), ncol(data), dimnames = list(rownames(data), names(data)))
  is_imputed[, attachment$latent] <- has_score
  if (!exists(".Random.seed", globalenv())) stats::runif(1) # mice fails if there is no seed
  mids <- mice::mice(
    data,
    m = m, where = is_imputed, method = "", maxit = 0, allow.na = TRUE,
    remove.collinear = FALSE, remove.constant = FALSE
  )
  for (name in attachment$latent) {
    mids$imp[[name]][] <- lapply(draws, function(draw) draw[[name]][has_score[, name]])
  }
  mids
}
