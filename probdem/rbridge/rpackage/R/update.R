#' Fit a changed model
#'
#' As in \pkg{fixest}, each part of the formula is updated separately, and an omitted part
#' is unchanged.
#'
#' @param object What [pd_regress()] or [pd_fit()] returned.
#' @param formula. Such as `. ~ . + x`, `. ~ . | . - year` or `. ~ . | . | . ~ . + z`. `| 0` removes
#'   the fixed effects.
#' @param ... Other arguments of the call, to be changed.
#' @param evaluate Whether to fit the model, or to return the call.
#' @return A fit.
#' @examples
#' # Savings rates in 1960-1970, from R's datasets package
#' savings <- data.frame(LifeCycleSavings, country = rownames(LifeCycleSavings), year = 1965)
#' panel <- pd_attach(savings, "democracy", country = "country", system = "name")
#' fit <- pd_regress(sr ~ democracy * ddpi + pop15, panel)
#' update(fit, . ~ . - pop15, method = "mean")
#' @export
update.pd_fit <- function(object, formula., ..., evaluate = TRUE) {
  call <- object$call
  if (!missing(formula.)) {
    if (is.null(object$formula)) {
      raise_error(
        "formula. cannot be set for a result of pd_fit(). Change it inside the model function.",
        code = "invalid_argument"
      )
    }
    call$formula <- update_formula(object$formula, stats::as.formula(formula.))
  }
  changes <- match.call(expand.dots = FALSE)$...
  if (length(changes) && !all(nzchar(names(changes) %||% ""))) {
    raise_error("The arguments of update() after formula. must be named.", code = "invalid_argument")
  }
  if (any(c("cluster", "vcov") %in% names(changes))) call$cluster <- call$vcov <- NULL
  call[names(changes)] <- changes
  if (evaluate) eval(call, parent.frame()) else call
}

update_formula <- function(old, new) {
  old <- split_formula(old)
  new <- split_formula(new)
  update_part <- function(part) {
    if (is.null(new[[part]]) || is.null(old[[part]])) {
      return(new[[part]] %||% old[[part]])
    }
    stats::update(old[[part]], new[[part]])
  }
  linear <- update_part("linear")
  instruments <- update_part("instruments")
  effects <- expand_fixed_effects(new$fixed %||% quote(.), expand_fixed_effects(old$fixed %||% 0))
  parts <- c(deparse1(linear), if (length(effects)) paste(effects, collapse = " + "))
  stats::as.formula(paste(c(parts, lapply(c(instruments), deparse1)), collapse = " | "), globalenv())
}

# Returns the labels in `side`, with `.` replaced by `old_labels`. stats::update() would parse
# region^year as a power.
expand_fixed_effects <- function(side, old_labels = NULL) {
  if (is_call_to(side, c("+", "-")) && length(side) == 3) {
    operands <- lapply(side[-1], expand_fixed_effects, old_labels)
    do.call(if (is_call_to(side, "+")) union else setdiff, unname(operands))
  } else if (identical(side, quote(.))) {
    old_labels
  } else if (!identical(side, 0)) {
    deparse1(side, backtick = TRUE)
  }
}
