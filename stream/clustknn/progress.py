"""How long work reports on itself."""

from collections.abc import Callable

OnProgress = Callable[[int, int], None]
"""Called now and then with how much is done, and how much there is in all."""
