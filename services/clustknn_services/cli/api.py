"""The command that runs the HTTP API."""

from importlib.util import find_spec

import typer

from clustknn.errors import UserError
from clustknn_services.cli.common import flags
from clustknn_services.settings import MODEL, REDIS, Settings

commands = typer.Typer()


@commands.command(epilog="Example: clustknn api --api-port 8080")
@flags("settings", Settings, "api_host", "api_port", "api_token", *REDIS, "scale", *MODEL, "log_format")
def api(settings: Settings) -> None:
    """Serve lists, predictions, explanations and segments over HTTP, from the live model.

    A token is safer in CLUSTKNN_API_TOKEN than in a flag, which the machine's other users can see.
    """
    for library in "fastapi", "fastapi_offline", "uvicorn":
        if find_spec(library) is None:
            raise UserError(f"the API needs {library}: install the `api` extra, clustknn[api]")
    from clustknn_services.service import Service

    service = Service("api", settings, supervised=False)
    from clustknn_services.api.server import serve

    serve(service)
