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
