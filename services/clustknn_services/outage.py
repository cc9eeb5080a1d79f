"""A server that cannot do what is asked. A service waits for it; a command gives up."""

from clustknn.errors import UserError


class Outage(UserError):
    def __init__(self, server: str, address: str, cause: BaseException) -> None:
        detail = (
            " ".join(str(cause).removeprefix(f"{type(cause).__name__}: ").split()) or type(cause).__name__
        )
        super().__init__(f"{server} at {address} is not available: {detail}")
        self.server = server
