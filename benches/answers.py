"""Impact, health and root causes beside the plain walk of the same assets, and what `asOf`, breaks and classes cost.

    python3 benches/answers.py target/release/lineage --assets 1000000

Times are the server's CPU time, so that a busy machine disturbs them less. Linux only.
"""

import argparse
import contextlib
import json
import random
import statistics
import subprocess
import tempfile
import urllib.request
from datetime import UTC, datetime
from pathlib import Path
from time import sleep
from typing import Any

BATCH = 5_000
DOWNSTREAM = {
    "plain walk": "downstream { assets { totalCount nodes { name } } }",
    "impact": "impact { assets { totalCount nodes { name } } }",
    "impact with owners": "impact { assets { totalCount nodes { name } } owners }",
}
UPSTREAM = {
    "plain walk": "upstream { assets { totalCount nodes { name } } }",
    "health": "health",
    "root causes": "rootCauses { summary }",
}


def name(number: int) -> str:
    return f"db.s{number % 100}.t{number}"


class Server:
    def __init__(self, url: str, pid: int, repeats: int) -> None:
        self.url, self.pid, self.repeats = url, pid, repeats
        self.opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))

    def ask(self, query: str, **variables: object) -> Any:
        body = json.dumps({"query": query, "variables": variables}).encode()
        request = urllib.request.Request(f"{self.url}/graphql", body, {"content-type": "application/json"})
        with self.opener.open(request) as response:
            reply = json.load(response)
        if "errors" in reply:
            raise SystemExit(reply["errors"])
        return reply["data"]

    def write(self, **report: object) -> None:
        query = "mutation($input: GraphImportInput!) { graphImport(input: $input) { userErrors { message } } }"
        if refusals := self.ask(query, input=report)["graphImport"]["userErrors"]:
            raise SystemExit(refusals)

    def thread_times(self) -> dict[str, int]:
        times = {}
        for thread in Path(f"/proc/{self.pid}/task").iterdir():
            with contextlib.suppress(FileNotFoundError, ProcessLookupError):
                times[thread.name] = int((thread / "schedstat").read_text().split()[0])
        return times

    def peak_megabytes(self) -> float:
        return int(Path(f"/proc/{self.pid}/status").read_text().split("VmHWM:")[1].split()[0]) * 1024 / 1e6

    def cpu_ms(self, query: str) -> float:
        before = self.thread_times()
        self.ask(query)
        return sum(spent - before.get(thread, 0) for thread, spent in self.thread_times().items()) / 1e6

    def await_rest(self) -> None:
        """The store and the search index go on working after a large write."""
        spent = -1_000_000_000
        while (now := sum(self.thread_times().values())) - spent > 5_000_000:
            spent = now
            sleep(0.5)

    def compare(self, title: str, start: str, selections: dict[str, str]) -> None:
        self.await_rest()
        print(title)
        queries = {work: f'{{ asset(name: "{start}") {{ {fields} }} }}' for work, fields in selections.items()}
        times = {work: statistics.median(map(self.cpu_ms, [query] * self.repeats)) for work, query in queries.items()}
        for work, time in times.items():
            print(f"  {work:20} {time:8.1f} ms {time / times['plain walk']:5.1f}x")


def load(server: Server, size: int) -> None:
    """Each asset reads the one at half its number and two other earlier ones. `db.end.all` lies below them all."""
    rng, now = random.Random(1), datetime.now(UTC).isoformat()
    for first in range(1, size, BATCH):
        numbers = range(first, min(first + BATCH, size))
        inputs = {n: [name(n // 2), name(rng.randrange(n)), name(rng.randrange(n))] for n in numbers}
        flows = {n: [{"inputs": inputs[n], "output": name(n)}] for n in numbers}
        tasks = [{"name": name(n), "owners": [f"team{n % 201}"], "flows": flows[n]} for n in numbers]
        assets = [{"name": name(n), "owners": [f"team{n % 200}"], "tier": "EDGE" if n % 9 else "CORE"} for n in numbers]
        runs = [{"task": {"name": name(n)}, "runId": "1", "state": "SUCCEEDED", "at": now} for n in numbers]
        server.write(assets=assets, tasks=tasks)
        gatherer = f"db.end.g{first}"
        gather = {"inputs": [name(n) for n in numbers], "output": gatherer}
        onward = {"inputs": [gatherer], "output": "db.end.all"}
        server.write(runs=runs, tasks=[{"name": gatherer, "flows": [gather, onward]}])


def measure(server: Server, size: int) -> None:
    server.compare("everything downstream", name(0), DOWNSTREAM)
    server.compare("everything upstream, all well", "db.end.all", UPSTREAM)
    failed = random.Random(2).sample(range(1, size), 20)
    last = f"db.end.g{range(1, size, BATCH)[-1]}"
    for title, tasks, state, health in [
        ("20 failed", map(name, failed), "FAILED", "STALE"),
        ("those mended, and the rest not yet rebuilt", map(name, failed), "SUCCEEDED", "STALE"),
        ("20 failed again, and the last task too", [*map(name, failed), last], "FAILED", "FAILED"),
        ("the first task failed too, which nearly all rest on", [name(1)], "FAILED", "FAILED"),
        ("all rebuilt after that", [*map(name, range(1, size)), last], "SUCCEEDED", "OK"),
    ]:
        run = {"runId": title, "state": state, "at": datetime.now(UTC).isoformat()}
        runs = [{"task": {"name": task}, **run} for task in tasks]
        for first in range(0, len(runs), BATCH):
            server.write(runs=runs[first : first + BATCH])
        if server.ask('{ asset(name: "db.end.all") { health } }')["asset"]["health"] != health:
            raise SystemExit(f"with {title}, the end is not {health}")
        server.compare(f"everything upstream, {title}", "db.end.all", UPSTREAM)
    print("asOf")
    for changes in (100, 1_000, 10_000):
        revision = server.ask("{ revision }")["revision"]
        server.write(assets=[{"name": name(n), "description": f"one of {changes}"} for n in range(changes)])
        server.await_rest()
        time = server.cpu_ms(f'{{ asset(name: "{name(0)}", asOf: {revision}) {{ name }} }}')
        print(f"  {changes:5} changes since {time:8.1f} ms")


def measure_breaks(server: Server) -> None:
    """The worst cases for a missing route: everything lies upstream of its end, or downstream of its start."""
    flows = [{"inputs": ["db.end.all", "default.apart.t"], "output": "db.apart.end"}]
    server.write(assets=[{"name": "db.apart.t"}, {"name": "db.apart.alone"}], tasks=[{"name": "apart", "flows": flows}])
    server.await_rest()
    print("breaks")
    for work, query in {
        "two names, all upstream": 'pathBreaks(from: "db.apart.t", to: "db.apart.end") { kind }',
        "no fix, all downstream": f'pathBreaks(from: "{name(0)}", to: "db.apart.alone") {{ kind }}',
        "coverage": "coverage { totalCount nodes { reconnects } }",
    }.items():
        time = statistics.median(map(server.cpu_ms, [f"{{ {query} }}"] * server.repeats))
        print(f"  {work:24} {time:8.1f} ms")


def measure_writes(server: Server, size: int) -> None:
    def write(number: int) -> float:
        flow = f'{{ inputs: ["{name(0)}"], output: "db.new.t{number}" }}'
        return server.cpu_ms(
            f'mutation {{ taskUpsert(input: {{ name: "new{number}", flows: [{flow}] }}) {{ revision }} }}'
        )

    def median_write(first: int) -> float:
        # The store takes a large commit in only when the next one comes.
        write(first)
        server.await_rest()
        return statistics.median(map(write, range(first + 1, first + 500)))

    print("a write that touches no class")
    print(f"  {'with no class set':32} {median_write(0):8.2f} ms")
    server.ask(
        f'mutation {{ classificationSet(column: "{name(size // 1000)}", class: "pii", reason: "a") {{ revision }} }}'
    )
    reached = server.ask(f'{{ asset(name: "{name(size // 1000)}") {{ impact {{ assets {{ totalCount }} }} }} }}')
    with_class = f"with a class on {reached['asset']['impact']['assets']['totalCount']} assets"
    print(f"  {with_class:32} {median_write(500):8.2f} ms")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("binary")
    parser.add_argument("--assets", type=int, default=100_000)
    parser.add_argument("--repeats", type=int, default=7)
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as data:
        command = [options.binary, "serve", "--no-auth", "--listen", "127.0.0.1:0", "--data", data]
        with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL, text=True) as process:
            try:
                assert process.stdout
                server = Server(process.stdout.readline().split()[-1], process.pid, options.repeats)
                load(server, options.assets)
                measure(server, options.assets)
                measure_breaks(server)
                measure_writes(server, options.assets)
                print(f"peak resident memory {server.peak_megabytes():.0f} MB")
            finally:
                process.terminate()


if __name__ == "__main__":
    main()
