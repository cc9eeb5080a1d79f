"""A streaming recommender built on clusters of users."""

from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from clustknn.recommender import Recommendation, Recommender

__all__ = ["Recommendation", "Recommender"]


def __getattr__(name: str) -> Any:
    # Loading numba takes a while, and light modules such as `clustknn.events` have no use for it.
    if name not in __all__:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    from clustknn import recommender

    return getattr(recommender, name)
