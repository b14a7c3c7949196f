# Chooses the library for the R package, and installs reticulate if it is missing.
# Arguments: the file to write the library's path to, and optionally the library.
arguments <- commandArgs(trailingOnly = TRUE)
is_writable <- function(directory) file.access(directory, 2) == 0

library <- if (length(arguments) > 1) {
  arguments[2]
} else if (is_writable(.libPaths()[1])) {
  .libPaths()[1]
} else {
  path.expand(strsplit(Sys.getenv("R_LIBS_USER"), .Platform$path.sep)[[1]][1])
}
dir.create(library, showWarnings = FALSE, recursive = TRUE)
if (!dir.exists(library) || !is_writable(library)) {
  stop(library, " is not a writable directory. Specify another with --library.")
}

.libPaths(c(library, .libPaths()))
if (!nzchar(system.file(package = "reticulate"))) {
  if ("@CRAN@" %in% getOption("repos")) chooseCRANmirror(ind = 1, local.only = TRUE)
  install.packages("reticulate", lib = library)
  if (!nzchar(system.file(package = "reticulate"))) {
    stop("probdem requires reticulate. Run install.packages(\"reticulate\") in R, and try again.")
  }
}
writeLines(enc2utf8(library), arguments[1], useBytes = TRUE)
