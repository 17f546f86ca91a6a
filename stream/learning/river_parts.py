"""The parts of river that the two models need.

`river.linear_model` imports `river.proba`, for a model that is not used here, and that takes half a second for
`scipy.stats`. So it is left to load on first use.
"""

import sys
from importlib import util

import river


def _load_lazily(name: str) -> None:
    if f"river.{name}" not in sys.modules and (spec := util.find_spec(f"river.{name}")) and spec.loader:
        spec.loader = util.LazyLoader(spec.loader)
        module = sys.modules[spec.name] = util.module_from_spec(spec)
        spec.loader.exec_module(module)
        setattr(river, name, module)


_load_lazily("proba")

from river import linear_model, optim  # noqa: E402

__all__ = ["linear_model", "optim"]
