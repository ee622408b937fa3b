"""The table `budgets`: each holder and period, on both stores and through every view."""
import json
import threading

from cluster import P1, ClusterCase
from console import Visitor
from dollars import FULL, Dollars
from harness import Case, at_once, completion, delta, wait_for
from mischief import LeveredCase, StoppedClockCase, app_token
from test_simulate import refusals, simulate


class Holders(Dollars, Case):
    def test_a_tiers_is_for_each_caller_apart_and_only_for_its_models(self):
        alice, bob = self.gate.user(tier="api"), self.gate.user("bob", tier="api")
        self.budget(tier="api", models="huge, big*", period="Week", usd=2)
        self.assertEqual(self.verdicts(alice, 2) + self.verdicts(alice, 3, model="big"), ["ok"] * 4 + [FULL])
        self.assertEqual(self.verdicts(alice, 1) + self.verdicts(bob, 1, model="big"), ["ok", "ok"])

    def test_an_end_users_a_users_a_teams_and_the_services(self):
        self.gate.sql("INSERT INTO tiers(name) VALUES ('open'); INSERT INTO teams(name) VALUES ('red')")
        app, bob, carol = app_token(self.gate, person_tier="open"), self.gate.user("bob"), self.gate.user("carol")
        self.gate.sql("UPDATE users SET team = 'red' WHERE name <> 'carol'")
        self.budget(user="app", end_user="p1", period="day", usd=1)
        self.budget(user="app", period="month", tokens=400000)
        self.budget(team="red", window_seconds=3600, usd=3)
        self.budget(period="week", usd=4)
        for token, headers, words in [(app, P1, "daily dollar budget of this end user"),
                                      (app, {"X-Tollgate-User": "p2"}, "monthly token budget of your account"),
                                      (bob, {}, "1-hour dollar budget of your team"),
                                      (carol, {}, "weekly dollar budget of this service")]:
            self.assertEqual(self.gate.chat(token, headers=headers).verdict, "ok")
            self.assertIn(words, self.refusal(token, headers=headers))

    def test_a_row_counts_from_when_it_is_made_and_keeps_its_count_with_another_amount(self):
        token = self.gate.user()
        self.verdicts(token, 2)
        self.budget(user="alice", period="day", usd=1)
        self.assertEqual(self.verdicts(token, 2), ["ok", FULL])
        self.gate.sql("UPDATE budgets SET usd = 2")
        self.assertEqual(self.verdicts(token, 2), ["ok", FULL])
        self.gate.sql("UPDATE budgets SET usd = NULL, tokens = 200000")
        self.assertEqual(self.verdicts(token, 2), ["ok", FULL])

    def test_a_model_without_a_price_is_refused_only_under_its_own_dollar_budget(self):
        self.gate.sql("INSERT INTO models(name, upstream) VALUES ('unpriced', 'main')")
        token = self.gate.user()
        self.budget(user="alice", models="big", period="day", usd=1)
        self.assertEqual(self.verdicts(token, 1, model="unpriced"), ["ok"])
        self.budget(upstream="main", period="day", usd=100)
        self.assertEqual(self.verdicts(token, 1, model="unpriced"), ["400 model_not_priced"])

    def test_a_team_has_only_its_models(self):
        token = self.gate.user()
        self.gate.sql("INSERT INTO teams(name, models) VALUES ('red', 'b*'); UPDATE users SET team = 'red'")
        self.assertEqual(self.verdicts(token, 1) + self.verdicts(token, 1, model="big"), ["404 model_not_found", "ok"])
        self.assertEqual([model["id"] for model in self.gate.send(token, "/v1/models").json["data"]], ["big"])

    def test_check_names_a_model_that_is_misspelt(self):
        self.budget(models="Big", period="day", usd=1)
        self.gate.sql("UPDATE models SET budget_fallback = 'lokal' WHERE name = 'big'")
        self.gate.sql("INSERT INTO models(name, upstream, input_usd_per_mtok, budget_fallback)"
                      " VALUES ('e', 'main', 1, 'm')")
        said = self.gate.run("check", check=False).stdout
        self.assertIn("the model 'e' is priced for embeddings", said)
        self.assertIn("the budget 1 lists the model 'Big'", said)
        self.assertIn("the budget_fallback 'lokal'", said)

    def test_a_refund_gives_back_to_every_row(self):
        token = self.gate.user()
        for row in {"period": "week"}, {"period": "session"}, {"window_seconds": 3600}:
            self.budget(user="alice", usd=5, **row)
        self.provider.answer = lambda call: call.reply({"choices": [{"message": {"content": "word " * 9}}]})
        self.gate.chat(token, headers={"X-Tollgate-Session": "a"})
        self.assertEqual([used > 0 for used in self.used(token, {"X-Tollgate-Session": "a"})], [True] * 3)
        self.gate.run("refund", "--since", "1h ago")
        self.assertEqual(self.used(token, {"X-Tollgate-Session": "a"}), [0] * 3)


class Sessions(Dollars, Case):
    def test_each_clients_header_names_one_that_is_its_callers_alone(self):
        alice, bob = self.gate.user(tier="api"), self.gate.user("bob", tier="api")
        self.budget(period="session", usd=1)
        for header in "X-Tollgate-Session", "x-claude-code-session-id", "session-id", "X-Other":
            for token in alice, bob:
                self.assertEqual(self.verdicts(token, 2, headers={header: header}), ["ok", FULL], header)
        self.assertIn("Start a new session", self.refusal(alice, headers={"session-id": "session-id"}))
        self.assertIn("It resets at", self.refusal(alice))
        rows = json.loads(self.gate.run("usage", "--by", "session", "--json").stdout)
        self.assertEqual({row["session"]: row["cost_usd"] for row in rows},
                         {"X-Tollgate-Session": 2, "x-claude-code-session-id": 2, "session-id": 2, None: 2})
        self.assertEqual(self.verdicts(alice, 1, headers={"X-Tollgate-Session": "x" * 129}), ["400 invalid_request"])

    def test_sessions_that_take_turns_keep_their_counts_under_many_rows(self):
        token = self.gate.user()
        for usd in range(10, 1, -1):
            self.budget(user="alice", period="session", usd=usd)
        verdicts = [self.gate.chat(token, headers={"X-Tollgate-Session": name}).verdict for name in "ababcab"]
        self.assertEqual(verdicts, ["ok"] * 5 + [FULL] * 2)
        self.assertEqual([self.used(token, {"X-Tollgate-Session": name}) for name in "abc"],
                         [[2] * 9, [2] * 9, [1] * 9])

    def test_only_one_that_has_spent_something_raises_an_alert(self):
        token, listener = self.gate.user(), self.new_provider()
        self.gate.sql(f"UPDATE settings SET alert_url = '{listener.url}'")
        self.budget(user="alice", period="session", usd=1)
        for name in "abc":
            self.refusal(token, text="word " * 300000, headers={"X-Tollgate-Session": name})
        self.assertEqual(self.verdicts(token, 3, headers={"X-Tollgate-Session": "d"}), ["ok", FULL, FULL])

        def alerts():
            return [seen.json["text"].split(": ")[-1] for seen in listener.seen if b"per-session" in seen.raw]
        wait_for(alerts)
        self.assertEqual(alerts(), ["$1.00 of $1.00."])


class Upstreams(Dollars, Case):
    def test_one_that_is_spent_is_passed_over_until_all_are(self):
        spare, token = self.add_spare(), self.gate.user()
        self.budget(upstream="main", period="month", usd=1)
        self.budget(upstream="spare", period="month", usd=2)
        self.assertEqual(self.verdicts(token, 3), ["ok"] * 3)
        self.assertEqual((len(self.provider.seen), len(spare.seen)), (1, 2))
        self.assertIn("monthly dollar budget of this model's provider is exhausted. It resets", self.refusal(token))
        self.assertRegex(self.gate.send(token, "/v1/usage").json["blocked"]["message"], "^the provider has too little")
        self.assertRegex(self.gate.run("explain", "alice").stdout, r'upstream "\w+" has \$0.00 left')
        self.assertIn('tollgate_budget_spent_usd{scope="upstream",upstream="spare",period="month",budget="2"} 2.00',
                      self.gate.send(self.admin(), "/metrics").body.decode())

    def test_a_failover_counts_where_it_ends_and_goes_to_no_spent_upstream(self):
        spare, token = self.add_spare(), self.gate.user()
        self.budget(upstream="main", period="month", usd=1)
        self.budget(upstream="spare", period="month", usd=1)
        answer, self.provider.answer = self.provider.answer, lambda call: call.reply({"error": {}}, 503)
        self.assertEqual([self.gate.chat(token).status for _ in range(2)], [200, 503])
        self.provider.answer = answer
        self.assertEqual((self.verdicts(token, 2), len(spare.seen)), (["ok", FULL], 1))

    def test_a_strict_call_that_breaks_off_pays_by_the_row_that_ran_it(self):
        token, spare = self.gate.user(strict_budget=1), self.add_spare()
        self.provider.answer = lambda call: call.stream([delta("half")], finish=False)
        spare.answer = lambda call: call.reply({"error": {}}, 500)
        self.budget(upstream="main", period="day", usd=0.08)
        self.gate.sql("UPDATE models SET output_usd_per_mtok = 500 WHERE upstream = 'spare';"
                      "UPDATE models SET max_output_tokens = 3000 WHERE upstream = 'main'")
        for priority in 9, -1:  # as the first row, and after a failover with a limit that the budget has lowered
            self.gate.sql(f"UPDATE models SET priority = {priority} WHERE upstream = 'spare'")
            self.gate.chat(token, stream=True, max_tokens=8000)
        rows = self.gate.state("SELECT output_tokens, cost_usd FROM ledger")
        self.assertEqual([row["output_tokens"] for row in rows], [seen.limit for seen in self.provider.seen])
        self.assertEqual([seen.limit < 3000 for seen in self.provider.seen], [False, True])
        self.assertLessEqual(sum(row["cost_usd"] for row in rows), 0.08)

    def test_one_that_is_only_held_is_not_reported_as_spent(self):
        self.add_spare()
        token, release = self.gate.user(), threading.Event()
        self.addCleanup(release.set)
        self.budget(upstream="main", period="month", usd=0.02)
        self.budget(upstream="spare", period="month", usd=0)
        self.provider.answer = lambda call: (release.wait(60), call.reply(completion()))
        self.addCleanup(self.gate.open(token, "/v1/chat/completions", self.body(max_tokens=1000)).close)
        wait_for(lambda: self.provider.seen)
        self.assertEqual(self.verdicts(self.gate.user("bob"), 1, max_tokens=1000), ["429 budget_held"])


class Windows(Dollars, StoppedClockCase):
    def test_it_slides_and_says_when_it_has_room(self):
        token = self.gate.user()
        self.budget(user="alice", window_seconds=18000, usd=2)
        self.verdicts(token, 1)
        self.advance(9000)
        self.assertEqual(self.verdicts(token, 2), ["ok", FULL])
        self.assertRegex(self.refusal(token), r"5-hour dollar budget .* It has room again at \d{4}")
        self.advance(8999)
        self.assertEqual(self.verdicts(token, 1), [FULL])
        self.advance(301)
        self.assertEqual(self.verdicts(token, 2), ["ok", FULL])


class Weeks(Dollars, LeveredCase):
    def test_it_begins_on_monday_in_the_installations_zone(self):
        self.gate.sql("UPDATE settings SET timezone = 'Asia/Tokyo'")
        self.restart()
        token = self.gate.user()
        self.budget(user="alice", period="week", usd=1)
        self.verdicts(token, 1)
        self.set_clock("2031-06-15T14:50Z")
        self.assertIn("needs $0.01, and what is left is $0.00. It resets at 2031-06-16 00:00 JST", self.refusal(token))
        self.set_clock("2031-06-15T15:00:01Z")
        self.assertEqual(self.verdicts(token, 2), ["ok", FULL])


class Views(Dollars, Case):
    def prepare(self):
        super().prepare()
        self.token = self.gate.user(daily_usd=9)
        self.gate.sql("INSERT INTO teams(name) VALUES ('red'); UPDATE users SET team = 'red'")
        self.budget(user="alice", models="big*", period="week", usd=5)
        self.budget(team="red", window_seconds=3600, tokens=900000)

    def test_usage_explain_and_me_list_them_all(self):
        self.verdicts(self.token, 1)
        listed = self.gate.send(self.token, "/v1/usage").json["budgets"]
        self.assertEqual([(row["name"], row["holder"], row["id"], row["models"], row["limit"], row["remaining"])
                          for row in listed],
                         [("daily_usd", "user", None, None, 9, 8), ("weekly_usd", "user", 1, "big*", 5, 5),
                          ("window_tokens", "team", 2, None, 900000, 700000)])
        visitor = Visitor(self.gate, "/me")
        visitor.log_in(self.token)
        for text in self.gate.run("explain", "alice").stdout, visitor.get().body.decode():
            self.assertIn("eekly dollar budget for big*", text)
            self.assertIn("1-hour token budget", text)

    def test_a_pinned_end_user_is_not_told_what_others_spend(self):
        self.gate.sql("UPDATE tokens SET end_user_tier = 'alice-tier', pinned_end_user = 'p1'")
        header = [self.gate.chat(self.token) for _ in range(4)][-1].headers["X-Tollgate-Budget"]
        self.assertRegex(header, r"^window_tokens; holder=team; id=2; resets=\S+$")
        listed = self.gate.send(self.token, "/v1/usage").json["budgets"]
        self.assertEqual({row["holder"]: row["used"] for row in listed}, {"end_user": 4, "user": None, "team": None})

    def test_a_visitor_is_not_told_what_is_left_of_a_shared_budget(self):
        self.gate.sql("UPDATE settings SET anonymous_tier = 'alice-tier'")
        self.budget(period="week", tokens=200321)
        self.assertIsNone(self.gate.chat(None).headers["x-ratelimit-remaining-tokens"])
        self.assertIn("of this service is exhausted. It resets", self.refusal(None))
        self.assertIn("has too little left", self.gate.send(None, "/v1/usage").json["blocked"]["message"])
        self.assertIn("what is left is 321 tokens", self.refusal(self.token))

    def test_the_api_and_the_console_edit_them(self):
        admin = self.admin()
        made = self.gate.send(admin, "/admin/v1/budgets", {"user": "alice", "period": "day", "usd": 0})
        self.assertEqual((made.status, self.verdicts(self.token, 1)), (201, [FULL]))
        self.gate.send(admin, f"/admin/v1/budgets/{made.json['id']}", {"usd": 1}, method="PATCH")
        self.assertEqual(self.verdicts(self.token, 2), ["ok", FULL])
        visitor = Visitor(self.gate)
        visitor.log_in(admin)
        self.assertIn("1-hour token budget", visitor.get().body.decode())
        self.assertIn("big*", visitor.get("/budgets").body.decode())


class Simulated(Dollars, StoppedClockCase):
    def test_rows_top_ups_and_the_fallback_are_replayed(self):
        token = self.gate.user()
        self.add_spare()
        for session in "aaabbc":
            self.gate.chat(token, headers={"X-Tollgate-Session": session})
            self.advance(60)
        insert, refused = "INSERT INTO budgets(user, period, usd) VALUES ", ("alice", None, "budget_exhausted")
        for sql, count, fell_back, usd in [
                (insert + "('alice', 'session', 2.5)", 1, 0, 5),
                (insert + "('alice', 'week', 2.5)", 4, 0, 2),
                (insert + "('alice', 'week', 2.5); INSERT INTO credits(user, usd) VALUES ('alice', 3.5)", 1, 0, 5),
                (insert + "('alice', 'week', 2.5); UPDATE models SET budget_fallback = 'local'", 0, 4, 2),
                ("INSERT INTO budgets(upstream, period, usd) VALUES ('main', 'day', 1.5), ('spare', 'day', 3.5)",
                 2, 0, 4)]:
            result = simulate(self.gate, sql)
            after = result["after"]
            self.assertEqual((refusals(result).get(refused, 0), after["fell_back"], after["cost_usd"]),
                             (count, fell_back, usd), sql)

    def test_calls_before_the_start_count(self):
        token = self.gate.user()
        for seconds in -7200, 60, 6000, 60:
            self.advance(seconds)
            self.verdicts(token, 1)
        result = simulate(self.gate, "INSERT INTO budgets(window_seconds, usd) VALUES (18000, 3.5)",
                          "--since", "1h ago")
        self.assertEqual((result["calls"], result["after"]["refused"]), (2, 1))


class OnRedis(Dollars, ClusterCase):
    def setUp(self):
        super().setUp()
        self.prepare()
        self.token = self.gate.user(strict_budget=1)

    def test_a_burst_on_two_machines_passes_no_row(self):
        self.provider.answer = lambda call: call.reply(completion(10, call.json["max_tokens"]))
        self.add_spare().answer = self.provider.answer
        self.budget(upstream="main", window_seconds=3600, tokens=3000)
        self.budget(user="alice", period="session", tokens=8000)
        gates = self.machines(2)
        verdicts = at_once(40, lambda n: gates[n % 2].chat(self.token, max_tokens=500).verdict)
        self.assertLessEqual(set(verdicts), {"ok", FULL, "429 budget_held"})
        while self.gate.chat(self.token, max_tokens=500).verdict == "ok":
            verdicts.append("ok")
        self.assertIn(verdicts.count("ok") * 510, range(6000, 8001))
        self.assertIn(len(self.provider.seen) * 510, range(1000, 3001))

    def test_carry_and_a_rebuild_bring_every_count(self):
        for row in {"period": "week"}, {"period": "session"}, {"window_seconds": 3600}:
            self.budget(user="alice", usd=5, **row)
        self.machines(1, url=False)
        session = {"X-Tollgate-Session": "a"}
        earlier = {"X-Tollgate-Session": "b"}
        for headers in session, earlier, session:
            self.verdicts(self.token, 1, headers=headers)
        self.gate.kill_workers()
        self.gate.sql(f"UPDATE settings SET redis_url = '{self.redis.url}'")
        for options in [], ["--rebuild"]:
            self.gate.run("carry", *options)
            self.gate.start_workers()
            self.assertEqual([self.used(self.token, each) for each in (session, earlier)], [[3, 2, 3], [3, 1, 3]],
                             options)
            self.gate.kill_workers()
            self.redis.ask("FLUSHALL")
