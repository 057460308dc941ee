"""Runs seeded sessions on PostgreSQL, imports its logs, and compares the graph with what the database did.

Each source table holds one row: its own name. So a table's rows tell where its data really came from.

python tests/answers/judge_query_log.py [--cases 30] [--seed 1]
"""

import argparse
import random
import time
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

import psycopg
from harness import Connection, Lineage, lineage, postgres
from psycopg.pq import TransactionStatus

SETTINGS = ["logging_collector=on", "log_destination=stderr,csvlog,jsonlog", "log_line_prefix=%m [%p] %q%u@%d "]
LOGGING = [
    "-c log_statement=all",
    "-c log_statement=all -c log_error_verbosity=verbose",
    "-c log_statement=all -c log_min_duration_statement=0",
    "-c log_min_duration_statement=0",
]
SCHEMAS = ["public", "a", "b", "ann"]
SOURCES = ["public.src_p", "a.src_p", "b.src_p", "public.src_q", "b.src_q", "ann.src_q", "public.src_r", "a.src_r"]
PATHS = ["a, b", "b, a, public", "a, public", "'b', \"public\"", '"$user", a, public', "public", "default"]
FAULTS = ["select 1 / 0", "selec 1", "insert into nowhere select 1"]
ROUNDS = ["first", "second"]

Lineages = dict[str, set[str]]


class Case:
    """A few sessions at work on tables of their own."""

    def __init__(self, seed: int, host: str) -> None:
        self.random = random.Random(seed)
        self.host = host
        # Digits would make a name look generated.
        self.tag = "t" + str(seed).translate(str.maketrans("0123456789", "ghjkmnpqrs"))
        self.targets = [f"{self.tag}_x", f"{self.tag}_y"]
        self.sessions: list[Connection] = []
        self.transcript: list[str] = []
        self.builds: list[str] = []
        self.count = 0

    def set_up(self, database: Connection) -> None:
        for table in [f"{schema}.{target}" for schema in SCHEMAS for target in self.targets]:
            if self.random.random() < 0.5:
                database.execute(f"create table {table} (v text)".encode())
                self.transcript.append(f"-- {table} exists")

    def connect(self) -> Connection:
        user, options = self.random.choice(["owner", "owner", "ann"]), self.random.choice(LOGGING)
        session = psycopg.connect(
            host=self.host, user=user, dbname="postgres", options=options, autocommit=True, prepare_threshold=None
        )
        self.transcript.append(f"{session.info.backend_pid}: -- {user} connects with {options}")
        return session

    def run(self, session: Connection, sql: str) -> None:
        note = ""
        try:
            session.execute(sql.encode(), ["?"] if "%s" in sql else None)
        except psycopg.Error as error:
            note = f" -- {error.diag.message_primary}"
        self.transcript.append(f"{session.info.backend_pid}: {sql}{note}")

    def fresh(self, stem: str) -> str:
        self.count += 1
        return f"{self.tag}_{stem}_{'z' * (self.count // 20)}{chr(ord('g') + self.count % 20)}"

    def name(self, name: str, schema: str | None = None) -> str:
        return f"{schema or self.random.choice(SCHEMAS)}.{name}" if self.random.random() < 0.3 else name

    def target(self) -> str:
        return self.name(self.random.choice(self.targets))

    def query(self) -> str:
        schema, source = self.random.choice(SOURCES).split(".")
        return f"select v from {self.name(source, schema)}"

    def insert(self) -> str:
        return f"insert into {self.target()} {self.query()}"

    def statements(self) -> list[str]:
        """Each is sent as one message."""
        choose = self.random.choice
        target, path, prepared = self.target(), choose(PATHS), self.fresh("prepared")
        temporary = choose(["src_p", "src_q", self.targets[0]])
        savepoint = choose(["s", "t"])
        return choose(
            [
                [self.insert()],
                [self.insert()],
                [f"{self.insert()} where v <> %s"],
                [f"explain (analyze, costs off) {self.insert()}"],
                [f"explain {self.insert()}"],
                [f"create table {target} as {self.query()}"],
                [f"create table if not exists {target} (v text)"],
                [f"drop table {choose(['', 'if exists '])}{target}"],
                [f"drop table if exists {target}", f"create table {target} as {self.query()}"],
                [f"truncate {target}; insert into {target} {self.query()}"],
                [f"create or replace view {self.name(self.tag + '_view')} as select v from {self.name('src_r')}"],
                [f"create temp table {temporary} {choose(['', 'on commit drop '])}as {self.query()}", self.insert()],
                [f"insert into pg_temp.{temporary} {self.query()}"],
                [choose([f"drop table pg_temp.{temporary}", "discard temp", "discard all"])],
                [f"set search_path to {path}"],
                [f"set search_path to {path}"],
                [f"set local search_path = {path}", self.insert()],
                [f"set local search_path = {path}; {self.insert()}"],
                [f"select set_config('search_path', 'b, public', {choose(['true', 'false'])})"],
                [choose(["reset search_path", "reset all"])],
                [f"prepare {prepared} as {self.insert()}"],
                [f"prepare {prepared} as {self.insert()}", f"set search_path to {path}", f"execute {prepared}"],
                [f"prepare {prepared} as {self.query()}", f"create table {target} as execute {prepared}"],
                [choose(FAULTS)],
                [f"{self.insert()}; {choose(FAULTS)}"],
                [f"begin; {self.insert()}; {choose(['commit', 'rollback'])}"],
                [f"drop table if exists {target}; rollback; {self.insert()}"],
                [f"do $$ begin if random() > 1 then drop table public.{self.targets[0]}; end if; end $$"],
                [f"savepoint {savepoint}"],
                [choose([f"rollback to {savepoint}", f"release {savepoint}"])],
            ]
        )

    def transaction(self) -> Iterator[str]:
        yield self.random.choice(["begin", "start transaction isolation level read committed"])
        for _ in range(self.random.randint(1, 4)):
            has_savepoint = self.random.random() < 0.6
            yield from ["savepoint u"] if has_savepoint else []
            yield from self.statements()
            yield from [self.random.choice(["rollback to savepoint u", "release u"])] if has_savepoint else []
            if self.random.random() < 0.1:
                yield self.random.choice(["commit and chain", "rollback and chain"])

    def step(self) -> None:
        """Leaves no transaction open, so that no session waits for another."""
        place = self.random.randrange(len(self.sessions))
        session = self.sessions[place]
        for sql in self.transaction() if self.random.random() < 0.4 else self.statements():
            self.run(session, sql)
        if session.info.transaction_status == TransactionStatus.IDLE:
            return
        ending = self.random.choice(["commit", "commit", "commit", "end", "rollback", "close", "kill"])
        if ending not in ("close", "kill"):
            return self.run(session, ending)
        self.transcript.append(f"{session.info.backend_pid}: -- {ending}")
        if ending == "kill":
            with suppress(psycopg.Error):
                session.execute("select pg_terminate_backend(pg_backend_pid())")
        session.close()
        self.sessions[place] = self.connect()

    def across_sessions(self, *statements: str) -> None:
        for sql in statements:
            self.run(self.random.choice(self.sessions), sql)

    def pipeline(self) -> None:
        final = self.random.choice(self.targets)
        source = self.random.choice(SOURCES)
        if self.random.random() < 0.5:
            stage = f"b.{self.tag}_stage_{self.random.randrange(10**9, 10**10)}"
            stage = self.random.choice([stage, f"b.{self.fresh('stage')}"])
            build = f"create table {stage} as select v from {source}"
            self.across_sessions(build, f"insert into a.{final} select v from {stage}", f"drop table {stage}")
        elif self.builds:
            self.across_sessions(
                f"drop table if exists a.{final}", f"alter table {self.builds.pop()} rename to {final}"
            )
        else:
            self.builds.append(f"a.{self.fresh('build')}")
            self.across_sessions(f"create table {self.builds[0]} as select v from {source}")

    def play(self, is_last: bool) -> None:
        self.sessions = [self.connect(), self.connect()]
        for _ in range(12):
            self.pipeline() if self.random.random() < 0.15 else self.step()
        if is_last and self.random.random() < 0.5:
            (one, other), aside = self.targets, self.fresh("aside")
            renames = [(one, aside), (other, one), (aside, other)]
            self.across_sessions("; ".join(f"alter table b.{old} rename to {new}" for old, new in renames))
        for session in self.sessions:
            session.close()


def log_to(database: Connection, name: str) -> None:
    """Returns once the three logs go to files of this name, and so the earlier ones are whole."""
    database.execute(f"alter system set log_filename = '{name}.log'".encode())
    database.execute("select pg_reload_conf()")
    while database.execute("select pg_current_logfile('jsonlog')").fetchall() != [(f"log/{name}.json",)]:
        time.sleep(0.02)


def wait_for_log(database: Connection, log: Path) -> None:
    database.execute("do $$ begin raise log 'the round is over'; end $$")
    while "the round is over" not in log.read_text():
        time.sleep(0.02)


def in_database(database: Connection) -> Lineages:
    listed = "select table_schema || '.' || table_name from information_schema.tables where table_schema = any(%s)"
    tables = [table for (table,) in database.execute(listed, [SCHEMAS]) if table not in SOURCES]
    return {table: {v for (v,) in database.execute(f"select v from {table}".encode())} for table in tables}


def in_graph(server: Lineage) -> tuple[Lineages, Lineages]:
    """The sources of each table that is not dropped, and those of its column."""

    def short(name: str) -> str:
        return ".".join(name.split(".")[1:3])

    listed = server.call("{ assets(first: 10000) { nodes { name droppedAt } } }")["assets"]["nodes"]
    document = """query($table: String!, $column: String!) {
        asset(name: $table) { upstream { assets { nodes { name } } } }
        column(name: $column) { upstream { columns { nodes { name: fullName } } } } }"""
    tables, columns = {}, {}
    for name in [asset["name"] for asset in listed if not asset["droppedAt"] and short(asset["name"]) not in SOURCES]:
        found = server.call(document, table=name, column=f"{name}.v")
        of_column = found["column"]["upstream"]["columns"]["nodes"] if found["column"] else []
        tables[short(name)] = {short(it["name"]) for it in found["asset"]["upstream"]["assets"]["nodes"]} & {*SOURCES}
        columns[short(name)] = {short(it["name"]) for it in of_column} & {*SOURCES}
    return tables, columns


def differences(cases: list[Case], truth: Lineages, graph: Lineages) -> list[str]:
    wrong = sorted(table for table in {*truth, *graph} if truth.get(table) != graph.get(table))
    lines = [f"{table}: the database has {truth.get(table)}, the graph {graph.get(table)}" for table in wrong]
    first = [case for case in cases for table in wrong[:1] if table.split(".")[1].startswith(f"{case.tag}_")]
    return lines + [line for case in first for line in case.transcript]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--cases", type=int, default=30)
    parser.add_argument("--seed", type=int, default=1)
    options = parser.parse_args()
    with postgres(*SETTINGS) as database:
        logs = Path(database.info.host, "data/log")
        database.execute("create role ann login superuser; create schema a; create schema b; create schema ann")
        for source in SOURCES:
            database.execute(f"create table {source} as select '{source}'::text as v".encode())
        cases = [Case(seed, database.info.host) for seed in range(options.seed, options.seed + options.cases)]
        for case in cases:
            case.set_up(database)
        export = "select table_schema, table_name from information_schema.columns where table_schema = any(%s)"
        columns = [f"postgres,{schema},{table},v\n" for schema, table in database.execute(export, [SCHEMAS])]

        truths = []
        for name in ROUNDS:
            log_to(database, name)
            for case in cases:
                case.play(is_last=name == ROUNDS[-1])
            wait_for_log(database, logs / f"{name}.json")
            truths.append(in_database(database))
        log_to(database, "rest")

        for layout in ["log", "csv", "json"]:
            with lineage() as server:
                header = "table_catalog,table_schema,table_name,column_name\n"
                (server.folder / "columns.csv").write_text(header + "".join(columns))
                server.run("import", "columns", "columns.csv")
                for name, truth in zip(ROUNDS, truths, strict=True):
                    server.run("import", "query-log", str(logs / f"{name}.{layout}"))
                    for level, graph in zip(["tables", "columns"], in_graph(server), strict=True):
                        wrong = differences(cases, truth, graph)
                        assert not wrong, "\n".join([f"after {name}.{layout}, in {level}:", *wrong])
    statements = sum(len(case.transcript) for case in cases)
    edges = sum(len(sources) for sources in truths[-1].values())
    print(f"{statements} steps in three logs: {len(truths[-1])} tables have the {edges} sources that PostgreSQL shows")


if __name__ == "__main__":
    main()
