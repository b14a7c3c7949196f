test_that("a missing Python is a setup error that names the setup commands", {
  local_mocked_bindings(find_python = function() NULL)
  local_mocked_bindings(py_available = function(...) FALSE, .package = "reticulate")
  expect_error_code(connect_reticulate(), "python_not_found", c("install-r", "pd_setup"), "setup")
})

test_that("a Python without libpython is a setup error that names the alternatives", {
  local_mocked_bindings(
    find_python = function() "static-python",
    start_python = function(python) stop("'python' was not built with a shared library.")
  )
  local_mocked_bindings(py_available = function(...) FALSE, .package = "reticulate")
  values <- c("static-python", "--enable-shared", "probdem rscript")
  expect_error_code(connect_reticulate(), "missing_libpython", values, "setup")
})

test_that("PROBDEM_PYTHON takes precedence over RETICULATE_PYTHON", {
  withr::local_envvar(PROBDEM_PYTHON = "first", RETICULATE_PYTHON = "second")
  expect_identical(find_python(), "first")
})

test_that("a missing R package is a setup error that names the install command", {
  command <- 'install.packages("absent.package")'
  expect_error_code(require_package("absent.package", "This"), "missing_r_package", command, "setup")
})

test_that("pd_setup rejects a package name as its source", {
  expect_error_code(pd_setup("probdem"), "invalid_argument", "pyproject.toml")
})

test_that("an unexpected Python exception is an internal error with a traceback", {
  error <- expect_error_code(call_python("unregistered"), "internal_error", "unregistered", "internal")
  expect_match(error$traceback, "KeyError")
})
