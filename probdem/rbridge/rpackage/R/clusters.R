# Cluster-robust covariances and cluster variables of a user's model.

compute_sandwich_covariance <- function(model, frame, cluster) {
  require_package("sandwich", "Clustering this model's standard errors")
  tryCatch(
    {
      factors <- get_cluster_factors(model, frame, cluster)
      vcov <- sandwich::vcovCL(model, cluster = factors, fix = length(factors) > 1)
      list(vcov = vcov, df = compute_cluster_df(factors), clustered_by = cluster)
    },
    error = function(error) {
      raise_error(
        "The standard errors of this ", class(model)[1], " model cannot be clustered by ",
        format_list(cluster), " (", conditionMessage(error), "). Omit cluster to use the model's ",
        "covariance, or return list(coef = , vcov = , nobs = , df = ).",
        code = "unsupported_covariance"
      )
    }
  )
}

# G - 1, where G is the smallest number of clusters in any dimension.
compute_cluster_df <- function(factors) min(vapply(factors, nlevels, 0)) - 1

# A data frame with a factor per name or expression in `cluster`, on the rows that the model used.
get_cluster_factors <- function(model, frame, cluster) {
  data <- get_model_data(model, frame)
  columns <- lapply(cluster, function(name) {
    if (name %in% names(data)) {
      data[[name]]
    } else {
      eval(str2lang(name), data, find_call_environment(model, frame))
    }
  })
  indices <- get_row_indices(model, data, frame)
  factors <- lapply(columns, function(column) factor(as.vector(unclass(column))[indices]))
  if (anyNA(factors, recursive = TRUE)) {
    raise_error("a cluster value is missing", code = "unsupported_covariance", kind = "estimation")
  }
  list2DF(stats::setNames(factors, cluster))
}

deparse_cluster <- function(argument) {
  if (!is.null(argument)) deparse1(argument, backtick = is.call(argument))
}

# Evaluates a, d$a, factor(a) or a^b on every row of `data`; NULL if a variable is not a column.
compute_cluster_column <- function(label, data) {
  label <- sub("^.*[$]|^(?:as[.])?factor[(](.*)[)]$", "\\1", label, perl = TRUE)
  columns <- gsub("`", "", strsplit(label, "^", fixed = TRUE)[[1]])
  if (all(columns %in% names(data))) {
    if (length(columns) == 1) data[[columns]] else interaction(.subset(data, columns), drop = TRUE)
  }
}
