# Does growth change after a country democratizes? An event study of 1951-2019.
#
# Usage: scripts/run probdem rscript scripts/examples/democratization.R [FIGURE.png]
#
# GDP per head is from Fariss, Anders, Markowitz and Barnum (2022), as in the R package isard.
# PROBDEM_SOURCES must name the directory of sources. democratization.py does the same.

library(probdem)

load(file.path(Sys.getenv("PROBDEM_SOURCES"), "isard", "gw_gdppop.rda"))
gdp <- gw_gdppop[c("gwcode", "year", "mrgdppc")]
data <- merge(gdp, transform(gdp, year = year + 1), by = c("gwcode", "year"), suffixes = c("", "_previous"))
data$growth <- 100 * log(data$mrgdppc / data$mrgdppc_previous)

treated <- pd_derive_transition("democracy", 0.5, min_years = 4, name = "treated")
panel <- pd_attach(subset(data, year > 1950 & year <= 2019), treated, country = "gwcode", system = "gw")
fit <- pd_fit_event_study("growth", panel, "treated", horizons = -5:10)
print(fit)

average <- pd_average_effect(fit)
p_value <- pd_test_pretrend(fit)$p.value
writeLines(c("", strwrap(width = 100, sprintf(
  "From the year of a transition to ten years after it, growth differs by %+.2f points a year from
  that of the year before it, net of the change in states that never democratize. The 95%% interval,
  %.2f to %.2f, %s zero. The earlier years %s from the year before the transition (p = %.2f). The
  estimate is causal only if both groups would have grown in parallel, which fails if recessions
  bring on transitions.",
  average$estimate, average$conf.low, average$conf.high,
  if (average$conf.low < 0 && average$conf.high > 0) "includes" else "excludes",
  if (p_value < 0.05) "differ" else "do not differ significantly", p_value
))))

png(c(commandArgs(TRUE), "democratization.png")[1], width = 770, height = 440)
plot(fit)
invisible(dev.off())
