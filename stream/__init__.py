"""The stages that turn impressions and clicks into decisions and lift, and the edges that drive them."""

from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from stream.serving.gate import Gate

__all__ = ["Gate"]


def __getattr__(name: str) -> Any:
    if name != "Gate":
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    from stream.serving.gate import Gate

    return Gate
