"""A small Internet for a service to live in: two network namespaces, with a cable between them.

    the service's host (HOST, and its own loopback) ---- the world (PUBLIC, PRIVATE, ...)

Neither has a route to the network of the machine that runs the tests, so an address here only
looks public. The servers are threads of the test, on sockets that were made in the namespaces.

    with Internet(root) as internet:
        internet.names["example.test"] = [PUBLIC]
        internet.serve(MyHandler, PUBLIC, 80)
        service.within = internet.within
"""

import json
import os
import socket
import socketserver
import ssl
import struct
import subprocess
import sys
import threading
from collections.abc import Callable
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import Any

from harness.certificates import make_certificate

HOST = "100.128.0.1"
PUBLIC = "100.128.0.2"
OTHER_PUBLIC = "100.128.0.3"
PUBLIC_V6 = "3000::2"
PRIVATE = "10.9.0.2"
LINK_LOCAL = "169.254.7.2"

# Keeps a namespace alive, and makes a bound socket in it for each request.
HOLDER = """
import json, socket
channel = socket.socket(fileno=0)
channel.send(b"ready")
while request := channel.recv(1000):
    kind, host, port = json.loads(request)
    with socket.socket(socket.AF_INET6 if ":" in host else socket.AF_INET, kind) as made:
        made.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        made.bind((host, port))
        socket.send_fds(channel, [b"made"], [made.fileno()])
"""


class Namespace:
    """`within` is a command that runs another in it."""

    def __init__(self, parent: list[str], *kinds: str) -> None:
        self.channel, theirs = socket.socketpair(socket.AF_UNIX, socket.SOCK_SEQPACKET)
        with theirs:
            command = [*parent, "unshare", *kinds, sys.executable, "-ISc", HOLDER]
            self.holder = subprocess.Popen(command, stdin=theirs.fileno())
        assert self.channel.recv(100) == b"ready", "cannot make a network namespace"
        user = [] if os.geteuid() == 0 else ["--user", "--preserve-credentials"]
        self.within = ["nsenter", f"--target={self.holder.pid}", *user, "--net", "--mount"]

    def run(self, script: str) -> None:
        environment = {"PATH": os.environ["PATH"] + ":/usr/sbin:/sbin"}
        subprocess.run([*self.within, "sh", "-ec", script], check=True, env=environment)

    def bind(self, host: str, port: int, kind: int = socket.SOCK_STREAM) -> socket.socket:
        self.channel.send(json.dumps([kind, host, port]).encode())
        return socket.socket(fileno=socket.recv_fds(self.channel, 100, 1)[1][0])

    def close(self) -> None:
        self.channel.close()
        self.holder.wait()


class Internet(ExitStack):
    def __init__(self, directory: Path) -> None:
        super().__init__()
        self.directory = directory / "internet"
        self.directory.mkdir()
        # The addresses of each name. A function is asked anew for each IPv4 query.
        self.names: dict[str, list[str] | Callable[[], list[str]]] = {}
        self.queries: list[str] = []  # The names whose IPv4 address was asked for.
        user = [] if os.geteuid() == 0 else ["--map-root-user"]
        self.host = Namespace([], *user, "--net", "--mount")
        self.callback(self.host.close)
        self.world = Namespace(self.host.within, "--net")
        self.callback(self.world.close)
        self.within = self.host.within
        self.connect_namespaces()
        self.start_name_server()
        make_certificate(self.directory, "ca")
        self.ca = self.directory / "ca.pem"

    def connect_namespaces(self) -> None:
        self.host.run(f"""
            ip link set lo up
            ip link add cable up type veth peer name cable netns {self.world.holder.pid}
            ip address add {HOST}/24 dev cable
            ip address add 3000::1/64 dev cable nodad
            ip route add default dev cable""")
        self.world.run(f"""
            ip link set cable up
            for each in {PUBLIC} {OTHER_PUBLIC} {PRIVATE} {LINK_LOCAL}; do
                ip address add $each/24 dev cable
            done
            ip address add {PUBLIC_V6}/64 dev cable nodad""")

    def start_name_server(self) -> None:
        settings = self.directory / "resolv.conf"
        settings.write_text(f"nameserver {PUBLIC}\n")
        self.host.run(f"mount --bind {settings} /etc/resolv.conf")

        def answer(request: tuple[bytes, socket.socket], client: Any, _: Any) -> None:
            request[1].sendto(self.resolve(request[0]), client)

        server = socketserver.UDPServer(("", 0), answer, bind_and_activate=False)
        self.run(server, self.world.bind(PUBLIC, 53, socket.SOCK_DGRAM))

    def resolve(self, query: bytes) -> bytes:
        labels, at = [], 12
        while size := query[at]:
            labels.append(query[at + 1 : at + 1 + size].decode())
            at += 1 + size
        name, kind = ".".join(labels), query[at + 2]
        is_v4 = kind == 1
        if is_v4:
            self.queries.append(name)
        addresses = self.names.get(name, [])
        if callable(addresses):
            addresses = addresses() if is_v4 else []
        family = socket.AF_INET if is_v4 else socket.AF_INET6
        found = [socket.inet_pton(family, a) for a in addresses if is_v4 != (":" in a)]
        flags = 0x8180 if name in self.names else 0x8183
        records = [struct.pack(">HHHIH", 0xC00C, kind, 1, 0, len(a)) + a for a in found]
        head = query[:2] + struct.pack(">5H", flags, 1, len(found), 0, 0)
        return head + query[12 : at + 5] + b"".join(records)

    def run(self, server: socketserver.TCPServer, bound: socket.socket) -> None:
        server.socket.close()
        server.socket = bound
        threading.Thread(target=server.serve_forever, args=[0.02], daemon=True).start()
        self.callback(server.server_close)
        self.callback(server.shutdown)

    def serve(self, handler: Any, address: str, port: int, tls_name: str = "") -> None:
        """Runs a handler of socketserver or http.server, in the world or on the service's host.

        With `tls_name`, such as "example.test", it has a certificate that `self.ca` has signed.
        """
        is_own = address in (HOST, "127.0.0.1", "::1")
        bound = (self.host if is_own else self.world).bind(address, port)
        bound.listen(256)
        if tls_name:
            bound = self.tls_context(tls_name).wrap_socket(
                bound, server_side=True, do_handshake_on_connect=False
            )
        self.run(Server(("", 0), handler, bind_and_activate=False), bound)

    def tls_context(self, name: str) -> ssl.SSLContext:
        stem = name.removesuffix(".test")
        make_certificate(self.directory, stem, issuer="ca")
        context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        context.load_cert_chain(self.directory / f"{stem}.pem", self.directory / f"{stem}.key")
        return context

    def bring_in(self, port: int) -> None:
        """Puts a server of the test's own loopback, such as the model, on the service's."""

        def relay(inside: socket.socket, *_: Any) -> None:
            with socket.create_connection(("127.0.0.1", port)) as outside:
                join(inside, outside)

        self.serve(relay, "127.0.0.1", port)


class Server(socketserver.ThreadingTCPServer):
    daemon_threads = True

    def handle_error(self, request: Any, client_address: Any) -> None:
        if not isinstance(sys.exc_info()[1], OSError):  # A killed client just hangs up.
            super().handle_error(request, client_address)


def join(first: socket.socket, second: socket.socket) -> None:
    """Copies bytes both ways, until both have ended."""

    def copy(source: socket.socket, sink: socket.socket) -> None:
        with suppress(OSError):
            sink.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            while data := source.recv(1 << 16):
                sink.sendall(data)
        with suppress(OSError):
            sink.shutdown(socket.SHUT_WR)

    back = threading.Thread(target=copy, args=[second, first], daemon=True)
    back.start()
    copy(first, second)
    back.join()
