# Tables in the wire format: each column is sent as doubles, with its kind and levels.

# If a name in `selected` is not a column, the unselected columns are sent filled with NA, so that
# Python's error can suggest the closest name.
pack_table <- function(data, selected = names(data)) {
  available <- encode_utf8(as.character(names(data)))
  selected <- encode_utf8(as.character(selected))
  is_selected <- available %in% selected
  columns <- lapply(which(is_selected), function(index) {
    pack_column(.subset2(data, index), available[index])
  })
  if (!all(selected %in% available)) {
    unselected <- available[!is_selected & !is.na(available)]
    columns <- c(columns, lapply(unselected, pack_column, values = rep(NA_real_, nrow(data))))
  }
  unname(columns)
}

is_packable <- function(values) {
  typeof(values) %in% c("logical", "integer", "double", "character") && NCOL(values) == 1
}

pack_column <- function(values, name) {
  build_column <- function(kind, numbers, levels = NULL) {
    list(name = name, kind = kind, values = pack_numbers(numbers), levels = pack_strings(levels))
  }
  if (inherits(values, "POSIXlt")) values <- as.POSIXct(values)
  if (!is_packable(values)) {
    raise_error(
      "The column ", name, " must contain one number, string or factor level per row.",
      code = "unsupported_column_type"
    )
  }
  if (is.factor(values)) {
    levels <- replace(levels(values), is.na(levels(values)), "<NA>")
    return(build_column("factor", as.integer(values), levels))
  }
  if (inherits(values, "integer64")) {
    require_package("bit64", paste("The column", name))
    return(build_column("number", bit64::as.double.integer64(values)))
  }
  unclassed <- mask_declared_missing(values)
  if (is.character(unclassed)) {
    levels <- unique(unclassed[!is.na(unclassed)])
    return(build_column("text", match(unclassed, levels), levels))
  }
  kind <- if (inherits(values, "Date")) "date" else if (inherits(values, "POSIXct")) "time"
  build_column(kind %||% switch(typeof(unclassed), double = "number", typeof(unclassed)), unclassed)
}

# SPSS files declare values such as -99 to be missing, and haven does not convert them to NA.
mask_declared_missing <- function(values) {
  unclassed <- as.vector(unclass(values))
  na_range <- attr(values, "na_range")
  unclassed[unclassed %in% attr(values, "na_values")] <- NA
  if (length(na_range)) unclassed[which(unclassed >= na_range[1] & unclassed <= na_range[2])] <- NA
  unclassed
}

unpack_table <- function(columns) {
  table <- lapply(columns, unpack_column)
  names(table) <- vapply(columns, function(column) column$name, "")
  list2DF(table)
}

unpack_column <- function(column) {
  values <- convert_nan_to_na(column$values)
  levels <- as.character(column$levels)
  switch(column$kind,
    number = values,
    integer = as.integer(values),
    logical = as.logical(values),
    text = levels[as.integer(values)],
    factor = ,
    ordered = factor(values, seq_along(levels), levels, ordered = column$kind == "ordered"),
    date = .Date(values),
    time = .POSIXct(values, "UTC"),
    days = .difftime(values, "days")
  )
}

convert_nan_to_na <- function(values) replace(values, is.nan(values), NA)
