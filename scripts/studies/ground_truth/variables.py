"""A country-year table of real variables. PROBDEM_SOURCES must name a directory with the files."""

import os
from pathlib import Path

import numpy as np
import pandas as pd

from probdem.tables import read_table

VDEM_INDICES = ("v2x_corr", "v2x_clphy", "v2x_jucon", "v2xlg_legcon", "v2x_freexp", "v2x_rule")


def read_variables(path: str, keys: dict[str, str], **variables: str) -> pd.DataFrame:
    """Return a row per key. `keys` and `variables` map each new name to the file's column."""
    names = keys | variables
    table = read_table(Path(os.environ["PROBDEM_SOURCES"], path), used=names.values())
    table = pd.DataFrame({name: table[column].astype(float) for name, column in names.items()})
    return table.dropna(subset=list(keys)).drop_duplicates(list(keys), keep="last")


def load_variables() -> pd.DataFrame:
    by_ccode, by_cown = {"cow": "ccode", "year": "year"}, {"cow": "cown", "year": "year"}
    by_gw = {"gw": "gwcode", "year": "year"}
    table = read_variables("isard/cw_gw_panel.rda", by_ccode, gw="gwcode").query("year >= 1946")
    for addition in (
        read_variables("isard/cw_gdppop.rda", by_ccode, gdp="mrgdppc", population="pwtpop"),
        read_variables("peacesciencer/cow_nmc.rda", by_ccode, pec="pec", tpop="tpop", upop="upop"),
        read_variables("state-capacity/StateCapacityDataset_v1.dta", by_ccode, capacity="Capacity"),
        read_variables("democracy-data/polity5.rda", by_cown, polity="polity2"),
        read_variables("democracy-data/fh.rda", by_cown, fh="fh_total_reversed"),
        read_variables("democracy-data/pacl_update.rda", by_cown, dd="Democracy"),
        read_variables(
            "democracy-data/vdem_simple.rda", by_cown, vdem="v2x_polyarchy", vdem_id="country_id"
        ),
        read_variables(
            "vdemlite-1946/vdemlite.rda",
            {"vdem_id": "country_id", "year": "year"},
            **{name: name for name in VDEM_INDICES},
        ),
        read_variables(
            "fariss/LHRS-v4.02-2021.csv", {"cow": "COW", "year": "YEAR"}, rights="theta_mean"
        ),
        read_variables("powell-thyne/ptcoups.csv", by_gw, coup="pt_attempt"),
        read_variables("wdi-gdp/gdp.csv", by_gw, growth="NY.GDP.PCAP.KD.ZG"),
    ):
        table = table.merge(addition, how="left")
    population = table["tpop"].where(table["tpop"] > 0)
    return table.astype({"cow": int, "year": int}).assign(
        log_gdp=np.log(table["gdp"]),
        log_population=np.log(table["population"].where(table["population"] > 0)),
        energy=np.log((1 + table["pec"].clip(lower=0)) / population),
        urban=table["upop"].clip(lower=0) / population,
    )
