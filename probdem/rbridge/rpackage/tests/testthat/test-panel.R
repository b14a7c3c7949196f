# Each row's score is cow + year / 10000, so that a score identifies the matched row.
keys <- rbind(
  expand.grid(cow = c(345, 436, 437, 475, 560, 565, 679), year = 2008),
  data.frame(cow = c(255, 255, 260, 265), year = c(2008, 1995, 1985, 1985)),
  data.frame(cow = 2, year = c(1990, 1991, 1994))
)
marker <- pd_draws("m", keys, (keys$cow + keys$year / 10000) %o% c(1, 1), "row")
attach_marker <- function(code, year, system, ...) {
  suppressWarnings(pd_attach(data.frame(code, year), marker, "code", system, ...))
}

test_that("Namibia's code NA is not a missing value", {
  result <- attach_marker(c("NA", NA, "", "ZA"), 2008, "iso2")
  expect_equal(result$m, c(565.2008, NA, NA, 560.2008))
  expect_identical(pd_audit(result)$row, 2:3)
  expect_identical(pd_audit(result)$reason, rep("missing key", 2))
})

test_that("pd_attach preserves row order and row names", {
  rows <- data.frame(code = c(255, 679, 345), year = 2008, row.names = c("c", "a", "b"))
  result <- pd_attach(rows, marker, "code", "cow")
  expect_equal(result$m, c(255, 679, 345) + 0.2008)
  expect_identical(rownames(result), c("c", "a", "b"))
  expect_identical(nrow(pd_audit(result)), 0L)
})

test_that("codes depend on the year and the system, which is required", {
  result <- attach_marker(c(260, 255, 265), c(1985, 1995, 1985), "cow")
  expect_equal(result$m, c(260.1985, 255.1995, 265.1985))
  result <- attach_marker(c(260, 255), 1995, "gw")
  expect_equal(result$m, c(255.1995, NA))
  expect_match(pd_audit(result)$hint, "COW|cow")
  expect_error_code(pd_attach(data.frame(gw = 970, year = 2000), marker, "gw"), "missing_argument", "system")
})

test_that("names match in any declared encoding, and an ambiguous name does not match", {
  ivory <- "C\u00f4te d'Ivoire"
  withr::local_locale(c(LC_CTYPE = "C.UTF-8"))
  unmarked <- rawToChar(charToRaw(ivory))
  names <- c("Niger", "Nigeria", ivory, iconv(ivory, "UTF-8", "latin1"), unmarked, "Korea")
  expected <- c(436, 475, 437, 437, 437, NA) + 0.2008
  expect_equal(attach_marker(names, 2008, "name")$m, expected)
  # In the C locale, only strings with a declared encoding can be decoded.
  scores <- withr::with_locale(c(LC_CTYPE = "C"), attach_marker(names, 2008, "name")$m)
  expect_equal(scores, replace(expected, 5, NA))
  expect_equal(attach_marker(c("Niger", "C\xf4te"), 2008, "name")$m, c(436.2008, NA))
  expect_match(pd_audit(attach_marker("Korea", 2008, "name"))$hint, "North Korea")
})

test_that("keys of any type match by value, and a missing key matches nothing", {
  codes <- c(679, NA, 255)
  types <- list(
    codes, as.integer(codes), as.character(codes), factor(codes), bit64::as.integer64(codes),
    haven::labelled(codes, c(Germany = 255)),
    haven::labelled_spss(c(679, 345, 255), na_values = 345)
  )
  for (code in types) expect_equal(attach_marker(code, factor(2008), "cow")$m, codes + 0.2008)
  labels <- haven::as_factor(haven::labelled(c(255, 679), c(Germany = 255, Yemen = 679)))
  expect_error_code(attach_marker(labels, 2008, "cow"), "wrong_country_system", "Germany")
})

test_that("a year can be a date, a local time or a World Bank label", {
  years <- list(as.Date("2008-12-31"), as.POSIXct("2008-01-01", "Asia/Tokyo"), "2008 [YR2008]")
  for (year in years) expect_equal(attach_marker(255, year, "cow")$m, 255.2008)
  wide <- data.frame(code = 2, X1990 = 1, X1991 = 2)
  expect_error_code(pd_attach(wide, marker, "code", "cow"), "wide_format", "pivot_longer")
})

test_that("value labels match as names, and their values are rejected as codes", {
  encoded <- haven::labelled(c(3, 4), c(Niger = 3, Nigeria = 4))
  expect_equal(attach_marker(encoded, 2008, "name")$m, c(436.2008, 475.2008))
  expect_equal(pd_draw(attach_marker(encoded, 2008, "name")[2, ], 1)$m, 475.2008)
  expect_error_code(attach_marker(encoded, 2008, "vdem"), "wrong_country_system", c("Niger", 'system = "name"'))
})

test_that("pd_audit preserves integer64 keys", {
  audit <- pd_audit(attach_marker(bit64::as.integer64(c(255, 679, 999)), 2008, "cow"))
  expect_identical(as.character(audit$code), "999")
})

test_that("user-defined measures accept any codes, and pd_convert converts codes", {
  cities <- pd_draws("m", data.frame(city = c("Lyon", "Pune"), year = 2008), cbind(1:2, 1:2), "row",
    system = "unit"
  )
  result <- pd_attach(data.frame(city_name = c("Pune", "Lyon"), year = 2008), cities, "city_name", "unit")
  expect_equal(result$m, 2:1)
  expect_identical(pd_convert(c("DEU", "DEU", "WLD"), c(1985, 1995, 1995), "iso3"), c(260L, 255L, NA))
  expect_identical(pd_convert(c(341, NA), 2015, "polity", to = "name"), c("Kosovo", NA))
  expect_identical(pd_convert(565, 2015, "cow", to = "iso2"), "NA")
})

test_that("lags are looked up by year, across gaps and in any row order", {
  result <- attach_marker(2, c(1994, 1991, 1990), "cow", lags = 1, leads = 1)
  expect_equal(result$m_lag1, c(NA, 2.1990, NA))
  expect_equal(result$m_lead1, c(NA, NA, 2.1991))
  expect_identical(pd_audit(result, "m_lag1")$year, c(1994, 1990))
})

test_that("dyads get both sides' scores, their minimum and their maximum", {
  dyads <- pd_attach(data.frame(a = 679, b = 255, year = 2008), marker, c("a", "b"), "cow")
  expect_equal(unlist(dyads[c("m_1", "m_2", "m_min", "m_max")], use.names = FALSE),
    c(679, 255, 255, 679) + 0.2008
  )
})

test_that("rows without a score give a warning", {
  expect_warning_code(attach_score(transform(data, year = year + 1)), "unmatched_rows", "20 of 200")
})

test_that("a panel can be filtered, sorted, merged and saved", {
  expected <- coef(pd_regress(y ~ score + x, attach_score(data[data$year > 1993, ])))
  file <- withr::local_tempfile()
  saveRDS(panel[panel$year > 1993, ], file)
  limit <- 1993
  versions <- list(
    readRDS(file),
    subset(panel, year > limit, c(ccode, year, y, x)),
    transform(panel[200:1, ], y = ifelse(year > limit, y, NA)),
    merge(panel, data.frame(year = 1994:2000, extra = 1)),
    dplyr::inner_join(panel, data.frame(year = 1994:2000), "year"),
    cbind(panel, extra = 1)[panel$year > limit, ],
    attach_score(tibble::as_tibble(data)) |> dplyr::group_by(ccode) |> dplyr::filter(year > limit) |>
      dplyr::mutate(extra = 1) |> dplyr::select(-time) |> dplyr::ungroup()
  )
  for (version in versions) expect_equal(coef(pd_regress(y ~ score + x, version)), expected)
})

test_that("a data.table keeps its class, and the original is not modified", {
  result <- local(envir = list2env(list(data = data, attach_score = attach_score), parent = globalenv()), {
    original <- data.table::as.data.table(data)
    table <- attach_score(original)
    table[, z := 2 * x]
    table[year == 1991, y := 0]
    fit <- pd_regress(y ~ score + z, table[year > 1993, .(ccode, year, y, z)])
    list(table = table, original = original, fit = fit)
  })
  expect_s3_class(cbind(result$table, extra = 1), "data.table")
  expect_identical(as.data.frame(result$original), data)
  expect_identical(nobs(result$fit), 140L)
})

test_that("a panel that no longer matches its draws is rejected", {
  expect_error_code(pd_regress(y ~ score, transform(panel, score = 2 * score)), "misaligned_panel", "score")
  expect_error_code(pd_regress(y ~ score, transform(panel, year = rev(year))), "misaligned_panel", "score")
  expect_error_code(pd_regress(y ~ score, panel[c("y", "score", "year")]), "unknown_column", "ccode")
  expect_error_code(pd_regress(y ~ score, mean_data), "invalid_argument", "pd_attach")
  expect_error_code(pd_attach(panel, marker, "ccode", "gw"), "conflicting_arguments", "gw")
  other_panel <- suppressWarnings(pd_attach(data, marker, "ccode", "cow"))
  expect_error_code(merge(panel, other_panel), "already_attached", " m ")
  expect_error_code(dplyr::left_join(panel, other_panel, c("ccode", "year")), "already_attached")
  expect_error_code(attach_score(mean_data), "duplicate_column", "score")
  expect_error_code(pd_attach(data, c("eca", score_draws), "ccode", "cow"), "invalid_argument", "list()")
})

test_that("a panel without its score columns can be attached again", {
  reattached <- attach_score(panel[c("ccode", "year", "y")], lags = 1)
  expect_identical(nobs(pd_regress(y ~ score_lag1, reattached)), 180L)
})

test_that("only the requested columns are sent to Python", {
  packed <- pack_panel(panel, c("y", "x"))
  expect_setequal(vapply(packed$columns, `[[`, "", "name"), c("y", "x", "score"))
  expect_setequal(vapply(packed$attachment$keys, `[[`, "", "name"), c("ccode", "year"))
})
