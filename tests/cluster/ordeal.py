"""Three hosts under load, through every fault in turn. test_ordeal.py runs it, enclosed.

usage: python -m cluster.ordeal DIRECTORY SEED ROUNDS
"""

import itertools
import random
import signal
import sys
import time
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import grpc

from cluster.network import BRIDGE_ADDRESS, Machine, make_bridge
from harness import api
from harness.client import Client, refused
from harness.hosts import Hosts
from harness.postgres import Postgres
from harness.service import Service, eventually
from robustness.checker import check
from robustness.history import TurnId
from robustness.load import SESSIONS, load
from robustness.recorder import Recorder, line, retrying

NAMES = ["a", "b", "c"]
LEASE = "5s"
# So that a call to a host which is frozen or cut off ends, and goes to another.
IMPATIENT = [
    ("grpc.keepalive_time_ms", 500),
    ("grpc.keepalive_timeout_ms", 2000),
    ("grpc.http2.ping_timeout_ms", 2000),
    ("grpc.http2.max_pings_without_data", 0),
    ("grpc.min_reconnect_backoff_ms", 2000),
    ("grpc.initial_reconnect_backoff_ms", 100),
    ("grpc.max_reconnect_backoff_ms", 200),
    ("grpc.enable_http_proxy", 0),
]


class Balancer(Client):
    """Sends each call to any host, up or not, with one token. A Recorder takes it as a service."""

    def __init__(self, services: list[Service], seed: int) -> None:
        self.data_dir, self.address = services[0].data_dir, services[0].address
        token = services[0].token()
        self.clients = [
            Client(grpc.insecure_channel(s.address, IMPATIENT), token) for s in services
        ]
        self.rng = random.Random(seed)

    def call(self, name: str, fields: dict[str, Any], future: bool = False) -> Any:
        return self.rng.choice(self.clients).call(name, fields, future)


class Ordeal:
    def __init__(self, hosts: Hosts, postgres: Postgres, seed: int) -> None:
        self.postgres, self.rng, self.serials = postgres, random.Random(seed), itertools.count()
        self.machines = {name: Machine(number) for number, name in enumerate(NAMES)}
        flags = {"listen": "0.0.0.0:50051", "allow_plaintext": True, "lease": LEASE}
        self.services = {
            name: hosts.add(name, machine.within, **flags, max_live_turns=4)
            for name, machine in self.machines.items()
        }
        for name, service in self.services.items():
            service.address = f"{self.machines[name].address}:50051"
        self.anyone = Balancer(list(self.services.values()), seed)
        self.recorder = Recorder(self.anyone)
        # A host that is away for longer than its lease ends its turns.
        self.recorder.history.excused = {api.STOP_REASON_INTERRUPTED}
        eventually(self.is_whole)

    def is_whole(self) -> bool:
        """Whether every host answers, and finds every host live."""
        answers = [client.call("ListHosts", {}, future=True) for client in self.anyone.clients]
        return all(
            answer.code() == grpc.StatusCode.OK
            and all(host.live and host.address for host in answer.result().hosts)
            for answer in answers
        )

    def start(self, host: str, steps: list[bytes | str], session_id: str = "") -> TurnId:
        name = f"own{next(self.serials)}"
        request = self.recorder.request(session_id or name, name, steps, "") | {"host": host}
        return retrying(self.recorder.start, request)

    def give_each_host_work(self) -> None:
        for name, session_id in zip(NAMES, SESSIONS, strict=False):
            self.start(name, [], session_id)
            self.recorder.schedule([], interval_ms=self.rng.randrange(2000, 3000), host=name)

    @contextmanager
    def losing(self, name: str) -> Iterator[str]:
        """The block takes a host away and brings it back. It gets a turn that runs there."""
        turn = self.start(name, [line("text", data="up"), "sleep 3000"])
        retrying(self.anyone.await_event, turn.session_id, "text_delta")
        yield turn.session_id
        assert retrying(self.recorder.wait, turn).stop_reason == api.STOP_REASON_INTERRUPTED

    def carry_on_without(self, name: str, session_id: str) -> None:
        """Past its lease, the others work, and show its history, but do not take over."""
        others = [other for other in NAMES if other != name]
        witness = self.services[others[0]]
        eventually(lambda: not retrying(witness.ListHosts).hosts[NAMES.index(name)].live)
        for other in others:
            retrying(self.recorder.wait, self.start(other, []))
        assert retrying(witness.events, session_id, "text_delta", until="UNTIL_NOW")
        assert retrying(witness.Status, session_id=session_id).session.live
        with refused(grpc.StatusCode.UNAVAILABLE):
            witness.Start(prompt="end", session_id=session_id, if_busy="IF_BUSY_QUEUE")

    def kill(self, name: str) -> None:
        service = self.services[name]
        with self.losing(name) as session_id:
            service.kill()
            self.carry_on_without(name, session_id)
            eventually(lambda: not self.recorder.is_alive(session_id))
            service.start()

    def freeze(self, name: str) -> None:
        with self.losing(name) as session_id:
            self.services[name].process.send_signal(signal.SIGSTOP)
            try:
                self.carry_on_without(name, session_id)
            finally:
                self.services[name].process.send_signal(signal.SIGCONT)

    def cut_off(self, name: str) -> None:
        with self.losing(name) as session_id:
            self.machines[name].cut_off()
            try:
                self.carry_on_without(name, session_id)
                eventually(lambda: not self.recorder.is_alive(session_id))
            finally:
                self.machines[name].plug_in()

    def restart_database(self, _: str) -> None:
        """Cleanly or by a crash, and within the leases or past them."""
        self.postgres.stop(self.rng.choice([signal.SIGINT, signal.SIGQUIT]))
        time.sleep(self.rng.choice([0, 0, 5]))
        self.postgres.start()

    def suffer_each_fault(self) -> None:
        faults = [self.kill, self.freeze, self.cut_off, self.restart_database]
        victims = 2 * self.rng.sample(NAMES, len(NAMES))
        for fault, name in zip(self.rng.sample(faults, len(faults)), victims, strict=False):
            self.recorder.await_acceptances(10)
            print(time.strftime("%T"), fault.__name__, name, flush=True)
            fault(name)
            eventually(self.is_whole, 60)


def main(directory: Path, seed: int, rounds: int) -> None:
    make_bridge()
    with (
        Postgres(BRIDGE_ADDRESS, parent=directory) as postgres,
        Hosts(directory, postgres.url()) as hosts,
    ):
        ordeal = Ordeal(hosts, postgres, seed)
        ordeal.give_each_host_work()
        with load(ordeal.recorder, seed):
            for _ in range(rounds):
                ordeal.suffer_each_fault()
            ordeal.recorder.knock()
        history = retrying(ordeal.recorder.finish)
    breaches = check(history)
    assert breaches == [], "\n".join(map(str, breaches))
    reasons = Counter(turn.stop_reason for turn in history.outcomes().values())
    print(
        f"faults={4 * rounds} turns={reasons.total()}",
        f"events={sum(map(len, history.logs.values()))}",
        f"interrupted={reasons[api.STOP_REASON_INTERRUPTED]}",
        f"succeeded={reasons[api.STOP_REASON_END_TURN]}",
    )


if __name__ == "__main__":
    main(Path(sys.argv[1]), int(sys.argv[2]), int(sys.argv[3]))
