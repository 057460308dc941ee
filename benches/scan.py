"""Times `lineage scan` beside `dbt compile` on a generated dbt project with macros, and at a tenth of its size.

python benches/scan.py --binary target/release/lineage --dbt PATH [--models 2000]

`dbt` needs the adapter dbt-duckdb. Without --dbt, only the scans are timed.
"""

import argparse
import json
import os
import random
import subprocess
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path

COLUMNS = [f"c{number}" for number in range(12)]
SEEDS = 10
SETTINGS = {
    "dbt_project.yml": """name: bench
profile: bench
flags: {send_anonymous_usage_stats: false}
vars: {kept: [c0, c1, c2, c3, c4, c5, c6], floor: 0}
models: {bench: {marts: {+schema: marts, +materialized: table}}}
""",
    "profiles.yml": "bench: {target: prod, outputs: {prod: {type: duckdb, path: wh.duckdb, threads: 4}}}\n",
    "macros/all.sql": """
{% macro cents(column) %}{{ return(adapter.dispatch('cents')(column)) }}{% endmacro %}
{% macro default__cents(column) %}cast({{ column }} / 100 as {{ dbt.type_numeric() }}){% endmacro %}
{% macro key(columns) %}
    {%- set parts = [] -%}
    {%- for column in columns %}{% do parts.append("coalesce(" ~ column ~ ", '')") %}{% endfor -%}
    md5({{ parts | join(" || ") }})
{%- endmacro %}
""",
}
MODEL = """{{ config(materialized='KIND') }}
with kept as (select * from {{ ref('LEFT') }} where c1 > {{ var('floor') }}),
totals as (select c0, sum(c2) as total, max(c3) as latest from {{ ref('RIGHT') }} group by c0)
select
    {% for column in var('kept') %}l.{{ column }},
    {% endfor %}
    {{ key(['l.c0', 'l.c7']) }} as c7,
    {{ cents('t.total') }} as c8,
    case when l.c9 > 0 then l.c9 else t.latest end as c9,
    row_number() over (partition by l.c0 order by l.c10) as c10,
    l.c11 + t.total as c11
from kept l left join totals t on l.c0 = t.c0
{% if is_incremental() %}where l.c1 > (select max(c1) from {{ this }}){% endif %}
"""


@dataclass
class Cost:
    seconds: float
    cpu_seconds: float
    megabytes: float

    def __str__(self) -> str:
        return f"{self.seconds:.2f} s ({self.cpu_seconds:.2f} s of CPU), {self.megabytes:.0f} MB"


def write_project(folder: Path, models: int) -> None:
    """Each model joins two earlier ones. One in ten is incremental, and each is described in YAML."""
    choose = random.Random(1)
    names = [f"s{number}" for number in range(SEEDS)]
    files = dict(SETTINGS)
    files.update({f"seeds/{name}.csv": ",".join(COLUMNS) + "\n" for name in names})
    for number in range(models):
        name = f"m{number}"
        group = f"models/{'marts' if number // 50 % 2 else 'staging'}/g{number // 50}"
        left, right = choose.sample(names[-200:], 2)
        kind = "incremental" if number % 10 == 9 else "table"
        files[f"{group}/{name}.sql"] = MODEL.replace("LEFT", left).replace("RIGHT", right).replace("KIND", kind)
        described = f"  - {{name: {name}, description: Model {number}, columns: [{{name: c0, description: Key}}]}}\n"
        files[f"{group}/schema.yml"] = files.get(f"{group}/schema.yml", "models:\n") + described
        names.append(name)
    for name, text in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text)


def measure(command: list[str], folder: Path) -> tuple[Cost, bytes]:
    started = time.perf_counter()
    with subprocess.Popen(command, cwd=folder, stdout=subprocess.PIPE, env={**os.environ, "DO_NOT_TRACK": "1"}) as child:
        assert child.stdout
        output = child.stdout.read()
        _, status, usage = os.wait4(child.pid, 0)
    assert status == 0, f"{command} failed: {output.decode()[-2000:]}"
    return Cost(time.perf_counter() - started, usage.ru_utime + usage.ru_stime, usage.ru_maxrss / 1024), output


def scan(binary: str, project: Path, models: int) -> Cost:
    """Into an empty store, which the command hosts too. The last model's columns must lead back to a seed."""
    with tempfile.TemporaryDirectory() as data:
        cost, output = measure([binary, "scan", "--data", data, "--format", "json"], project)
        [summary] = json.loads(output)
        assert summary["loaded"] == models + SEEDS and not summary["warnings"], summary
        schema = "main_marts" if (models - 1) // 50 % 2 else "main"
        column = f"wh.{schema}.m{models - 1}.c8"
        _, lineage = measure([binary, "upstream", column, "--data", data, "--format", "csv"], project)
        assert b"wh.main.s" in lineage, lineage
    print(f"lineage scan, {models} models: {cost}")
    return cost


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--binary", type=Path, required=True)
    parser.add_argument("--dbt", type=Path)
    parser.add_argument("--models", type=int, default=2000)
    options = parser.parse_args()
    binary = str(options.binary.resolve())
    with tempfile.TemporaryDirectory() as small, tempfile.TemporaryDirectory() as large:
        write_project(Path(small), options.models // 10)
        write_project(Path(large), options.models)
        tenth = scan(binary, Path(small), options.models // 10)
        whole = scan(binary, Path(large), options.models)
        print(f"ten times the models take {whole.seconds / tenth.seconds:.1f} times as long")
        if options.dbt:
            compiled, _ = measure([str(options.dbt.absolute()), "compile", "--quiet"], Path(large))
            print(f"dbt compile, {options.models} models: {compiled}")
            print(f"the scan is {compiled.seconds / whole.seconds:.1f} times as fast")


if __name__ == "__main__":
    main()
