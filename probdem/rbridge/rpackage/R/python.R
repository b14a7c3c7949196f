# Finding, starting and installing the Python interpreter of an ordinary R session.

MIN_PYTHON_VERSION <- "3.14"

SETUP_HINT <- paste0(
  "Do one of the following, then restart R:\n",
  "* If probdem is installed in a Python, run `probdem install-r` in a terminal, or set the\n",
  "  environment variable PROBDEM_PYTHON to that Python.\n",
  "* Otherwise, run pd_setup(\"path/to/probdem\") in R, with probdem's source directory or wheel."
)

.onAttach <- function(libname, pkgname) {
  if (is.null(bridge$transport) && !isNamespaceLoaded("reticulate") && is.null(find_python())) {
    packageStartupMessage("probdem found no Python. ", SETUP_HINT)
  }
}

# See ?pd_setup for the order of precedence.
find_python <- function() {
  overrides <- Sys.getenv(c("PROBDEM_PYTHON", "RETICULATE_PYTHON"))
  if (any(nzchar(overrides))) {
    python <- path.expand(overrides[nzchar(overrides)][[1]])
    return(if (nzchar(Sys.which(python))) unname(Sys.which(python)) else python)
  }
  record_file <- system.file("python.txt", package = "probdem")
  command <- Sys.which("probdem")
  candidates <- c(
    if (nzchar(record_file)) readLines(record_file, n = 1, encoding = "UTF-8"),
    list_python_paths(get_virtualenv_directory()),
    if (nzchar(command)) list_python_paths(dirname(dirname(normalizePath(command))))
  )
  Find(file.exists, candidates)
}

get_virtualenv_directory <- function() file.path(tools::R_user_dir("probdem", "data"), "python")

list_python_paths <- function(prefix) {
  file.path(prefix, c("bin/python", "Scripts/python.exe", "python.exe"))
}

# Returns the transport of an ordinary R session.
connect_reticulate <- function() {
  require_package("reticulate", "Outside `probdem rscript`, probdem")
  is_running <- reticulate::py_available()
  python <- if (is_running) reticulate::py_exe() else find_python()
  if (is.null(python)) {
    raise_error("probdem found no Python. ", SETUP_HINT, code = "python_not_found", kind = "setup")
  }
  tryCatch(
    {
      if (!is_running) start_python(python)
      reticulate::import("probdem.rbridge.service")$handle_request
    },
    error = function(error) reject_python(python, conditionMessage(error), is_running)
  )
}

reject_python <- function(python, cause, is_running) {
  # reticulate's errors have no class that identifies this cause.
  if (grepl("shared library", cause, fixed = TRUE)) {
    raise_error(
      "probdem cannot use the Python ", python, ": it has no shared library (libpython), which ",
      "reticulate requires. Install probdem in a Python that has one, such as conda-forge's 3.14 ",
      "or a build with --enable-shared, or run the script with `probdem rscript`.",
      code = "missing_libpython", kind = "setup"
    )
  }
  raise_error(
    "probdem cannot use the Python ", python, ": ", strsplit(cause, "\n")[[1]][1], "\n",
    if (is_running) "It was already running. In a new session, use probdem before other Python. ",
    SETUP_HINT,
    code = "unusable_python", kind = "setup"
  )
}

start_python <- function(python) {
  if (!utils::file_test("-f", python)) {
    raise_error("the file does not exist.", code = "file_not_found", kind = "setup")
  }
  # For a conda Python, reticulate runs conda twice, which takes seconds and fails if conda is not
  # found. Only Windows requires that, and a symbolic link hides the conda environment.
  is_conda <- dir.exists(file.path(dirname(dirname(python)), "conda-meta"))
  if (is_conda && .Platform$OS.type == "unix") {
    link <- file.path(tempfile("python"), "bin", "python")
    dir.create(dirname(link), recursive = TRUE)
    if (file.symlink(normalizePath(python), link)) python <- link
  }
  variables <- c(RETICULATE_PYTHON = python, RETICULATE_CHECK_REQUIRED_PACKAGES = "false")
  previous <- Sys.getenv(names(variables), unset = NA)
  on.exit({
    Sys.unsetenv(names(variables))
    if (!all(is.na(previous))) do.call(Sys.setenv, as.list(previous[!is.na(previous)]))
  })
  do.call(Sys.setenv, as.list(variables))
  reticulate::py_config()
}

#' Install a Python environment for the R package
#'
#' Creates a virtual environment in `tools::R_user_dir("probdem")` and installs probdem in it, with
#' its dependencies. It is not needed if the R package was installed by `probdem install-r`.
#'
#' If \pkg{reticulate} has already started a Python in this session, the package uses that.
#' Otherwise it uses the first of:
#'
#' 1. the environment variable `PROBDEM_PYTHON`, then `RETICULATE_PYTHON`;
#' 2. the Python that ran `probdem install-r`;
#' 3. the one that `pd_setup` created;
#' 4. that of the `probdem` command on the `PATH`.
#'
#' \pkg{reticulate} requires a Python with a shared library (libpython).
#'
#' @param source probdem's source directory, which contains \file{pyproject.toml}, or its wheel.
#' @param python The base interpreter, of version 3.14 or later; by default one is searched for.
#' @return The path of the new Python, invisibly.
#' @examples
#' \dontrun{
#' pd_setup("~/Downloads/probdem")
#' }
#' @export
pd_setup <- function(source, python = NULL) {
  if (missing(source)) source <- ""
  source <- path.expand(check_string(source, "source"))
  is_wheel <- endsWith(source, ".whl") && file.exists(source)
  if (!is_wheel && !file.exists(file.path(source, "pyproject.toml"))) {
    expected <- "probdem's source directory, which contains pyproject.toml, or its wheel (.whl)"
    reject_argument("source", expected, source)
  }
  require_package("reticulate", "pd_setup()")
  python <- check_string(python, "python", optional = TRUE) %||%
    reticulate::virtualenv_starter(paste0(">=", MIN_PYTHON_VERSION)) %||%
    raise_error(
      "probdem requires Python ", MIN_PYTHON_VERSION, " or later. Run reticulate::install_python(\"",
      MIN_PYTHON_VERSION, "\"), and then pd_setup() again.",
      code = "python_not_found", kind = "setup"
    )
  directory <- get_virtualenv_directory()
  is_new <- !dir.exists(directory)
  run_command <- function(program, ...) {
    if (system2(program, shQuote(c(...))) != 0) {
      if (is_new) unlink(directory, recursive = TRUE) # find_python() would select it
      raise_error(
        "probdem could not be installed; the cause is printed above.",
        code = "installation_failed", kind = "setup"
      )
    }
  }
  if (is_new) run_command(python, "-m", "venv", directory)
  new_python <- Find(file.exists, list_python_paths(directory))
  run_command(new_python, "-m", "pip", "install", "--quiet", normalizePath(source))
  message("probdem is installed in ", new_python, ".")
  if (!identical(find_python(), new_python)) {
    message("The R package uses ", find_python(), " unless you set PROBDEM_PYTHON to the new Python.")
  }
  invisible(new_python)
}
