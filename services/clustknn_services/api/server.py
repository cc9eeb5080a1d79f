"""The API as a service: HTTP on a thread of its own, and the model on the main one."""

import threading

import uvicorn

from clustknn.errors import UserError
from clustknn_services import connect
from clustknn_services.api import access, app
from clustknn_services.api.answers import Answers
from clustknn_services.api.desk import PATIENCE_SECONDS, Desk
from clustknn_services.logs import log
from clustknn_services.service import Service, reported, warm_up

IDLE_SECONDS = 0.25
"""After this long with no request the model catches up anyway, so that the next has little to wait for."""


def serve(service: Service) -> None:
    desk, settings = Desk(), service.settings
    with reported():
        http = _Http(service, desk)

    def session() -> None:
        try:
            with connect.store(settings) as store:
                answers = Answers(store, settings.for_model(store.charter.scale))
                # The first answer from a snapshot prepares its tables.
                answers.recommend_for({})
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

    http.start()
    with reported():
        with service.stop.at_once():
            warm_up(settings)
        while not service.stop.requested:
            service._try(session)
    log.info("Stopped.")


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
            timeout_graceful_shutdown=PATIENCE_SECONDS,
        )
        self.server = uvicorn.Server(config)
        self._listener = access.listen(service.settings)

    def run(self) -> None:
        host, port, *_ = self._listener.getsockname()
        log.info("API on http://%s:%d, described at /docs.", f"[{host}]" if ":" in host else host, port)
        self.server.run([self._listener])
