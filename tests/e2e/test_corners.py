"""Boundaries, and places where two features meet."""
from harness import Case

RESPONSES = "/v1/responses"


class Corners(Case):
    def prepare(self):
        self.gate.rule("moonberry", score=1)

    def answer_responses(self, tokens_in=7, tokens_out=9):
        usage = {"input_tokens": tokens_in, "output_tokens": tokens_out}
        self.provider.answer = lambda call: call.reply({"id": f"resp_{len(self.provider.seen):03}", "usage": usage})

    def test_a_rule_refuses_and_scores_before_the_cost_is_looked_at(self):
        token = self.gate.user()
        verdicts = [self.gate.chat(token, text, n=2).verdict for text in ("moonberry", "hi")]
        self.assertEqual(verdicts, ["400 content_rejected", "400 unbounded_cost"])
        self.assertEqual(self.gate.state("SELECT points FROM strikes"), [{"points": 1}])

    def test_a_sixteenth_of_the_bytes_is_the_floor_of_the_whole_estimate(self):
        self.provider.answer = lambda call: call.reply({"choices": []})
        token = self.gate.user()
        self.gate.chat(token, "hi")  # 57 bytes without its spaces
        self.gate.chat(token, [{"type": "text", "text": "four"},
                               {"type": "image_url", "image_url": {"url": "data:image/png;base64,AAAA"}}])
        self.assertEqual(self.gate.charges(), [(4, 0, "estimated"), (2001, 0, "estimated")])

    def test_a_response_gets_the_tiers_output_limit_however_low(self):
        self.answer_responses()
        for name in ("max_output_tokens", "default_output_tokens"):
            answer = self.gate.send(self.gate.user(name, **{name: 10}), RESPONSES, {"model": "m", "input": "hi"})
            self.assertEqual((answer.verdict, answer.warnings), ("ok", ""))
        self.assertEqual([seen.json["max_output_tokens"] for seen in self.provider.seen], [10, 10])

    def test_going_on_by_reference_is_no_fuzzing_but_varying_one_turn_is(self):
        self.answer_responses()
        token = self.gate.user(fuzz_run=3)

        def warnings(text, previous):
            body = {"model": "m", "input": text, "previous_response_id": previous and f"resp_{previous:03}"}
            answer = self.gate.send(token, RESPONSES, body)
            self.assertEqual(answer.verdict, "ok")
            return answer.warnings
        self.assertEqual([warnings("continue", n or None) for n in range(6)], [""] * 6)
        self.assertEqual([warnings(f"try {n}", 1) for n in range(4)], ["", "", "", "fuzzing"])

    def test_going_on_in_a_stored_conversation_is_neither_spam_nor_fuzzing(self):
        self.answer_responses()
        token = self.gate.user(allow_unbounded="provider_state", spam_repeats=3, fuzz_run=3)
        body = {"model": "m", "conversation": "conv_1", "input": "continue"}
        answers = [self.gate.send(token, RESPONSES, body) for _ in range(10)]
        self.assertEqual({(answer.verdict, answer.warnings) for answer in answers}, {("ok", "")})

    def test_a_queued_response_that_reports_zero_usage_is_not_free(self):
        self.answer_responses(0, 0)
        body = {"model": "m", "input": "a" * 400, "background": True, "max_output_tokens": 300}
        self.gate.send(self.gate.user(allow_unbounded="provider_state"), RESPONSES, body)
        self.assertEqual(self.gate.charges(), [(100, 300, "estimated")])
