"""A year of pipelines whose names and SQL change with each run, on a throw-away server. Needs Linux.

    python3 benches/year.py [--days 365] [--binary target/release/lineage]

It runs a tenth of the days, and then all of them. Ten times the runs should cost at most ten times the time and the
disk, and leave no more assets and tasks.
"""

import argparse
import http.client
import json
import random
import subprocess
import tempfile
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from pathlib import Path
from typing import Any

from soak import processor_seconds

Json = dict[str, Any]
COUNTS = "{ assets { totalCount } tasks { totalCount } changes(filter: { kinds: [CODE_CHANGED] }) { totalCount } }"


def table(name: str, **facets: object) -> Json:
    return {"namespace": "postgres://db:5432", "name": f"db.s.{name}", "facets": facets}


def run(job: str, at: datetime, inputs: list[Json], outputs: list[Json], sql: str | None = None) -> Iterator[Json]:
    for kind, time in ("START", at), ("COMPLETE", at + timedelta(minutes=1)):
        yield {
            "eventType": kind,
            "eventTime": time.isoformat(),
            "run": {"runId": f"{job} {at}"},
            "job": {"namespace": "year", "name": job, "facets": {"sql": {"query": sql}} if sql else {}},
            "inputs": inputs,
            "outputs": outputs,
        }


def hour_of_pipelines(at: datetime, ids: random.Random) -> Iterator[Json]:
    minutes = [at + timedelta(minutes=5 * step) for step in range(3)]
    path = {"namespace": "s3://lake", "name": f"export/dt={at:%Y-%m-%d}/hour={at:%H}/part-0000.parquet"}
    yield from run("export", at, [table("orders")], [path])
    yield from run("shard", at, [table("clicks")], [table(f"events_{at:%Y%m%d}")])
    sql = f"insert into db.s.hourly (total) select sum(amount) from db.s.orders where hour = '{at:%Y-%m-%d %H:00}'"
    yield from run("hourly", at, [table("orders")], [table("hourly")], sql)
    yield from run("scratch", at, [table("orders")], [table(f"tmp_{ids.getrandbits(48):012x}")])
    for name in "airflow", "spark":
        stage = f"{name}_stage_{ids.getrandbits(48):012x}"
        dropped = table(stage, lifecycleStateChange={"lifecycleStateChange": "DROP"})
        yield from run(f"insert.{stage}" if name == "spark" else "stage", minutes[0], [table("users")], [table(stage)])
        yield from run(f"{name}.merge", minutes[1], [table(stage)], [table(f"{name}_users")])
        yield from run(f"{name}.clean", minutes[2], [], [dropped])
    rename = {"lifecycleStateChange": "RENAME", "previousIdentifier": table("report_new")}
    yield from run("build", minutes[0], [table("hourly")], [table("report_new")])
    yield from run("publish", minutes[1], [], [table("report", lifecycleStateChange=rename)])


@dataclass
class Cost:
    events: int
    seconds: float
    megabytes: float
    assets: int
    tasks: int
    code_changes: int


def post(connection: http.client.HTTPConnection, path: str, body: object) -> Any:
    connection.request("POST", path, json.dumps(body), {"content-type": "application/json"})
    response = connection.getresponse()
    reply = json.loads(response.read())
    if response.status > 201 or reply.get("errors") or reply.get("failed_events"):
        raise RuntimeError(f"{path} answered {response.status}: {reply}")
    return reply


def measure(binary: Path, days: int, runs_a_day: int) -> Cost:
    today = datetime.now(UTC).replace(hour=0, minute=0, second=0, microsecond=0)
    ids = random.Random(1)
    events = 0
    with tempfile.TemporaryDirectory() as folder:
        command = [str(binary), "serve", "--no-auth", "--listen", "127.0.0.1:0"]
        with subprocess.Popen(command, cwd=folder, stdout=subprocess.PIPE, text=True) as server:
            try:
                assert server.stdout
                connection = http.client.HTTPConnection("127.0.0.1", int(server.stdout.readline().rpartition(":")[2]))
                started = processor_seconds(server.pid)
                for number in range(days * runs_a_day):
                    batch = list(hour_of_pipelines(today - timedelta(days=days - number / runs_a_day), ids))
                    post(connection, "/api/v1/lineage/batch", batch)
                    events += len(batch)
                seconds = processor_seconds(server.pid) - started
                counts = post(connection, "/graphql", {"query": COUNTS})["data"]
            finally:
                server.terminate()
        subprocess.run([binary, "compact"], cwd=folder, check=True, capture_output=True)
        size = sum(file.stat().st_size for file in Path(folder).rglob("*") if file.is_file())
    return Cost(events, seconds, size / 1e6, *(counts[kind]["totalCount"] for kind in ("assets", "tasks", "changes")))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--days", type=int, default=365)
    parser.add_argument("--runs-a-day", type=int, default=24)
    parser.add_argument("--binary", type=Path, default=Path(__file__).parents[1] / "target/release/lineage")
    options = parser.parse_args()
    print("| days | events | server's CPU | disk, compacted | assets | tasks | changes of code |")
    print("|---|---|---|---|---|---|---|")
    costs = []
    for days in options.days // 10, options.days // 10 * 10:
        cost = measure(options.binary.resolve(), days, options.runs_a_day)
        costs.append(cost)
        print(
            f"| {days} | {cost.events:,} | {cost.seconds:.1f} s | {cost.megabytes:.1f} MB "
            f"| {cost.assets} | {cost.tasks} | {cost.code_changes} |",
            flush=True,
        )
    small, large = costs
    if (large.assets, large.tasks, large.code_changes) != (small.assets, small.tasks, 0):
        raise SystemExit("assets, tasks or versions of code pile up")


if __name__ == "__main__":
    main()
