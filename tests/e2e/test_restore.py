"""`tollgate restore`, as an operator in trouble meets it."""
import contextlib
import json
import os
import pathlib
import pwd
import re
import shutil
import sqlite3
import subprocess
import unittest

from cluster import RESPONSE, ClusterCase, respond, used
from harness import BINARY, Case, borrow_compiled_rules
from mischief import FaultCase, Load
from release import SAVED

MANUAL = pathlib.Path(__file__).resolve().parents[2] / "docs/guides/backup.md"
REFUSED = "401 invalid_token"


def contents(directory, pattern="*"):
    return {path.name: path.read_bytes() for path in pathlib.Path(directory).glob(pattern) if path.is_file()}


class Restoring:
    def back_up(self, name="backup"):
        self.gate.run("backup", f"{self.gate.dir}/{name}")

    def restore(self, *options, name="backup"):
        """Returns the findings, as lines of 'outcome subject: text'."""
        self.result = json.loads(self.gate.run("restore", os.path.join(self.gate.dir, name), "--json", *options).stdout)
        return "\n".join("{outcome} {subject}: {text}".format(**row) for row in self.result["findings"])

    def refusal(self, *options, name="backup"):
        before = contents(self.gate.data, "policy.db")
        done = self.gate.run("restore", os.path.join(self.gate.dir, name), *options, check=False)
        self.assertEqual((done.returncode, done.stdout, done.stderr.count("\n")), (1, "", 1), done.stderr)
        self.assertTrue(contents(self.gate.data, "policy.db") == before)
        self.assertEqual(list(pathlib.Path(self.gate.data).glob("before-restore*")), [])
        return done.stderr

    def rows(self, query):
        return self.gate.sql(query).stdout.split()

    def verdicts(self, *tokens):
        return [self.gate.chat(token).verdict for token in tokens]

    def remove(self, name):
        for path in pathlib.Path(self.gate.data).glob(f"{name}*"):
            path.unlink()

    def spent(self, token):
        return self.gate.send(token, "/v1/usage").json["daily_tokens_used"]


class RestoreCase(Restoring, FaultCase):
    def prepare(self):
        self.bob, self.carol = self.gate.user("bob"), self.gate.user("carol", prepaid=1)
        self.gate.sql("INSERT INTO credits(user, usd) VALUES ('carol', 1)")

    def add_token(self, user):
        return json.loads(self.gate.run("token", "add", user, "--json").stdout)


class UnderAService(RestoreCase):
    def test_the_manuals_example(self):
        place = {"/var/backups/tollgate": f"{self.gate.dir}/backup", "/var/lib/tollgate": self.gate.data}
        text = re.sub("|".join(place), lambda found: place[found[0]], MANUAL.read_text())
        backup, undo, shown, move = re.findall(r"```(?:sh)?\n(.*?)```", text, re.S)
        self.gate.run(*backup.split()[1:])
        self.gate.sql("DELETE FROM models; UPDATE tiers SET daily_usd = 0 WHERE name = 'api';"
                      "UPDATE tokens SET revoked = 1 WHERE id = 1; INSERT INTO credits(user, usd) VALUES ('carol', 20)")
        dry, real, _ = (line.split()[1:] for line in undo.splitlines())
        self.assertEqual(self.gate.run(*dry).stdout.splitlines()[:-1], shown.splitlines()[:-1])
        self.assertEqual(self.verdicts(self.carol), ["404 model_not_found"])
        self.assertEqual(*(out.split("before-restore-")[0] for out in (self.gate.run(*real).stdout, shown)))
        self.assertEqual(self.verdicts(self.bob, self.carol), [REFUSED, "ok"])
        self.assertEqual([row["what"] for row in self.gate.state("SELECT what FROM changes")],
                         [f"restore the policy from {self.gate.dir}/backup"])
        self.gate.stop_workers()
        self.remove("*.db")
        for line in move.replace(" --owner tollgate", "").splitlines():
            self.gate.run(*line.split()[1:])

    def test_every_way_of_shutting_out_is_kept_unless_it_was_the_mistake(self):
        edits = {"revoked": "UPDATE tokens SET revoked = 1 WHERE user = {}",
                 "gone": "DELETE FROM tokens WHERE user = {}",
                 "rotated": "UPDATE tokens SET hash = sha3('new') WHERE user = {}",
                 "ended": "UPDATE tokens SET expires_at = '2020-01-01' WHERE user = {}",
                 "disabled": "UPDATE users SET disabled = 1 WHERE name = {}",
                 "deleted": "DELETE FROM tokens WHERE user = {0}; DELETE FROM users WHERE name = {0}"}
        tokens = [self.gate.user(name, "api") for name in edits]
        app = self.gate.run("token", "add", "app", "--tier", "app", "--end-user-tier", "api").stdout.strip()
        self.gate.sql("INSERT INTO end_users(owner, name) VALUES ('app', 'old')")
        self.back_up()
        self.gate.sql(";".join(edit.format(repr(name)) for name, edit in edits.items())
                      + "; UPDATE end_users SET disabled = 1;"
                      "INSERT INTO end_users VALUES ('app', 'new', NULL, 1, 1, 1)")

        def verdicts():
            return self.verdicts(*tokens) + [self.gate.chat(app, user=name).verdict for name in ("old", "new")]
        before = verdicts()
        self.assertNotIn("ok", before)
        for _ in range(2):
            self.assertNotIn("undone", self.restore())
            self.assertEqual((verdicts(), self.verdicts(self.bob, "new")), (before, ["ok", "ok"]))
        self.restore("--revive")
        self.assertEqual(set(verdicts()), {"ok"})

    def test_a_user_made_again_has_nothing_of_the_first(self):
        self.back_up()
        self.gate.sql("DELETE FROM credits; DELETE FROM tokens WHERE id = 2; DELETE FROM users WHERE name = 'carol';"
                      "INSERT INTO users(name, tier) VALUES ('carol', 'carol-tier');"
                      "INSERT INTO credits(user, usd) VALUES ('carol', 7)")
        for options in ([], ["--revive"]):
            self.restore(*options)
            self.assertEqual(self.verdicts(self.carol), [REFUSED])
            self.assertEqual(self.rows("SELECT id, usd FROM credits; SELECT name, times FROM deleted_users"),
                             ["2|7.0", "carol|1"])

    def test_a_new_payer_keeps_its_payment_and_no_id_comes_twice(self):
        self.back_up()
        dave, idle = self.gate.user("dave", prepaid=1), self.gate.user("idle")
        self.gate.sql("INSERT INTO teams(name) VALUES ('red'); UPDATE users SET team = 'red' WHERE name = 'dave';"
                      "INSERT INTO end_users(owner, name, tier) VALUES ('bob', 'p1', 'dave-tier');"
                      "INSERT INTO credits(user, end_user, usd, ref)"
                      " VALUES ('dave', NULL, 5, 'a'), ('bob', 'p1', 2, 'b'), ('bob', NULL, 9, 'c');"
                      "DELETE FROM credits WHERE ref = 'c'; UPDATE credits SET usd = 3 WHERE id = 1")
        paid = self.rows("SELECT * FROM credits")
        said = self.restore()
        self.assertRegex(said, "undone tokens: made since.*: 3 of dave, 4 of idle")
        self.assertRegex(said, "undone users: added since.*: idle")
        self.assertEqual((self.rows("SELECT * FROM credits"), self.verdicts(dave, idle)), (paid, [REFUSED] * 2))
        made = self.add_token("dave")
        self.assertEqual((made["id"], self.verdicts(made["token"])), (5, ["ok"]))
        self.assertEqual(self.rows("INSERT INTO credits(user, usd) VALUES ('dave', 1) RETURNING id;"
                                   "SELECT tier FROM end_users; PRAGMA foreign_key_check"), ["5", "dave-tier"])

    def test_the_wrong_backup_can_be_taken_back(self):
        self.back_up("old")
        dave, thief = self.gate.user("dave"), self.gate.user("thief")
        self.back_up("new")
        self.gate.run("token", "revoke", "--user", "thief")
        erin = self.gate.user("erin")
        self.restore(name="old")
        aside = self.result["set_aside"]
        self.restore(name="new")
        self.assertEqual(self.verdicts(dave, thief, erin), ["ok", REFUSED, REFUSED])
        self.restore("--policy-only", name=aside)
        self.assertEqual(self.verdicts(dave, thief, erin), ["ok", REFUSED, "ok"])

    def test_no_payment_counts_twice_after_another_installations_backup(self):
        self.gate.sql("INSERT INTO credits(user, usd, at) SELECT user, usd, at FROM credits")
        self.back_up()
        shutil.copytree(f"{self.gate.dir}/backup", f"{self.gate.dir}/other")
        subprocess.run(["sqlite3", f"{self.gate.dir}/other/policy.db",
                        "UPDATE tokens SET hash = sha3(id); UPDATE token_accounts SET account = 'x' || account;"
                        "UPDATE credits SET user = 'bob', at = '2020-01-01'"], check=True)
        for name in "other", "backup":
            self.restore("--policy-only", name=name)
            self.assertEqual(self.rows("SELECT sum(usd) FROM credits WHERE user = 'carol'"), ["2.0"])

    def test_taking_it_back_revives_a_token_that_replaced_revoked_ones(self):
        self.back_up()
        self.gate.run("token", "revoke", "--user", "bob")
        token = self.add_token("bob")["token"]
        self.restore()
        self.restore("--policy-only", name=self.result["set_aside"])
        self.assertEqual(self.verdicts(self.bob, token), [REFUSED, "ok"])

    def test_a_user_that_it_takes_away_leaves_no_stored_response_to_the_next_of_that_name(self):
        def reads(token):
            return respond(self.gate, token, previous_response_id=RESPONSE["id"]).verdict
        self.provider.answer = lambda call: call.reply(RESPONSE)
        self.back_up("without")
        first = self.gate.user("dave", "api")
        respond(self.gate, first)
        self.back_up("with")
        for name in "without", "without", "with":
            self.restore(name=name)
        self.assertEqual(reads(first), "ok")
        for name in "without", "without":
            self.restore(name=name)
        self.assertEqual(reads(self.gate.user("dave", "api")), "404 not_found")
        self.restore(name="with")
        self.assertEqual((reads(first), reads(self.gate.user("dave", "api"))), (REFUSED, "404 not_found"))

    def test_a_payment_that_was_moved_to_another_account_stays_there(self):
        self.back_up()
        for change in "user = 'bob'", "end_user = 'p1'", "ref = 'order 1'":
            paid = self.rows(f"UPDATE credits SET {change}; SELECT * FROM credits")
            self.assertNotIn("undone", self.restore())
            self.assertEqual(self.rows("SELECT * FROM credits"), paid)

    def test_a_policy_that_the_admin_has_tuned_or_rebuilt(self):
        self.gate.stop_workers()
        self.gate.sql("CREATE TABLE sequences(a); CREATE TABLE users_by_name(a); ANALYZE")
        self.back_up()
        for token, tuning in enumerate(["", "PRAGMA page_size = 16384; VACUUM; PRAGMA journal_mode = WAL"], 1):
            self.gate.sql(f"UPDATE tokens SET revoked = 1 WHERE id = {token}; DELETE FROM models;"
                          f"PRAGMA journal_mode = DELETE; {tuning}")
            self.assertNotIn("lost", self.restore())
            self.assertEqual(self.rows("SELECT sum(revoked) FROM tokens; SELECT name FROM models;"
                                       "PRAGMA integrity_check"), [str(token), "m", "ok"])

    def test_the_admins_own_tables_columns_and_triggers(self):
        self.gate.sql('''CREATE TABLE "o'd ""d" (id INTEGER PRIMARY KEY AUTOINCREMENT, secret);
                         CREATE TABLE plain (a, b);
                         ALTER TABLE credits ADD invoice TEXT; ALTER TABLE credits ADD cents ANY AS (usd * 100);
                         CREATE TRIGGER audit AFTER INSERT ON credits
                         BEGIN INSERT INTO "o'd ""d" VALUES (NULL, 'x'); END''')
        self.back_up()
        self.gate.sql("INSERT INTO credits(user, usd, invoice) VALUES ('carol', 2, 'i7'); CREATE TABLE later (a);"
                      "INSERT INTO plain VALUES ('hush', 1), ('hush', 2); DROP TABLE guards;"
                      "ALTER TABLE users ADD mail TEXT")
        said = self.restore()
        for line in ('''o'd "d: added.*: 1''', r"plain: added.*\(2 in all\)", "schema: made.*: table later",
                     "schema: dropped.*table guards", "schema: altered.*: table users"):
            self.assertRegex(said, f"undone {line}")
        self.assertNotIn("hush", said)
        self.assertEqual(self.rows('''SELECT invoice FROM credits WHERE usd = 2; SELECT count(*) FROM "o'd ""d"'''),
                         ["i7", "0"])
        self.assertEqual(self.verdicts(self.carol), ["ok"])

    def test_no_call_and_no_payment_is_lost_meanwhile(self):
        self.back_up()

        def pay(*_):
            with contextlib.closing(sqlite3.connect(f"{self.gate.data}/policy.db", timeout=20)) as policy, policy:
                policy.execute("INSERT INTO credits(user, usd) VALUES ('carol', 1)")
            return "ok"
        with Load(2, lambda *_: self.gate.chat(self.bob).verdict, 0.01) as calls, Load(1, pay, 0.01) as payments:
            for _ in range(3):
                payments.wait_for_more(2)
                self.restore()
        self.assertEqual((set(calls.outcomes), set(payments.outcomes)), ({"ok"}, {"ok"}))
        self.assertEqual(self.rows("SELECT count(*) - 1 FROM credits"), [str(payments.outcomes["ok"])])
        self.assert_books_balance({"bob": self.bob})

    def test_the_admins_schema_may_use_the_shells_sha3_and_uint(self):
        self.gate.sql("CREATE TABLE mine(name TEXT COLLATE uint UNIQUE); INSERT INTO mine VALUES ('a10'), ('a9');"
                      "CREATE INDEX by_hash ON credits(sha3(note), sha3(usd, 512));"
                      "CREATE INDEX by_note ON credits(note COLLATE uint)")
        self.back_up()
        notes = "a10", "a9", "a09", "a009b", "a9a", "a", "", "10", "9", "0", "00", "b1", "a-", "é1", "a1é", "a1z"
        rows = ", ".join(f"('carol', 1, '{note}')" for note in notes)
        self.gate.sql(f"DELETE FROM mine; INSERT INTO credits(user, usd, note) VALUES {rows}")
        self.restore()
        self.assertEqual(self.rows("SELECT name FROM mine ORDER BY name"), ["a9", "a10"])
        self.assertEqual(self.rows("SELECT count(note) FROM credits"), [str(len(notes))])
        self.assertEqual(self.rows("PRAGMA main.integrity_check"), ["ok"])

    def test_a_collation_that_only_the_shell_has_is_named_and_is_no_damage(self):
        self.gate.sql("CREATE TABLE mine(price TEXT COLLATE decimal UNIQUE)")
        self.back_up()
        self.assertIn("no such collation sequence: decimal", self.refusal())

    def test_mistakes_change_nothing(self):
        self.back_up()
        self.assertIn("bakcup/policy.db does not exist", self.refusal(name="bakcup"))
        self.assertIn("the policy that is in use", self.refusal(name="data"))
        for dry in [], ["--dry-run"]:
            self.assertIn("cannot use the directory", self.refusal("--dir", f"{self.gate.dir}/no/such", *dry))
        backup = pathlib.Path(self.gate.dir, "backup")
        subprocess.run(["sqlite3", backup / "state.db", "UPDATE home SET ledger = x'00'"], check=True)
        self.assertIn("while Tollgate is running; stop it first, or give --policy-only", self.refusal())
        self.assertIn("stop it first", self.restore("--dry-run"))
        (backup / "state.db").unlink()
        self.assertIn("--policy-only", self.refusal())
        subprocess.run(["sqlite3", backup / "policy.db", "PRAGMA user_version = 99"], check=True)
        self.assertIn("upgrade Tollgate", self.refusal("--policy-only"))
        os.truncate(backup / "policy.db", 8192)
        self.assertIn("is damaged", self.refusal("--policy-only"))


class Stopped(RestoreCase):
    def setUp(self):
        super().setUp()
        self.verdicts(self.bob)
        self.back_up()

    def stop(self):
        self.gate.stop_workers()
        for name in ("policy.db", "state.db"):
            subprocess.run(["sqlite3", f"{self.gate.data}/{name}", "PRAGMA wal_checkpoint"], stdout=subprocess.DEVNULL)

    def damage(self, name, table=None):
        """Overwrites the first page of a table, or of the file. Returns the file's bytes."""
        path = pathlib.Path(self.gate.data, name)
        with contextlib.closing(sqlite3.connect(path)) as file:
            [page] = file.execute("SELECT rootpage FROM sqlite_schema WHERE name = ?", [table]).fetchone() or [1]
        with path.open("r+b") as file:
            file.seek((page - 1) * 4096)
            file.write(b"\xa5" * 4096)
        return path.read_bytes()

    def start(self):
        self.gate.run("check")
        self.gate.start_workers()

    def test_an_unreadable_policy_is_set_aside_and_the_state_tells_what_it_can(self):
        self.verdicts(self.gate.user("dave"), self.carol)
        self.gate.run("token", "revoke", "1")
        self.stop()
        damaged = self.damage("policy.db")
        said = self.restore()
        self.assertRegex(said, "(?s)lost credits: .*payments since the backup are missing.*revoke token 1 of bob")
        self.assertTrue(contents(self.result["set_aside"])["policy.db"] == damaged)
        self.start()
        self.assertEqual((self.verdicts(self.bob), self.spent(self.carol)), ([REFUSED], 30))
        self.assertEqual(self.add_token("bob")["id"], 4)

    def test_the_sound_tables_of_a_damaged_policy_are_used(self):
        self.gate.user("dave")
        self.gate.sql("DELETE FROM tokens WHERE id = 1; INSERT INTO credits(user, usd) VALUES ('dave', 5)")
        self.stop()
        self.damage("policy.db", "users")
        said = self.restore()
        self.assertRegex(said, "lost users: have paid.*: dave")
        self.assertNotIn("lost credits", said)
        self.start()
        self.assertEqual(self.verdicts(self.bob, self.carol), [REFUSED, "ok"])
        self.assertEqual(self.rows("SELECT sum(usd) FROM credits"), ["6.0"])

    def test_a_damaged_state_is_replaced_and_what_can_be_read_of_its_spend_counts(self):
        self.verdicts(self.bob)
        self.gate.sql("UPDATE tokens SET revoked = 1 WHERE id = 2")
        for table, spent in (("records", 60), (None, 30)):
            self.stop()
            damaged = self.damage("state.db", table)
            self.assertRegex(self.restore(), "(?s)restored state.db: today's is damaged.*lost state.db")
            self.assertTrue(contents(self.result["set_aside"])["state.db"] == damaged)
            self.start()
            self.assertEqual((self.spent(self.bob), self.verdicts(self.carol)), (spent, [REFUSED]))

    def test_a_new_machine(self):
        files = contents(f"{self.gate.dir}/backup")
        for prepared in ("init", "empty", "absent"):
            self.stop()
            shutil.rmtree(self.gate.data)
            if prepared != "absent":
                os.mkdir(self.gate.data, 0o750)
                borrow_compiled_rules(self.gate.data)
            if prepared == "init":
                self.gate.run("init")
                self.add_token("root")
                self.gate.sql("DELETE FROM tokens; INSERT INTO credits(user, usd) VALUES ('root', 2)")
            self.assertNotIn("still so", self.restore())
            self.assertTrue(self.result["state_replaced"])
            self.assertEqual(self.rows("SELECT sum(usd) FROM credits"), ["3.0" if prepared == "init" else "1.0"])
            self.gate.start_workers()
            self.assertEqual((self.spent(self.bob), self.verdicts(self.bob, self.carol)), (30, ["ok", "ok"]))
        self.assertTrue(contents(f"{self.gate.dir}/backup") == files)

    def test_a_state_that_began_again_or_went_back_is_replaced_and_its_spend_counts(self):
        self.verdicts(self.bob)
        self.back_up("later")
        for start_again in (["init"], ["restore", f"{self.gate.dir}/backup"]):
            self.stop()
            self.remove("state.db")
            self.gate.run(*start_again)
            self.start()
            self.verdicts(self.bob, self.bob)
            self.stop()
            self.assertIn("kept state.db: the calls in today's count", self.restore(name="later"))
            self.start()
            self.assertEqual(self.spent(self.bob), 120)

    @unittest.skipUnless(os.geteuid() == 0, "only root can give files away")
    def test_new_files_belong_to_the_service(self):
        self.stop()
        self.gate.run("init", "--owner", "nobody")
        nobody = pwd.getpwnam("nobody")
        for lost in ("state.db", "*.db"):
            self.remove(lost)
            self.restore()
            for path in pathlib.Path(self.gate.data).glob("*.db*"):
                found = path.stat()
                self.assertEqual((found.st_uid, found.st_gid, found.st_mode & 0o777), (*nobody[2:4], 0o660), path)

    def test_a_run_that_is_cut_short_changes_nothing_and_can_be_repeated(self):
        self.gate.sql("UPDATE tokens SET revoked = 1 WHERE id = 2")
        self.stop()
        self.remove("state.db")
        before = contents(self.gate.data, "*.db")
        cut = subprocess.run(["prlimit", "--fsize=65536", "--core=0", BINARY, "restore", f"{self.gate.dir}/backup"],
                             env=self.gate.env, capture_output=True)
        self.assertTrue(cut.returncode and contents(self.gate.data, "*.db") == before)
        self.restore()
        self.start()
        self.assertEqual((self.spent(self.bob), self.verdicts(self.carol)), (30, [REFUSED]))
        self.assertEqual(contents(self.gate.data, ".*"), {})


class EarlierFormats(Restoring, Case):
    def test_a_backup_of_each_release(self):
        for version in ("0.1", "0.2"):
            shutil.copytree(SAVED / version, f"{self.gate.dir}/{version}")
            self.gate.stop_workers()
            self.remove("*.db")
            self.restore(name=version)
            self.gate.sql(f"UPDATE upstreams SET base_url = '{self.provider.url}';"
                          "DELETE FROM tokens WHERE user = 'local'")
            self.gate.start_workers()
            self.assertEqual(self.verdicts("payer", "banned"), ["ok", "403 banned"])
            self.assertNotRegex(self.restore(name=version), "schema|lost|restored state.db")
            self.assertEqual(self.verdicts("local"), [REFUSED])
            self.assertTrue(contents(f"{self.gate.dir}/{version}") == contents(SAVED / version))

    def test_over_files_that_have_not_been_upgraded(self):
        self.gate.stop_workers()
        self.remove("*.db")
        for place in (self.gate.data, f"{self.gate.dir}/backup"):
            shutil.copytree(SAVED / "0.2", place, dirs_exist_ok=True)
        self.gate.sql("UPDATE tokens SET revoked = 1 WHERE user = 'payer'")
        self.assertNotRegex(self.restore(), "undone|lost|restored state.db")
        self.gate.start_workers()
        self.assertEqual(self.verdicts("payer"), [REFUSED])


class WithRedis(Restoring, ClusterCase):
    def test_the_spend_stays_in_redis_and_each_ledger_with_its_machine(self):
        token = self.gate.user(daily_tokens=100000)
        self.back_up("apart")
        here, there = self.machines(2)
        self.assertEqual([gate.chat(token).verdict for gate in (here, there)], ["ok", "ok"])
        self.back_up()
        self.assertRegex(self.restore(name="apart"), "kept settings: .*redis_url")
        self.assertIn("restored on the primary", there.run("restore", f"{here.dir}/backup", check=False).stderr)
        here.chat(token)
        here.stop_workers()
        self.remove("state.db")
        self.assertIn("kept Redis", self.restore())
        here.start_workers()
        self.assertEqual(used(here, token), 90)
