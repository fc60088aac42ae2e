"""HTTP and SOCKS proxies on loopback."""

import select
import socket
import threading
from contextlib import contextmanager, suppress
from socketserver import BaseRequestHandler, ThreadingTCPServer

PASSWORD = "not-a-real-password"
INSIDE = "artifacts.invalid"
"""A name that only the proxies here can reach."""


@contextmanager
def closed_port():
    """Yield a port of this machine that refuses connections."""
    with socket.socket() as held:
        held.bind(("127.0.0.1", 0))
        yield held.getsockname()[1]


def http_greeting(client):
    """Accept a client's CONNECT, and return its request."""
    request = client.recv(4096)
    client.sendall(b"HTTP/1.1 200 OK\r\n\r\n")
    return request


def socks_greeting(client):
    """Accept a SOCKS 5 client with any password, and return the login and the address that it sent."""
    method = client.recv(4096)[-1:]
    client.sendall(b"\x05" + method)
    request = b""
    if method == b"\x02":
        request = client.recv(4096)
        client.sendall(b"\x01\x00")
    request += client.recv(4096)
    client.sendall(b"\x05\x00\x00\x01" + bytes(6))
    return request


@contextmanager
def proxy_to(host, greeting):
    """Run a proxy that leads every tunnel to `host`. Yield its address, and what each client asked for."""
    asked = []

    class Handler(BaseRequestHandler):
        def handle(self):
            with suppress(OSError), socket.create_connection(("127.0.0.1", host.port)) as far:
                asked.append(greeting(self.request))
                other = {far: self.request, self.request: far}
                while data := (ready := select.select(other, [], [])[0][0]).recv(1 << 16):
                    other[ready].sendall(data)

    with ThreadingTCPServer(("127.0.0.1", 0), Handler) as server:
        server.daemon_threads = True
        threading.Thread(target=server.serve_forever, args=(0.005,), daemon=True).start()
        yield f"127.0.0.1:{server.server_address[1]}", asked
        server.shutdown()
