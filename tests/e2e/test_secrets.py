"""Hidden values and rules on answers, in every API. The unit tests cut passages at every byte, and list the secrets."""
import itertools
import json
import pathlib
import re

from harness import CHAT, Case, Gate, delta, event, wait_for
from strict import THOUGHT, StrictChat, StrictMessages, StrictResponses, ToolCall
from test_translation import MESSAGES, RESPONSES

KEY = "sk-proj-" + "madeUp42" * 5
LINES = ["madeUp42" * 7 + f"line{n:04}" for n in range(3)]
PEM = "\n".join(["-----BEGIN PRIVATE KEY-----", *LINES, "-----END PRIVATE KEY-----"])
PLACEHOLDER = r"HIDDEN-[a-z-]+-[0-9a-f]{12}"
GEMINI = "/v1beta/models/m:generateContent"
SCHEMA = {"type": "object", "properties": {"text": {"type": "string"}}}
UPSTREAMS = {"chat": StrictChat, "messages": StrictMessages, "responses": StrictResponses}


def request_of(route, text, stream):
    """The path and the body."""
    if route == GEMINI:
        return (route.replace(":g", ":streamG") + "?alt=sse" if stream else route,
                {"contents": [{"parts": [{"text": text}]}],
                 "tools": [{"functionDeclarations": [{"name": "write", "parameters": SCHEMA}]}]})
    turns = [{"role": "user", "content": text}]
    return route, {"model": "m", "stream": stream, **{
        CHAT: {"messages": turns, "tools": [{"type": "function", "function": {"name": "write", "parameters": SCHEMA}}]},
        MESSAGES: {"messages": turns, "max_tokens": 99, "tools": [{"name": "write", "input_schema": SCHEMA}]},
        RESPONSES: {"input": [{"type": "message", **turns[0]}], "store": False,
                    "tools": [{"type": "function", "name": "write", "parameters": SCHEMA}]}}[route]}


def strings_in(value, names):
    if isinstance(value, dict):
        for name, inner in value.items():
            is_written = name in names and isinstance(inner, str)
            yield from [inner] if is_written else strings_in(inner, names)
    elif isinstance(value, list):
        for inner in value:
            yield from strings_in(inner, names)


def written(route, answer, stream):
    """The answer's text, or that in its call's arguments."""
    objects = [json.loads(line[5:]) for line in answer.body.splitlines() if line.startswith(b"data: {")]
    names = {"delta"} if stream and route == RESPONSES else {"content", "text", "arguments", "partial_json"}
    text = "".join(strings_in(objects if stream else answer.json, names)).replace(THOUGHT, "")
    return json.loads(text)["text"] if text.startswith('{"text"') else text


class EveryWay(Case):
    def prepare(self):
        self.token = self.gate.user()
        self.gate.rule("moon berry", action="mask", scope="answer")
        self.gate.rule("forbidden", action="reject", scope="answer", score=9)

    def ways(self):
        for api, model in UPSTREAMS.items():
            self.gate.sql(f"UPDATE upstreams SET apis = '{api}'")
            yield from itertools.product([CHAT, MESSAGES, RESPONSES, GEMINI], [False, True], [model])

    def ask(self, route, stream, model, text, write):
        """`write` makes the model's answer of the text that it has been sent."""
        def answer(call):
            heard = next(text for text in strings_in(call.json, {"content", "text", "input"}))
            model(write(heard), translated=False)(call)
        self.provider.answer = answer
        return self.gate.send(self.token, *request_of(route, text, stream), {"anthropic-version": "2023-06-01"})

    def test_secrets_come_back_and_hits_are_masked(self):
        text = f'KEY="{KEY}"\n{PEM}\nMoon\nberry.'
        for route, stream, model in self.ways():
            for write in str, lambda heard: [ToolCall("write", {"text": heard})]:
                answer = self.ask(route, stream, model, text, write)
                self.assertEqual(written(route, answer, stream), text.replace("Moon\nberry", "[FILTERED]"),
                                 (route, stream, model))
                self.assertNotRegex(answer.body.decode(), "HIDDEN|berry")
        self.assertNotIn(b"madeUp", b"".join(seen.raw for seen in self.provider.seen))
        self.assertEqual(len({frozenset(re.findall(PLACEHOLDER, seen.raw.decode())) for seen in self.provider.seen}), 1)

    def test_a_stopped_answer_ends_in_the_apis_own_error_and_is_charged(self):
        stray = [ToolCall("write", {"text": "HIDDEN-api-key-0123456789ab"})]
        for route, stream, model in self.ways():
            for said, code in ("It is Forbidden.", "content_rejected"), (stray, "unknown_placeholder"):
                answer = self.ask(route, stream, model, KEY, lambda _, said=said: said)
                self.assertIn(code, answer.body.decode())
                self.assertNotRegex(answer.body.decode(),
                                    r"Forb|rbidden|HIDDEN|\[DONE]|message_stop|response.completed")
                self.assertTrue(stream or answer.status == 400)
        self.assertEqual([charge[1:] for charge in self.gate.charges()], [(40, "reported")] * 48)
        ids = {row["request_id"] for row in self.gate.state("SELECT request_id FROM ledger")}
        strikes = self.gate.state("SELECT request_id, points FROM strikes WHERE reason <> 'api-key'")
        self.assertEqual([(row["request_id"] in ids, row["points"]) for row in strikes], [(True, 0)] * 24)


class Hiding(Case):
    def prepare(self):
        self.gate.sql("UPDATE upstreams SET apis = 'chat,messages,responses'")
        self.token = self.gate.user(allow_unbounded="hosted_tools")
        self.gate.sql("INSERT INTO rules(name, kind, pattern, action, scope, tiers)"
                      " VALUES ('m', 'word', 'moonberry', 'mask', 'answer', 'agent')")

    def sent(self, token, text, gate=None, **fields):
        (gate or self.gate).chat(token, text, **fields)
        return self.provider.seen[-1].json["messages"][-1]["content"]

    def test_a_placeholder_is_one_callers_on_every_machine(self):
        app = self.gate.user("app")
        self.gate.sql("UPDATE tokens SET end_user_tier = 'api' WHERE user = 'app'")
        other = Gate(self.provider)
        self.addCleanup(other.stop)
        self.gate.sql(f".backup {other.data}/policy.db")
        other.start()
        own = self.sent(self.token, KEY)
        self.assertRegex(own, "^HIDDEN-api-key-[0-9a-f]{12}$")
        self.assertEqual(self.sent(self.token, KEY, other), own)
        others = {self.sent(app, KEY, user="a"), self.sent(app, KEY, user="b"), self.sent(self.token, KEY + "x")}
        self.assertEqual(len(others - {own}), 3)
        self.assertNotIn(b"madeUp", b"".join(path.read_bytes() for path in pathlib.Path(self.gate.data).glob("*.db*")))

    def test_a_restored_value_stays_hidden_where_no_rule_would_hit_it(self):
        command = json.dumps({"command": f"mysql -ps3cr3t!x; echo {LINES[1]}"})
        call = {"id": "c", "type": "function", "function": {"name": "run", "arguments": command}}
        self.gate.chat(self.token, messages=[
            {"role": "user", "content": f"mysql://app:s3cr3t!x@db/shop\n{PEM}"},
            {"role": "assistant", "tool_calls": [call]}, {"role": "tool", "tool_call_id": "c", "content": "s3cr3t!x"}])
        self.assertNotRegex(self.provider.seen[0].raw.decode(), "s3cr3t|madeUp")
        self.assertEqual(len(set(re.findall(PLACEHOLDER, self.provider.seen[0].raw.decode()))), 4)

    def test_truncating_a_message_sends_no_part_of_a_secret(self):
        text = "see mysql://app:s3cr3t!x@db/shop now"
        for length in 20, 24, 25, 34:
            self.gate.sql(f"UPDATE tiers SET max_message_chars = {length}, on_long_message = 'truncate'")
            self.gate.chat(self.token, text)
        sent = [re.sub(PLACEHOLDER, "*", seen.json["messages"][0]["content"]) for seen in self.provider.seen]
        self.assertEqual(sent[:2] + sent[3:], ["see mysql://app:"] * 2 + ["see mysql://app:*@db/shop n"])
        self.assertNotIn("s3", sent[2])

    def test_an_argument_that_is_called_name_or_id_is_no_identifier(self):
        url, given = "mysql://app:s3cr3t!x@db/shop", {"name": "s3cr3t!x", "rows": [{"id": "s3cr3t!x"}]}
        call = {"type": "tool_use", "id": "t", "name": "run", "input": given}
        parts = [{"role": "model", "parts": [{"functionCall": {"name": "run", "args": given}}]},
                 {"role": "user", "parts": [{"functionResponse": {"name": "run", "response": given}}, {"text": url}]}]
        self.gate.send(self.token, MESSAGES, {"model": "m", "max_tokens": 9, "system": url,
                                              "messages": [{"role": "assistant", "content": [call]}]})
        self.gate.send(self.token, "/v1beta/models/m:generateContent", {"contents": parts})
        self.assertEqual([b"s3cr3t" in seen.raw for seen in self.provider.seen], [False, False])

    def test_a_members_name_tells_of_its_value_and_a_tool_keeps_its_own_name(self):
        given = {"DB_PASSWORD": "shop_db_2", "aws": {"SecretAccessKey": "madeUpAb" * 5}, "page_token": "a1" * 12}
        turns = [{"role": "assistant",
                  "content": [{"type": "tool_use", "id": "t", "name": "ask_shop_db_2", "input": given}]},
                 {"role": "user",
                  "content": [{"type": "tool_result", "tool_use_id": "t", "content": '["\\u0073hop_db_2"]'}]}]
        for _ in range(2):  # the second time, clean texts are remembered
            self.gate.send(self.token, MESSAGES, {"model": "m", "max_tokens": 9, "messages": turns})
            call, result = (turn["content"][0] for turn in self.provider.seen[-1].json["messages"])
            self.assertEqual((call["name"], re.sub(PLACEHOLDER, "", json.dumps(call["input"]))), (
                "ask_shop_db_2", json.dumps({**given, "DB_PASSWORD": "", "aws": {"SecretAccessKey": ""}})))
            self.assertEqual(json.loads(result["content"]), [call["input"]["DB_PASSWORD"]])

    def test_a_misspelled_placeholder_lands_in_no_tool_call(self):
        placeholder = self.sent(self.token, KEY)
        for text, is_refused in ((re.escape(placeholder), True), (placeholder.lower(), True),
                                 (placeholder.upper().replace("-", "_"), True), ("HIDDEN-ITEM-20240101", False)):
            for stream in False, True:
                self.provider.answer = StrictChat([ToolCall("write", {"text": text})], translated=False)
                answer = self.gate.send(self.token, *request_of(CHAT, KEY, stream))
                self.assertEqual(b"unknown_placeholder" in answer.body, is_refused, text)

    def test_rules_see_the_fields_that_only_some_providers_write(self):
        self.gate.sql("UPDATE users SET tier = 'agent'")
        thought = {"type": "thinking", "thinking": "moonberry"}
        message = {"content": [{"type": "thinking", "thinking": [{"text": "moonberry"}]}], "thinking_blocks": [thought]}
        for route, reply, count in ((CHAT, {"choices": [{"message": message}]}, 2),
                                    (MESSAGES, {"content": [{"type": "compaction", "content": "moonberry"}]}, 1),
                                    (RESPONSES, {"status": "completed", "output": [], "output_text": "moonberry"}, 1)):
            self.provider.answer = lambda call, reply=reply: call.reply(reply)
            body = self.gate.send(self.token, *request_of(route, "Hi", False)).body
            self.assertEqual(body.count(b"[FILTERED]"), count, body)

    def test_credentials_for_the_provider_and_signed_thinking_arrive_as_they_are(self):
        server = {"type": "url", "name": "s", "url": "https://a:s3cr3t!x@mcp.example", "authorization_token": KEY}
        thought = {"type": "thinking", "thinking": f"Like {KEY}.", "signature": "c2ln" * 9}
        turns = [{"role": "user", "content": KEY}, {"role": "assistant", "content": [thought]}]
        tool = {"type": "mcp", "server_label": "s", "authorization": KEY, "headers": {"X-Key": f"Bearer {KEY}"}}
        self.gate.send(self.token, MESSAGES,
                       {"model": "m", "max_tokens": 9, "messages": turns, "mcp_servers": [server]})
        self.gate.send(self.token, RESPONSES, {"model": "m", "input": KEY, "tools": [tool]})
        first, second = (seen.json for seen in self.provider.seen)
        self.assertEqual((first["mcp_servers"], first["messages"][1], second["tools"]), ([server], turns[1], [tool]))
        self.assertNotIn(KEY, (first["messages"][0]["content"], second["input"]))

    def test_history_at_the_provider_brings_no_placeholder_into_a_tool_call(self):
        self.provider.answer = lambda seen: seen.reply({"id": "resp_1", "status": "completed", "output": []})
        first = self.gate.send(self.token, RESPONSES, {"model": "m", "input": KEY}).json["id"]
        call = {"type": "function_call", "call_id": "c", "name": "f",
                "arguments": json.dumps({"text": self.provider.seen[0].json["input"]})}
        self.provider.answer = lambda seen: seen.reply({"id": "resp_2", "status": "completed", "output": [call]})
        answers = [self.gate.send(self.token, RESPONSES, {"model": "m", "input": "Go", "previous_response_id": first}),
                   self.gate.send(self.token, f"{RESPONSES}/{first}")]
        self.assertEqual([answer.verdict for answer in answers], ["400 unknown_placeholder"] * 2)

    def test_a_request_without_a_hit_is_relayed_as_it_came(self):
        pieces = [delta("HIDD"), b"data: {broken\n\n", event("[DONE]")]
        self.provider.answer = lambda call: call.stream(pieces)
        answer = self.gate.chat(self.token, "Hello", stream=True)
        self.assertEqual((answer.body, answer.headers["X-Tollgate-Warning"]), (b"".join(pieces), None))

    def test_a_reranker_returns_the_documents_as_they_were(self):
        self.gate.sql("UPDATE models SET call_usd = 0.001")
        self.provider.answer = lambda call: call.reply(
            {"results": [{"index": 0, "document": {"text": call.json["documents"][0]}}]})
        answer = self.gate.send(self.token, "/v1/rerank", {"model": "m", "query": "q", "documents": [KEY]})
        self.assertEqual((answer.json["results"][0]["document"]["text"], KEY.encode() in self.provider.seen[0].raw),
                         (KEY, False))


class Columns(Case):
    def prepare(self):
        self.hook = self.new_provider()
        self.student, self.teacher = self.gate.user(tier="api"), self.gate.user("teacher", tier="agent")
        self.gate.sql(f"""UPDATE settings SET alert_url = '{self.hook.url}';
            INSERT INTO rules(name, kind, pattern, action, scope, tiers, alert) VALUES
              ('exam', 'word', 'exam', 'warn', 'all', 'free, api', 1),
              ('rude', 'word', 'rude', 'mask', 'answer', 'api', 1)""")

    def test_a_rule_is_for_its_tiers_and_alerts_once_an_hour(self):
        self.provider.answer = StrictChat(*["How rude"] * 4, translated=False)
        turns = [{"role": "system", "content": "The exam is tomorrow. " * 5}, {"role": "user", "content": "Hi"}]
        answers = [self.gate.chat(token, messages=turns) for token in [self.teacher, self.student] * 2]
        self.assertEqual([(written(CHAT, each, False), each.headers["X-Tollgate-Warning"]) for each in answers],
                         [("How rude", None), ("How [FILTERED]", "rule, masked")] * 2)
        wait_for(lambda: len(self.hook.seen) >= 2 and not self.gate.state("SELECT 1 FROM alerts"))
        first = answers[1].headers["X-Request-Id"]
        self.assertEqual([seen.json["text"] for seen in self.hook.seen], [
            f'Tollgate: user "alice" sent a request that hits the rule "exam", in {first}.',
            f'Tollgate: user "alice" was written an answer that hits the rule "rude", in {first}.'])
        self.assertIn('answer_rule="rude"', self.gate.logged())
        self.assertIn("cannot screen what `logprobs`", self.gate.chat(self.student, logprobs=True).body.decode())
        self.gate.sql("UPDATE rules SET tiers = 'api, fre' WHERE name = 'exam'")
        self.assertIn("the tier 'fre', which does not exist", self.gate.run("check", check=False).stdout)

    def test_a_word_list_is_imported_however_it_was_saved(self):
        path = pathlib.Path(self.gate.dir, "words.txt")

        def imported(data, *options):
            path.write_bytes(data)
            return self.gate.run("rule", "import", path, *options, check=False)

        self.assertIn("3 added", imported("moonberry\nhello, world\n禁止词\n".encode()).stdout)
        for text in ("Words\r\n# Our list\r\n\r\n moonberry\u00a0\r\nMoonBerry\r\nhello, world;\r\n禁止词,,",
                     "sep=;\nword\nmoonberry\nhello, world\n禁止词", "```\nmoonberry\nhello, world\n禁止词\n```",
                     '"moonberry"\r""\r"hello, world"\r禁止词\r'):
            for encoding in "utf-8-sig", "utf-16":
                self.assertIn("0 added, 0 changed, 3 unchanged", imported(text.encode(encoding)).stdout)
        for data, fault in (("new\ncafé".encode("cp1252"), "line 2 is neither"), ("new".encode("utf-16-le"), "line 1"),
                            (b"new\nowl,bird", "line 2 has several columns"), (b"\n", "no words"),
                            (b"owl, hawk, kite", "line 1 has several columns")):
            self.assertIn(fault, imported(data).stderr)
        self.assertIn("action is", imported(b"new", "--action", "block").stderr)
        self.assertIn("no tier 'fre'", imported(b"new", "--tiers", "fre").stderr)
        self.assertIn("1 added", imported(b"new", "--dry-run").stdout)
        self.assertIn("1 changed", imported(b"moonberry", "--action", "Mask", "--tiers", "api").stdout)
        listed = "SELECT name, action, tiers FROM rules WHERE name GLOB 'list: *' ORDER BY id"
        self.assertEqual(self.gate.sql(listed).stdout,
                         "list: moonberry|mask|api\nlist: hello, world|reject|\nlist: 禁止词|reject|\n")
