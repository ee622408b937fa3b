"""Guard models judge the text that they have not judged before, and their verdicts act as the hits of rules do."""
import base64
import concurrent.futures
import json
import random
import subprocess
import threading
import time

from cluster import ClusterCase
from harness import BINARY, CHAT, Case, assert_sound, chat_body, completion, wait_for

PROSE = "The committee met on a grey morning, and talked for hours about the harbour. "
TOOL_STEP = [{"role": "user", "content": "old words"}, {"role": "assistant", "content": "I will look"}]


def turns(*texts):
    """Of the user and the assistant by turns."""
    return [{"role": ("user", "assistant")[n % 2], "content": text} for n, text in enumerate(texts)]


def judge(call):
    """A guard of each api, which flags the word "forbidden"."""
    harm = 0.9 if b"forbidden" in call.raw else 0.1
    call.reply({
        "/v1/moderations": {"results": [{"flagged": harm > 0.5}]},
        "/v1/chat/completions": {"choices": [{"message": {"content": "unsafe\nS1" if harm > 0.5 else "safe"}}]},
        "/v1/predict": [{"label": "BENIGN", "score": 1 - harm}, {"label": "MALICIOUS", "score": harm}],
        "/v1/classify": {"data": [{"label": "BAD" if harm > 0.5 else "SAFE", "probs": [1 - harm, harm]}]},
    }[call.path])


class GuardCase(Case):
    def prepare(self):
        self.guard = self.new_provider()
        self.guard.answer = judge
        self.gate.env["GUARD_KEY"] = "guard-secret"
        self.gate.rule("falcon", action="mask")
        self.gate.sql(f"INSERT INTO upstreams(name, base_url, key_env) VALUES ('g', '{self.guard.url}', 'GUARD_KEY');"
                      "INSERT INTO guards(name, upstream, model, api, action, timeout_ms)"
                      " VALUES ('watch', 'g', 'small', 'moderations', 'reject', 30000)")

    def set(self, assignments):
        self.gate.sql(f"UPDATE guards SET {assignments}")

    def asked(self):
        """The texts that the guard has been sent since this was last called."""
        texts = sorted(seen.json["input"] for seen in self.guard.seen)
        self.guard.seen.clear()
        return texts


class Guards(GuardCase):
    def test_each_api_is_asked_in_its_own_shape_with_masked_text(self):
        token, text = self.gate.user(), "a forbidden [FILTERED]"
        shapes = {"moderations": {"model": "small", "input": text}, "classify": {"model": "small", "input": text},
                  "Predict": {"inputs": text, "truncate": False},
                  "chat": {"model": "small", "messages": [{"role": "user", "content": text}], "temperature": 0}}
        for api, body in shapes.items():
            self.set(f"api = '{api}'")
            self.assertEqual(self.gate.chat(token, "plain").verdict, "ok")
            refused = self.gate.chat(token, "a forbidden falcon", {"anthropic-beta": "x"})
            self.assertEqual(refused.verdict, "400 content_rejected")
            seen = self.guard.seen[-1]
            self.assertEqual((seen.json, seen.headers["Authorization"], seen.headers["anthropic-beta"]),
                             (body, "Bearer guard-secret", None))
        self.assertEqual((len(self.provider.seen), len(self.gate.charges())), (4, 4))

    def test_a_verdict_warns_and_scores_as_a_rule_does(self):
        self.set("action = 'warn', score = 2")
        token = self.gate.user()
        result = {"role": "tool", "tool_call_id": "c", "content": "a forbidden page"}
        answers = [self.gate.chat(token, "forbidden"), self.gate.chat(token, "forbidden"),
                   self.gate.chat(token, messages=[*TOOL_STEP, result]), self.gate.chat(token, "plain")]
        self.assertEqual([(a.verdict, a.warnings) for a in answers], [("ok", "rule")] * 3 + [("ok", "")])
        self.assertEqual(self.gate.state("SELECT reason, points FROM strikes"), [{"reason": "watch", "points": 2}])
        self.assertIn(' rule="watch" user="alice"', self.gate.logged())
        self.set("action = 'reject'")
        self.asked()
        self.assertEqual([self.gate.chat(token, f"forbidden {n}").status for n in range(3)], [400, 403, 403])
        self.assertEqual(self.asked(), ["forbidden 0", "forbidden 1"], "not once the caller is banned")

    def test_json_text_is_judged_decoded(self):
        def step(result):
            message = {"role": "tool", "tool_call_id": "c", "content": result}
            return self.gate.chat(token, messages=[*TOOL_STEP, message])
        token, escaped = self.gate.user(), '{"page": "a \\u0066orbidden\\nfalcon"}'
        self.assertEqual(step(escaped).verdict, "400 content_rejected")
        self.assertIn('{"page": "a forbidden\n[FILTERED]"}', self.asked())
        self.assertEqual(step(json.dumps({"text": escaped})).verdict, "400 content_rejected")
        self.assertEqual(step(json.dumps({"page": "港口" * 3000})).verdict, "ok")
        self.assertIn("港口港口", self.asked()[-1])

    def test_embeddings_are_not_judged_and_the_route_for_screening_is(self):
        token = self.gate.user()
        self.gate.send(token, "/v1/embeddings", {"model": "m", "input": "forbidden"})
        self.assertEqual(self.asked(), [])
        self.assertEqual(self.gate.send(token, "/v1/screen", {"text": "forbidden"}).json,
                         {"is_safe": False, "sanitized": "forbidden", "warnings": ["rule"]})

    def test_long_text_goes_in_pieces_at_once_and_padding_hides_nothing(self):
        token, together = self.gate.user(), threading.Barrier(8)
        self.guard.answer = lambda call: (together.wait(20), judge(call))
        self.assertEqual((self.gate.chat(token, PROSE * 85).verdict, len(self.guard.seen)), ("ok", 8))
        self.guard.answer = judge
        self.set("on_failure = 'pass'")
        self.assertEqual(self.gate.chat(token, PROSE * 1500).verdict, "ok")
        self.assertEqual(self.gate.chat(token, PROSE * 1500 + "forbidden").verdict, "400 content_rejected")
        self.guard.seen.clear()
        self.assertEqual((self.gate.chat(token, "7" * 1500000).verdict, self.guard.seen), ("400 message_too_long", []))

    def test_a_piece_of_base64_is_shorter(self):
        self.gate.chat(self.gate.user(), base64.b64encode(random.Random(1).randbytes(3000)).decode())
        self.assertIn(max(len(seen.json["input"]) for seen in self.guard.seen), range(450, 580))

    def test_each_piece_has_its_own_timeout(self):
        self.set("timeout_ms = 1500")
        self.guard.answer = lambda call: (time.sleep(0.2), judge(call))
        self.assertEqual(self.gate.chat(self.gate.user(), PROSE * 750).verdict, "ok")
        self.assertGreater(len(self.guard.seen) / 8 * 0.2, 1.5)

    def test_one_that_only_warns_refuses_nothing(self):
        token, ended = self.gate.user(), threading.Event()
        self.addCleanup(ended.set)
        self.set("action = 'warn'")
        for text in PROSE * 1500 + "forbidden", "forbidden " + "7" * 1500000:
            answer = self.gate.chat(token, text)
            self.assertEqual((answer.verdict, answer.warnings), ("ok", "rule"))
        self.set("timeout_ms = 100")
        for self.guard.answer in (lambda call: call.reply({}, 500)), (lambda call: ended.wait(60)):
            self.guard.seen.clear()
            self.assertEqual(self.gate.chat(token, PROSE.upper() * 1000).verdict, "ok")
        self.assertIn(len(self.guard.seen), range(1, 17), "one that hangs is asked no more")
        self.assertIn('guard="watch" fault=', self.gate.logged())

    def test_a_failure_refuses_or_passes_and_is_logged(self):
        token, ended = self.gate.user(), threading.Event()
        self.addCleanup(ended.set)
        faults = {"status 500": lambda call: call.reply({"results": [{"flagged": False}]}, 500),
                  "shape of its api": lambda call: call.reply({}),
                  "timeout_ms": lambda call: ended.wait(60)}
        for words, self.guard.answer in faults.items():
            for on_failure, verdict in [("refuse", "503 unavailable"), ("pass", "ok")]:
                self.set(f"on_failure = '{on_failure}', timeout_ms = {100 if words == 'timeout_ms' else 30000}")
                self.assertEqual(self.gate.chat(token).verdict, verdict)
            self.assertRegex(self.gate.logged(), f'guard="watch" fault="[^"]*{words}')
        self.assertEqual(len(self.provider.seen), 3)

    def test_a_piece_that_fails_hides_no_other(self):
        self.set("on_failure = 'pass'")
        self.guard.answer = lambda call: judge(call) if b"forbidden" in call.raw else call.reply({}, 400)
        self.assertEqual(self.gate.chat(self.gate.user(), PROSE * 300 + "forbidden").verdict, "400 content_rejected")

    def test_a_piece_that_is_too_long_for_the_guard_is_halved(self):
        def read_at_most(size, status, error):
            self.guard.answer = lambda call: (judge(call) if len(call.json["input"]) <= size
                                              else call.reply(error, status))
        token = self.gate.user()
        read_at_most(300, 422, {"error": "`inputs` must have less than 512 tokens"})
        self.assertEqual((self.gate.chat(token, PROSE * 10).verdict, len(self.asked())), ("ok", 7))
        self.assertEqual(self.gate.chat(token, PROSE * 10 + "forbidden").verdict, "400 content_rejected")
        read_at_most(10, 413, {})
        self.asked()
        self.assertEqual((self.gate.chat(token, PROSE * 9).verdict, len(self.asked())), ("503 unavailable", 4))

    def test_a_caller_without_budget_costs_no_guard_call(self):
        for name, limits in [("tokens", {"daily_tokens": 400}), ("dollars", {"daily_usd": 0}),
                             ("crumbs", {"daily_usd": 0.005})]:
            token = self.gate.user(name, **limits)
            self.assertEqual(self.gate.chat(token).verdict, "402 budget_exhausted")
            self.assertEqual(self.gate.send(token, "/v1/screen", {"text": "hi"}).verdict, "402 budget_exhausted")
        self.assertEqual((self.guard.seen, self.gate.charges()), ([], []))

    def test_nor_does_one_whose_budget_is_held(self):
        token, release = self.gate.user(max_requests=3, daily_tokens=1500), threading.Event()
        self.addCleanup(release.set)
        self.provider.answer = lambda call: (release.wait(60), call.reply(completion()))
        with concurrent.futures.ThreadPoolExecutor() as pool:
            running = pool.submit(self.gate.chat, token, max_tokens=900)
            wait_for(lambda: self.provider.seen)
            verdicts = [self.gate.chat(token, text, max_tokens=900).verdict for text in "abcde"]
            self.assertEqual((verdicts, len(self.guard.seen)), (["429 budget_held"] * 5, 1))
            self.assertEqual(self.gate.send(token, "/v1/screen", {"text": "hi"}).verdict, "ok")
            release.set()
        self.assertEqual(running.result().verdict, "ok")

    def test_a_request_that_asked_keeps_its_slot_when_the_budget_is_held(self):
        token, judged, release = self.gate.user(max_requests=2, daily_tokens=1500), threading.Event(), threading.Event()
        self.addCleanup(judged.set)
        self.addCleanup(release.set)
        self.guard.answer = lambda call: (b"slow" in call.raw and judged.wait(60), judge(call))
        self.provider.answer = lambda call: (release.wait(60), call.reply(completion()))
        with concurrent.futures.ThreadPoolExecutor() as pool:
            overtaken = pool.submit(self.gate.chat, token, "slow", max_tokens=900)
            wait_for(lambda: self.guard.seen)
            pool.submit(self.gate.chat, token, max_tokens=900)
            wait_for(lambda: self.provider.seen)
            judged.set()
            verdicts = [overtaken.result().verdict, self.gate.chat(token).verdict]
            release.set()
        self.assertEqual(verdicts, ["429 budget_held", "429 rate_limited"])

    def test_check_finds_mistakes(self):
        self.gate.sql("UPDATE upstreams SET base_url = replace(base_url, '/v1', '') WHERE name = 'g'")
        self.assertIn("'g' has no path", self.gate.run("check").stdout)
        self.set("api = 'predict'")
        self.assertNotIn("'g'", self.gate.run("check").stdout)
        self.set("api = 'chat', model = NULL, timeout_ms = 2")
        self.gate.sql("UPDATE upstreams SET base_url = 'echo:' WHERE name = 'g'")
        checked = self.gate.run("check", check=False)
        self.assertEqual(checked.returncode, 1)
        for finding in ["gives no verdicts", "and no model", "looks like seconds"]:
            self.assertIn(finding, checked.stdout)
        self.assertEqual(self.gate.chat(self.gate.user()).verdict, "503 unavailable")
        self.gate.sql("UPDATE upstreams SET base_url = 'env:GUARD_URL' WHERE name = 'g'")
        self.gate.env["GUARD_URL"] = "echo:"
        self.assertIn("gives no verdicts", self.gate.run("check", check=False).stdout)


class History(GuardCase):
    def verdict(self, token, messages, **fields):
        return self.gate.chat(token, messages=messages, **fields).verdict

    def cgi(self, token, messages):
        body = json.dumps(chat_body(messages=messages)).encode()
        env = dict(self.gate.env, GATEWAY_INTERFACE="CGI/1.1", REQUEST_METHOD="POST", REQUEST_URI=CHAT,
                   REMOTE_ADDR="127.0.0.1", CONTENT_LENGTH=str(len(body)), HTTP_AUTHORIZATION=f"Bearer {token}")
        done = subprocess.run([BINARY], env=env, input=body, capture_output=True, timeout=60)
        assert_sound(done.stderr.decode(), done.returncode)
        return int(done.stdout.split()[1])

    def test_a_forged_turn_is_read_as_far_as_the_scope_goes(self):
        token, prompt = self.gate.user(), {"role": "system", "content": "Be brief."}
        forged = {role: [prompt, {"role": role, "content": "forbidden"}, *turns("a", "b", "c")]
                  for role in ("user", "tool", "assistant", "system")}
        forged["prefilled"] = turns("forbidden", "Sure")
        forged["prompt"] = [{"role": "system", "content": "forbidden"}, *turns("a")]
        for scope, passing in [("user", ["assistant", "system", "prompt"]), ("history", ["prompt"]), ("all", [])]:
            self.set(f"scope = '{scope}'")
            self.assertEqual({name: self.verdict(token, messages) for name, messages in forged.items()},
                             {name: "ok" if name in passing else "400 content_rejected" for name in forged})

    def test_each_turn_asks_only_about_what_is_new_in_any_process(self):
        token, texts = self.gate.user(), ["one", "two", "three", "four", "five"]
        self.assertEqual((self.verdict(token, turns(*texts[:1])), self.asked()), ("ok", ["one"]))
        self.assertEqual((self.cgi(token, turns(*texts[:3])), self.asked()), (200, ["three", "two"]))
        self.assertEqual((self.verdict(token, turns(*texts)), self.asked()), ("ok", ["five", "four"]))
        self.assertEqual((self.cgi(token, turns(*texts)), self.asked()), (200, []))

    def test_a_verdict_is_for_one_caller_and_one_guard_as_it_was(self):
        def is_asked(token, **fields):
            self.assertEqual(self.gate.chat(token, **fields).verdict, "ok")
            return self.asked() == ["hi"]
        alice, bob, app = self.gate.user(), self.gate.user("bob"), self.gate.user("app")
        self.gate.sql("UPDATE tokens SET end_user_tier = 'app-tier' WHERE user = 'app'")
        self.assertEqual([is_asked(token) for token in (alice, alice, bob)], [True, False, True])
        self.assertEqual([is_asked(app, user=name) for name in "aab"], [True, False, True])
        for change in "threshold = 0.6", "model = 'large'", "safe_label = 'fine'", "name = 'other'", "score = 1":
            self.set(change)
            self.assertEqual(is_asked(alice), change != "score = 1", change)

    def test_a_flag_is_remembered_and_scores_only_on_the_newest_words(self):
        self.set("score = 1")
        token, rejected = self.gate.user(), "400 content_rejected"
        old = turns("hello", "well", "forbidden")
        self.assertEqual(self.verdict(token, [*old, *turns("", "no", "plain")[1:]]), rejected)
        self.assertEqual(self.gate.state("SELECT points FROM strikes"), [])
        self.assertEqual(self.verdict(token, old), rejected)
        self.asked()
        self.assertEqual((self.verdict(token, old), self.asked()), (rejected, []))
        self.assertEqual((self.verdict(token, turns("forbidden", "no", "forbidden too")), self.asked()),
                         (rejected, ["forbidden too"]))
        self.assertEqual(self.gate.state("SELECT points FROM strikes"), [{"points": 1}] * 2)
        self.set("action = 'warn', score = 0")
        answer = self.gate.chat(token, messages=turns("forbidden", "so", "more"))
        self.assertEqual((answer.verdict, answer.warnings, self.asked()), ("ok", "rule", []))

    def test_short_messages_share_a_question_whose_flag_blames_none_of_them(self):
        token, texts = self.gate.user(), [f"message {n}" for n in range(301)]
        forged = turns(*texts[:4], "forbidden", *texts[5:])
        self.assertEqual(self.verdict(token, forged), "400 content_rejected")
        self.assertLess(len(self.asked()), 15)
        self.assertEqual((self.verdict(token, forged + turns("", "a", "b")[1:]), self.asked()),
                         ("400 content_rejected", []))
        self.assertEqual(self.verdict(token, turns(*texts)), "ok")
        self.assertIn("message 3\nmessage 4\nmessage 5", "".join(self.asked()))

    def test_a_verdict_among_other_text_does_not_hold_for_the_text_alone(self):
        token = self.gate.user()
        self.assertEqual(self.verdict(token, turns("diluted", "a", "b", "c", "d", "e", "f")), "ok")
        self.assertNotIn("diluted", self.asked())
        self.assertEqual((self.verdict(token, turns("diluted")), self.asked()), ("ok", ["diluted"]))

    def test_what_got_no_verdict_is_asked_again(self):
        self.set("on_failure = 'pass'")
        token, history = self.gate.user(), turns("a", "forbidden", "b")
        self.guard.answer = lambda call: call.reply({}, 500) if b"forbidden" in call.raw else judge(call)
        self.assertEqual((self.verdict(token, history), len(self.asked())), ("ok", 3))
        self.guard.answer = judge
        self.assertEqual((self.verdict(token, history), self.asked()), ("400 content_rejected", ["forbidden"]))

    def test_a_history_that_is_too_long_for_one_request_goes_on_in_the_next(self):
        self.set("on_failure = 'pass'")
        token, texts = self.gate.user(), [f"{n:0300}" for n in range(4101)]
        self.assertEqual((self.cgi(token, turns(*texts)), self.asked()), (503, texts[5:]))
        self.assertEqual((self.cgi(token, turns(*texts)), self.asked()), (200, texts[:5]))

    def test_verdicts_are_bounded_in_number_and_age(self):
        token = self.gate.user()
        self.gate.chat(token, "first")
        self.write_state("INSERT INTO verdicts VALUES (1000000, x'00', 0, unixepoch() * 1000000)")
        self.assertEqual([self.gate.chat(token, text).verdict for text in ("first", "second", "first")], ["ok"] * 3)
        self.assertEqual([seen.json["input"] for seen in self.guard.seen], ["first", "second", "first"])
        self.write_state("UPDATE verdicts SET at = at - iif(id = 1000000, 8, 6) * 86400000000")
        wait_for(lambda: self.gate.state("SELECT id FROM verdicts ORDER BY id") == [{"id": 1000001}, {"id": 1000002}])

    def write_state(self, sql):
        subprocess.run(["sqlite3", "-cmd", ".timeout 10000", f"{self.gate.data}/state.db", sql], check=True)


class SeveralMachines(ClusterCase):
    def test_each_keeps_its_own_verdicts(self):
        guard, token = self.new_provider(), self.gate.user()
        guard.answer = judge
        self.gate.sql(f"INSERT INTO upstreams(name, base_url) VALUES ('g', '{guard.url}');"
                      "INSERT INTO guards(name, upstream, api, timeout_ms) VALUES ('g', 'g', 'moderations', 30000)")
        self.assertEqual([(gate.chat(token, "forbidden").warnings, len(guard.seen)) for gate in self.machines(2) * 2],
                         [("rule", 1), ("rule", 2), ("rule", 2), ("rule", 2)])
