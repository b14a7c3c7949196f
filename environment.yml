# What pip cannot give. The Python packages are listed once, in pyproject.toml.
name: probdem
channels:
  - conda-forge
  - nodefaults
dependencies:
  - python=3.14  # reticulate needs libpython, which has no build for 3.15
  - pip
  - cmdstan=2.39
  - cxx-compiler
  - make
  - r-base=4.5
  # pip compiles the latest rpy2 against these headers.
  - zlib
  - liblzma-devel
  - pandoc
  - firefox
  - geckodriver
  - r-broom
  - r-data.table
  - r-dplyr
  - r-fixest
  - r-generics
  - r-ggplot2
  - r-haven
  - r-jsonlite
  - r-knitr
  - r-lme4
  - r-marginaleffects
  - r-mice
  - r-modelsummary
  - r-nanoparquet
  - r-posterior
  - r-reticulate
  - r-rmarkdown
  - r-roxygen2
  - r-sandwich
  - r-survival
  - r-testthat
  - r-tibble
  - r-tidyr
  # For r-frictionless, which scripts/run adds afterwards: it has no build for R 4.5.
  - r-httr
  - r-purrr
  - r-readr
  - r-yaml
