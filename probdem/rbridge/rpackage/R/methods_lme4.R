#' @export
has_converged.merMod <- function(model) !isTRUE(model@optinfo$conv$opt != 0)

# coef() has a row per group.
#' @export
get_coefficients.merMod <- function(model) lme4::fixef(model)

#' @export
get_random_groups.merMod <- function(model) lme4::getME(model, "flist")

#' @export
get_omitted_rows.merMod <- function(model) stats::na.action(stats::model.frame(model))

#' @export
is_linear_model.lmerMod <- function(model) TRUE

# A linear mixed model is least squares with a pseudo-observation per random effect (Bates et al.
# 2015, "Fitting Linear Mixed-Effects Models Using lme4"). With prior weights W, let
#   X = W^1/2 X (n x p) and A = Lambda' Z' W^1/2 (q x n),
#   B = (AA' + I)^-1 A X (q x p), the regression of X on the random effects,
#   R = X - A'B (n x p), its residuals.
# The information is proportional to R'R + B'B, and the estimating equations are
# R' W^1/2 (y - mu) + B'u = 0. Each random effect's term is divided equally among its group's rows.
#' @export
compute_influence.lmerMod <- function(model, terms) {
  parts <- lme4::getME(model, c("X", "Zt", "Lambdat", "u", "y", "mu", "Gp", "cnms"))
  root_weights <- sqrt(stats::weights(model))
  design <- parts$X[, terms, drop = FALSE] * root_weights
  random_design <- parts$Lambdat %*% parts$Zt %*% Matrix::Diagonal(x = root_weights)
  precision <- Matrix::tcrossprod(random_design) + Matrix::Diagonal(nrow(random_design))
  projection <- as.matrix(Matrix::solve(precision, random_design %*% design))
  residual_design <- design - as.matrix(Matrix::crossprod(random_design, projection))
  shares <- (parts$Zt != 0) / pmax(Matrix::rowSums(parts$Zt != 0), 1)
  scores <- residual_design * root_weights * (parts$y - parts$mu) +
    as.matrix(Matrix::crossprod(shares, projection * parts$u))

  # One n x p block per random intercept or slope, so that the blocks' cross-products sum to B'B.
  term_index <- rep(seq_along(parts$cnms), diff(parts$Gp))
  component <- paste(term_index, seq_along(term_index) %% lengths(parts$cnms)[term_index])
  blocks <- lapply(split(seq_along(term_index), component), function(indices) {
    root_shares <- sqrt(shares[indices, , drop = FALSE])
    as.matrix(Matrix::crossprod(root_shares, projection[indices, , drop = FALSE]))
  })
  build_influence(scores, do.call(rbind, c(list(residual_design), blocks)))
}

# The class of lmerTest::lmer().
#' @export
compute_influence.lmerModLmerTest <- compute_influence.lmerMod

# The random effects enter as offsets, which is accurate if they are estimated from many rows each.
#' @export
get_linear_predictor.glmerMod <- function(model) {
  build_glm_predictor(stats::family(model), model@resp$eta, model@resp$y, model@resp$weights)
}
