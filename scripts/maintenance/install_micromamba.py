"""Installs micromamba into the given directory, for `scripts/run` on a machine with only Python."""

import asyncio
import sys

import rattler


async def install_micromamba(prefix: str) -> None:
    records = await rattler.solve(
        ["conda-forge"], ["micromamba"], virtual_packages=rattler.VirtualPackage.detect()
    )
    await rattler.install(records, prefix, show_progress=False)


asyncio.run(install_micromamba(sys.argv[1]))
