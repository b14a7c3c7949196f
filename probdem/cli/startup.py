"""Reduces the fixed cost of a command: imports, and garbage collection of what they create."""

import atexit
import gc
import importlib.util
import sys

_COLLECTION_THRESHOLD = 500_000  # net allocations; importing pandas and scipy makes fewer
# scipy imports every public attribute of numpy, and numpy.testing imports pytest.
_UNUSED_NUMPY_MODULES = ("f2py", "testing")


def configure_garbage_collector() -> None:
    """Skip the collections during imports and at exit, which traverse every loaded module."""
    gc.set_threshold(_COLLECTION_THRESHOLD)
    atexit.register(gc.freeze)


def defer_unused_imports() -> None:
    """Make `_UNUSED_NUMPY_MODULES` load on first attribute access. Call before importing scipy."""
    for name in _UNUSED_NUMPY_MODULES:
        if (qualified_name := f"numpy.{name}") in sys.modules:
            continue
        spec = importlib.util.find_spec(qualified_name)
        assert spec and spec.loader
        spec.loader = importlib.util.LazyLoader(spec.loader)
        module = sys.modules[qualified_name] = importlib.util.module_from_spec(spec)
        spec.loader.exec_module(module)
        setattr(sys.modules["numpy"], name, module)
