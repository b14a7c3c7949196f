"""What the modules that `Draws` imports may read from it, so that none has to import it."""

from typing import TYPE_CHECKING, Protocol

import numpy as np
import pandas as pd

from probdem import countries
from probdem.draws.grid import YearGrid
from probdem.draws.metadata import Origin

if TYPE_CHECKING:
    from probdem.draws.published.summary import PublishedSummary


class Measure(Protocol):
    name: str
    system: str
    keys: pd.DataFrame
    inputs: tuple[str, ...]
    coded_inputs: pd.DataFrame
    details: pd.DataFrame
    absent: pd.DataFrame
    filtered_mean: np.ndarray | None
    origin: Origin | None

    @property
    def date(self) -> countries.Date: ...

    @property
    def published(self) -> PublishedSummary | None: ...

    @property
    def values(self) -> np.ndarray: ...

    @property
    def n_draws(self) -> int: ...

    @property
    def cow(self) -> np.ndarray: ...

    @property
    def mean(self) -> np.ndarray: ...

    @property
    def grid(self) -> YearGrid: ...

    @property
    def root(self) -> tuple[Measure, np.ndarray]: ...
