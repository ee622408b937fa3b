"""`tollgate check` names each fault and likely mistake, and calls no upstream."""
import json
import os
import pathlib
import pwd
import socket
import unittest

from harness import Gate, Provider

TIER = "UPDATE tiers SET {} WHERE name = 'alice-tier'"


class Check(unittest.TestCase):
    def setUp(self):
        self.provider = Provider()
        self.addCleanup(self.provider.hang_up)
        self.gate = Gate(self.provider)
        self.addCleanup(self.gate.stop)
        self.gate.user()
        self.gate.sql("UPDATE settings SET daily_tokens = 1000000; DELETE FROM rules")
        self.data = pathlib.Path(self.gate.data)

    def expect(self, severity, *namings):
        done = self.gate.run("check", "--json", check=False)
        found = json.loads(done.stdout)
        self.assertEqual([(row["severity"], bool(row["remedy"])) for row in found], [(severity, True)] * len(namings),
                         found)
        for naming, row in zip(namings, found):
            self.assertIn(naming, row["problem"])
        self.assertEqual((done.returncode, self.provider.seen), (int(severity == "fault"), []))
        self.assertNotIn("hunter2", done.stdout + done.stderr)

    def expect_each(self, severity, edits):
        self.gate.sql(f".backup {self.gate.dir}/sound.db")
        for edit, *namings in edits:
            with self.subTest(edit):
                self.gate.sql(edit)
                self.expect(severity, *namings)
            self.gate.sql(f".restore {self.gate.dir}/sound.db")

    def test_a_bad_rule_is_named_with_or_without_the_cache_which_is_left_alone(self):
        def files():
            return {(path, path.stat().st_ino) for path in self.data.glob("rules*")}
        self.gate.sql("INSERT INTO rules(name, kind, pattern, action) VALUES ('odd', 'regex', '(open', 'warn'),"
                      " ('even', 'regex', 'shut+', 'warn')")
        stale = files()
        self.expect("fault", "'odd'")
        self.assertEqual(files(), stale)
        self.gate.run("screen")
        self.assertNotEqual(files(), stale)
        self.expect("fault", "'odd'")

    def test_faults_of_the_policy(self):
        self.expect_each("fault", [
            ("INSERT INTO rules(name, kind, pattern, action) VALUES ('odd', 'regex', '(open', 'warn')", "'odd'"),
            ("UPDATE upstreams SET key_env = 'TOLLGATE_UNSET'", "TOLLGATE_UNSET"),
            (f"UPDATE upstreams SET key_env = NULL, key_file = '{self.data}/none'", "cannot read the key file"),
            (f"UPDATE upstreams SET ca_file = '{self.data}/state.db'", "no certificate"),
            ("UPDATE upstreams SET base_url = 'http://hunter2 x/v1'", "not an http"),
            ("UPDATE settings SET alert_url = 'env:TOLLGATE_A', redis_url = 'env:TOLLGATE_R'", "alert_", "redis_"),
            ("UPDATE settings SET timezone = 'Paris', default_model = 'M'", "'Paris'", "'M'"),
            (TIER.format("spam_repeats = 6, fuzz_run = 101"), "spam_repeats 6", "fuzz_run 101"),
            ("PRAGMA ignore_check_constraints = 1;" + TIER.format("concurrent = -1"), "quick_check"),
            ("PRAGMA user_version = 99", "format 99"),
        ])

    def test_a_function_of_the_shells_is_not_taken_for_damage(self):
        self.gate.sql("ALTER TABLE users ADD mail TEXT CHECK (mail REGEXP '@')")
        self.expect("fault", "REGEXP")
        self.assertIn("your own constraint", self.gate.run("check", check=False).stdout)

    def test_likely_mistakes(self):
        self.expect_each("warning", [
            ("UPDATE tiers SET spam_repeats = 9, models = 'none' WHERE name = 'premium'",),
            (TIER.format("models = 'M'"), "can call no model"),
            (TIER.format("models = 'm*, gpt'"), "'gpt'"),
            ("UPDATE models SET name = 'm*';" + TIER.format("models = '*-mini'"), "/v1/models is empty"),
            ("UPDATE settings SET daily_tokens = NULL", "no budget"),
            ("DELETE FROM models; UPDATE settings SET default_model = NULL", "no models"),
            ("UPDATE settings SET cors_origins = 'https://a.example/, app.example,https://*.example http://b/c'",
             "'app.example'", "'https://*.example'", "'http://b/c'"),
            ("UPDATE models SET input_usd_per_mtok = NULL; UPDATE tokens SET max_total_usd = 1", "no price"),
            ("UPDATE models SET output_usd_per_mtok = NULL",),
            ("UPDATE models SET input_usd_per_mtok = NULL; UPDATE users SET daily_usd = 1", "no price, so it is ref"),
            ("UPDATE models SET output_usd_per_mtok = NULL; UPDATE users SET daily_usd = 1",
             "no price for output, so it serves only embeddings"),
            ("INSERT INTO models(name, upstream, upstream_model, input_usd_per_mtok) VALUES"
             " ('Text-Embed', 'main', NULL, 1), ('v', 'main', 'embedding-2', 1); UPDATE users SET daily_usd = 1",),
            ("UPDATE settings SET throttle_score = 7", "ladder"),
            ("UPDATE upstreams SET base_url = 'http://u:hunter2@llm.invalid/v1/chat/completions/'",
             "password", "ends in /chat/completions", "plain http"),
            ("INSERT INTO credits(user, end_user, usd) VALUES ('alice', NULL, 5), ('alice', 'p', 5)",
             "no budget of their own", "end users of 'alice' do nothing"),
            ("UPDATE settings SET anonymous_tier = 'anonymous'; DELETE FROM teams", "without a token"),
            ("DROP TRIGGER users_update", "users_update"),
        ])

    def test_a_reference_that_dangles(self):
        self.gate.sql("DROP TRIGGER users_update; UPDATE users SET tier = 'gone'")
        done = self.gate.run("check", check=False)
        self.assertEqual((done.returncode, done.stdout.splitlines()[0]),
                         (1, "fault: users.tier names 'gone', which is not in `tiers` (rows: 1)"))

    def test_modes_and_damage(self):
        key = self.data / "key"
        key.write_text("hunter2\n")
        key.chmod(0o644)
        self.gate.sql(f"UPDATE upstreams SET key_env = NULL, key_file = '{key}'")
        self.expect("fault", "open to every user")
        key.chmod(0o600)
        self.gate.run("init", "--owner", pwd.getpwuid(os.geteuid()).pw_name)
        self.expect(None)
        state = self.data / "state.db"
        for mode, naming in ((0o640, "by its group"), (0o666, "every user")):
            state.chmod(mode)
            self.expect("fault", naming)
        state.chmod(0o660)
        state.write_bytes(state.read_bytes()[:20000])
        self.expect("fault", "state.db")

    @unittest.skipUnless(os.geteuid() == 0, "only root can give files away")
    def test_root_is_told_what_the_service_cannot_read(self):
        self.gate.run("init", "--owner", "nobody")
        key = self.data / "key"
        key.write_text("hunter2")
        key.chmod(0o640)
        self.gate.sql(f"UPDATE upstreams SET key_env = NULL, key_file = '{key}'")
        self.expect("fault", f"the mode of {self.gate.dir} shuts")
        os.chmod(self.gate.dir, 0o711)
        self.expect(None)
        os.chown(key, 0, 0)
        self.expect("fault", f"the mode of {key} shuts")

    def test_a_redis_that_does_not_answer(self):
        with socket.socket() as closed:
            closed.bind(("127.0.0.1", 0))
            self.gate.sql(f"UPDATE settings SET redis_url = 'redis://:hunter2@127.0.0.1:{closed.getsockname()[1]}'")
            self.expect("fault", "redis_url")
