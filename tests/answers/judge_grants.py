"""Runs the output of `lineage report access --grants` on PostgreSQL, and selects each column as each role."""

import psycopg
from harness import Connection, lineage, postgres
from psycopg import sql

CONFIG = """
[[class]]
name = "pii"
groups = ["privacy", "audit"]

[[class]]
name = "pay"
groups = ["pay roll", "audit"]
"""
ODD = 'x"; DROP TABLE staff; --\\'
SCHEMA = r"""
CREATE TABLE staff (id integer, email text, salary integer, "x""; DROP TABLE staff; --\" text);
CREATE VIEW "Slips" AS SELECT id, lower(email) AS login, email || salary AS slip, length(email) AS size FROM staff;
"""
ROLES = ["analysts", "audit", "pay roll", "privacy"]


def may_select(database: Connection, table: str, column: str) -> list[str]:
    def tries(role: str) -> bool:
        try:
            with database.transaction():
                database.execute(sql.SQL("SET LOCAL ROLE {}").format(sql.Identifier(role)))
                database.execute(sql.SQL("SELECT {} FROM {}").format(sql.Identifier(column), sql.Identifier(table)))
        except psycopg.errors.InsufficientPrivilege:
            return False
        return True

    return [role for role in ROLES if tries(role)]


def main() -> None:
    with postgres() as database, lineage(CONFIG) as server:
        for role in ROLES:
            database.execute(sql.SQL("CREATE ROLE {}").format(sql.Identifier(role)))
        database.execute(SCHEMA.encode())
        database.execute('GRANT SELECT ON staff, "Slips" TO PUBLIC, analysts')
        (server.folder / "schema.sql").write_text(SCHEMA)
        server.run("import", "sql", "schema.sql", "--dialect", "postgres", "--catalog", "hr")

        def classify(*arguments: str) -> None:
            server.run("classify", *arguments, "--reason", "a test")
            database.execute(server.run("report", "access", "--grants", "hr", "--role", "analysts").encode())

        classify("hr.public.staff.email", "pii")
        classify("hr.public.staff.salary", "pay")
        expected = {
            ("staff", "id"): ROLES,
            ("staff", ODD): ROLES,
            ("staff", "email"): ["audit", "privacy"],
            ("staff", "salary"): ["audit", "pay roll"],
            ("Slips", "id"): ROLES,
            ("Slips", "login"): ["audit", "privacy"],
            ("Slips", "slip"): ["audit"],
            ("Slips", "size"): ["audit", "privacy"],
        }
        assert {place: may_select(database, *place) for place in expected} == expected

        classify("hr.public.Slips.size", "pii", "--override")
        assert may_select(database, "Slips", "size") == ROLES
        classify("hr.public.Slips.size", "pii", "--clear")
        assert may_select(database, "Slips", "size") == ["audit", "privacy"]
    print("PostgreSQL allows and refuses each column as the classes say")


if __name__ == "__main__":
    main()
