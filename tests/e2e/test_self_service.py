"""People who sign up and make their own tokens, on /me or through the device flow, and what /me shows."""
import html
import re
import unittest

import web_servers
from browser import Browser
from console import Forms, Visitor, notice_of
from harness import Case, completion, slow, wait_for
from reports import rows_of, text_of
from signing_on import DEVICE_GRANT, SigningOn


class OwnTokens(SigningOn, unittest.TestCase):
    def can_make(self, person):
        return "create-token" in person.get().page

    def test_a_new_name_signs_up_and_manages_its_own_tokens_and_no_others(self):
        self.gate.user("other")
        self.gate.sql("UPDATE settings SET signup_tier = NULL")
        dev = self.person()
        self.assertEqual(dev.get().status, 401)
        self.gate.sql("UPDATE settings SET signup_tier = 'agent'")
        token = self.make_token(dev, label="<b>laptop", days="90", admin="1", manage="1", user="other")
        made = self.gate.sql("SELECT user, tier, label, admin, manage, round(julianday(expires_at) - julianday())"
                             " FROM tokens JOIN users ON name = user WHERE id = 2")
        self.assertEqual(made.stdout, "dev|agent|<b>laptop|0|0|90.0\n")
        self.assertEqual(self.gate.chat(token).verdict, "ok")
        self.assertEqual(Visitor(self.gate, headers=dev.headers).get().status, 403)
        self.gate.run("token", "add", "dev", "--manage")
        make, rename, revoke = (dev.form("", f"{verb}-token") for verb in ("create", "rename", "revoke"))
        for form, fields, status in ((make, {"days": "91"}, 400), (make, {"days": "0"}, 400),
                                     (make, {"key": "0" * 64}, 403),
                                     (make, {"label": "x" * 101}, 400), (make, {"action": "create-user"}, 400),
                                     (rename, {"id": 1}, 404), (revoke, {"id": 1}, 404), (revoke, {"id": 3}, 404)):
            self.assertEqual(dev.submit(form, **fields).status, status, fields)
        self.assertEqual(self.person("teacher").submit(make).status, 403, "a form's key is one person's")
        self.assertEqual(dev.send(make[0], make[1], {"Sec-Fetch-Site": "cross-site"}).status, 403)
        self.assertEqual(rows_of(dev.submit(rename, label="desk").page, "tokens")[0][:2], ["2", "desk"])
        self.assertIn("has been revoked", notice_of(dev.submit(revoke).page))
        self.assertEqual(self.gate.chat(token).status, 401)
        self.assertEqual([dev.submit(make).status for _ in range(11)], [200] * 10 + [409])
        self.assertEqual([row["what"] for row in self.gate.state("SELECT what FROM changes WHERE who = 'dev' LIMIT 4")],
                         ["create user dev", "create token 2 of dev", "update token 2", "revoke token 2 of dev"])

    def test_signing_in_undoes_nothing_that_the_operator_did(self):
        dev = self.person()
        dev.get()
        make = dev.form("", "create-token")
        for edit in ("UPDATE tokens SET revoked = 1", "DELETE FROM tokens", "UPDATE tokens SET hash = randomblob(32)",
                     "UPDATE tokens SET expires_at = date('now', '+1 day')", "UPDATE tokens SET max_daily_usd = 1",
                     "UPDATE tokens SET max_total_usd = 1", "UPDATE tokens SET only_models = 'm'",
                     "UPDATE tokens SET only_addresses = '10.0.0.0/8'", "UPDATE users SET disabled = 1",
                     "UPDATE settings SET signup_tier = NULL", "DELETE FROM tokens; DELETE FROM users",
                     "UPDATE tokens SET revoked = 1; DELETE FROM tokens",
                     "INSERT INTO tokens(hash, user, expires_at) VALUES (sha3('term'), 'dev', '2099-01-01')"):
            with self.subTest(edit):
                self.gate.sql("DELETE FROM tokens; DELETE FROM users; DELETE FROM deleted_users;"
                              "UPDATE settings SET signup_tier = 'agent'")
                self.assertEqual(dev.submit(make).status, 200)
                self.gate.sql("UPDATE tokens SET label = 'mine', expires_at = '2099-01-01'")
                self.assertTrue(self.can_make(dev), "neither of these narrows it")
                self.gate.sql(edit)
                self.assertFalse(self.can_make(dev))
                self.assertIn(dev.submit(make).status, (401, 403))
        for spelling in "DEV", "\uff44ev":
            self.assertEqual(self.person(spelling).get().status, 403, "nor does another spelling")
        self.assertIn("cannot make their own tokens", self.gate.run("check", check=False).stdout)
        self.gate.sql("UPDATE users SET self_service = 1")
        self.assertTrue(self.can_make(dev))

    def test_a_revocation_holds_for_one_who_has_no_token_and_through_a_restore(self):
        self.person("teacher").get()
        tidy = self.person("stranger")
        self.make_token(tidy)
        self.gate.run("backup", f"{self.gate.dir}/backup")
        self.person().get()
        tidy.submit(tidy.form("", "revoke-token"))
        for name in "teacher", "dev":
            self.assertIn("users.self_service", self.gate.run("token", "revoke", "--user", name).stderr)
        self.gate.run("restore", f"{self.gate.dir}/backup")
        self.assertTrue(self.can_make(tidy), "a person's own revocation bars nobody")
        for name in "teacher", "dev":
            self.assertIn("the operator has ended your access", notice_of(self.person(name).get().page))

    def test_a_barred_person_with_a_token_for_elsewhere_can_still_revoke(self):
        dev = self.person()
        token = self.make_token(dev)
        self.gate.run("token", "add", "dev", "--only-addresses", "192.0.2.0/24")
        self.assertEqual((len(rows_of(dev.get().page, "tokens")), self.can_make(dev)), (2, False))
        dev.submit(dev.form("", "revoke-token"), id=1)
        self.assertEqual((self.gate.chat(token).status, dev.get().status), (401, 403))

    @slow
    def test_the_forms_in_chromium(self):
        asked = Visitor(self.gate).send("/oauth/device_authorization", {}, {"User-Agent": "tool/1"}).json
        with Browser() as browser:
            def send(form, **fields):
                if browser.evaluate(f"document.querySelector('{form}').open === false"):
                    browser.click(f"{form} summary")
                for name, value in fields.items():
                    browser.type(f"{form} [name={name}]", value)
                browser.follow(f"{form} button")
                for width in 1280, 320:
                    browser.emulate(width, "dark")
                    self.assertEqual(browser.clipped(), [])
            browser.visit(f"http://dev:password@127.0.0.1:{self.gate.port}/me", 320, "dark")
            browser.visit(f"http://127.0.0.1:{self.gate.port}/me", 320, "dark")
            send(".create-token", label="laptop", days="7")
            token = browser.text(".secret")
            self.assertEqual(self.gate.chat(token).verdict, "ok")
            send(".rename-token", label="desk")
            self.assertRegex(browser.text("#tokens"), r"(?s)desk.*127\.0\.0\.0/24")
            send(".revoke-token")
            self.assertEqual(self.gate.chat(token).status, 401)
            browser.follow("[href$=device]")
            send("#device", user_code="BBBB-BBBB")
            self.assertIn("No sign-in is waiting", browser.text(".notice"))
            send("#device", user_code=asked["user_code"].lower().replace("-", " "))
            self.assertIn("tool/1", browser.text("#device"))
            send("#device")
            self.assertIn("You have approved", browser.text(".notice"))
            self.assertEqual([line for line in browser.complaints() if "responded with a status" not in line], [])


class DeviceFlow(SigningOn, unittest.TestCase):
    site = web_servers.ApacheSignOn

    def post(self, path, **fields):
        return Visitor(self.gate).send(f"/oauth/{path}", fields, {"User-Agent": "tool/1"})

    def ask(self):
        return self.post("device_authorization", surface="test").json

    def poll(self, asked):
        answer = self.post("token", grant_type=DEVICE_GRANT, device_code=asked["device_code"], more="x").json
        return answer.get("error") or answer

    def test_a_tool_signs_in_and_out(self):
        base = f"http://127.0.0.1:{self.gate.port}"
        metadata = self.gate.send(None, "/.well-known/oauth-authorization-server").json
        self.assertEqual((metadata["issuer"], metadata["token_endpoint"]), (base, f"{base}/oauth/token"))
        asked, dev = self.ask(), self.person()
        self.assertEqual(asked["verification_uri_complete"], f"{base}/me/device?user_code={asked['user_code']}")
        dev.send(asked["verification_uri_complete"].removeprefix(base))
        self.assertEqual(self.poll(asked), "authorization_pending", "opening the link approves nothing")
        self.answer_code(dev, asked["user_code"])
        self.assertEqual(self.poll({"device_code": asked["user_code"] + "." + "0" * 64}), "invalid_grant")
        granted = self.poll(asked)
        self.assertEqual((granted["email"], granted["expires_in"]), ("dev", 30 * 86400))
        self.assertEqual(self.poll(asked), "invalid_grant")
        token = granted["access_token"]
        self.assertEqual(self.gate.chat(token).verdict, "ok")
        self.assertEqual([self.gate.send(token, path, body).status for path, body in
                          (("/v1/logs", {}), ("/managed/settings", None))], [200, 404])
        self.assertEqual([self.post("revoke", token=token).status for _ in range(2)], [200, 200])
        refused = self.gate.chat(token)
        self.assertEqual((refused.status, refused.headers["x-should-retry"]), (401, "false"))
        self.assertEqual(self.gate.chat(self.make_token(dev)).verdict, "ok", "signing out bars nobody")
        shared = self.gate.user("app")
        self.assertEqual(self.post("revoke", token=shared).json["error"], "unsupported_token_type")
        self.assertEqual(self.gate.chat(shared).verdict, "ok")
        self.assertEqual(self.post("token", grant_type="password").json["error"], "unsupported_grant_type")

    def test_a_denial_and_a_revocation_after_the_approval_give_no_token(self):
        denied, approved, dev = self.ask(), self.ask(), self.person()
        self.answer_code(dev, denied["user_code"], "deny-device")
        self.answer_code(dev, approved["user_code"])
        self.gate.run("token", "revoke", "--user", "dev")
        self.assertEqual([self.poll(denied), self.poll(approved)], ["access_denied"] * 2)
        self.gate.sql("UPDATE settings SET signup_tier = NULL")
        self.assertEqual(self.ask()["error"], "unauthorized_client")

    def test_guesses_at_codes_are_limited(self):
        asked, dev = self.ask(), self.person()
        approve = dev.form(f"/device?user_code={asked['user_code']}", "approve-device")
        self.assertEqual({dev.submit(approve, user_code="BBBB-BBBB").status for _ in range(20)}, {404})
        for answer in dev.submit(approve), dev.get(f"/device?user_code={asked['user_code']}"):
            self.assertEqual((answer.status, int(answer.headers["Retry-After"]) > 0), (429, True))
        self.assertEqual(self.poll(asked), "authorization_pending")


class ByToken(Case):
    def me(self, token):
        return self.gate.send(token, "/me").body.decode()

    def test_it_makes_no_token_and_approves_no_code(self):
        self.gate.sql("UPDATE settings SET single_sign_on = 1, signup_tier = 'agent'")
        visitor = Visitor(self.gate, "/me")
        visitor.log_in(self.gate.user())
        code = visitor.send("/oauth/device_authorization", {}).json["user_code"]
        [(_, logout)] = Forms(visitor.get().page).forms
        self.assertEqual([visitor.send("/me", {**logout, "action": "create-token"}).status,
                          visitor.send("/me", {**logout, "action": "approve-device", "user_code": code}).status,
                          visitor.get(f"/device?user_code={code}").status], [403] * 3)

    def test_guesses_at_the_log_in_are_limited_by_address(self):
        token, guesser = self.gate.user(max_requests=5), Visitor(self.gate, "/me", {"X-Test-Address": "2001:db8::1"})
        self.assertEqual({guesser.log_in(token).status for _ in range(21)}, {303})
        self.assertEqual({guesser.log_in("wrong").status for _ in range(20)}, {401})
        guesser.headers["X-Test-Address"] = "2001:db8::2"
        right, wrong = guesser.log_in(token), guesser.log_in("wrong")
        self.assertEqual((right.status, right.headers.keys()), (429, wrong.headers.keys()))
        self.assertEqual(Visitor(self.gate, "/me").log_in(token).status, 303)

    def test_the_page_has_what_a_developer_needs(self):
        token = self.gate.user()
        other = self.gate.run("token", "add", "alice").stdout.strip()
        self.gate.sql("INSERT INTO models(name, upstream) VALUES ('closed', 'main'), ('local-*', 'main');"
                      "INSERT INTO teams(name, daily_usd) VALUES ('lab', 1); UPDATE users SET team = 'lab';"
                      "UPDATE tokens SET only_models = 'm, local-*', expires_at = '2099-01-02' WHERE id = 1;"
                      "UPDATE settings SET public_url = 'https://llm.example.com/'")
        self.provider.answer = lambda call: call.reply(completion(50_000, 0))
        ids = [self.gate.chat(each).headers["X-Request-Id"] for each in (token, other)]
        self.assertIn("Nothing blocks your next call", self.me(token))
        self.assertEqual({self.gate.chat(token, "word " * 200_000).status for _ in range(7)}, {402})
        wait_for(lambda: self.gate.state("SELECT 1 FROM latest_refusals WHERE requests = 7"))
        page = self.me(token)
        self.assertNotIn("Nothing blocks", page + self.me(other))
        self.assertIn("The daily dollar budget of your team is exhausted", page)
        self.assertIn(["Daily dollar budget of your team", "$0.50"], [row[0:3:2] for row in rows_of(page, "balance")])
        self.assertEqual(rows_of(page, "models"), [["m", "$5.00", "$5.00", "$15.00"], ["local-* no price", "", "", ""]])
        self.assertEqual([row[-1] for row in rows_of(page, "calls")], ids[:1])
        self.assertEqual(rows_of(page, "refusals")[0][1:3], ["budget_exhausted", "7"])
        self.assertEqual(rows_of(page, "token")[0][1:3], ["Jan 2, 2099, 00:00", "m, local-*"])
        self.assertIn("$0.50", text_of(re.search("(?s)id='spend'.*?</section>", page)[0]))
        self.assertNotIn("/me/user", page)
        guide = (web_servers.DEPLOY.parent / "docs/guides/clients.md").read_text()
        lines = html.unescape("".join(re.findall(r"(?s)<pre>(.*?)</pre>", page))).split("\n")
        self.assertGreater(len(lines), 15)
        self.assertEqual([line for line in lines if line not in guide], [])

    def test_the_base_url_has_the_mount_prefix_once(self):
        token = self.gate.user()
        for url in "http://llm", "http://llm/llm/":
            self.gate.sql(f"UPDATE settings SET mount_prefix = '/llm', public_url = '{url}'")
            self.assertIn("<code>http://llm/llm</code>", self.gate.send(token, "/llm/me").body.decode())

    def test_a_pinned_end_user_sees_nothing_of_the_app(self):
        app = self.gate.user("secret-app", daily_usd=1)
        self.gate.sql("INSERT INTO teams(name, daily_usd) VALUES ('secret-team', 9);"
                      "UPDATE users SET team = 'secret-team'; UPDATE tokens SET end_user_tier = 'api'")
        pinned = self.gate.run("token", "add", "secret-app", "--pinned-end-user", "p1").stdout.strip()
        self.provider.answer = lambda call: call.reply(completion(246_000, 0))
        self.gate.chat(app, user="secret-person")
        page = text_of(self.me(pinned).partition("<body>")[2])
        self.assertIn("You are blocked", page)
        self.assertNotRegex(page, r"secret|\$1\.23|\$9")
        self.assertEqual(len(rows_of(self.me(app), "calls")), 1, "the app itself sees its people's calls")
