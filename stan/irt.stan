// The models of Kaire's appendix, for binary items. A response of regime j to item k in year t is
//
//   y[j, t, k] ~ bernoulli_logit(a[j, k] * score[j, t] - b[j, k])
//   log a[j, k] ~ normal(log discrimination[k], discrimination_sd)
//   b[j, k] ~ normal(difficulty[k], difficulty_sd)
//   score[j, t] = regime_mean[j] + deviation[j, t]
//   regime_mean[j] ~ normal(0, between_sd), deviation[j, t] ~ normal(0, within_sd)
//
// discrimination_sd = difficulty_sd = 0 gives the hierarchical 2PL.
//
// The deviations are integrated out by quadrature, and drawn in `generated quantities`. As parameters,
// they are so correlated with the highest discrimination that it mixes poorly.
//
// Every expression in `model` works on whole matrices, so that stanc's --O1 keeps it as one
// autodiff node. Check changes with `stanc --O1 --debug-mem-patterns`.
functions {
  // Probability of each response pattern (columns) at each deviation in `grid` (rows): the product
  // over items of p, 1 - p or 1, for a `response` of 1, -1 or 0, where
  // p = inv_logit(slope * deviation + intercept) of the item's cell.
  matrix compute_pattern_probabilities(data vector grid, vector slope, vector intercept,
                                       data array[,] int cell, data array[] row_vector response) {
    int n = rows(grid);
    matrix[n, rows(slope)] p = inv_logit(grid * slope' + rep_matrix(intercept', n));
    matrix[n, size(cell[1])] probability = diag_post_multiply(p[ : , cell[1]], response[1])
                                           + rep_matrix(fmin(1, 1 - response[1]), n);
    for (k in 2 : size(cell)) {
      probability = probability .* (diag_post_multiply(p[ : , cell[k]], response[k])
                                    + rep_matrix(fmin(1, 1 - response[k]), n));
    }
    return probability;
  }
}
data {
  int<lower=1> n_items;
  int<lower=1> n_regimes;
  int<lower=1> n_cells;  // (regime, item) pairs with at least one response
  array[n_cells] int<lower=1, upper=n_regimes> cell_regime;
  array[n_cells] int<lower=1, upper=n_items> cell_item;
  int<lower=1> n_patterns;  // distinct (regime, response vector) pairs
  array[n_items, n_patterns] int<lower=1, upper=n_cells> cell;
  array[n_items] row_vector[n_patterns] response;  // 1 for yes, -1 for no, 0 for missing
  int<lower=1> n_rows;
  array[n_rows] int<lower=1, upper=n_patterns> row_pattern;
  array[n_rows] int<lower=1, upper=n_regimes> row_regime;

  real<lower=0> between_sd;
  real<lower=0> within_sd;
  real<lower=0> discrimination_sd;
  real<lower=0> difficulty_sd;
  real<lower=0> discrimination_prior_sd;
  real<lower=0> difficulty_prior_sd;
}
transformed data {
  int n_slopes = discrimination_sd > 0 ? n_cells : 0;
  int n_intercepts = difficulty_sd > 0 ? n_cells : 0;
  row_vector[n_patterns] pattern_counts = zeros_row_vector(n_patterns);
  for (pattern in row_pattern) {
    pattern_counts[pattern] += 1;
  }
  // The integrand is smooth, so a coarse grid suffices for quadrature. Sampling needs a finer one.
  vector[15] coarse_nodes = linspaced_vector(15, -4.2, 4.2);
  vector[51] fine_nodes = linspaced_vector(51, -5, 5);
  row_vector[15] coarse_weight = softmax(-0.5 * square(coarse_nodes))';
  vector[51] fine_weight = softmax(-0.5 * square(fine_nodes));
  vector[15] coarse_grid = within_sd * coarse_nodes;
  vector[51] fine_grid = within_sd * fine_nodes;
}
parameters {
  vector[n_regimes] raw_regime_mean;
  vector[n_items] log_discrimination;
  vector[n_items] difficulty;
  vector[n_slopes] slope_effect;
  // Approximately the marginal log odds of a cell, which its responses identify well.
  vector[n_intercepts] log_odds;
}
transformed parameters {
  // Centred: a common shift would let slope effects substitute for difficulty effects.
  vector[n_regimes] regime_mean = between_sd * (raw_regime_mean - mean(raw_regime_mean));
  vector[n_cells] slope;  // a
  vector[n_cells] intercept;  // a * regime_mean - b
  if (n_slopes > 0) {
    slope = exp(log_discrimination[cell_item] + discrimination_sd * slope_effect);
  } else {
    slope = exp(log_discrimination)[cell_item];
  }
  // Ratio of conditional to marginal log odds in a logistic-normal model; 0.35 is (16 sqrt(3) / (15 pi))^2.
  vector[n_cells] attenuation = sqrt(1 + 0.35 * square(within_sd * slope));
  if (n_intercepts > 0) {
    intercept = log_odds .* attenuation;
  } else {
    intercept = slope .* regime_mean[cell_regime] - difficulty[cell_item];
  }
}
model {
  target += -0.5 * (dot_self(raw_regime_mean) + dot_self(slope_effect));
  log_discrimination ~ normal(0, discrimination_prior_sd);
  difficulty ~ normal(0, difficulty_prior_sd);
  if (n_intercepts > 0) {
    target += normal_lupdf(intercept | slope .* regime_mean[cell_regime] - difficulty[cell_item], difficulty_sd)
              + sum(log(attenuation));  // the Jacobian of log_odds -> intercept
  }
  target += dot_product(pattern_counts, log(
      coarse_weight * compute_pattern_probabilities(coarse_grid, slope, intercept, cell, response)));
}
generated quantities {
  vector[n_rows] score = regime_mean[row_regime];
  {
    matrix[51, n_patterns] weight = diag_pre_multiply(
        fine_weight, compute_pattern_probabilities(fine_grid, slope, intercept, cell, response));
    for (r in 1 : n_rows) {
      vector[51] row_weight = weight[ : , row_pattern[r]];
      real jitter = (fine_nodes[2] - fine_nodes[1]) * uniform_rng(-0.5, 0.5);
      score[r] += within_sd * (fine_nodes[categorical_rng(row_weight / sum(row_weight))] + jitter);
    }
  }
}
