"""A link from one process to one server: a relay on loopback that can fail as a network does."""

import ctypes
import socket
import struct
import threading
from contextlib import contextmanager, suppress

_ATTACH_FILTER, _DETACH_FILTER = 26, 27
# Linux's socket filter `ret #0`. The kernel drops every packet, and acknowledges none.
_DROP_ALL = ctypes.create_string_buffer(struct.pack("HBBI", 6, 0, 0, 0))


def _deafen(end):
    with suppress(OSError):
        program = struct.pack("HP", 1, ctypes.addressof(_DROP_ALL))
        end.setsockopt(socket.SOL_SOCKET, _ATTACH_FILTER, program)


def _hear(end):
    with suppress(OSError):
        end.setsockopt(socket.SOL_SOCKET, _DETACH_FILTER, 0)


def _hang_up(end):
    with suppress(OSError):
        end.shutdown(socket.SHUT_RDWR)


class Link:
    """Each way to fail is a context, which gives the number of connections that it struck."""

    def __init__(self, server_port):
        self._server = ("127.0.0.1", server_port)
        self._listener = socket.create_server(("127.0.0.1", 0))
        self.port = self._listener.getsockname()[1]
        self._pairs, self._forgotten = {}, set()
        self._refusing, self._turn = False, threading.Lock()
        threading.Thread(target=self._accept, daemon=True).start()

    def close(self):
        for end in (self._listener, *self._pairs, *self._forgotten):
            _hang_up(end)
            end.close()

    @contextmanager
    def cut(self):
        """Connections end, and new ones are turned away."""
        with self._turn:
            self._refusing, pairs = True, dict(self._pairs)
        for end in (*pairs, *pairs.values()):
            _hang_up(end)
        try:
            yield len(pairs)
        finally:
            self._refusing = False

    @contextmanager
    def silent(self):
        """Every packet is dropped. Afterwards TCP sends what was lost, however old it is."""
        pairs = dict(self._pairs)
        ends = (self._listener, *pairs, *pairs.values())
        for end in ends:
            _deafen(end)
        try:
            yield len(pairs)
        finally:
            for end in (*ends, *self._pairs):
                _hear(end)

    @contextmanager
    def unanswered(self):
        """The server hears and acts, and its answers never arrive."""
        pairs = dict(self._pairs)
        for server in pairs.values():
            _deafen(server)
        try:
            yield len(pairs)
        finally:
            for end in (*pairs, *pairs.values()):
                _hang_up(end)

    @contextmanager
    def forgotten(self):
        """As after a failover: open connections are silent for ever, and new ones work."""
        with self._turn:
            pairs, self._pairs = self._pairs, {}
            self._forgotten.update(pairs)
        for client, server in pairs.items():
            _deafen(client)
            _hang_up(server)
        yield len(pairs)

    def _accept(self):
        with suppress(OSError):
            while True:
                client, _ = self._listener.accept()
                threading.Thread(target=self._serve, args=[client], daemon=True).start()

    def _serve(self, client):
        _hear(client)
        with suppress(OSError), socket.create_connection(self._server) as server:
            with self._turn:
                if self._refusing:
                    raise ConnectionRefusedError
                self._pairs[client] = server
            back = threading.Thread(target=self._copy, args=[server, client], daemon=True)
            back.start()
            self._copy(client, server)
            back.join()
        with self._turn:
            self._pairs.pop(client, None)
            if client not in self._forgotten:
                client.close()

    def _copy(self, source, sink):
        with suppress(OSError):
            sink.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            while data := source.recv(2**18):
                sink.sendall(data)
        for end in {source, sink} - self._forgotten:
            _hang_up(end)
