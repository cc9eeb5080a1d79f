"""The API as a service: HTTP on a thread of its own, and the model on the main one."""

import threading

import uvicorn

from clustknn.errors import UserError
from clustknn_services import connect
from clustknn_services.api import access, app
from clustknn_services.api.answers import Answers
from clustknn_services.api.desk import PATIENCE_SECONDS, Desk
from clustknn_services.logs import log
from clustknn_services.service import Service, reported

IDLE_SECONDS = 0.25
"""After this long with no request the model catches up anyway, so that the next has little to wait for."""
KEEP_ALIVE_SECONDS = 75
"""Above the minute that load balancers keep an idle connection, so that none is closed under them."""


def serve(service: Service) -> None:
    with reported():
        desk = Desk()
        http = _Http(service, desk)
        http.start()
        service.keep_running(lambda: _session(service, desk, http))


def _session(service: Service, desk: Desk, http: "_Http") -> None:
    try:
        with connect.store(service.settings) as store:
            answers = Answers(store, service.settings.for_model(store.charter.scale))
            answers.catch_up()
            desk.closed_for = None
            service.ready(f"Answering from {store.namespace.name}.")
            # HTTP stops first, so that the requests under way are answered.
            while http.is_alive():
                http.server.should_exit = service.stop.requested
                if not desk.answer(answers, IDLE_SECONDS):
                    answers.catch_up()
    except UserError as error:
        desk.close(str(error))
        raise
    if not service.stop.requested:
        raise RuntimeError("The HTTP thread has died.")


class _Http(threading.Thread):
    def __init__(self, service: Service, desk: Desk) -> None:
        super().__init__(name="http", daemon=True)
        config = uvicorn.Config(
            app.create(desk, access.gate(service.settings), service.registry),
            log_config=None,
            access_log=False,
            server_header=False,
            proxy_headers=False,
            lifespan="off",
            ws="none",
            timeout_keep_alive=KEEP_ALIVE_SECONDS,
            timeout_graceful_shutdown=PATIENCE_SECONDS,
        )
        self.server = uvicorn.Server(config)
        self._listener = access.listen(service.settings)

    def run(self) -> None:
        host, port, *_ = self._listener.getsockname()
        log.info("API on http://%s:%d, described at /docs.", f"[{host}]" if ":" in host else host, port)
        self.server.run([self._listener])
