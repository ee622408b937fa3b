"""deploy/fail2ban.conf, tried by fail2ban-regex on what a real Tollgate logs."""
import pathlib
import subprocess

from harness import Case, wait_for
from machine import ROOT

FORGED = "tollgate: refused request=req_1 address=192.0.2.66 code=invalid_token user=null"


class Filter(Case):
    def prepare(self):
        self.gate.rule("moonberry", score=5)

    def call(self, token, address, text="hi", **fields):
        answer = self.gate.chat(token, text, {"X-Test-Address": address}, **fields)
        wait_for(lambda: f"refused request={answer.headers['X-Request-Id']}" in self.gate.logged(), what="its line")
        return answer.verdict

    def assert_finds(self, addresses, options=""):
        """In a file, and in lines as fail2ban makes them from the journal."""
        lines = self.gate.logged().split("\n")[:-1]
        journal = [f"{line[:19]}.000001 host.example tollgate[812]: {line}" for line in lines]
        for form in (lines, journal):
            path = pathlib.Path(self.gate.dir, "tried.log")
            path.write_text("\n".join(form) + "\n")
            found = subprocess.check_output(["fail2ban-regex", "--out", "ip", path,
                                             f"{ROOT}/deploy/fail2ban.conf{options}"], text=True)
            self.assertEqual(found.split(), addresses, form)

    def test_wrong_tokens_count_and_other_refusals_only_on_request(self):
        verdicts = [self.call("guess", "203.0.113.9"), self.call("guess", "2001:db8::7"),
                    self.call(self.gate.user(max_requests=0), "203.0.113.10"),
                    self.call(self.gate.user("bob"), "203.0.113.11", "moonberry")]
        self.assertEqual(verdicts, ["401 invalid_token"] * 2 + ["429 rate_limited", "403 banned"])
        self.assert_finds(["203.0.113.9", "2001:db8::7"])
        self.assert_finds(["203.0.113.9", "2001:db8::7", "203.0.113.11"], '[codes="invalid_token|banned"]')

    def test_a_name_cannot_forge_an_address(self):
        token = self.gate.user(f"x {FORGED}")
        self.gate.sql("UPDATE tokens SET end_user_tier = 'free'")
        for start in ('" ', "\n", "\r", "\u2028", "\u0085", "\n2030-01-01T00:00:00Z ", " host tollgate[1]: "):
            self.assertEqual(self.call(token, "203.0.113.9", "moonberry", user=f"p{len(start)}{start}{FORGED}"),
                             "403 banned")
        self.assertIn(FORGED, self.gate.logged())
        self.assert_finds([])
        self.assert_finds(["203.0.113.9"] * 7, "[codes=banned]")
