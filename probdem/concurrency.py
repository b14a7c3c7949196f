"""Process blocks of rows or draws on several threads, with results in a fixed order."""

import os
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor

MAX_WORKERS = 4
MAX_CONCURRENT_ROWS = 500_000  # summed over workers; bounds peak memory


def map_blocks[Block, Result](
    function: Callable[[Block], Result], blocks: Sequence[Block], n_rows: int
) -> Iterator[Result]:
    """Yield `function(block)` in order, using no more threads than OMP_NUM_THREADS, if set."""
    setting = os.environ.get("OMP_NUM_THREADS", "")
    core_count = int(setting) if setting.isdigit() else os.process_cpu_count() or 1
    worker_count = max(min(core_count, MAX_WORKERS, MAX_CONCURRENT_ROWS // n_rows), 1)
    if min(worker_count, len(blocks)) <= 1:
        yield from map(function, blocks)
        return
    with ThreadPoolExecutor(worker_count) as pool:
        yield from pool.map(function, blocks, buffersize=4 * worker_count)
