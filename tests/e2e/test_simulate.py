"""`tollgate simulate`: against what the service really refuses, and on ledgers that are written by hand."""
import collections
import contextlib
import datetime
import json
import pathlib
import random
import re
import sqlite3
import threading
import unittest

from harness import CHAT, Case, Gate, Provider, at_once, completion, ordinary_answer
from ledger_sums import add_to_sums
from mischief import StoppedClockCase

MANUAL = pathlib.Path(__file__).resolve().parents[2] / "docs/guides/simulate.md"
START = datetime.datetime(2024, 3, 14, 12, tzinfo=datetime.timezone.utc).timestamp()
DAY = 86400


def simulate(gate, sql, *options):
    return json.loads(gate.run("simulate", "--json", *options, sql).stdout)


def refusals(result):
    return {(row["user"], row["end_user"], row["code"]): row["refused"] for row in result["refused"]}


class Twins(StoppedClockCase):
    def test_it_refuses_what_the_service_refuses_to_a_twin_who_has_the_limits(self):
        self.gate.sql("INSERT INTO tiers(name) VALUES ('open');"
                      "INSERT INTO tiers(name, max_requests, window_seconds, models) VALUES ('slow', 3, 50, 'm');"
                      "INSERT INTO tiers(name, daily_usd, tokens_per_minute) VALUES ('poor', 0.06, 2500);"
                      "INSERT INTO teams(name, daily_tokens) VALUES ('real', 14000), ('twin', 14000);"
                      "INSERT INTO models(name, upstream) VALUES ('unpriced', 'main')")
        tokens = {(side, tier): self.gate.user(f"{side}-{tier}", tier if side == "twin" else "open")
                  for side in ("real", "twin") for tier in ("slow", "poor")}
        self.gate.sql("UPDATE users SET team = 'twin' WHERE name GLOB 'twin-*'")
        dice, seen = random.Random(7), collections.Counter()
        for _ in range(70):
            # Calls take no time on the stopped clock and some in the ledger, so none may be exactly a minute apart.
            self.advance(dice.choice([7, 7, 7, 14]))
            tier, model = dice.choice(["slow", "poor"]), dice.choice(["m"] * 5 + ["unpriced"])
            size, output = dice.randrange(1, 900), dice.randrange(500)
            self.provider.answer = lambda call: call.reply(completion(size, output))
            real, twin = (self.gate.chat(tokens[side, tier], "word" * size, model=model) for side in ("real", "twin"))
            self.assertEqual(real.verdict, "ok")
            if twin.status != 200:
                seen[f"real-{tier}", None, twin.json["error"]["code"]] += 1
        self.assertEqual({code for _, _, code in seen},
                         {"rate_limited", "model_not_found", "model_not_priced", "budget_exhausted"})
        result = simulate(self.gate, "UPDATE users SET tier = substr(name, 6), team = 'real' WHERE name GLOB 'real-*'")
        self.assertEqual(refusals(result), dict(seen))
        [spent] = self.gate.state("SELECT sum(cost_usd) AS usd FROM ledger WHERE user GLOB 'twin-*'")
        self.assertAlmostEqual(result["after"]["cost_usd"], 2 * spent["usd"], 9)
        self.assertEqual(result["before"], {"refused": 0, "cost_usd": result["cost_usd"], "fell_back": 0, "waited": 0})


class Serving(Case):
    def test_only_calls_that_ran_together_count_against_concurrent(self):
        serial, parallel = self.gate.user("serial"), self.gate.user("parallel")
        together = threading.Barrier(3)
        self.provider.answer = lambda call: (together.wait(30), call.reply(completion()))
        at_once(3, lambda _: self.gate.chat(parallel))
        self.provider.answer = ordinary_answer
        for text in ["long to read " * 300000, "hi"] * 2:
            self.assertEqual(self.gate.chat(serial, text).verdict, "ok")
        self.assertEqual(refusals(simulate(self.gate, "BEGIN IMMEDIATE; UPDATE tiers SET concurrent = 1; COMMIT")),
                         {("parallel", None, "too_many_concurrent"): 2})

    def test_a_call_goes_to_the_first_row_in_whichever_api_that_speaks(self):
        token = self.gate.user()
        self.assertEqual(self.gate.chat(token).verdict, "ok")
        for priority, times in (1, 1), (-1, 10):
            result = simulate(self.gate, "UPDATE upstreams SET apis = 'messages';"
                              "INSERT INTO upstreams(name, base_url, apis) VALUES ('dear', 'echo:', 'responses');"
                              "INSERT INTO models(name, upstream, priority, input_usd_per_mtok, output_usd_per_mtok)"
                              f" VALUES ('m', 'dear', {priority}, 50, 150)")
            self.assertEqual((refusals(result), result["changed_rows"]), ({}, 3))
            self.assertAlmostEqual(result["after"]["cost_usd"], times * result["before"]["cost_usd"], 9)

    def test_the_manuals_example(self):
        alice, bob = self.gate.user("alice", "api"), self.gate.user("bob", "api")
        for token in [alice] * 5 + [bob]:
            self.gate.chat(token)
        change, shown = re.search(r'echo "(.*?)".*?```\n\n```\n(.*?)```', MANUAL.read_text(), re.S).groups()
        out = self.gate.run("simulate", "-", stdin=f"\ufeff-- a comment\r\n{change}\r\n")
        self.assertEqual(re.sub(r"\S+Z", "", out.stdout.split("\nWhat the ledger")[0]), re.sub(r"\S+Z", "", shown))
        self.assertEqual((out.stderr, self.gate.chat(alice).verdict), ("", "ok"))
        self.gate.run("sql", stdin=change)
        self.assertEqual(self.gate.chat(alice).verdict, "429 rate_limited")


class Ledgers(unittest.TestCase):
    """The model m costs $5 in and $15 out for a million tokens, so a usual call here costs $1."""

    def setUp(self):
        provider = Provider()
        self.addCleanup(provider.hang_up)
        self.gate = Gate(provider)
        self.addCleanup(self.gate.stop)
        self.gate.user("alice")
        self.gate.user("bob")

    def record(self, times, **columns):
        """Adds a call at each of these seconds after START."""
        row = {"worker": 0, "user": "alice", "token_id": 1, "generation": 0, "route": CHAT, "model": "m",
               "listed_model": "m", "upstream": "main", "duration": 1000, "input": 200000, "output": 0, "cost": 10**9,
               "metering": 2, **columns}
        with contextlib.closing(sqlite3.connect(f"{self.gate.data}/state.db")) as state, state:
            for time in times:
                at, seconds = time if isinstance(time, tuple) else (time, None)
                values = {**row, "at": round((START + at) * 1e6), "day": int((START + at) // DAY),
                          **({"duration": round(seconds * 1e6)} if seconds else {})}
                state.execute(f"INSERT INTO calls(request, {', '.join(values)})"
                              f" VALUES (randomblob(12){', ?' * len(values)})", list(values.values()))
            state.executescript(add_to_sums(f"id > last_insert_rowid() - {len(times)}"))

    def simulate(self, sql):
        return simulate(self.gate, sql, "--since", "2024-03-14 12:00")

    def costs(self, sql):
        result = self.simulate(sql)
        return result["before"]["cost_usd"], result["after"]["cost_usd"]

    def test_a_budget_refuses_from_when_it_is_spent_until_the_local_midnight(self):
        self.gate.sql("UPDATE settings SET timezone = 'Etc/GMT+12'")  # whose day begins at START
        self.record([1, 2, 3, 4, DAY - 1, DAY + 1, DAY + 2, DAY + 3])
        result = simulate(self.gate, "UPDATE users SET daily_usd = 2.5", "--since", "2024-03-14")
        self.assertEqual(result["refused"], [{"user": "alice", "end_user": None, "code": "budget_exhausted",
                                              "refused": 4, "first_at": "2024-03-14T12:00:03Z"}])
        self.assertEqual((result["calls"], result["before"], result["after"]),
                         (8, {"refused": 0, "cost_usd": 8, "fell_back": 0, "waited": 0},
                          {"refused": 4, "cost_usd": 4, "fell_back": 0, "waited": 0}))

    def test_a_call_that_ends_after_midnight_counts_in_the_day_that_admitted_it(self):
        self.record([(DAY / 2 - 5, 10), DAY / 2 + 1, DAY / 2 + 9, DAY / 2 + 10])
        self.assertEqual([(row["refused"], row["first_at"]) for row in
                          self.simulate("UPDATE users SET daily_usd = 2.5")["refused"]], [(1, "2024-03-15T00:00:10Z")])

    def test_what_was_spent_before_the_start_counts_in_its_day_and_month_and_of_credit(self):
        self.record([-20 * DAY], on_user_credit=1)
        self.record([-3 * DAY, -2 * DAY], on_user_credit=1)
        self.record([-2 * DAY], user="gone", token_id=9)
        self.record([-2 * DAY], user="ip:192.0.2.1", token_id=None)
        self.record([-60])
        self.record(range(8))
        with contextlib.closing(sqlite3.connect(f"{self.gate.data}/state.db")) as state, state:
            state.execute("DELETE FROM calls WHERE id = 1")
        for change, refused in [("UPDATE users SET daily_usd = 6.5", 3), ("UPDATE users SET monthly_usd = 6.5", 5),
                                ("UPDATE users SET daily_tokens = 700000", 6),
                                ("UPDATE settings SET monthly_usd = 6.5", 7),
                                ("UPDATE tiers SET prepaid = 1;"
                                 "INSERT INTO credits(user, usd) VALUES ('alice', 7.5)", 4)]:
            self.assertEqual(refusals(self.simulate(change)), {("alice", None, "budget_exhausted"): refused}, change)

    def test_it_starts_after_the_calls_that_were_pruned_and_counts_them_in_the_month(self):
        self.record([1, 2, DAY, DAY + 1, 2 * DAY, 2 * DAY + 1])
        self.gate.state("DELETE FROM calls WHERE id <= 3")
        result = self.simulate("UPDATE users SET monthly_usd = 5.5")
        self.assertEqual(refusals(result), {("alice", None, "budget_exhausted"): 1})
        self.assertEqual((result["since"][:10], result["calls"]), ("2024-03-15", 3))
        self.assertEqual(refusals(self.simulate("UPDATE users SET daily_usd = 1.5")),
                         {("alice", None, "budget_exhausted"): 2})
        self.assertIn("ledger_days", result["caveats"][-1])

    def test_an_end_users_credit_is_its_own(self):
        self.gate.sql("UPDATE tiers SET prepaid = 1; UPDATE tokens SET end_user_tier = 'bob-tier';"
                      "INSERT INTO credits(user, end_user, usd) VALUES ('alice', NULL, 99), ('alice', 'p', 99)")
        self.record([-9 * DAY], end_user="p", on_user_credit=1, on_end_user_credit=1)
        self.record([-8 * DAY, -7 * DAY], end_user="q", on_user_credit=1)
        self.record(range(5), end_user="p", on_user_credit=1, on_end_user_credit=1)
        for whose, refused in ("end_user = 'p'", 2), ("end_user IS NULL", 4):
            self.assertEqual(refusals(self.simulate(f"UPDATE credits SET usd = 4.5 WHERE {whose}")),
                             {("alice", "p", "budget_exhausted"): refused})

    def test_a_new_user_of_an_old_name_has_spent_no_credit(self):
        self.record([-9 * DAY] * 3, user="carol", token_id=3, on_user_credit=1)
        self.record([-8 * DAY, 1, 2, 3], user="carol", token_id=3, on_user_credit=1, generation=1)
        self.gate.sql("INSERT INTO users(name) VALUES ('carol'); DELETE FROM users WHERE name = 'carol'")
        self.gate.user("carol", prepaid=1)
        self.gate.sql("INSERT INTO credits(user, usd) VALUES ('carol', 99)")
        self.assertEqual(refusals(self.simulate("UPDATE credits SET usd = 3.5")),
                         {("carol", None, "budget_exhausted"): 1})

    def test_a_tokens_own_limits(self):
        self.record([-9 * DAY, -8 * DAY], token_account="1", on_token_total=1)
        self.record([-60, 1, 2, 3, 4])
        self.gate.sql("INSERT INTO end_users(owner, name, daily_usd) VALUES ('alice', 'p', 1.5)")
        for change, code, refused in [("max_daily_usd = 4.5", "budget_exhausted", 1),
                                      ("max_total_usd = 4.5", "budget_exhausted", 2),
                                      ("pinned_end_user = 'p', end_user_tier = 'alice-tier'", "budget_exhausted", 3),
                                      ("only_models = 'x'", "model_not_found", 4)]:
            self.assertEqual(refusals(self.simulate(f"UPDATE tokens SET {change}")), {("alice", None, code): refused})

    def test_each_way_of_shutting_a_caller_out(self):
        self.gate.sql("UPDATE settings SET anonymous_tier = 'bob-tier'; DELETE FROM teams;"
                      "UPDATE tokens SET end_user_tier = 'bob-tier' WHERE user = 'bob'")
        self.record([1, 100])
        self.record([101, 102], user="bob", token_id=2, end_user="p\x1b")
        self.record([103, 104], user="ip:2001:db8::/64", token_id=None)
        self.record([105], user="ip:192.0.2.1", token_id=None, route="/v1/generate")
        alice, person, visitor, other = ("alice", None), ("bob", "p\x1b"), ("ip:2001:db8::/64", None), \
            ("ip:192.0.2.1", None)
        for change, expected in [
            ("UPDATE users SET disabled = 1 WHERE name IN (SELECT user FROM ledger WHERE token_id = 1)",
             {(*alice, "invalid_token"): 2}),
            ("UPDATE tokens SET revoked = 1 WHERE hash <> sha3('x') AND id = 2", {(*person, "invalid_token"): 2}),
            ("UPDATE tokens SET expires_at = '2024-03-14 12:01' WHERE id = 1", {(*alice, "invalid_token"): 1}),
            ("INSERT INTO end_users(owner, name, disabled) VALUES ('bob', 'p' || char(27), 1)",
             {(*person, "forbidden"): 2}),
            ("UPDATE settings SET anonymous_tier = NULL",
             {(*visitor, "invalid_token"): 2, (*other, "invalid_token"): 1}),
            ("UPDATE settings SET default_model = NULL", {(*other, "model_not_found"): 1}),
            ("UPDATE tiers SET max_requests = 1", {(*person, "rate_limited"): 1, (*visitor, "rate_limited"): 1}),
            ("INSERT INTO teams(name, daily_usd) VALUES ('anonymous', 2.5)", {(*other, "budget_exhausted"): 1}),
        ]:
            self.assertEqual(refusals(self.simulate(change)), expected, change)
        self.assertIn("p\\x1b", self.gate.run("simulate", "--since", "2024-03-14", "DELETE FROM models").stdout)

    def test_the_calls_of_a_token_that_is_gone_are_still_its_users(self):
        self.gate.sql("UPDATE tokens SET revoked = 1 WHERE id = 1")
        self.record([1])
        self.record([2], token_id=2)  # bob has that id now
        self.record([3], token_id=77)
        self.record([4], user="gone", token_id=78)
        result = self.simulate("UPDATE users SET max_requests = 1")
        self.assertEqual((refusals(result), result["before"]["refused"]), ({("alice", None, "rate_limited"): 2}, 1))

    def test_only_what_the_change_adds_is_listed(self):
        self.gate.sql("UPDATE users SET max_requests = 1")
        self.record([0, 50, 61, 101, 122])
        looser, stricter = (self.simulate(f"UPDATE tiers SET window_seconds = {seconds}") for seconds in (45, 200))
        self.assertEqual((looser["before"]["refused"], looser["after"]["refused"], looser["refused"]), (2, 2, []))
        self.assertEqual(refusals(stricter), {("alice", None, "rate_limited"): 2})

    def test_prices(self):
        self.gate.sql("INSERT INTO upstreams(name, base_url) VALUES ('spare', 'echo:');"
                      "INSERT INTO models(name, upstream, priority, input_usd_per_mtok, output_usd_per_mtok)"
                      " VALUES ('m', 'spare', 1, 50, 150)")
        self.record([1], cost=0)  # before the model had a price
        self.record([2], upstream="spare", cost=10**10)
        self.record([3], input=0, cost=0, metering=4)
        self.record([4], metering=0)
        self.assertEqual(self.costs("UPDATE models SET input_usd_per_mtok = 2 * input_usd_per_mtok"), (11, 22))
        self.assertEqual(self.costs("UPDATE models SET priority = -priority"), (11, 20))
        self.assertEqual(self.costs("DELETE FROM models WHERE upstream = 'spare'"), (11, 2))
        self.assertEqual(self.costs("UPDATE models SET long_from_tokens = 9, long_input_usd_per_mtok = 60"), (11, 24))

    def test_a_cost_that_tokens_do_not_explain_is_kept_and_scaled(self):
        self.gate.sql("UPDATE models SET flex_factor = 0.5")
        self.record([1], cost=5 * 10**8)
        dearer = "UPDATE models SET input_usd_per_mtok = 15"
        self.assertEqual(self.costs(dearer), (0.5, 1.5))
        self.gate.sql("UPDATE upstreams SET reported_cost = 1; UPDATE models SET flex_factor = NULL")
        self.assertEqual([self.costs(dearer), self.costs("UPDATE upstreams SET reported_cost = 0")],
                         [(0.5, 0.5), (0.5, 1)])

    def test_answers_that_would_be_shortened_are_counted(self):
        for at, output in enumerate([900, 2000, 30000]):
            self.record([at], output=output)
        self.assertEqual([self.simulate(f"UPDATE tiers SET max_output_tokens = {most}")["shortened"]
                          for most in (1000, 20000, 30000)], [2, 1, 0])

    def test_thousands_of_overlapping_calls_against_a_plain_count(self):
        self.gate.sql("UPDATE tokens SET end_user_tier = 'bob-tier'")
        dice = random.Random(3)
        calls = [(n, dice.randrange(1, 90) + 0.5) for n in range(3000)]
        self.record(calls, end_user="-")
        with contextlib.closing(sqlite3.connect(f"{self.gate.data}/state.db")) as state, state:
            state.execute("UPDATE calls SET end_user = 'p' || (id % 1500)")
        running, passed, expected = [], [], collections.Counter()
        for at, seconds in calls:
            running = [end for end in running if end > at]
            if len(passed) >= 200 and passed[-200] > at - 300:
                expected["rate_limited"] += 1
            elif len(running) >= 35:
                expected["too_many_concurrent"] += 1
            else:
                running.append(at + seconds)
                passed.append(at)
        change = "UPDATE tiers SET concurrent = 35, max_requests = 200, window_seconds = 300 WHERE name = 'alice-tier'"
        found = collections.Counter()
        for (_, _, code), count in refusals(self.simulate(change)).items():
            found[code] += count
        self.assertEqual((found, len(found)), (expected, 2))
        self.assertRegex(self.gate.run("simulate", "--since", "2024-03-14", change).stdout, r"And \d+ more rows")

    def test_bad_input_is_named_and_no_file_changes(self):
        self.record([1])
        other = pathlib.Path(self.gate.dir, "other.db")
        before = [path.read_bytes() for path in sorted(pathlib.Path(self.gate.data).glob("*.db"))]
        for words, naming in [(["UPDATE tier SET concurrent = 1"], "no such table: tier"), ([" "], "empty"),
                              (["UPDATE users SET tier = 'gold'"], "no such tier"), (["-"], "UTF-8"),
                              (["UPDATE tiers SET concurrent = -1"], "concurrent is 0 or more"),
                              (["BEGIN; DELETE FROM models"], "COMMIT"), (["DROP TABLE models"], "every call"),
                              (["DELETE FROM state.calls"], "readonly"), ([f"VACUUM INTO '{other}'"], "another file"),
                              ([f"ATTACH '{self.gate.data}/' || 'policy.db' AS real"], "another file"),
                              (["--since", "tomorrow", "SELECT 1"], "still to come"),
                              (["--since", "soon", "SELECT 1"], "'soon'")]:
            done = self.gate.run("simulate", *words, check=False, stdin="S\0E\0")
            self.assertEqual((done.returncode > 0, done.stdout, done.stderr.count("\n")), (True, "", 1), words)
            self.assertIn(naming, done.stderr)
        self.assertIn("check its WHERE", self.gate.run("simulate", "DELETE FROM tiers WHERE name = 'Free'").stdout)
        self.assertEqual(self.simulate("DELETE FROM models; VACUUM")["after"]["refused"], 1)
        self.assertFalse(other.exists())
        self.assertTrue([path.read_bytes() for path in sorted(pathlib.Path(self.gate.data).glob("*.db"))] == before)

    def test_it_says_what_this_ledger_cannot_show(self):
        usual = self.simulate("SELECT 1")["caveats"]
        more = self.simulate("UPDATE tiers SET key_by = 'address'; UPDATE settings SET timezone = 'Asia/Tokyo'")
        self.assertRegex(" ".join(usual), "refused.*prompts")
        self.assertRegex(" ".join(more["caveats"][len(usual):]), "address.*time zone")

    def test_check_notices_a_policy_that_is_older_than_the_ledger(self):
        self.gate.run("backup", f"{self.gate.dir}/backup")
        self.record([1], token_id=5)
        self.assertRegex(self.gate.run("check").stdout, r"restored.*\n.*`tollgate restore DIR`")
        self.gate.run("restore", f"{self.gate.dir}/backup")
        self.assertNotIn("restored", self.gate.run("check").stdout)
        self.assertEqual(json.loads(self.gate.run("token", "add", "carol", "--json").stdout)["id"], 6)
