"""Files that each release wrote, in released/. tests/unit/test_migration.c has the faults of the runner."""
import contextlib
import json
import pathlib
import re
import resource
import shutil
import signal
import sqlite3
import subprocess

from accounts import told
from harness import BINARY, CHAT, Case, at_once, wait_for
from release import FILES, SavedGate

P1 = {"X-Tollgate-User": "p1"}
PRICE_LIST = '{"m": {"litellm_provider": "main", "input_cost_per_token": 3e-6, "output_cost_per_token": 4e-6}}'


def connect(path):
    return contextlib.closing(sqlite3.connect(path, isolation_level=None, timeout=20))


def columns_of(path, kind):
    """{table or view: its columns, for a SELECT}"""
    with connect(path) as database:
        return dict(database.execute("SELECT s.name, group_concat('[' || c.name || ']') FROM sqlite_schema AS s,"
                                     " pragma_table_info(s.name) AS c WHERE s.type = ? GROUP BY 1", [kind]))


def rows_of(path, columns):
    with connect(path) as database:
        return {table: database.execute(f"SELECT {names} FROM [{table}]").fetchall()
                for table, names in columns.items()}


class SavedCase(Case):
    version, format = "0.2", 2

    def setUp(self):
        self.provider = self.new_provider()
        self.gate = SavedGate(self.provider, self.version)
        self.addCleanup(self.gate.stop)
        self.addCleanup(self.provider.hang_up)

    def assert_schema_is_fresh(self):
        self.gate.init_fresh()
        self.assertEqual(self.gate.formats(), [3, 3])
        for name in FILES:
            self.assertEqual(self.gate.ask(name, ".schema"), self.gate.ask(f"../fresh/{name}", ".schema"))
            self.assertEqual(self.gate.ask(name, "PRAGMA integrity_check"), "ok\n")

    def assert_balances(self):
        self.assertEqual([told(self.gate, *who)["credit_usd_used"] for who in (["payer"], ["app", P1])], [0.002] * 2)
        self.assertEqual(self.gate.chat("banned").verdict, "403 banned")


class EveryRelease:
    def test_a_pool_takes_them_and_they_then_have_a_new_installations_schema(self):
        self.gate.start()
        self.assert_schema_is_fresh()
        self.assert_balances()
        self.assertEqual(self.gate.chat("payer").verdict, "ok")

    def test_cgi_requests_that_come_at_once_take_them(self):
        body = b'{"model": "m", "messages": [{"role": "user", "content": "hi"}]}'
        variables = {"GATEWAY_INTERFACE": "CGI/1.1", "REQUEST_METHOD": "POST", "REQUEST_URI": CHAT,
                     "CONTENT_LENGTH": str(len(body)), "HTTP_X_API_KEY": "payer", "REMOTE_ADDR": "127.0.0.1"}
        answers = at_once(4, lambda _: subprocess.run([BINARY], env={**self.gate.env, **variables}, input=body,
                                                      capture_output=True))
        self.assertEqual([done.stdout[:11] for done in answers], [b"Status: 200"] * 4, answers)
        self.assertEqual(self.gate.formats(), [3, 3])

    def test_every_public_row_and_every_object_of_the_admins_stays_and_no_stock_row_returns(self):
        self.gate.sql("DELETE FROM tokens WHERE hash = sha3('pinned');"
                      "CREATE TABLE notes(user, note); CREATE INDEX by_tier ON users(tier);"
                      "CREATE TRIGGER note AFTER INSERT ON users BEGIN INSERT INTO notes VALUES (NEW.name, 1); END;"
                      "ALTER TABLE users ADD COLUMN mail TEXT; UPDATE users SET mail = name || '@example.com'")
        self.gate.ask("state.db", "CREATE VIEW dear AS SELECT user FROM ledger WHERE cost_usd > 0")
        paths = [f"{self.gate.data}/{name}" for name in FILES]
        columns = dict(zip(paths, map(columns_of, paths, ["table", "view"])))
        for name in FILES:
            self.gate.ask(name, "CREATE VIEW broken AS SELECT * FROM gone")
        before = [rows_of(*item) for item in columns.items()]
        self.gate.run("init")
        self.assertEqual(self.gate.formats(), [3, 3])
        self.assertEqual([rows_of(*item) for item in columns.items()], before)
        self.gate.run("token", "add", "carol")
        self.assertEqual(self.gate.ask("policy.db", "SELECT * FROM notes; SELECT count(*) FROM sqlite_schema"
                                                    " WHERE name IN ('broken', 'by_tier')"), "carol|1\n2\n")

    def test_credit_that_becomes_spendable_is_named_once(self):
        self.gate.sql("INSERT INTO credits(user, usd) VALUES ('local', 7), ('banned', 1), ('banned', -1)")
        self.assertNotIn("$7.00", self.gate.run("usage").stderr)
        said = [re.findall(r"the .* has \$\S+", self.gate.run("init").stderr) for _ in range(2)]
        self.assertEqual(said, [["the user 'local' has $7.00"], []])

    def test_the_sums_gain_what_the_ledger_knows(self):
        """The payer's first call has left the ledger, and it has moved from red to blue since its second."""
        self.gate.sql("ALTER TABLE users ADD COLUMN user TEXT")  # which is not the user of the sums
        self.gate.run("init")
        self.assertEqual(self.gate.ask("state.db", "SELECT user, model, team, upstream, requests, cache_write, unpriced"
                                                   " FROM user_days WHERE user = 'payer' OR model <> 'm'").split(),
                         ["local|gratis||local|2|40|0", "local|unpriced-1||local|2|40|2",
                          "payer|m|blue|main|1|0|0", "payer|m|red|main|1|40|0"])

    def test_balances_can_be_rebuilt_from_the_upgraded_ledger(self):
        self.gate.ask("state.db", "DELETE FROM records WHERE NOT instr(key, CAST('banned' AS BLOB))")
        self.gate.run("carry", "--rebuild")
        self.gate.start()
        self.assert_balances()

    def test_subcommands_that_only_read_leave_a_backup_as_it_is(self):
        backup = pathlib.Path(self.gate.data)
        prices = backup.with_name("prices.json")
        prices.write_text(PRICE_LIST)
        before = [(backup / name).read_bytes() for name in FILES]
        for words, shown in [(["check"], f"has format {self.format}"), (["usage", "--since", "2000-01-01"], "payer"),
                             (["explain", "banned"], "is banned"), (["token", "list"], "payer"), (["screen"], ""),
                             (["sql", "SELECT user FROM ledger"], "payer"),
                             (["refund", "--since", "1h ago", "--dry-run"], ""),
                             (["prices", "import", str(prices), "--upstream", "main", "--dry-run"], "1 updated"),
                             (["simulate", "UPDATE tiers SET max_requests = 1, loop_rounds = 9", "--since",
                               "2000-01-01"], "rate_limited"),
                             (["backup", f"{self.gate.dir}/second"], "")]:
            with self.subTest(words):
                done = self.gate.run(*words, stdin='{"text": "hi"}', check=words != ["check"])
                self.assertIn(shown, done.stdout)
                self.assertTrue([(backup / name).read_bytes() for name in FILES] == before)
        self.assertEqual(self.gate.ask("../second/policy.db", "PRAGMA user_version"), f"{self.format}\n")


class From01(EveryRelease, SavedCase):
    version, format = "0.1", 1

    def test_a_model_that_is_there_twice_can_be_edited_and_imported_but_not_added_again(self):
        again = "INSERT INTO models(name, upstream, input_usd_per_mtok) VALUES ('m', 'main', 9)"
        self.gate.sql(again)
        self.gate.run("prices", "import", "-", "--upstream", "main", stdin=PRICE_LIST)
        self.gate.sql("UPDATE models SET search_usd = 1, priority = 0")
        self.assertIn("change it with UPDATE", self.gate.sql(again, check=False).stderr)
        self.assertEqual(self.gate.sql("SELECT input_usd_per_mtok, search_usd FROM models WHERE name = 'm'").stdout,
                         "3.0|1.0\n" * 2)

    def test_old_payments_have_no_time_and_new_ones_have(self):
        self.gate.run("init")
        self.gate.sql("INSERT INTO credits(user, usd) VALUES ('payer', 1)")
        self.assertEqual(self.gate.sql("SELECT date(at) NOT NULL FROM credits").stdout.split(), ["0", "0", "0", "1"])

    def test_check_names_each_limit_that_only_a_new_installation_has(self):
        self.gate.run("init")
        self.gate.init_fresh()
        stock = "SELECT * FROM tiers WHERE name NOT IN ('metered', 'premium') ORDER BY name"
        updates = re.findall(r"a new installation has .*\n.*?(UPDATE .*)", self.gate.run("check").stdout)
        self.assertIn("loop_rounds", "".join(updates))
        self.assertNotEqual(self.gate.ask("policy.db", stock), self.gate.ask("../fresh/policy.db", stock))
        self.gate.sql(";".join(updates) + ";")
        self.assertEqual(self.gate.ask("policy.db", stock), self.gate.ask("../fresh/policy.db", stock))
        self.assertNotIn("a new installation", self.gate.run("check").stdout)


class From02(EveryRelease, SavedCase):
    def test_files_that_it_left_marked_as_format_1_are_taken_too(self):
        for name in FILES:
            self.gate.ask(name, "PRAGMA user_version = 1")
        self.gate.run("init")
        self.assert_schema_is_fresh()

    def test_a_token_keeps_its_spend(self):
        self.gate.start()
        self.assertEqual(told(self.gate, "limited")["token"]["max_total_usd_used"], 0.002)

    def test_no_pinned_token_keeps_the_apps_own_limits(self):
        self.gate.start()
        self.assertEqual([self.gate.chat(token).verdict for token in ("pinned", "tierless")],
                         ["402 budget_exhausted", "403 forbidden"])
        self.assertIn("set tokens.end_user_tier", self.gate.run("check", check=False).stdout)

    def test_subcommands_that_write_take_them(self):
        for words in ["token", "add", "carol"], ["token", "revoke", "1"], ["ban", "payer"], ["unban", "banned"], \
                ["refund", "--since", "1h ago"]:
            with self.subTest(words):
                copy = shutil.copytree(self.gate.data, f"{self.gate.dir}/{words[0]}-{words[1]}")
                self.gate.run(*words, "--dir", copy)
                self.assertEqual(self.gate.ask(f"../{words[0]}-{words[1]}/state.db", "PRAGMA user_version"), "3\n")

    def test_an_old_policy_can_be_restored_into_a_running_pool(self):
        self.gate.sql(f".backup {self.gate.dir}/old.db")
        self.gate.start()
        self.gate.sql("UPDATE models SET max_output_tokens = 77")
        self.gate.rule("plum")
        wait_for(lambda: self.gate.chat("local", "plum").status == 400, what="the new rule")
        self.gate.ask("../old.db", f".backup {self.gate.data}/policy.db")
        wait_for(lambda: self.gate.chat("local", "plum").status == 200, what="the old rules")
        self.assertEqual((self.provider.seen[-1].limit, self.gate.formats()), (16384, [2, 3]))
        self.gate.sql("UPDATE models SET max_output_tokens = 78")
        self.gate.chat("local")
        self.assertEqual(self.provider.seen[-1].limit, 78)
        admin = self.gate.run("token", "add", "root", "--admin").stdout.strip()
        self.assertEqual((self.gate.formats(), self.gate.send(admin, "/admin").status), ([3, 3], 200))

    def test_an_old_state_that_is_restored_into_a_running_pool_stops_calls_until_a_restart(self):
        self.gate.ask("state.db", f".backup {self.gate.dir}/old.db")
        self.gate.start()
        subprocess.run(["sqlite3", "-cmd", ".timeout 5000", f"{self.gate.data}/state.db",
                        f".restore {self.gate.dir}/old.db"], check=True)
        wait_for(lambda: "restart Tollgate to upgrade it" in self.gate.logged(), 30)
        self.assertEqual(self.gate.chat("local").status, 503)
        self.gate.stop_workers()
        self.gate.start_workers()
        self.assert_balances()

    def test_a_name_of_the_admins_that_is_in_the_way_leaves_both_files_to_the_old_release(self):
        self.gate.sql("CREATE TABLE token_accounts(mine)")
        for words in ["init"], ["serve", "--listen", f"unix:{self.gate.sockets[0]}"], ["token", "add", "carol"]:
            self.assertRegex(self.gate.run(*words, check=False).stderr, "token_accounts already exists; .* give yours")
            self.assertEqual(self.gate.formats(), [2, 2])

    def test_stock_rules_are_mended_unless_they_were_edited_and_none_is_switched_on(self):
        self.gate.sql("DELETE FROM rules; INSERT INTO rules(name, kind, pattern, action) VALUES"
                      " ('api-key', 'regex', 'sk-mine', 'mask'),"
                      " ('email', 'regex', '[\\w.%+à-öø-ÿ-]+@([a-z0-9à-öø-ÿ-]+\\.)+[a-z]{2,}', 'mask')")
        self.gate.run("init")
        self.assertEqual(self.gate.sql("SELECT kind, pattern, action FROM rules ORDER BY id").stdout,
                         "regex|sk-mine|mask\nbuiltin|email|mask\n")

    def test_a_column_of_the_admins_may_use_a_function_of_the_shell(self):
        self.gate.sql("ALTER TABLE users ADD COLUMN mail TEXT CHECK (mail REGEXP '@')")
        self.gate.start()
        self.assertEqual(self.gate.formats(), [3, 3])
        self.assert_balances()
        self.gate.run("token", "revoke", "1")  # which writes to its user too

    def test_tokens_keep_their_last_use_and_limited_ones_keep_their_users_from_making_more(self):
        calls = self.gate.ask("state.db", "SELECT DISTINCT token_id FROM calls WHERE token_id NOT NULL").split()
        self.gate.sql("INSERT INTO users(name) VALUES ('plain'), ('ended'), ('limited'), ('tokenless');"
                      "INSERT INTO tokens(hash, user, revoked, only_models) VALUES (sha3('1'), 'plain', 0, NULL),"
                      " (sha3('2'), 'ended', 1, NULL), (sha3('3'), 'limited', 0, 'm')")
        self.gate.run("init")
        listed = json.loads(self.gate.run("token", "list", "--json").stdout)
        self.assertTrue(calls)
        self.assertLessEqual(set(calls), {str(token["id"]) for token in listed if token["last_used_at"]})
        self.assertIsNone(next(token for token in listed if token["user"] == "plain")["last_used_at"])
        self.assertEqual(self.gate.sql("SELECT name FROM users WHERE self_service AND name IN ('plain', 'ended',"
                                       " 'limited', 'tokenless')").stdout, "plain\n")

    def test_an_index_that_does_not_fit_is_named_and_stops_a_restore_too(self):
        self.gate.run("backup", f"{self.gate.dir}/backup")
        self.gate.ask("state.db", "CREATE INDEX mine ON calls(prepaid)")
        for words in ["init"], ["restore", f"{self.gate.dir}/backup"]:
            self.assertIn("so drop mine", self.gate.run(*words, check=False).stderr)
            self.assertEqual(self.gate.formats(), [2, 2])

    def test_a_full_disk_changes_nothing_and_says_so(self):
        def fill_disk():
            signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
            resource.setrlimit(resource.RLIMIT_FSIZE, (33 << 10, 33 << 10))  # room for the -shm file
        before = self.gate.ask("state.db", ".dump")
        done = subprocess.run([BINARY, "init"], env=self.gate.env, preexec_fn=fill_disk, capture_output=True, text=True)
        self.assertEqual((done.returncode, self.gate.formats()), (1, [2, 2]))
        self.assertIn("cannot upgrade", done.stderr)
        self.assertEqual(self.gate.ask("state.db", ".dump"), before)
        self.gate.start()
        self.assert_balances()
