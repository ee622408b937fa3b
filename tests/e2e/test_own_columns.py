"""An admin may add tables and columns to the policy. No query of ours may mistake one for its own."""
import collections
import pathlib
import re
import sqlite3
import unittest

from harness import Case
from price_lists import saved

SQL = pathlib.Path(__file__).parents[2] / "sql"
TABLES = "tiers teams users tokens end_users credits budgets upstreams models rules guards settings".split()


def script(name):
    return re.sub(r"--.*", "", (SQL / f"{name}.sql").read_text())


def statements(text):
    statement = ""
    for line in text.splitlines(keepends=True):
        statement += line
        if sqlite3.complete_statement(statement):
            yield statement.strip()
            statement = ""


class Queries(unittest.TestCase):
    def widened_policy(self, text):
        """Each table gets a column for each name in `text` that is one word, or is a column elsewhere."""
        schema, added = script("policy"), {}
        names = set(re.findall(r"\b[a-z]\w*\b(?!\()", re.sub(r"'[^']*'", "", text))) - {"rowid", "true", "false"}
        names = {name for name in names if "_" not in name or f"\n  {name} " in schema}
        for table in TABLES:
            start = f"CREATE TABLE {table} ("
            ours = re.findall(r"^  ([a-z]\w*) [A-Z]", schema.partition(start)[2].partition("\n) STRICT")[0], re.M)
            added[table] = names - set(ours)
            schema = schema.replace(start, start + "".join(f'"{name}" ANY, ' for name in added[table]))
        policy = sqlite3.connect(":memory:", uri=True, isolation_level=None, cached_statements=0)
        self.addCleanup(policy.close)
        policy.executescript(schema)
        for function in "name_key", "is_secret_header":
            policy.create_function(function, -1, lambda *_: None)
        return policy, added

    def check(self, name, preparation=""):
        policy, added = self.widened_policy(script(name))
        policy.executescript(preparation)
        read = collections.defaultdict(set)

        def note(action, table, column, *_):
            if action == sqlite3.SQLITE_READ and column in added.get(table, ()):
                read[table].add(column)
            return sqlite3.SQLITE_OK
        policy.set_authorizer(note)
        for statement in statements(script(name)):
            read.clear()
            with self.subTest(statement):
                explain = "" if statement.startswith(("CREATE", "SELECT", "WITH")) else "EXPLAIN "
                rows = policy.execute(explain + re.sub(r"\?\d+", "0", statement))
                columns = [column[0] for column in rows.description or []]
                rows.close()
                if "SELECT *" in statement:  # which takes whole rows
                    self.assertEqual(len(columns), len(set(columns)))
                self.assertEqual({table: names for table, names in read.items() if names != added[table]}, {})

    def test_no_query_reads_a_column_or_table_of_the_admins(self):
        attach = "ATTACH 'file:/state?vfs=memdb' AS state;"
        state = sqlite3.connect("file:/state?vfs=memdb", uri=True)
        self.addCleanup(state.close)
        state.executescript(script("state"))
        for name in "check config policy price roster row self_service word_list".split():
            self.check(f"{name}_queries", attach)
        namesakes = "".join(f"CREATE TABLE main.{table}(x);"
                            for table in re.findall(r"^CREATE (?:TABLE|VIEW) (\w+)", script("state"), re.M))
        for name in "ledger", "token", "usage":
            self.check(f"{name}_queries", attach + namesakes)

    def test_nor_does_a_restore_or_a_join(self):
        def copies(schema, tables):
            return "".join(f"CREATE TABLE {schema}.{table} AS SELECT * FROM main.{table};" for table in tables)
        self.check("replica_queries", "CREATE TABLE tollgate_cluster_log(id, name, first_key, second_key);"
                   "ATTACH '' AS own;" + copies("own", TABLES))
        self.check("restore_keep", script("restore_begin") + 'CREATE TABLE today."restore:sequences"(name, seq);' +
                   copies("today", [*TABLES, "token_accounts", "deleted_users"]))


class Commands(Case):
    def test_prices_are_imported_and_the_configuration_is_exported(self):
        self.gate.sql("ALTER TABLE models ADD COLUMN id INTEGER; UPDATE models SET upstream_model = 'gpt-large';"
                      "ALTER TABLE price_lists ADD COLUMN note TEXT;"
                      "ALTER TABLE rules ADD COLUMN size INTEGER AS (length(pattern));"
                      "ALTER TABLE tiers ADD COLUMN status TEXT DEFAULT active")
        self.gate.run("prices", "import", saved(self.gate), "--upstream", "main", "--provider", "openai")
        self.assertEqual(self.gate.sql("SELECT output_usd_per_mtok FROM models").stdout, "20.0\n")
        exported = self.gate.run("export").stdout
        self.assertNotIn("'active'", exported)
        self.assertIn("equals the file already", self.gate.run("apply", "-", stdin=exported).stdout)
