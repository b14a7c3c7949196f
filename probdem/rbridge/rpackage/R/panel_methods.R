# A panel is the user's table with its attachment metadata in the attribute "probdem". These methods
# preserve the attribute through operations that would drop it.

restore_attachment <- function(data, attachment) {
  if (!is.data.frame(data) || (inherits(data, "pd_panel") && !is.null(attr(data, "probdem")))) {
    return(data)
  }
  attr(data, "probdem") <- attachment
  class(data) <- union("pd_panel", class(data))
  copy_if_data_table(data)
}

strip_attachment <- function(panel) {
  attr(panel, "probdem") <- NULL
  class(panel) <- setdiff(class(panel), "pd_panel")
  copy_if_data_table(panel)
}

# A shallow copy of a data.table cannot add columns by reference, and shares its columns with the
# original, which := would modify too.
copy_if_data_table <- function(data) {
  if (inherits(data, "data.table")) data.table::copy(data) else data
}

assign_columns <- function(data, columns) {
  for (name in names(columns)) data[[name]] <- columns[[name]]
  data
}

#' @export
`[.pd_panel` <- function(x, ...) restore_attachment(NextMethod(), attr(x, "probdem"))

#' @export
`names<-.pd_panel` <- function(x, value) restore_attachment(NextMethod(), attr(x, "probdem"))

#' @export
merge.pd_panel <- function(x, y, ...) {
  attachment <- get_single_attachment(list(x, y))
  restore_attachment(NextMethod(), attachment)
}

#' @exportS3Method dplyr::left_join
left_join.pd_panel <- merge.pd_panel

#' @exportS3Method dplyr::right_join
right_join.pd_panel <- merge.pd_panel

#' @exportS3Method dplyr::inner_join
inner_join.pd_panel <- merge.pd_panel

#' @exportS3Method dplyr::full_join
full_join.pd_panel <- merge.pd_panel

# The scores of a second panel would be treated as observed columns, and not be corrected.
get_single_attachment <- function(tables) {
  panels <- Filter(function(table) inherits(table, "pd_panel"), tables)
  for (panel in panels[-1]) {
    if (length(scores <- get_score_columns(panel))) {
      raise_error(
        "Two panels cannot be joined: ", format_list(scores), " would lose its draws. Join the ",
        "other columns, and add its measure with pd_attach().",
        code = "already_attached"
      )
    }
  }
  attr(panels[[1]], "probdem")
}

#' @export
transform.pd_panel <- function(`_data`, ...) {
  restore_attachment(NextMethod(), attr(`_data`, "probdem"))
}

#' @export
cbind.pd_panel <- function(...) {
  attachment <- get_single_attachment(list(...))
  table <- data.frame(..., check.names = FALSE)
  if (inherits(..1, "data.table")) table <- data.table::as.data.table(table)
  restore_attachment(table, attachment)
}

#' @exportS3Method dplyr::group_by
group_by.pd_panel <- function(.data, ...) restore_attachment(NextMethod(), attr(.data, "probdem"))

#' @exportS3Method dplyr::ungroup
ungroup.pd_panel <- function(x, ...) restore_attachment(NextMethod(), attr(x, "probdem"))

#' @exportS3Method dplyr::dplyr_row_slice
dplyr_row_slice.pd_panel <- function(data, i, ...) {
  restore_attachment(NextMethod(), attr(data, "probdem"))
}

#' @exportS3Method dplyr::dplyr_col_modify
dplyr_col_modify.pd_panel <- function(data, cols) {
  restore_attachment(NextMethod(), attr(data, "probdem"))
}

#' @exportS3Method dplyr::dplyr_reconstruct
dplyr_reconstruct.pd_panel <- function(data, template) {
  restore_attachment(NextMethod(), attr(template, "probdem"))
}
