"""What a caller gets near the end of a budget and past it: warnings, top-ups, a cheaper model, and where to ask."""
import json

import media
from cluster import P1, RESPONSE
from dollars import FULL, Dollars
from harness import Case, at_once, completion, ordinary_answer
from mischief import app_token
from strict import StrictMessages, StrictResponses

MESSAGES = {"model": "m", "max_tokens": 600, "messages": [{"role": "user", "content": "the password is hunter2"}]}


class TopUps(Dollars, Case):
    def credit(self, usd, user="alice", end_user="NULL"):
        self.gate.sql(f"INSERT INTO credits(user, end_user, usd) VALUES ('{user}', {end_user}, {usd})")

    def test_credit_pays_only_once_the_own_budgets_are_spent_and_then_wholly(self):
        token = self.gate.user(daily_tokens=200000, monthly_usd=50)
        self.credit(2)
        self.assertEqual(self.verdicts(token, 3), ["ok"] * 3)
        self.assertIn("daily token budget", self.refusal(token))
        self.assertEqual(self.used(token), [200000, 1, 2])
        self.assertEqual([row["topped_up"] for row in self.gate.state("SELECT topped_up FROM ledger")], [0, 1, 1])
        self.gate.kill_workers()
        self.gate.state("DELETE FROM records")
        self.gate.run("carry", "--rebuild")
        self.gate.start_workers()
        self.assertEqual(self.used(token), [200000, 1, 2])

    def test_other_holders_budgets_and_a_sessions_still_bind(self):
        self.gate.sql("INSERT INTO teams(name, daily_usd) VALUES ('red', 1)")
        for name, limit in [("a", "UPDATE users SET team = 'red' WHERE name = 'a'"),
                            ("b", "UPDATE tokens SET max_daily_usd = 1 WHERE user = 'b'"),
                            ("c", "INSERT INTO budgets(user, period, usd) VALUES ('c', 'session', 1)"),
                            ("d", "UPDATE settings SET daily_usd = 4")]:
            token = self.gate.user(name, daily_usd=0)
            self.credit(9, name)
            self.gate.sql(limit)
            self.assertEqual(self.verdicts(token, 2), ["ok", FULL], limit)

    def test_an_end_users_credit_does_not_lift_its_apps_budget(self):
        self.gate.sql("INSERT INTO tiers(name, daily_usd) VALUES ('person', 1)")
        token = app_token(self.gate, person_tier="person", daily_usd=3)
        self.credit(9, "app", "'p1'")
        self.assertEqual(self.verdicts(token, 3, headers=P1), ["ok"] * 3)
        self.assertIn("of your account", self.refusal(token, headers=P1))

    def test_it_does_not_pay_for_a_model_without_a_price(self):
        self.gate.sql("INSERT INTO models(name, upstream) VALUES ('unpriced', 'main')")
        token = self.gate.user(daily_tokens=1000)
        self.credit(1)
        self.assertEqual(self.verdicts(token, 2, model="unpriced"), ["ok", FULL])

    def test_a_burst_passes_neither_the_budget_nor_the_credit(self):
        self.provider.answer = lambda call: call.reply(completion(1, call.json["max_tokens"]))
        token = self.gate.user(daily_usd=0.04, strict_budget=1)
        self.credit(0.04)
        at_once(30, lambda _: self.gate.chat(token, max_tokens=500))
        self.verdicts(token, 12, max_tokens=500)
        self.assertEqual([0.025 < used <= 0.04 for used in self.used(token)], [True, True])


class Fallback(Dollars, Case):
    def prepare(self):
        super().prepare()
        self.gate.sql("UPDATE models SET budget_fallback = 'local' WHERE name = 'm'")
        self.gate.rule("hunter2", action="mask")

    def sent(self):
        return [seen.json["model"] for seen in self.provider.seen]

    def test_it_follows_the_top_up_and_takes_one_slot(self):
        token = self.gate.user(daily_usd=1, max_requests=4)
        self.gate.sql("INSERT INTO credits(user, usd) VALUES ('alice', 1)")
        answers = [self.gate.chat(token) for _ in range(3)]
        self.assertEqual(["fallback" in answer.warnings for answer in answers], [False, False, True])
        self.assertEqual(self.gate.state("SELECT model, asked_model FROM ledger")[1:],
                         [{"model": "m", "asked_model": None}, {"model": "local", "asked_model": "m"}])
        usage = self.gate.send(token, "/v1/usage").json
        self.assertEqual((usage["requests_remaining"], usage["blocked"]), (1, None))

    def test_the_first_refusal_stands_if_the_fallback_cannot_serve(self):
        for name, limits, sql in [("a", {"models": "m"}, ""),
                                  ("b", {}, "UPDATE models SET budget_fallback = 'gone' WHERE name = 'm'"),
                                  ("c", {}, "UPDATE models SET budget_fallback = iif(name = 'm', 'big', 'local')")]:
            token = self.gate.user(name, **limits)
            self.budget(user=name, models="m", period="week", usd=0)
            self.budget(user=name, models="big", period="day", usd=0)
            self.gate.sql(sql or "SELECT 1")
            self.assertIn("weekly dollar budget for m", self.refusal(token))
            self.assertEqual(self.gate.send(token, "/v1/usage").json["requests_remaining"], None)
        self.assertEqual((self.sent(), self.gate.state("SELECT * FROM ledger")), ([], []))

    def test_its_answer_names_the_budget_that_the_dear_model_has_spent(self):
        token = self.gate.user()
        self.budget(user="alice", models="m", period="week", usd=1)
        answer = [self.gate.chat(token) for _ in range(2)][-1]
        self.assertEqual(answer.warnings, "budget, fallback")
        self.assertRegex(answer.headers["X-Tollgate-Budget"], r"^weekly_usd; .*; left=0.00; resets=")
        self.assertEqual(self.gate.chat(token, model="local").warnings, "")

    def test_it_never_follows_a_sessions_cap(self):
        token = self.gate.user(daily_usd=1)
        self.budget(user="alice", period="session", usd=1)
        self.assertEqual(self.verdicts(token, 2, headers={"X-Tollgate-Session": "a"}), ["ok", FULL])
        self.assertEqual(self.verdicts(token, 1, headers={"X-Tollgate-Session": "b"}), ["ok"])
        self.assertEqual(self.sent(), ["m", "local"])

    def test_on_another_provider_it_is_translated_masked_and_logged_once(self):
        other, token = self.new_provider(), self.gate.user(daily_usd=0)
        other.answer = ordinary_answer
        self.gate.sql(f"INSERT INTO upstreams(name, base_url, apis) VALUES ('other', '{other.url}', 'chat');"
                      "UPDATE models SET upstream = 'other' WHERE name = 'local'")
        answer = self.gate.send(token, "/v1/messages", MESSAGES)
        self.assertEqual((answer.json["type"], answer.warnings), ("message", "masked, fallback"))
        self.assertEqual((other.seen[0].json["model"], other.seen[0].json["messages"][0]["content"]),
                         ("local", "the password is [FILTERED]"))
        self.assertEqual(self.gate.logged().count(" rule="), 1)

    def test_every_route_but_embeddings_has_it_and_the_answer_names_it(self):
        token = self.gate.user()
        self.gate.sql(media.ROWS +
                      "INSERT INTO models(name, upstream, image_usd, usd_per_mchar, usd_per_minute, call_usd)"
                      " VALUES ('free', 'main', 0, 0, 0, 0); UPDATE upstreams SET apis = 'chat';"
                      "UPDATE models SET budget_fallback = 'free' WHERE input_usd_per_mtok IS NULL")
        self.budget(user="alice", period="day", usd=0)
        self.provider.answer = media.answer
        for arguments, _ in media.requests():
            answer = self.gate.send(token, *arguments)
            seen = self.provider.seen[-1]
            self.assertEqual((answer.warnings, (seen.json or dict(media.parts_of(seen)))["model"]),
                             ("fallback", "free"),
                             (arguments[0], answer.body[:300]))
        self.provider.answer = ordinary_answer
        del self.provider.seen[:]
        for path, body in [("/v1/messages", MESSAGES), ("/v1/messages", {**MESSAGES, "stream": True}),
                           ("/v1/responses", {"model": "m", "input": "hi"}),
                           ("/v1beta/models/m:generateContent", {"contents": [{"parts": [{"text": "hi"}]}]})]:
            self.assertIn(b'"local"', self.gate.send(token, path, body).body, path)
        for path in "/v1/generate", "/v1/completions":
            body = {"prompt": "hi", **({"model": "m"} if "completions" in path else {})}
            self.assertEqual((self.gate.send(token, path, body).warnings, self.sent()[-1]), ("fallback", "local"))
        self.assertEqual(self.gate.send(token, "/v1/embeddings", {"model": "m", "input": "hi"}).verdict, FULL)

    def test_a_tool_loop_goes_on_at_a_provider_that_cannot_read_its_reasoning(self):
        def refuse_secrets(call):
            if b"c2VjcmV0" not in call.raw:
                model = (StrictResponses if call.path == "/v1/responses" else StrictMessages)()
                return call.reply(model.answer(call.json, "Done.")[0])
            call.reply({"error": {"code": "invalid_encrypted_content"} if call.path == "/v1/responses" else {
                "message": "messages.1.content.0: Invalid `signature` in `thinking` block"}}, 400)
        other, token = self.new_provider(), self.gate.user(daily_usd=0)
        other.answer = refuse_secrets
        self.gate.sql(f"INSERT INTO upstreams(name, base_url, apis) VALUES ('other', '{other.url}', 'responses');"
                      "UPDATE models SET upstream = 'other' WHERE name = 'local'")
        ask, use = {"role": "user", "content": "hi"}, {"type": "tool_use", "id": "c", "name": "ls", "input": {}}
        result = {"role": "user", "content": [{"type": "tool_result", "tool_use_id": "c", "content": "a.txt"}]}

        def messages(signature):
            thought = {"type": "thinking", "thinking": "Look first.", "signature": signature}
            return {**MESSAGES, "messages": [ask, {"role": "assistant", "content": [thought, use]}, result]}

        def responses(kind):
            return {"model": "m", "input": [ask, {"type": kind, "summary": [], "encrypted_content": "c2VjcmV0"},
                                            {"type": "function_call", "call_id": "c", "name": "ls", "arguments": "{}"},
                                            {"type": "function_call_output", "call_id": "c", "output": "a.txt"}]}
        for apis, path, body, status in [
                ("responses", "/v1/responses", responses("reasoning"), 200),
                ("responses", "/v1/responses", responses("compaction"), 400),
                ("responses", "/v1/messages", messages("tollgate|encrypted_content|rs_1||c2VjcmV0"), 200),
                ("messages", "/v1/messages", messages("c2VjcmV0"), 200)]:
            self.gate.sql(f"UPDATE upstreams SET apis = '{apis}' WHERE name = 'other'")
            # A fallback is known to be another provider. A client that changes its model learns so from the error.
            for model, attempts in ("m", 1), ("local", 2):
                del other.seen[:]
                self.assertEqual((self.gate.send(token, path, {**body, "model": model}).status, len(other.seen)),
                                 (status, attempts), body)
                self.assertIn(b"a.txt", other.seen[-1].raw)

    def test_a_response_that_it_made_at_another_provider_can_be_continued(self):
        other, token = self.new_provider(), self.gate.user(daily_usd=0)
        other.answer = lambda call: call.reply(RESPONSE)
        self.gate.sql(f"INSERT INTO upstreams(name, base_url) VALUES ('other', '{other.url}');"
                      "UPDATE models SET upstream = 'other' WHERE name = 'local'")

        def turn(**fields):
            return self.gate.send(token, "/v1/responses", {"model": "m", "input": "hi", **fields}).verdict
        self.assertEqual([turn(), turn(previous_response_id="resp_1")], ["ok", "ok"])
        self.gate.sql("UPDATE tiers SET daily_usd = 100")
        self.assertEqual(turn(previous_response_id="resp_1"), "404 not_found")
        self.assertEqual((len(other.seen), self.sent()), (2, []))

    def test_a_guard_is_asked_once_and_not_for_a_call_that_no_model_can_serve(self):
        guard = self.new_provider()
        guard.answer = lambda call: call.reply({"results": [{"flagged": False}]})
        self.gate.sql(f"INSERT INTO upstreams(name, base_url) VALUES ('guard', '{guard.url}');"
                      "INSERT INTO guards(name, upstream, api) VALUES ('g', 'guard', 'moderations')")
        self.assertEqual(self.verdicts(self.gate.user(daily_usd=0), 1), ["ok"])
        self.assertEqual(self.verdicts(self.gate.user("bob", daily_tokens=1), 1), [FULL])
        self.assertEqual((self.sent(), len(guard.seen)), (["local"], 1))


class Words(Dollars, Case):
    def test_from_four_fifths_on_the_fullest_budget_is_named(self):
        token = self.gate.user(daily_usd=6)
        self.budget(user="alice", period="week", usd=5)
        self.budget(user="alice", models="big", period="day", usd=0)
        answers = [self.gate.chat(token, max_tokens=600) for _ in range(4)]
        self.assertEqual([answer.warnings for answer in answers], ["", "", "", "budget"])
        headers = answers[-1].headers
        self.assertRegex(headers["X-Tollgate-Budget"],
                         r"^weekly_usd; holder=user; id=1; limit=5.00; left=1.00; resets=\S+T00:00:00Z$")
        self.assertEqual([headers[f"anthropic-ratelimit-unified-{name}"] for name in (
            "status", "overage-utilization", "overage-surpassed-threshold")], ["allowed_warning", "0.80", "0.75"])
        self.assertEqual(headers["X-Tollgate-Cost-Usd"], "1.00")
        self.provider.answer = ordinary_answer
        streamed = self.gate.chat(token, stream=True, max_tokens=600)
        self.assertEqual((streamed.warnings, streamed.headers["X-Tollgate-Cost-Usd"]), ("budget", None))

    def test_a_budget_that_is_too_small_for_the_call_promises_no_way_on(self):
        token = self.gate.user()
        self.budget(user="alice", period="session", usd=0.001)
        self.assertIn("too small for this call", self.refusal(token))
        self.assertRegex(self.refusal(token, headers={"X-Tollgate-Session": "a"}), r"too small for this call\.$")

    def test_help_is_added_where_a_person_can_act(self):
        help_text = "Ask in #ai-help. " + "é" * 241
        self.gate.sql(f"UPDATE settings SET help_text = '{help_text}'")
        token = self.gate.user(daily_usd=0)
        answers = [self.gate.chat(token), self.gate.chat(token, model="gone"), self.gate.chat("wrong"),
                   self.gate.send(token, "/v1/chat/completions", b"{")]
        self.assertEqual([json.loads(answer.body)["error"]["message"].endswith(f" {help_text}") for answer in answers],
                         [True, True, True, False])
