"""`tollgate export` and `tollgate apply`."""
import json

from harness import Case, both_builds


class ConfigFiles(Case):
    def export(self):
        return self.gate.run("export").stdout

    def apply(self, text, *options, check=True):
        return self.gate.run("apply", "-", *options, stdin=text, check=check)

    def test_every_kind_of_drift_is_shown_undone_and_recorded(self):
        self.gate.stop_workers()  # they would compile the stock rules anew
        self.gate.sql("""
            ALTER TABLE tiers ADD COLUMN "cost centre" TEXT DEFAULT 'none';
            UPDATE tiers SET "cost centre" = 'it''s' || char(13, 10) || '.quit', share = 0.1 + 0.2 WHERE name = 'api';
            INSERT INTO models(name, upstream, upstream_model) VALUES ('m', 'main', 'spare');
            UPDATE rules SET action = 'reject', score = 2 WHERE name = 'override-en';""")
        self.gate.run("rule", "import", "-", stdin="alpha\no'clock\n")
        saved = self.export()
        self.assertIn("\n  ('alpha'),\n  ('o''clock')\n", saved)
        self.assertLess(len(saved), 6000)
        rules = "SELECT name, kind, pattern, action, scope, score, comment FROM rules ORDER BY name"
        before = self.gate.sql(rules).stdout
        self.gate.sql("""
            UPDATE tiers SET "cost centre" = NULL, share = 2; DELETE FROM rules;
            UPDATE models SET rowid = 9 WHERE upstream_model IS NULL;
            INSERT INTO tiers(name) VALUES ('stray'); INSERT INTO budgets(tier, period, usd) VALUES ('stray', 'day', 1);
            UPDATE settings SET anonymous_tier = 'stray';""")
        drifted = self.export()
        shown = self.apply(saved, "--dry-run").stdout
        self.assertEqual(self.export(), drifted)
        for line in "- tiers stray\n", "~ settings: anonymous_tier 'stray' -> NULL\n", "its place in the order\n":
            self.assertIn(line, shown)
        self.assertEqual(self.apply(saved).stdout.splitlines()[:-1], shown.splitlines()[:-1])
        self.assertEqual((self.export(), self.gate.sql(rules).stdout), (saved, before))
        self.assertIn("already", self.apply(saved).stdout)
        [record] = self.gate.state("SELECT details FROM changes WHERE what LIKE 'apply%'")
        self.assertEqual(json.loads(record["details"])["difference"], shown.splitlines()[:-1])

    def test_a_budget_that_stays_keeps_its_count_and_a_users_is_left(self):
        token = self.gate.user()
        self.gate.sql("INSERT INTO budgets(tier, period, usd) VALUES ('alice-tier', 'week', 7);"
                      "INSERT INTO budgets(user, period, usd) VALUES ('alice', 'month', 9)")
        self.assertEqual(self.gate.chat(token).verdict, "ok")

        def budgets():
            limits = json.loads(self.gate.run("explain", "alice", "--json").stdout)["limits"]
            return {row["limit"]: row["used"] for row in limits if row["name"].endswith("_usd")}
        spent = budgets()[7]
        self.assertGreater(spent, 0)
        self.assertNotIn("'alice'", self.export())
        self.apply(self.export().replace("'week', 7)", "'week', 8)"))
        self.assertEqual(budgets(), {8: spent, 9: spent})

    @both_builds
    def test_secrets_and_imported_prices_are_neither_shown_nor_lost(self):
        self.gate.sql("""
            UPDATE upstreams SET base_url = replace(base_url, '://', '://bo:hunter2@'),
                                 headers = '{"X-Title": "Campus", "X-Pass": "hunter2", "X-Key": "env:PROVIDER_KEY"}';
            UPDATE settings SET alert_url = 'http://127.0.0.1:1/hunter2', redis_url = 'redis://:hunter2@127.0.0.1:1';
            INSERT INTO price_lists(upstream, provider, imported_at) VALUES ('main', 'openai', datetime());
            INSERT INTO listed_prices(upstream, name, listed_as, input_usd_per_mtok, output_usd_per_mtok)
              VALUES ('main', 'm', 'm', 5, 15);""")
        stored = ("SELECT base_url, alert_url, redis_url, headers ->> 'X-Pass', input_usd_per_mtok"
                  " FROM upstreams, settings, models")
        before, done = self.gate.sql(stored).stdout, self.gate.run("export")
        self.assertEqual((done.stderr.count("left out"), "usd_per_mtok" in done.stdout), (4, False))
        self.assertIn("already", self.apply(done.stdout).stdout)
        said = self.apply(done.stdout.replace("Campus", "College")).stdout
        self.assertIn("College", self.gate.sql("SELECT headers FROM upstreams").stdout)
        refused = self.apply(done.stdout.replace("127.0.0.1", "localhost"), check=False).stderr
        self.assertIn("upstreams.base_url of main holds a secret", refused)
        self.assertEqual(self.gate.sql(stored).stdout, before)
        said += self.apply(done.stdout + "UPDATE settings SET alert_url = 'env:HOOK';").stdout
        self.assertIn("alert_url a secret -> 'env:HOOK'", said)
        recorded = str(self.gate.state("SELECT * FROM changes"))
        self.assertNotIn("hunter2", done.stdout + done.stderr + said + refused + recorded)

    def test_what_the_service_needs_is_not_lost(self):
        self.gate.sql("""
            INSERT OR IGNORE INTO teams(name) VALUES ('anonymous');
            UPDATE settings SET anonymous_tier = 'free', default_model = 'm';
            UPDATE upstreams SET headers = '{"X-Pass": "hunter2"}';""")
        saved = self.export()
        for text, cause in [
                (saved + "DELETE FROM teams;", "teams anonymous (this team is in use"),
                (saved + "DELETE FROM models;", "in use: settings.default_model"),
                (saved.replace("'main'", "'primary'"), "upstreams.headers of main holds a secret"),
                (saved + "UPDATE settings SET timezone = 'Europe/Pariss';", "'Europe/Pariss'"),
                (saved + "UPDATE settings SET redis_url = 'redis://127.0.0.1:port';", "settings.redis_url")]:
            for options in [], ["--dry-run"]:
                done = self.apply(text, *options, check=False)
                self.assertEqual((done.returncode, done.stdout), (1, ""), cause)
                self.assertIn(cause, done.stderr)
        self.assertEqual(self.export(), saved)
        self.apply(saved + "DELETE FROM teams; UPDATE models SET name = 'm*';"
                           "UPDATE settings SET anonymous_tier = NULL, timezone = 'Europe/Paris';")

    def test_a_bad_file_changes_nothing_and_the_error_names_the_cause(self):
        without_tier = self.export()
        self.gate.user()
        saved = self.export()
        end = f"line {saved.count(chr(10)) + 1}: "
        changed = saved.replace("'main', 5, 15", "'main', 6, 15")
        for text, cause in [
                (without_tier.replace("'main', 5", "'main', 6"),
                 "cannot delete tiers alice-tier (this tier is in use: users.tier"),
                ("", "no tier"),
                ("UPDATE tiers SET concurrent = 1;", "line 1: this changes no row"),
                (changed[:changed.index("-- rules")], "cut short"),
                (changed + "DELETE FROM tokens;", end + "no such table: tokens"),
                (changed + f"ATTACH '{self.gate.data}/policy.db' AS p;", end + "this statement does not set"),
                (changed + "UPDATE tiers SET concurrent = -1;", end + "concurrent is 0 or more"),
                (changed + "INSERT INTO teams(name, disabled) VALUES ('t', 1);", "no column named disabled"),
                (changed + "INSERT INTO budgets(user, period, usd) VALUES ('alice', 'day', 1);",
                 "no column named user"),
                (changed + "INSERT INTO models(name, upstream) VALUES ('x', 'typo');",
                 "x on typo (models.upstream: no such"),
                (changed + "SELECT count(*) FROM " + ", ".join(["rules"] * 9), "far more time")]:
            done = self.apply(text, check=False)
            self.assertEqual((done.returncode, done.stdout), (1, ""), cause)
            self.assertIn(cause, done.stderr)
        self.assertEqual(self.export(), saved)
