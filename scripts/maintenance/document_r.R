# Writes the R package's help pages and NAMESPACE from the comments in its source.
# Usage: scripts/run Rscript scripts/maintenance/document_r.R [PACKAGE]
roxygen2::roxygenise(c(commandArgs(TRUE), "probdem/rbridge/rpackage")[1])
