// Bas and Stone's partial-observability strategic probit. A voter re-elects or replaces the
// incumbent, who on losing steps down or manipulates the result. The voter's utility of re-election
// and the leader's utility of manipulation are 0. Each utility has a standard normal error, so a
// choice has probability F(d) = Phi(d / sqrt(2)) = erfc(-d / 2) / 2, for a utility difference d.
//
// With `has_path`, the leader's utility is intercept + `path_sd` * latent utility. The latent
// utility is the leader's other terms plus the state's AR(1) path, which has variance 1. NELDA's
// warnings and V-Dem's ratings measure it, each source with its own AR(1) error. Only outcomes
// identify `path_sd`, so omitting it from the sources' equations avoids a ridge in the posterior.
// Without a path and without `has_detection`, the model is the paper's.
functions {
  // log F(difference), elementwise.
  vector compute_log_choice_probability(vector difference) {
    // erfc is faster than std_normal_lcdf, but underflows for a difference below about -53.
    if (rows(difference) == 0 || min(difference) > -50) {
      return log(erfc(-0.5 * difference)) - log2();
    }
    vector[rows(difference)] result;
    for (n in 1 : rows(difference)) {
      result[n] = std_normal_lcdf(difference[n] / sqrt2() | );
    }
    return result;
  }

  // The paper's log-likelihood of each election. Each utility has an element per election, sorted
  // by kind, and `kind_counts` has the number of each kind. With pL = F(leader_utility) and
  // pV = F(pL * step_down_utility + (1 - pL) * manipulation_utility), the kinds are:
  //   1. transfer                 pV * pL
  //   2. known manipulation       pV * (1 - pL)
  //   3. stayed, cause unknown    1 - pV * pL
  //   4. known fair win           1 - pV
  vector compute_pointwise_log_likelihood(vector manipulation_utility, vector step_down_utility,
                                          vector leader_utility, array[] int kind_counts,
                                          int strategic) {
    int last_defeat = kind_counts[1] + kind_counts[2];
    int last_stayed = last_defeat + kind_counts[3];
    int N = last_stayed + kind_counts[4];
    // A non-strategic voter assumes pL = 1.
    vector[N] replace_utility = strategic
                                ? step_down_utility
                                  + 0.5 * erfc(0.5 * leader_utility)
                                    .* (manipulation_utility - step_down_utility)
                                : step_down_utility;
    // Arguments are assigned to variables first: the compiler inlines functions, and would evaluate
    // an expression again at each use of the argument.
    vector[N] voter_difference = append_row(replace_utility[1 : last_defeat],
                                            -replace_utility[last_defeat + 1 : N]);
    vector[last_stayed] leader_difference = append_row(leader_utility[1 : kind_counts[1]],
                                                       -leader_utility[kind_counts[1] + 1 : last_stayed]);
    vector[kind_counts[3]] defeat_difference = replace_utility[last_defeat + 1 : last_stayed];
    vector[N] log_p_voter = compute_log_choice_probability(voter_difference);
    vector[last_stayed] log_p_leader = compute_log_choice_probability(leader_difference);
    vector[kind_counts[3]] log_p_defeat = compute_log_choice_probability(defeat_difference);
    // 1 - pV * pL as (1 - pV) + pV * (1 - pL), which is accurate near 0.
    vector[kind_counts[3]] log_p_stayed = log_sum_exp(log_p_voter[last_defeat + 1 : last_stayed],
                                                      log_p_defeat
                                                      + log_p_leader[last_defeat + 1 : last_stayed]);
    return append_row(append_row(log_p_voter[1 : last_defeat] + log_p_leader[1 : last_defeat],
                                 log_p_stayed),
                      log_p_voter[last_stayed + 1 : N]);
  }

  // The total log-likelihood if a manipulation is detected with probability d, and a win by a
  // leader who would not have stepped down is mistaken for one with probability e. Kinds 1 and 4
  // are as above, and the others are:
  //   2. known manipulation       (1 - pL) * (d * pV + e * (1 - pV))
  //   3. stayed, cause unknown    (1 - pV) * (1 - e * (1 - pL)) + (1 - d) * pV * (1 - pL)
  // Kinds 1, 2 and 3 sum to 1. In a verified election d = 1 and e = 0, and kinds 1, 2 and 4 do.
  // `is_verified` has one element per known manipulation.
  real compute_detection_log_likelihood(vector manipulation_utility, vector step_down_utility,
                                        vector leader_utility, array[] int kind_counts,
                                        int strategic, vector is_verified, real d, real e) {
    int last_transfer = kind_counts[1];
    int last_defeat = last_transfer + kind_counts[2];
    int last_stayed = last_defeat + kind_counts[3];
    int N = last_stayed + kind_counts[4];
    vector[N] p_refuse = 0.5 * erfc(0.5 * leader_utility);
    vector[N] replace_utility = strategic
                                ? step_down_utility
                                  + p_refuse .* (manipulation_utility - step_down_utility)
                                : step_down_utility;
    vector[2 * last_transfer + kind_counts[4]] choices = append_row(
        append_row(replace_utility[1 : last_transfer], leader_utility[1 : last_transfer]),
        -replace_utility[last_stayed + 1 : N]);
    vector[kind_counts[2]] p_lose = 0.5 * erfc(-0.5 * replace_utility[last_transfer + 1 : last_defeat]);
    vector[kind_counts[2]] p_known = p_refuse[last_transfer + 1 : last_defeat]
                                     .* (is_verified .* p_lose
                                         + (1 - is_verified) .* (e + (d - e) * p_lose));
    vector[kind_counts[3]] p_win = 0.5 * erfc(0.5 * replace_utility[last_defeat + 1 : last_stayed]);
    vector[kind_counts[3]] p_stayed = p_win + p_refuse[last_defeat + 1 : last_stayed]
                                              .* ((1 - d) - (1 - d + e) * p_win);
    return sum(compute_log_choice_probability(choices)) + sum(log(p_known)) + sum(log(p_stayed));
  }

  // The autocorrelation of an AR(1) process by gap index: 0 for index 1 (no earlier value), and
  // persistence^(index - 1) otherwise.
  vector compute_autocorrelations(real logit_persistence, int max_gap) {
    return append_row(0, exp(log_inv_logit(logit_persistence) * linspaced_vector(max_gap, 1, max_gap)));
  }

  // For residual = path + error, both AR(1), return the path as a function of standard normal
  // `innovation` under p(path | residual), followed by log p(residual) up to a constant.
  //
  // The conditional precision Q is tridiagonal, with linear term h. With Q = L D L' and f = L^-1 h,
  // path = L'^-1 (f / D + innovation / sqrt(D)). The error is thus integrated out, and the ratings,
  // which are precise, do not constrain `innovation` (Rue and Held 2005, section 2.4).
  vector condition_path(vector residual, vector innovation, array[] int gap_index,
                        vector path_decay, vector error_decay, real error_sd) {
    int M = rows(residual);
    int G = rows(path_decay);
    vector[G] path_precision = inv(1 - square(path_decay));
    vector[G] error_precision = inv(1 - square(error_decay)) / square(error_sd);
    vector[G] own_term = path_precision + error_precision;
    vector[G] next_term = path_precision .* square(path_decay) + error_precision .* square(error_decay);
    vector[G] cross_term = path_precision .* path_decay + error_precision .* error_decay;
    vector[G] log_precision = log(path_precision .* error_precision);
    array[M] int next_gap_index = append_array(gap_index[2 : M], {1});

    vector[M] difference = residual - error_decay[gap_index] .* append_row(0, residual[1 : M - 1]);
    vector[M] weighted = error_precision[gap_index] .* difference;
    vector[M] f = weighted - error_decay[next_gap_index] .* append_row(weighted[2 : M], 0);
    vector[M] D = own_term[gap_index] + next_term[next_gap_index];
    vector[M] gain = rep_vector(0, M);
    for (m in 2 : M) {
      if (gap_index[m] > 1) {
        gain[m] = cross_term[gap_index[m]] / D[m - 1];
        D[m] = D[m] - gain[m] * cross_term[gap_index[m]];
        f[m] = fma(gain[m], f[m - 1], f[m]);
      }
    }
    vector[M] scaled_f = f ./ D;
    vector[M] path = scaled_f + innovation .* inv_sqrt(D);
    for (k in 1 : M - 1) {
      path[M - k] = fma(gain[M - k + 1], path[M - k + 1], path[M - k]);
    }
    real log_density = 0.5 * (sum(log_precision[gap_index]) - sum(log(D))
                              - dot_product(weighted, difference) + dot_product(f, scaled_f));
    return append_row(path, log_density);
  }
}
data {
  int<lower=0, upper=1> strategic;
  // 1 if the terms of voter_manipulation give its difference from voter_step_down.
  int<lower=0, upper=1> relative_manipulation;
  // Coefficient counts of voter_manipulation, voter_step_down and leader, intercepts included.
  array[3] int<lower=0> K;
  // 0 removes the prior, for maximum likelihood.
  vector<lower=0>[sum(K)] prior_precision;

  array[4] int<lower=0> kind_counts;
  matrix[sum(kind_counts), sum(K)] X;
  int<lower=0, upper=1> has_detection;
  vector<lower=0, upper=1>[has_detection * kind_counts[2]] is_verified;

  // Elections whose log-likelihood is reported, at a path of 0. They do not inform the fit.
  array[4] int<lower=0> evaluation_kind_counts;
  matrix[sum(evaluation_kind_counts), sum(K)] X_evaluation;

  // The path is sampled only at its nodes, the state-years with an observation, sorted by state and
  // year. A gap index is 1 + the years between two of a state's rows, and 1 if there is no such row.
  int<lower=0, upper=1> has_path;
  // 1 if the path also enters both of the voter's utilities.
  int<lower=0, upper=has_path> has_voter_path;
  real<lower=0> path_prior_scale;
  int<lower=1> max_gap;
  int<lower=0> node_count;
  array[has_path * sum(kind_counts)] int<lower=1, upper=node_count> election_node;

  // Nodes with a V-Dem rating, and the gap to the previous one.
  int<lower=0> rating_count;
  array[rating_count] int<lower=1, upper=node_count> rating_node;
  array[rating_count] int<lower=1, upper=max_gap + 1> rating_gap_index;
  matrix[rating_count, K[3] - 1] X_rating;
  vector[rating_count] ratings;

  // The other nodes, with the gaps to the previous node and to the next rated node.
  array[node_count - rating_count] int<lower=1, upper=node_count> unrated_node;
  array[node_count - rating_count] int<lower=1, upper=max_gap + 1> previous_gap_index;
  array[node_count - rating_count] int<lower=1, upper=max_gap + 1> next_gap_index;
  array[node_count - rating_count] int<lower=1, upper=node_count> next_rated_node;

  // Nodes with NELDA's record of conduct, and their 0/1 answers, sorted by warning.
  int<lower=0> record_count;
  array[record_count] int<lower=1, upper=node_count> record_node;
  array[record_count] int<lower=1, upper=max_gap + 1> record_gap_index;
  matrix[record_count, K[3] - 1] X_record;
  vector[record_count] scaled_year;
  int<lower=0> warning_count;
  array[warning_count] int<lower=0> answer_counts;
  array[sum(answer_counts)] int<lower=1, upper=record_count> answer_record;
  array[sum(answer_counts)] int<lower=0, upper=1> answers;
}
transformed data {
  int N = sum(kind_counts);
  int has_ratings = rating_count > 0;
  int has_warnings = warning_count > 0;
  int leader_intercept_index = K[1] + K[2] + 1;
  matrix[N, K[1]] X_manipulation = block(X, 1, 1, N, K[1]);
  matrix[N, K[2]] X_step_down = block(X, 1, K[1] + 1, N, K[2]);
  matrix[N, K[3] - 1] X_leader = X[ : , leader_intercept_index + 1 : ];
  real mean_rating = has_ratings ? mean(ratings) : 0;
}
parameters {
  vector[sum(K)] beta;
  vector[has_detection] logit_detection;
  vector[has_detection] logit_false_report_ratio;  // e / d
  vector<lower=0>[has_path] path_sd;
  vector[has_path] logit_persistence;
  vector[has_voter_path] voter_slope;
  vector[has_ratings] vdem_intercept;
  vector<lower=0>[has_ratings] vdem_loading;
  vector<lower=0>[has_ratings] vdem_error_sd;
  vector[has_ratings] logit_vdem_persistence;
  vector<lower=0>[has_ratings] vdem_noise_sd;
  vector<lower=0>[has_warnings] nelda_error_sd;
  vector[has_warnings] logit_nelda_persistence;
  vector[warning_count] centered_base_rate;
  vector[warning_count] trend;
  vector<lower=0>[warning_count] loading;
  vector[node_count] innovation;
  vector[record_count] nelda_innovation;
  vector[rating_count] vdem_noise;
}
transformed parameters {
  // Sampling the base rates at the mean rating decorrelates them from `vdem_intercept`.
  vector[warning_count] base_rate = centered_base_rate;
  vector[node_count] path;
  real rating_log_density = 0;
  if (has_path) {
    vector[max_gap + 1] decay = compute_autocorrelations(logit_persistence[1], max_gap);
    vector[max_gap + 1] innovation_variance = 1 - square(decay);
    vector[max_gap + 1] innovation_sd = sqrt(innovation_variance);
    // rating = vdem_intercept + vdem_loading * (latent utility + V-Dem's error + white noise)
    if (has_ratings) {
      vector[rating_count] residual = (ratings - vdem_intercept[1]) / vdem_loading[1]
                                      - vdem_noise_sd[1] * vdem_noise;
      if (K[3] > 1) {
        residual = residual - X_rating * tail(beta, K[3] - 1);
      }
      vector[max_gap + 1] error_decay = compute_autocorrelations(logit_vdem_persistence[1], max_gap);
      vector[rating_count] rated_innovation = innovation[rating_node];
      vector[rating_count + 1] result = condition_path(residual, rated_innovation, rating_gap_index,
                                                       decay, error_decay, vdem_error_sd[1]);
      path[rating_node] = result[1 : rating_count];
      rating_log_density = result[rating_count + 1] - rating_count * log(vdem_loading[1]);
      base_rate = centered_base_rate + loading * ((mean_rating - vdem_intercept[1]) / vdem_loading[1]);
    }
    // An AR(1) bridge between the previous node and the next rated one.
    for (i in 1 : node_count - rating_count) {
      int n = unrated_node[i];
      int before = previous_gap_index[i];
      int after = next_gap_index[i];
      real forecast = before > 1 ? decay[before] * path[n - 1] : 0;
      if (after == 1) {
        path[n] = fma(innovation_sd[before], innovation[n], forecast);
      } else {
        real total_variance = 1 - square(decay[before] * decay[after]);
        path[n] = (innovation_variance[after] * forecast
                   + innovation_variance[before] * decay[after] * path[next_rated_node[i]]) / total_variance
                  + innovation_sd[before] * innovation_sd[after] * inv_sqrt(total_variance)
                    * innovation[n];
      }
    }
  }
}
model {
  target += -0.5 * dot_product(prior_precision, square(beta));
  vector[K[3] - 1] leader_slopes = tail(beta, K[3] - 1);
  vector[N] centered_utility = X_leader * leader_slopes;
  if (has_path) {
    innovation ~ std_normal();
    path_sd ~ lognormal(log(2), 0.5 * path_prior_scale);
    logit_persistence ~ normal(3, path_prior_scale);
    centered_utility = path_sd[1] * (centered_utility + path[election_node]);
  }
  vector[N] manipulation_utility = X_manipulation * head(beta, K[1]);
  vector[N] step_down_utility = X_step_down * segment(beta, K[1] + 1, K[2]);
  vector[N] leader_utility = beta[leader_intercept_index] + centered_utility;
  if (relative_manipulation) {
    manipulation_utility = manipulation_utility + step_down_utility;
  }
  if (has_voter_path) {
    voter_slope ~ normal(0, path_prior_scale);
    vector[N] voter_shift = voter_slope[1] * path[election_node];
    manipulation_utility = manipulation_utility + voter_shift;
    step_down_utility = step_down_utility + voter_shift;
  }
  if (has_detection) {
    logit_detection ~ normal(0, 1.5);
    logit_false_report_ratio ~ normal(-2, 1);
    real d = inv_logit(logit_detection[1]);
    real e = d * inv_logit(logit_false_report_ratio[1]);
    target += compute_detection_log_likelihood(manipulation_utility, step_down_utility,
                                               leader_utility, kind_counts, strategic, is_verified,
                                               d, e);
  } else {
    target += compute_pointwise_log_likelihood(manipulation_utility, step_down_utility,
                                               leader_utility, kind_counts, strategic);
  }

  if (has_ratings) {
    vdem_intercept ~ normal(0, 2 * path_prior_scale);
    vdem_loading ~ lognormal(0, 0.5 * path_prior_scale);
    vdem_error_sd ~ lognormal(log(0.5), 0.3 * path_prior_scale);
    logit_vdem_persistence ~ normal(2.5, path_prior_scale);
    vdem_noise_sd ~ lognormal(log(0.15), 0.5 * path_prior_scale);
    vdem_noise ~ std_normal();
    target += rating_log_density;
  }

  // logit P(warning w) = base_rate[w] - loading[w] * (latent utility + NELDA's error)
  //                      + trend[w] * scaled_year
  if (has_warnings) {
    // The map from `centered_base_rate` is a shift, so it needs no Jacobian.
    target += normal_lupdf(base_rate | 0, 3 * path_prior_scale);
    trend ~ normal(0, path_prior_scale);
    loading ~ normal(0, 2.5 * path_prior_scale);
    nelda_error_sd ~ lognormal(log(0.5), 0.3 * path_prior_scale);
    logit_nelda_persistence ~ normal(2.5, path_prior_scale);
    nelda_innovation ~ std_normal();
    vector[max_gap + 1] nelda_decay = compute_autocorrelations(logit_nelda_persistence[1], max_gap);
    vector[max_gap + 1] nelda_sd = nelda_error_sd[1] * sqrt(1 - square(nelda_decay));
    vector[record_count] measured = nelda_sd[record_gap_index] .* nelda_innovation;
    for (r in 2 : record_count) {
      measured[r] = fma(nelda_decay[record_gap_index[r]], measured[r - 1], measured[r]);
    }
    measured = measured + path[record_node];
    if (K[3] > 1) {
      measured = measured + X_record * leader_slopes;
    }
    matrix[record_count, 2] predictors = append_col(measured, scaled_year);
    int last = 0;
    for (w in 1 : warning_count) {
      int first = last + 1;
      last += answer_counts[w];
      matrix[answer_counts[w], 2] X_warning = predictors[answer_record[first : last]];
      answers[first : last] ~ bernoulli_logit_glm(X_warning, base_rate[w], [-loading[w], trend[w]]');
    }
  }
}
generated quantities {
  vector[sum(evaluation_kind_counts)] log_lik;
  if (sum(evaluation_kind_counts) > 0) {
    vector[sum(evaluation_kind_counts)] step_down_utility =
        X_evaluation[ : , K[1] + 1 : K[1] + K[2]] * segment(beta, K[1] + 1, K[2]);
    log_lik = compute_pointwise_log_likelihood(
        X_evaluation[ : , 1 : K[1]] * head(beta, K[1]) + relative_manipulation * step_down_utility,
        step_down_utility, X_evaluation[ : , leader_intercept_index : ] * tail(beta, K[3]),
        evaluation_kind_counts, strategic);
  }
}
