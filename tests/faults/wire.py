"""A relay between one service and Redis, which can act at the moment that a given script is sent."""

import socket
import threading
from contextlib import suppress

from clustknn.store.redis.server import script


class Trap:
    def __init__(self, script_name, action, drop_reply):
        self.digest, self.action, self.drop_reply = script(script_name).digest.encode(), action, drop_reply
        self.done = threading.Event()


class Wire:
    def __init__(self, redis_port):
        self._redis = "127.0.0.1", redis_port
        self._listener = socket.create_server(("127.0.0.1", 0))
        self._traps = []
        self.url = f"redis://127.0.0.1:{self._listener.getsockname()[1]}/0"
        threading.Thread(target=self._accept, daemon=True).start()

    def close(self):
        _close(self._listener)

    def trap(self, script_name, action=lambda: None, drop_reply=False):
        """When the script is next sent, run `action` first. It still reaches Redis, if late."""
        self._traps[:] = [Trap(script_name, action, drop_reply)]
        return self._traps[0].done

    def _accept(self):
        with suppress(OSError):
            while True:
                threading.Thread(target=self._relay, args=[self._listener.accept()[0]], daemon=True).start()

    def _relay(self, service):
        with suppress(OSError), service, socket.create_connection(self._redis) as redis:
            for end in service, redis:
                end.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            cut = threading.Event()
            threading.Thread(target=_replies, args=[redis, service, cut], daemon=True).start()
            try:
                while data := service.recv(1 << 20):
                    self._request(data, redis, cut)
            finally:
                _close(redis)

    def _request(self, data, redis, cut):
        trap = self._traps.pop() if self._traps and self._traps[0].digest in data else None
        if trap:
            trap.action()
            if trap.drop_reply:
                cut.set()
            trap.done.set()
        redis.sendall(data)


def _replies(redis, service, cut):
    with suppress(OSError):
        while (data := redis.recv(1 << 20)) and not cut.is_set():
            service.sendall(data)
    _close(service)


def _close(end):
    with suppress(OSError):
        end.shutdown(socket.SHUT_RDWR)
    end.close()
