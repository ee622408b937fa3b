"""The console: logging in, its forms over HTTP, and what its pages say of callers."""
import pathlib
import re
import unittest
import urllib.parse

import web_servers
from console import Forms, Visitor, notice_of
from harness import Provider, at_once, completion, wait_for
from mischief import LeveredCase
from price_lists import saved
from reports import ODD_NAMES, ReportCase, rows_of, text_of
from signing_on import basic


class ConsoleCase(ReportCase):
    def prepare(self):
        super().prepare()
        self.gate.sql("UPDATE tokens SET manage = 1")

    def visitor(self, token=None, base="/admin"):
        visitor = Visitor(self.gate, base)
        self.assertEqual(visitor.log_in(token or self.admin).status, 303)
        return visitor

    def policy(self, query):
        return self.gate.sql(query).stdout.strip()

    def spend(self, token, usd, person=None):
        self.provider.answer = lambda call: call.reply(completion(round(usd * 200_000), 0))
        self.assertEqual(self.gate.chat(token, headers=person and {"X-Tollgate-User": person}).verdict, "ok")


class LoggingIn(ConsoleCase):
    workers = 2

    def test_a_cookie_works_in_every_process_until_log_out(self):
        visitor = Visitor(self.gate)
        door = visitor.get("/users?search=op")
        self.assertEqual((door.status, door.headers["WWW-Authenticate"]), (401, "Bearer"))
        answer = visitor.log_in(f" {self.admin}\r\n", to=Forms(door.page).forms[0][1]["to"])
        self.assertEqual(answer.headers["Location"], "/admin/users?search=op")
        secret = re.fullmatch(r"tollgate_session=(\w{64}); Path=/admin; HttpOnly; SameSite=Lax",
                              answer.headers["Set-Cookie"])[1]
        stored = str(self.gate.state("SELECT hex(id), hex(token) FROM sessions")).lower()
        self.assertFalse(secret in stored or secret in visitor.get().page)
        self.assertEqual({visitor.get("/teams").status for _ in range(4)}, {200})
        for path in ("/admin/v1/users", "/metrics", "/v1/usage"):
            self.assertEqual(visitor.send(path).verdict, "401 invalid_token")
        self.assertEqual(self.gate.send(secret, "/admin/v1/users").status, 401)
        self.assertEqual(visitor.send("/admin/logout", {}).status, 403)
        self.assertEqual(visitor.submit(visitor.form("", "logout")).status, 401)
        self.assertEqual({visitor.get().status for _ in range(4)}, {401})

    def test_a_session_ends_when_its_token_does(self):
        visitor = self.visitor()
        for table, end, undo, status in (("tokens", "revoked = 1", "revoked = 0", 401),
                                         ("tokens", "expires_at = '2020-01-01'", "expires_at = NULL", 401),
                                         ("users", "disabled = 1", "disabled = 0", 401),
                                         ("tokens", "admin = 0, manage = 0", "manage = 1", 403),
                                         ("tokens", "hash = sha3('another')", f"hash = sha3('{self.admin}')", 401)):
            self.assertEqual(visitor.get().status, 200)
            self.gate.sql(f"UPDATE {table} SET {end}")
            self.assertEqual(visitor.get().status, status, end)
            self.gate.sql(f"UPDATE {table} SET {undo}")

    def test_a_token_has_few_sessions(self):
        first, *_, last = [self.visitor() for _ in range(21)]
        self.assertEqual((first.get().status, last.get().status), (401, 200))
        self.assertEqual(len(self.gate.state("SELECT expires FROM sessions")), 20)

    def test_a_wrong_token_gets_a_readable_page_and_another_try(self):
        plain, visitor = self.gate.user(), Visitor(self.gate)
        self.gate.sql("UPDATE settings SET anonymous_tier = 'anonymous'")
        for token, status, words in ((plain, 403, "not an admin's"), ("wrong", 401, "does not work"),
                                     ("", 401, "does not work")):
            answer = visitor.log_in(token, to="/teams")
            self.assertEqual((answer.status, answer.headers["Set-Cookie"]), (status, None))
            self.assertIn(words, notice_of(answer.page))
            self.assertEqual(Forms(answer.page).forms, [("/admin/login", {"to": "/teams", "token": ""})])
        self.assertEqual(visitor.log_in("x" * 20_000).status, 413)
        visitor.headers.update(basic("x", plain))  # which a browser goes on sending
        self.assertIn("name='token'", visitor.get().page)
        visitor.log_in(self.admin)
        self.assertEqual(visitor.get().status, 200)

    def test_it_returns_only_to_its_own_pages_and_is_secure_over_tls(self):
        for to in ("@other.invalid", "/a\r\nSet-Cookie: x=1", "/a\0b", "https://other.invalid"):
            self.assertEqual(Visitor(self.gate).log_in(self.admin, to=to).headers["Location"], "/admin")
        secure = Visitor(self.gate, headers={"Origin": "https://llm.invalid", "Sec-Fetch-Site": "same-origin"})
        self.assertTrue(secure.log_in(self.admin).headers["Set-Cookie"].endswith("; Secure"))

    def test_opening_the_page_is_no_refusal_and_a_guess_is_logged(self):
        visitor = Visitor(self.gate)
        self.assertEqual([visitor.send(path).status for path in ("/admin", "/me", "/favicon.ico")], [401, 401, 404])
        self.assertNotIn("invalid_token", self.gate.logged())
        visitor.log_in("wrong")
        self.assertIn("code=invalid_token", self.gate.logged())
        self.gate.stop_workers()
        self.assertEqual(self.gate.state("SELECT * FROM refusal_days"), [])

    def test_only_a_managers_own_form_writes(self):
        visitor = self.visitor()
        url, fields = visitor.form("/teams", "create-team")
        fields["name"] = "red"
        for changes, headers in (({"key": ""}, {}), ({"key": self.visitor().form("", "logout")[1]["key"]}, {}),
                                 ({}, {"Sec-Fetch-Site": "cross-site"}), ({}, {"Sec-Fetch-Site": "same-site"}),
                                 ({}, {"Origin": "http://other.invalid"}), ({}, {"Origin": "null"}),
                                 ({}, {"Cookie": "", **basic("x", self.admin)}),
                                 ({"key": ""}, {"Cookie": "", "Authorization": f"Bearer {self.admin}"})):
            self.assertEqual(visitor.send(url, {**fields, **changes}, headers).status, 403, (changes, headers))
        self.assertEqual(Visitor(self.gate, headers={"Sec-Fetch-Site": "cross-site"}).log_in(self.admin).status, 403)
        visitor.send(f"{url}?{urllib.parse.urlencode(fields)}")
        self.assertNotIn("method='post'", Visitor(self.gate, headers=basic("x", self.admin)).get("/teams").page)
        self.gate.sql("UPDATE tokens SET manage = 0")
        self.assertEqual(visitor.send(url, fields).status, 403)
        self.assertNotIn("create-team", visitor.get("/teams").page)
        self.assertEqual(self.policy("SELECT count(*) FROM teams WHERE name = 'red'"), "0")
        self.gate.sql("UPDATE tokens SET manage = 1")
        self.assertEqual(visitor.send(url, fields, {"Origin": f"http://127.0.0.1:{self.gate.port}"}).status, 303)


class SendingForms(ConsoleCase):
    def test_a_credit_that_is_sent_twice_counts_once(self):
        self.gate.user()
        visitor = self.visitor()
        form = visitor.form("/user?user=alice", "create-credit")
        said = at_once(3, lambda _: notice_of(visitor.submit(form, usd="5").page))
        self.assertEqual(sorted(said),
                         ["The credit has been added."] + ["This credit had been added already. It counts once."] * 2)
        self.assertEqual(visitor.submit(form, usd="6").status, 409)
        visitor.submit(visitor.form("/user?user=alice", "create-credit"), usd="5")
        self.assertEqual(self.policy("SELECT count(*), sum(usd) FROM credits"), "2|10.0")
        self.assertEqual(self.gate.state("SELECT who, via FROM changes"), [{"who": "operator", "via": "console"}] * 2)

    def test_a_mistake_is_named_and_what_was_typed_is_kept(self):
        visitor = self.visitor()
        answer = visitor.submit(visitor.form("/users", "create-user"), name="O'Brien <&>", daily_usd="lots")
        self.assertEqual((answer.status, notice_of(answer.page)),
                         (400, "Nothing was changed. “Daily USD” takes a number."))
        again = next(form for form in Forms(answer.page).forms if form[1].get("action") == "create-user")
        self.assertEqual(visitor.submit(again, daily_usd=" 1.5 ").status, 200)
        self.assertEqual(self.policy("SELECT name, tier, daily_usd FROM users WHERE daily_usd"), "O'Brien <&>|free|1.5")

    def test_a_form_acts_once_and_its_result_is_kept_encrypted_for_a_while(self):
        visitor = self.visitor()
        url, fields = visitor.form("/user?user=operator", "create-token")
        (page,) = set(at_once(4, lambda _: visitor.send(url, fields).page))
        token = re.search("class='secret'>(.*?)<", page)[1]
        self.assertEqual((self.gate.chat(token).verdict, self.policy("SELECT count(*) FROM tokens")), ("ok", "2"))
        self.assertNotIn(token.encode(),
                         b"".join(path.read_bytes() for path in pathlib.Path(self.gate.data).glob("*.db*")))
        self.gate.state("UPDATE sent_forms SET at = at - 11 * 60 * 1000000")
        late = visitor.send(url, fields)
        self.assertEqual((late.status, token in late.page, self.policy("SELECT count(*) FROM tokens")),
                         (409, False, "2"))
        self.assertIn("sent already", notice_of(late.page))

    def test_forms_that_differ_only_in_their_url_each_act(self):
        tokens = [self.gate.user(name) for name in ("ann", "bob")]
        for name in "ann", "bob":
            self.gate.run("ban", name)
        visitor = self.visitor()
        for form in Forms(visitor.get("/bans").page).forms:
            if form[1].get("action") == "unban":
                visitor.send(*form)
        self.assertEqual([self.gate.chat(token).verdict for token in tokens], ["ok", "ok"])

    def test_nobody_is_locked_out_unasked(self):
        self.gate.sql("INSERT INTO teams(name, disabled) VALUES ('past', 1)")
        visitor = self.visitor()
        user, roster = visitor.form("/user?user=operator", "update-user"), visitor.form("/roster", "import-roster")
        for form, fields, words in [(user, {"team": "past"}, "locks you out"),
                                    (user, {"disabled": "true"}, "locks you out"),
                                    (roster, {"roster": "name,team\noperator,Past"}, "lock you out"),
                                    (roster, {"roster": "name\noperator", "team": "past"}, "lock you out"),
                                    (roster, {"roster": "name,disabled\noperator,yes"}, "disable your own user")]:
            self.assertIn(words, visitor.submit(form, **fields).page, fields)
            self.assertEqual(visitor.get().status, 200, fields)
        self.assertIn("ended your own access", visitor.submit(user, team="past", confirmed="1").page)

    def test_what_could_be_misread_is_refused_in_plain_words(self):
        visitor = self.visitor()
        form = visitor.form("/user?user=operator", "create-token")
        self.assertIn("minutes or months", notice_of(visitor.submit(form, expires="1M").page))
        self.assertIn("thousands or a fraction", notice_of(visitor.submit(form, max_daily_usd="1.000").page))
        made = self.gate.send(self.admin, "/admin/v1/tokens", {"user": "operator", "max_daily_usd": 1.125})
        self.assertEqual((made.status, self.policy("SELECT max_daily_usd FROM tokens WHERE id > 1")), (201, "1.125"))
        page = visitor.submit(visitor.form("/roster", "import-roster"), roster="name,daily_usd\nbo,a_lot").page
        self.assertEqual(rows_of(page, "problems"), [["2", "bo", "“Daily USD” takes a number (the cell has 'a_lot')"]])

    def test_an_edit_keeps_what_somebody_else_has_changed(self):
        self.gate.user()
        visitor = self.visitor()
        form = visitor.form("/user?user=alice", "update-user")
        self.gate.sql("UPDATE users SET disabled = 1, tier = 'premium' WHERE name = 'alice'")
        visitor.submit(form, daily_usd="2")
        self.assertEqual(self.policy("SELECT disabled, tier, daily_usd FROM users WHERE name = 'alice'"),
                         "1|premium|2.0")

    def test_an_edit_keeps_a_choice_that_is_in_another_letter_case(self):
        self.gate.sql("UPDATE tiers SET key_by = 'Address', sanctions = 'OBSERVE' WHERE name = 'free'")
        visitor = self.visitor()
        visitor.submit(visitor.form("/tier?tier=free", "update-tier"), daily_usd="2")
        self.assertEqual(self.policy("SELECT key_by, sanctions, daily_usd FROM tiers WHERE name = 'free'"),
                         "Address|OBSERVE|2.0")

    def test_any_name_has_a_page_whose_forms_work(self):
        visitor = self.visitor()
        for name, shown in {**ODD_NAMES, b"../a+b&c=%41#": "../a+b&c=%41#"}.items():
            self.odd_user(name)
            path = "/user?user=" + urllib.parse.quote(name, safe="")
            self.assertIn(f"href='/admin{path}'", visitor.get("/users").page)
            answer = visitor.submit(visitor.form(path, "update-user"), daily_usd="3")
            self.assertEqual(notice_of(answer.page), "The user has been saved.")
            self.assertEqual(text_of(re.search("<h2>(<bdi>.*?</bdi>)", answer.page)[1]), shown)
        self.assertEqual(self.policy("SELECT count(*) FROM users WHERE daily_usd = 3 AND tier = name"), "9")

    def test_a_form_never_makes_an_admins_token(self):
        visitor = self.visitor()
        form = visitor.form("/user?user=operator", "create-token")
        self.assertEqual([visitor.submit(form, **{flag: "1"}).status for flag in ("admin", "manage", "label")],
                         [400, 400, 200])
        self.assertEqual(self.policy("SELECT admin, manage FROM tokens WHERE id > 1"), "0|0")

    def test_a_token_made_on_an_end_users_page_keeps_them_on_their_tier(self):
        self.gate.user("app")
        self.gate.sql("INSERT INTO tiers(name, daily_usd) VALUES ('spent', 0);"
                      "UPDATE tokens SET end_user_tier = 'spent' WHERE user = 'app'")
        visitor = self.visitor()
        page = visitor.submit(visitor.form("/user?user=app&end_user=p", "create-token")).page
        self.assertEqual(self.gate.chat(re.search(r"tg_\w+", page)[0]).verdict, "402 budget_exhausted")

    def test_wrong_urls_get_a_page_that_says_why(self):
        visitor = self.visitor()
        for path, status in (("/user", 400), ("/user?user=nobody", 404), ("/team?team=none", 404), ("/nothing", 404),
                             ("/calls?since=soon", 400), ("/usage?by=colour", 400), ("/tokens?after=x", 400),
                             ("/user?user=operator&end_user=p", 404), ("/end-users", 400), ("/logout", 405)):
            answer = visitor.get(path)
            self.assertEqual(answer.status, status, path)
            self.assertTrue(notice_of(answer.page), path)


class Callers(ConsoleCase):
    def test_whoever_is_refused_is_marked(self):
        hasty, late = self.gate.user("hasty", max_requests=1), self.gate.user("late")
        greedy = self.gate.user("greedy", daily_usd=1, strict_budget=1, max_output_tokens=100)
        self.spend(hasty, 0.03), self.spend(late, 0.02), self.spend(greedy, 0.63)
        self.gate.sql("UPDATE tokens SET expires_at = '2020-01-01' WHERE user = 'late'")
        self.assertEqual([self.gate.chat(hasty).status, self.gate.chat(late).status,
                          self.gate.chat(greedy, "word " * 30_000).status], [429, 401, 402])
        wait_for(lambda: len(self.gate.state("SELECT at FROM latest_refusals")) == 3)
        page = self.fetch("/admin")
        self.assertEqual([row[0].split()[:2] for row in rows_of(page, "users")],
                         [["greedy", "refused"], ["hasty", "blocked"], ["late", "blocked"]])
        reasons = {row[0].split()[0]: row[1] for row in rows_of(page, "blocked")}
        self.assertIn("may make 1", reasons["hasty"])
        self.assertIn("no token that is neither revoked nor expired", reasons["late"])
        self.assertIn("budget", reasons["greedy"])
        self.assertIn("Token 3 has expired.", rows_of(self.fetch("/admin/user?user=late"), "refusals")[0])

    def test_the_fullest_come_first_with_what_is_left(self):
        for n in range(1, 10):
            self.spend(self.gate.user(f"u{n}", daily_usd=n * 100), n * (100 - 2 * n))
        self.spend(self.gate.user("roomy", daily_usd=10_000), 900)
        self.assertEqual([(row[0].split()[0], row[3]) for row in rows_of(self.fetch("/admin"), "fullest")],
                         [(f"u{n}", f"${2 * n * n}.00") for n in range(1, 10)])

    def test_an_apps_people_are_listed_by_cost_and_can_be_found(self):
        app = self.gate.user("app")
        self.gate.sql("UPDATE tokens SET end_user_tier = 'app-tier' WHERE user = 'app'")
        for n in range(1, 14):
            self.spend(app, n * 5 % 14, f"Person{n * 5 % 14}")
        expected = [(f"Person{n}", f"${n}.00") for n in range(13, 0, -1)]
        for path in ("/admin", "/admin/user?user=app"):
            self.assertEqual([(row[0].split()[0], row[-1]) for row in rows_of(self.fetch(path), "end-users")], expected)
        self.assertEqual(rows_of(self.fetch("/admin/users?search=+SON7+"), "end-users"), [["Person7", "app"]])
        page = self.fetch("/admin/user?user=app&end_user=Person7")
        self.assertEqual(rows_of(page, "spend"), [["m", "$7.00", "$7.00"]])
        self.assertEqual([row[2:5] for row in rows_of(page, "calls")], [["m", "200", "1,400,000"]])

    def test_a_ban_has_its_reason_and_year_and_says_if_it_is_not_enforced(self):
        self.gate.user("manual")
        self.earn_ban(self.gate.user("spammer", spam_repeats=2))
        self.gate.run("ban", "manual", "--until", "2099-12-26 10:00")
        self.gate.sql("UPDATE tiers SET sanctions = 'observe'")
        page = self.fetch("/admin")
        manual, spammer = rows_of(page, "bans")
        self.assertEqual(manual[:3], ["manual", "Banned by an operator", "Dec 26, 2099, 10:00"])
        self.assertEqual(spammer[1], "Score 5, last for spam not enforced its tier only observes")
        self.assertIn("1 ban in force", page)

    def test_it_names_the_zone_in_use(self):
        self.gate.sql("UPDATE settings SET timezone = 'Asia/Tokyo'")
        page = text_of(self.fetch("/admin"))
        self.assertIn("UTC · the day ends", page)
        self.assertIn("in UTC until the service is reloaded. settings.timezone is now Asia/Tokyo", page)

    def test_a_teams_figures_stay_with_it_after_a_move(self):
        token = self.gate.user()
        self.gate.sql("INSERT INTO teams(name) VALUES ('old'), ('new'); UPDATE users SET team = 'old'")
        self.spend(token, 1)
        self.gate.sql("UPDATE users SET team = 'new'")
        self.assertEqual(rows_of(self.fetch("/admin/team?team=old"), "budgets")[0][-1], "$1.00")
        self.assertEqual([(row[0], row[5]) for row in rows_of(self.fetch("/admin/usage?by=team"), "usage")],
                         [("old", "$1.00")])

    def test_an_empty_installation_shows_the_next_step(self):
        self.gate.sql("DELETE FROM models")
        _, *command = text_of(re.search("<pre>(.*?)</pre>", self.fetch("/admin"), re.S)[1]).split()
        self.gate.run(*command, "--base-url", self.provider.url, "--prices", saved(self.gate), "--models", "gpt-small")
        self.assertIn("Make the first call", self.fetch("/admin"))
        self.gate.sql("UPDATE models SET name = 'm', upstream = 'main'")
        self.gate.chat(self.admin)
        self.assertNotIn("Next steps", self.fetch("/admin"))

    def test_lists_come_in_pages_that_keep_the_search(self):
        self.gate.sql("INSERT INTO users(name) SELECT 'n' || value FROM generate_series(100, 249)")
        visitor = self.visitor()
        first = visitor.get("/users?search=N").page
        second = visitor.send(text_of(re.search("href='([^']*)'>See more", first)[1])).page
        self.assertEqual([row[0] for page in (first, second) for row in rows_of(page, "users")],
                         [f"n{n}" for n in range(100, 250)])

    def test_me_is_a_pinned_tokens_person_and_opens_nothing_else(self):
        token = self.gate.user("app", daily_usd=77)
        self.gate.sql("INSERT INTO tiers(name, daily_usd) VALUES ('person', 2); UPDATE tokens SET end_user_tier ="
                      " 'person', pinned_end_user = 'p1', max_total_usd = 3 WHERE user = 'app'")
        self.spend(token, 0.5)
        visitor = self.visitor(token, "/me")
        page = visitor.get("?user=operator").page
        self.assertEqual([row[2] for row in rows_of(page, "balance")], ["$1.50", "no limit", "$2.50"])
        self.assertNotRegex(text_of(page.partition("<body>")[2]), r"\$77|\bapp\b")
        self.assertIn("Nothing blocks your next call", page)
        self.assertEqual([visitor.send(url).status for url in ("/admin", "/me/users")], [403, 404])


class OverTime(LeveredCase, ConsoleCase):
    def prepare(self):
        LeveredCase.prepare(self)
        ConsoleCase.prepare(self)

    def test_a_student_who_is_refused_the_next_day(self):
        student = self.gate.user("student", monthly_usd=5, strict_budget=1, max_output_tokens=4096)
        self.spend(student, 4.9999)
        visitor = self.visitor()
        self.set_clock("2031-06-11T12:00Z")
        self.assertEqual(visitor.get().status, 401, "a session lasts 12 hours")
        self.assertEqual(self.gate.chat(student).verdict, "402 budget_exhausted")
        (row,) = rows_of(self.fetch("/admin"), "blocked")
        self.assertEqual((row[0], row[2]), ("student blocked student-tier", "Jul 1, 00:00"))
        self.assertIn("left of its monthly dollar budget", row[1])
        self.assertRegex(text_of(self.visitor(student, "/me").get().page),
                         "You are blocked until Jul 1, 00:00, in 19 days. .* monthly dollar budget")


class BehindWebServers(unittest.TestCase):
    def start(self, site, base="/admin"):
        provider = Provider()
        self.addCleanup(provider.hang_up)
        self.gate = site(provider)
        self.addCleanup(self.gate.stop)
        self.token = self.gate.user("teacher")
        self.gate.sql("UPDATE tokens SET manage = 1")
        self.gate.start()
        return Visitor(self.gate, base)

    def add_a_team(self, visitor):
        answer = visitor.submit(visitor.form("/teams", "create-team"), name="red")
        self.assertEqual(notice_of(answer.page), "The team has been added.")
        urls = re.findall("(?:href|action)='(.*?)'", answer.page)
        self.assertEqual({url.startswith(visitor.base) for url in urls}, {True})

    def check_a_visit(self, site, base="/admin"):
        visitor = self.start(site, base)
        self.assertIn(f"Path={base};", visitor.log_in(self.token).headers["Set-Cookie"])
        self.add_a_team(visitor)
        self.assertEqual(visitor.submit(visitor.form("", "logout")).status, 401)

    def test_under_cgi(self):
        self.check_a_visit(web_servers.ApacheCgi)

    def test_under_a_prefix(self):
        self.check_a_visit(web_servers.NginxUnderPrefix, "/llm/admin")

    def check_single_sign_on(self, site):
        visitor = self.start(site)
        visitor.headers.update(basic("teacher", "password"))
        self.assertEqual(visitor.get().status, 401, "it is off until the operator turns it on")
        self.gate.sql("UPDATE settings SET single_sign_on = 1")
        self.add_a_team(visitor)
        self.assertEqual(visitor.send("/admin/teams", {"action": "create-team", "name": "blue"}).status, 403)
        self.assertEqual([visitor.send(url).status for url in ("/me", "/admin/v1/users")], [200, 401])
        self.assertEqual(self.gate.send(self.token, "/admin/v1/users").status, 200)
        claims = {"Tollgate-Login": "teacher", "TOLLGATE_LOGIN": "teacher", "Remote-User": "teacher"}
        for credentials in (basic("teacher", "wrong"), basic("stranger", "password"), {}):
            self.assertEqual(Visitor(self.gate, headers={**claims, **credentials}).get().status, 401)
        self.gate.sql("UPDATE tokens SET revoked = 1")
        self.assertIn("signed on as teacher, but", notice_of(visitor.get().page))

    def test_single_sign_on_through_nginx(self):
        self.check_single_sign_on(web_servers.NginxSignOn)

    def test_single_sign_on_through_apache(self):
        self.check_single_sign_on(web_servers.ApacheSignOn)
