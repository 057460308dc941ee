"""Seeded stored programs, in PL/pgSQL or MariaDB's language.

Values are only ever added and compared, so a huge source value shows in every output that is made from it.
"""

from __future__ import annotations

import random
from collections.abc import Callable
from dataclasses import dataclass, field, replace

SOURCES = {"s1": ["id", "a", "b"], "s2": ["id", "c", "d"]}
OUTPUTS = {"o1": ["p", "q"], "o2": ["p", "q"], "audit": ["p", "q"]}
NUMBER = "decimal(40)"
VARIABLES = ["v1", "v2", "v3"]


@dataclass(frozen=True)
class Place:
    """What a statement may use where it stands."""

    values: list[str]
    depth: int = 2
    loop: str | None = None
    leave: str | None = None
    in_try: bool = False
    writes: bool = True


@dataclass
class Program:
    seed: int
    postgres: bool
    definitions: list[str] = field(default_factory=list)
    functions: list[str] = field(default_factory=list)
    procedures: list[str] = field(default_factory=list)
    names: int = 0

    def __post_init__(self) -> None:
        self.random = random.Random(self.seed)
        for _ in range(self.random.randint(0, 2)):
            self.function()
        for _ in range(self.random.randint(0, 2)):
            self.procedure(self.name("p"), f"m {NUMBER}, INOUT r {NUMBER}", ["m", "r"])
        if self.random.random() < 0.4:
            self.trigger()
        self.procedure("main", "", [])

    def name(self, prefix: str) -> str:
        self.names += 1
        return f"{prefix}{self.names}"

    def routine(self, head: str, returns: str, body: str) -> None:
        if self.postgres:
            declared = " ".join(f"{name} {NUMBER} := {at};" for at, name in enumerate(VARIABLES))
            declared += f" list {NUMBER}[] := ARRAY[0]; rec record;"
            text = f"CREATE {head} {returns} LANGUAGE plpgsql AS $$ DECLARE {declared} BEGIN\n{body}\nEND $$"
        else:
            declared = " ".join(f"DECLARE {name} {NUMBER} DEFAULT {at};" for at, name in enumerate(VARIABLES))
            text = f"CREATE {head} {returns} top: BEGIN {declared}\n{body}\nEND"
        self.definitions.append(text)

    def function(self) -> None:
        name = self.name("f")
        values = ["m", "n", *VARIABLES]
        body = self.block(Place(values, depth=1, leave=f"RETURN {self.random.choice(values)};", writes=False), 2)
        if self.postgres and self.random.random() < 0.3:
            body += f"\nIF turns > 0 THEN RETURN {name}(n, {self.random.choice(values)}, turns - 1); END IF;"
        head = f"FUNCTION {name}(m {NUMBER}, n {NUMBER}, turns int)"
        self.routine(head, f"RETURNS {NUMBER}", f"{body}\nRETURN {self.value(values)};")
        self.functions.append(name)

    def procedure(self, name: str, parameters: str, values: list[str]) -> None:
        place = Place(values + VARIABLES, depth=1 if values else 2, leave="RETURN;" if self.postgres else "LEAVE top;")
        first = "" if values else self.select_into(place) + "\n" + self.select_into(place)
        last = self.set("r", self.value(place.values)) if values else self.write(place)
        self.routine(f"PROCEDURE {name}({parameters})", "", f"{first}\n{self.block(place, 2 if values else 4)}\n{last}")
        self.procedures.append(name)

    def trigger(self) -> None:
        row = ["NEW.p", "NEW.q"]
        body = f"INSERT INTO audit VALUES ({self.random.choice(row)}, {self.value(row)});"
        if self.random.random() < 0.5:
            body = f"IF {self.condition(row)} THEN {body} END IF;"
        if self.random.random() < 0.5:
            body = f"{self.set('NEW.q', self.value(row))} {body}"
        head = "TRIGGER noted BEFORE INSERT ON o1 FOR EACH ROW"
        if self.postgres:
            self.routine("FUNCTION note()", "RETURNS trigger", f"{body} RETURN NEW;")
            self.definitions.append(f"CREATE {head} EXECUTE FUNCTION note()")
        else:
            self.definitions.append(f"CREATE {head} BEGIN {body} END")

    def source(self) -> tuple[str, list[str]]:
        table = self.random.choice(list(SOURCES))
        return table, SOURCES[table][1:]

    def value(self, values: list[str]) -> str:
        one, other = self.random.choice(values), self.random.choice(values)
        table, columns = self.source()
        forms = [one, one, one, f"{one} + {other}", f"{one} + 1", f"greatest({one}, {other})"]
        forms.append(f"CASE WHEN {self.random.choice(values)} > 2 THEN {one} ELSE {other} END")
        forms.append(f"(SELECT max(t.{self.random.choice(columns)}) FROM {table} t)")
        if self.functions:
            forms.append(f"{self.random.choice(self.functions)}({one}, {other}, 1)")
        return self.random.choice(forms)

    def condition(self, values: list[str]) -> str:
        one, other = self.random.choice(values), self.random.choice(values)
        table, columns = self.source()
        exists = f"EXISTS (SELECT 1 FROM {table} t WHERE t.{self.random.choice(columns)} = {one})"
        return self.random.choice([f"{one} > {self.random.randint(1, 4)}", f"{one} <= {other}", f"{one} < 3", exists])

    def query(self, place: Place) -> str:
        """Of two columns, in a fixed order."""
        table, columns = ("w", ["x", "y"]) if place.writes and self.random.random() < 0.3 else self.source()
        where = f" WHERE {self.random.choice(columns)} >= {self.random.choice([*place.values, '2'])}"
        where = where if self.random.random() < 0.4 else ""
        one, other = self.random.sample(columns, 2)
        order = "id" if table != "w" else "x, y LIMIT 3"
        return f"SELECT {one} AS e, {other} AS g FROM {table}{where} ORDER BY {order}"

    def set(self, variable: str, value: str) -> str:
        return f"{variable} := {value};" if self.postgres else f"SET {variable} = {value};"

    def block(self, place: Place, most: int) -> str:
        return "\n".join(self.statement(place) for _ in range(self.random.randint(1, most)))

    def statement(self, place: Place) -> str:
        kinds: list[Callable[[Place], str]] = [self.assign, self.assign, self.select_into]
        if place.writes:
            kinds += [self.write, self.write, self.temporary, self.dynamic]
            kinds += [self.call] * 2 * bool(self.procedures)
        if place.depth:
            kinds += [self.branch, self.branch, self.counted_loop, self.cursor_loop, self.attempt]
        kinds += [self.jump] * bool(place.loop or place.leave) + [self.element] * self.postgres
        return self.random.choice(kinds)(place)

    def assign(self, place: Place) -> str:
        return self.set(self.random.choice(VARIABLES), self.value(place.values))

    def element(self, place: Place) -> str:
        target = self.random.choice(VARIABLES)
        return f"list := array_append(list, {self.value(place.values)}); {target} := list[2];"

    def select_into(self, place: Place) -> str:
        targets = ", ".join(self.random.sample(VARIABLES, 2))
        if self.random.random() < 0.3:
            return f"SELECT coalesce(sum(e), 0), count(*) INTO {targets} FROM ({self.query(place)}) z;"
        select = f"SELECT e, g INTO {targets} FROM ({self.query(place)} ) z ORDER BY e, g LIMIT 1;"
        if not self.postgres:
            return f"BEGIN DECLARE CONTINUE HANDLER FOR NOT FOUND SET v3 = 1; {select} END;"
        return select + (" IF NOT FOUND THEN v3 := 1; END IF;" if self.random.random() < 0.3 else "")

    def change(self, table: str, columns: list[str], place: Place) -> str:
        one, other = self.random.sample(columns, 2)
        value = self.random.choice(place.values)
        return self.random.choice(
            [f"INSERT INTO {table} VALUES ({self.value(place.values)}, {self.value(place.values)});"] * 4
            + [f"INSERT INTO {table} SELECT e, {self.value([*place.values, 'g'])} FROM ({self.query(place)}) z;"] * 2
            + [f"UPDATE {table} SET {one} = {other} + {value} WHERE {other} > 1;"]
            + [f"UPDATE {table} SET {one} = {value};", f"DELETE FROM {table} WHERE {one} = {value};"]
        )

    def write(self, place: Place) -> str:
        return self.change(self.random.choice(["o1", "o2"]), ["p", "q"], place)

    def temporary(self, place: Place) -> str:
        return "DELETE FROM w;" if self.random.random() < 0.15 else self.change("w", ["x", "y"], place)

    def dynamic(self, place: Place) -> str:
        one, other = self.random.choice(place.values), self.random.choice(place.values)
        table = f"CASE WHEN {self.condition(place.values)} THEN 'o1' ELSE 'o2' END"
        if self.postgres:
            return f"EXECUTE format('INSERT INTO %I VALUES ($1, %L)', {table}, {other}) USING {one};"
        text = f"SET @text = CONCAT('INSERT INTO ', {table}, ' VALUES (?, ?)');"
        return f"{text} EXECUTE IMMEDIATE @text USING {one}, {other};"

    def call(self, place: Place) -> str:
        arguments = f"{self.random.choice(place.values)}, {self.random.choice(VARIABLES)}"
        return f"CALL {self.random.choice(self.procedures)}({arguments});"

    def jump(self, place: Place) -> str:
        jumps = [place.leave] if place.leave else []
        if place.loop:
            jumps += [f"{word} {place.loop};" for word in (["EXIT", "CONTINUE"] if self.postgres else ["LEAVE", "ITERATE"])]
        if place.in_try:
            jumps += ["RAISE EXCEPTION 'no';" if self.postgres else "SIGNAL SQLSTATE '45000';"] * 3
        return f"IF {self.condition(place.values)} THEN {self.random.choice(jumps)} END IF;"

    def branch(self, place: Place) -> str:
        inner = replace(place, depth=place.depth - 1)
        arms = [f"({self.condition(place.values)}) THEN {self.block(inner, 2)}" for _ in range(self.random.randint(1, 2))]
        if self.random.random() < 0.3:
            return f"CASE WHEN {' WHEN '.join(arms)} ELSE {self.block(inner, 2)} END CASE;"
        otherwise = f" ELSE {self.block(inner, 2)}" if self.random.random() < 0.5 else ""
        return f"IF {' ELSEIF '.join(arms)}{otherwise} END IF;"

    def counted_loop(self, place: Place) -> str:
        label, counter = self.name("l"), self.name("i")
        body = self.block(replace(place, depth=place.depth - 1, loop=label, values=[*place.values, counter]), 3)
        test = f"{counter} < least({self.random.choice([*place.values, '3'])}, 3)"
        body = f"{self.set(counter, counter + ' + 1')} {body}"
        if self.postgres:
            return f"DECLARE {counter} int := 0; BEGIN <<{label}>> WHILE {test} LOOP {body} END LOOP; END;"
        return f"BEGIN DECLARE {counter} int DEFAULT 0; {label}: WHILE {test} DO {body} END WHILE; END;"

    def cursor_loop(self, place: Place) -> str:
        label, cursor, one, other = (self.name(prefix) for prefix in "lcjk")
        inner = replace(place, depth=place.depth - 1, loop=label)
        query = self.query(place)
        if self.random.random() < 0.5:
            body = self.block(replace(inner, values=[*place.values, f"{one}.e", f"{one}.g"]), 3)
            if self.postgres:
                return f"DECLARE {one} record; BEGIN <<{label}>> FOR {one} IN {query} LOOP {body} END LOOP; END;"
            return f"{label}: FOR {one} IN ({query}) DO {body} END FOR;"
        body = self.block(replace(inner, values=[*place.values, one, other]), 3)
        fetch = f"FETCH {cursor} INTO {one}, {other};"
        if self.postgres:
            declared = f"{cursor} refcursor; {one} {NUMBER}; {other} {NUMBER};"
            loop = f"<<{label}>> LOOP {fetch} EXIT WHEN NOT FOUND; {body} END LOOP;"
            return f"DECLARE {declared} BEGIN OPEN {cursor} FOR {query}; {loop} CLOSE {cursor}; END;"
        declared = f"DECLARE {one}, {other} {NUMBER}; DECLARE done int DEFAULT 0; DECLARE {cursor} CURSOR FOR {query};"
        fetch = f"BEGIN DECLARE CONTINUE HANDLER FOR NOT FOUND SET done = 1; {fetch} END;"
        loop = f"{label}: LOOP {fetch} IF done THEN LEAVE {label}; END IF; {body} END LOOP;"
        return f"BEGIN {declared} OPEN {cursor}; {loop} CLOSE {cursor}; END;"

    def attempt(self, place: Place) -> str:
        inner = replace(place, depth=place.depth - 1, in_try=True)
        body = f"{self.block(inner, 2)} {self.jump(inner)} {self.block(inner, 2)}"
        if self.postgres:
            handler = self.block(replace(place, depth=0), 2)
            return f"BEGIN {body} EXCEPTION WHEN raise_exception THEN {handler} END;"
        handler = self.block(replace(place, depth=0, loop=None, leave=None, in_try=False), 2)
        action = self.random.choice(["EXIT", "CONTINUE"])
        return f"BEGIN DECLARE {action} HANDLER FOR SQLSTATE '45000' BEGIN {handler} END; {body} END;"

    def script(self) -> str:
        """All of it, as a file would hold it."""
        temporary = f"CREATE TEMPORARY TABLE w (x {NUMBER}, y {NUMBER})"
        return ";\n".join([temporary, *self.definitions, "CALL main()"])
