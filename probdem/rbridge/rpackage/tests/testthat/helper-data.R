# A simulated panel, and draws from the exact posterior of a score that is measured with noise.
simulated <- withr::with_seed(1, {
  states <- c(2, 20, 40, 41, 42, 70, 90, 91, 92, 93, 94, 95, 100, 101, 130, 135, 140, 145, 150, 155)
  data <- expand.grid(year = 1991:2000, ccode = states, KEEP.OUT.ATTRS = FALSE)
  n <- nrow(data)
  truth <- rnorm(n)
  data$region <- letters[match(data$ccode, states) %% 5 + 1]
  data$x <- 0.5 * truth + rnorm(n)
  data$y <- 0.5 * truth + data$x + rep(rnorm(20), each = 10) + rnorm(n)
  data$event <- as.integer(data$y + rnorm(n) > 0)
  data$time <- rexp(n, exp(0.5 * truth))
  values <- 0.8 * (truth + rnorm(n, sd = 0.5)) + matrix(rnorm(n * 40, sd = sqrt(0.2)), n)
  list(data = data, keys = data.frame(cow = data$ccode, year = data$year), values = values)
})
data <- simulated$data
score_draws <- pd_draws("score", simulated$keys, simulated$values, error = "row")

attach_score <- function(data, ...) {
  pd_attach(data, score_draws, country = "ccode", system = "cow", ...)
}
panel <- attach_score(data)
mean_data <- transform(data, score = rowMeans(simulated$values))

fit_quietly <- function(...) pd_fit(..., progress = FALSE)

# Python releases the objects at the next request.
clear_object_cache <- function() bridge$objects <- list()
