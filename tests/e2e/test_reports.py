"""Usage reports say what was charged, and reports on much data are whole, short or paged."""
import csv
import html
import json
import os
import pty
import re
import select
import sqlite3
import subprocess
import time

from accounts import explain, prune_ledger
from harness import BINARY, chat_body, wait_for
from ledger_sums import add_to_sums
from reports import ReportCase, rows_of, text_of

SUMS = "requests,input_tokens,cached_tokens,output_tokens,cost_usd,cache_write_tokens,unpriced_requests"


class Reports(ReportCase):
    def usage(self, by, *more):
        return json.loads(self.gate.run("usage", "--by", by, "--json", *more).stdout)

    def api(self, path):
        return json.loads(self.fetch(f"/admin/v1{path}"))

    def add_calls(self, count, seconds_ago="0", user="'app'", end_user="NULL", unpriced="0"):
        """The arguments are SQL, in which `value` counts from 1. Each call costs `value` nano-dollars."""
        self.gate.state(
            "BEGIN; INSERT INTO calls(request, worker, at, day, user, end_user, token_id, generation, route, model,"
            " listed_model, upstream, input, output, cost, unpriced, tag, metering)"
            f" SELECT randomblob(12), 0, (unixepoch() - ({seconds_ago})) * 1000000, unixepoch() / 86400, {user},"
            f" {end_user}, 1, 0, 'chat', 'm', 'm', 'main', 2, 1, value, {unpriced}, 't' || (value % 3), 2"
            f" FROM generate_series(1, {count}); {add_to_sums(f'id > last_insert_rowid() - {count}')} COMMIT")


class Sums(Reports):
    def test_they_keep_the_team_the_upstream_and_cache_writes(self):
        token = self.gate.user()
        self.gate.sql("INSERT INTO teams(name) VALUES ('old'), ('new'); UPDATE users SET team = 'old'")
        self.provider.answer = lambda call: call.reply({"type": "message", "content": [], "usage": {
            "input_tokens": 10, "output_tokens": 20, "cache_creation_input_tokens": 700}})
        self.gate.send(token, "/v1/messages", chat_body(max_tokens=50))
        self.gate.sql("UPDATE users SET team = 'new'")
        for change in lambda: None, lambda: prune_ledger(self.gate):
            change()
            for by in "team,upstream", "team,upstream,token":
                row, = self.usage(by)
                self.assertEqual((row["team"], row["upstream"], row["cache_write_tokens"]), ("old", "main", 700))
                self.assertEqual([self.api(f"/usage?by={by}&team={team}")["data"] for team in ("old", "new")],
                                 [[row], []])
        mistyped = self.gate.run("usage", "--team", "odl", check=False)
        self.assertEqual((mistyped.returncode, mistyped.stdout), (1, ""))
        self.assertIn("there is no team 'odl'", mistyped.stderr)
        self.assertEqual(self.gate.run("usage", "--csv").stdout.splitlines()[0], f"user,{SUMS}")
        self.assertEqual([[(row[0], row[-2]) for row in rows_of(self.fetch(f"/admin/team?team={team}"), "usage")]
                          for team in ("old", "new")], [[("m", "700")], []])
        self.gate.sql("DELETE FROM teams WHERE name = 'old'")
        self.assertEqual(len(self.api("/usage?team=old")["data"]), 1)
        described = self.api("/openapi.json")["components"]["schemas"]["usage"]["properties"]
        self.assertEqual(list(described), list(self.usage("day,team,end-user,model,upstream,token,tag,session")[0]))

    def test_calls_without_a_price_are_counted_wherever_dollars_are_shown(self):
        def shown():
            pages = "", "/usage", "/user?user=operator"
            return [self.gate.run("usage").stdout, *(text_of(self.fetch(f"/admin{path}")) for path in pages)]
        self.add_calls(1, user="'operator'")
        self.assertEqual([words for words in shown() if "had no price" in words], [])
        self.add_calls(5, user="'operator'", unpriced="value > 2")
        self.assertEqual([words for words in shown() if "3 calls had no price" not in words], [])
        self.assertEqual([sum(row["unpriced_requests"] for row in self.usage(by)) for by in ("user", "tag")], [3, 3])
        self.assertEqual(rows_of(self.fetch("/admin"), "models")[0][0], "m 3 had no price through main")
        self.assertEqual(self.scrape()['unpriced_calls{model="m",upstream="main",metering="reported"}'], 3)


class MuchData(Reports):
    def test_a_long_report_is_whole_in_every_form(self):
        count = 70000  # more than one slice of the sums, and of the ledger
        self.add_calls(count, user="'app' || (value % 9)", end_user="'p' || value")
        rows = self.usage("end-user")
        self.assertEqual([row["end_user"] for row in rows], [f"p{n}" for n in range(count, 0, -1)])
        self.assertEqual(self.api("/usage?by=end_user"), {"data": rows, "has_more": False, "next": None})
        self.assertEqual([row["requests"] for row in self.usage("token")], [count])
        first = self.api("/usage?by=user&limit=5")
        second = self.api(f"/usage?by=user&limit=5&after={first['next']}")
        self.assertEqual((first["data"] + second["data"], second["has_more"]), (self.usage("user"), False))
        sheet = csv.DictReader(self.gate.run("usage", "app0", "--by", "end-user", "--csv").stdout.splitlines())
        self.assertEqual([row["end_user"] for row in sheet], [row["end_user"] for row in rows if row["user"] == "app0"])
        lines = self.gate.run("usage", "app0", "--by", "end-user").stdout.splitlines()[1:]
        self.assertEqual((len(lines), len(set(map(len, lines)))), (count // 9 + 2, 1))

    def test_a_client_that_stops_reading_a_report_pins_no_log(self):
        self.add_calls(30000, end_user="printf('%0250d', value)")
        connection = self.gate.open(self.admin, "/admin/v1/usage?by=end_user")
        self.addCleanup(connection.close)
        self.assertEqual(connection.getresponse().read(9), b'{"data":[')
        state = sqlite3.connect(f"{self.gate.data}/state.db", timeout=10, isolation_level=None)
        self.addCleanup(state.close)
        state.execute("INSERT INTO refusal_days(day, code, requests) VALUES (1, 'banned', 1)")
        self.assertEqual(state.execute("PRAGMA wal_checkpoint(TRUNCATE)").fetchone()[0], 0)

    def ids(self, query):
        found, page = [], {"next": 1 << 60}
        while page["next"]:
            page = self.api(f"{query}&limit=700&after={page['next']}")
            found += [row["id"] for row in page["data"]]
        return found

    def test_a_search_by_time_finds_every_row_though_the_clock_has_stepped(self):
        age = "iif(value IN (7, 1024, 1025, 5000) OR value BETWEEN 3000 AND 4100, 0, 7200)"
        self.add_calls(8300, age)
        self.gate.state(f"INSERT INTO change_log(at, via, who, what) SELECT (unixepoch() - {age}) * 1000000, 'api',"
                        " 'a', 'b' FROM generate_series(1, 8300)")
        recent = [5000, *range(4100, 2999, -1), 1025, 1024, 7]
        for path in "/calls", "/changes":
            self.assertEqual(self.ids(f"{path}?since=1h+ago"), recent)
            self.assertEqual(self.ids(f"{path}?until=1h+ago"), sorted(set(range(1, 8301)) - set(recent), reverse=True))
        # A row that is changed behind its block's back is not found, which shows that the block is not read.
        self.gate.state(f"UPDATE calls SET at = {int(time.time())}000000 WHERE id = 7000")
        self.assertEqual(self.ids("/calls?since=1h+ago"), recent)

    def test_a_filter_skips_the_blocks_that_lack_its_value(self):
        def await_summaries():
            wait_for(lambda: not self.gate.state("SELECT id FROM call_summaries WHERE bits IS NULL"), what="summaries")
        self.add_calls(3100, user="iif(value IN (5, 1024, 3073), 'operator', 'app')", end_user="'p' || value")
        await_summaries()
        self.assertEqual(self.ids("/calls?user=operator"), [3073, 1024, 5])
        self.assertEqual([row["requests"] for row in self.usage("token", "operator")], [3])
        request = self.api("/calls/1025")["request_id"]
        for query in f"request_id={request}", f"search={request}", "end_user=p1025&token_id=01&tag=t2&team=":
            self.assertEqual(self.ids(f"/calls?{query}"), [1025])
        self.gate.state("UPDATE calls SET user = 'operator' WHERE id = 2000")
        await_summaries()
        self.assertEqual(self.ids("/calls?user=operator"), [3073, 2000, 1024, 5])
        # A block whose summary is emptied is not read, and one without a summary is.
        self.gate.state("UPDATE call_summaries SET bits = zeroblob(length(bits)) WHERE id = 1024;"
                        "DELETE FROM call_summaries WHERE id = 2048")
        self.assertEqual(self.ids("/calls?user=operator"), [3073, 2000])
        self.gate.state("DELETE FROM calls WHERE id = 1")
        wait_for(lambda: self.gate.state("SELECT id FROM call_summaries") == [{"id": 3072}], what="a summary to go")

    def follow(self, page, notice):
        """The page that a notice's first link leads to."""
        return self.fetch(html.unescape(re.search(f"id='{notice}'>.*?href='(.*?)'", page)[1]))

    def test_a_long_search_stops_and_goes_on(self):
        self.add_calls(100, end_user="iif(value = 3, 'needle', NULL)")
        self.gate.state("UPDATE calls SET id = id * 1024")  # a block each
        page = self.fetch("/admin/calls?search=needle")
        self.assertEqual(rows_of(page, "calls"), [])
        self.assertEqual([row[0] for row in rows_of(self.follow(page, "calls-cut"), "calls")], ["3072"])
        self.assertIn("/admin/calls?end_user=needle", page)
        self.assertEqual(self.ids("/calls?search=needle"), [3072])
        self.assertEqual(self.fetch("/admin/calls?search=needle&format=csv").count("needle"), 1)

    def test_a_search_of_the_policy_does_too(self):
        self.gate.sql("DROP TRIGGER budgets_insert; DROP TRIGGER budgets_inserted; PRAGMA ignore_check_constraints = 1;"
                      "INSERT INTO budgets(user, tier, end_user, team, upstream, period, usd, models) SELECT 'x', 'x',"
                      " 'x', 'x', 'x', 'day', 1, iif(value IN (1, 500, 501, 45455, 45456, 45955), 'needle', 'm')"
                      " FROM generate_series(1, 45955)")
        query = "/budgets?search=needle&tier=x&end_user=x&team=x&upstream=x&period=day"  # 11 values a row
        first = self.api(query)
        second = self.api(f"{query}&after={first['next']}")
        self.assertEqual([[row["id"] for row in page["data"]] for page in (first, second)],
                         [[1, 500, 501, 45455], [45456, 45955]])
        first = self.fetch(f"/admin{query}")
        self.assertEqual([[row[0] for row in rows_of(page, "budgets")]
                          for page in (first, self.follow(first, "budgets-cut"))],
                         [["45955", "45456", "45455", "501"], ["500", "1"]])

    def test_pages_say_which_days_they_leave_out(self):
        self.gate.state("INSERT INTO user_days SELECT unixepoch() / 86400 - (value = 0), 'operator', 'p' || value,"
                        " 'm', '', 'main', 1, 0, 0, 0, 0, 0, 0 FROM generate_series(0, 100000)")
        page = self.fetch("/admin/usage?since=3d+ago")
        self.assertIn("for 100,000 requests", page)
        self.assertIn("for 100,001 requests", self.follow(page, "usage-shortened"))
        page = self.fetch("/admin/users?search=p0")
        self.assertEqual([rows_of(each, "end-users") for each in (page, self.follow(page, "end-users-cut"))],
                         [[], [["p0", "operator"]]])

    def test_a_long_command_shows_its_progress_only_on_a_terminal(self):
        lock = sqlite3.connect(f"{self.gate.data}/policy.db", isolation_level=None)
        self.addCleanup(lock.close)
        lock.execute("BEGIN IMMEDIATE")
        screen, terminal = pty.openpty()
        self.addCleanup(os.close, screen)
        self.addCleanup(os.close, terminal)
        with open(f"{self.gate.dir}/file", "w") as file:
            file.write("INSERT INTO teams(name) VALUES ('a');INSERT INTO teams(name) VALUES ('b');")
        piped, watched = (subprocess.Popen([BINARY, "apply", file.name], env=self.gate.env, stderr=errors)
                          for errors in (subprocess.PIPE, terminal))
        shown = b""

        def await_words(words):
            nonlocal shown
            while words not in shown and select.select([screen], [], [], 30)[0]:
                shown += os.read(screen, 999)
        await_words(b"50%")  # it has begun the second statement, and then waits for the lock
        lock.execute("ROLLBACK")
        await_words(b"\n")
        watched.wait()
        self.assertRegex(shown, rb"\rtollgate apply: reading the file, 50% \(\d+ s\)\x1b\[K.*\r\x1b\[Ktollgate: ")
        self.assertRegex(piped.communicate()[1], rb"^tollgate: [^\r]*$")

    def test_explain_lists_a_persons_own_tokens_and_some_of_an_apps(self):
        self.gate.user("app")
        self.gate.sql("UPDATE tokens SET end_user_tier = 'free' WHERE user = 'app';"
                      "INSERT INTO tokens(hash, user, pinned_end_user, expires_at) SELECT sha3(value), 'app',"
                      " 'p' || value, iif(value = 5, NULL, '2020-01-01') FROM generate_series(3, 1501)")
        person, app = explain(self.gate, "app", "--end-user", "p9"), explain(self.gate, "app")
        self.assertEqual(([token["id"] for token in person["tokens"]], person["tokens_not_listed"]), ([2, 9], 0))
        self.assertEqual([token["id"] for token in app["tokens"]], [2, 5, *range(1404, 1502)])
        self.assertIn("1400 more are not listed", self.gate.run("explain", "app").stdout)
        listed = json.loads(self.gate.run("token", "list", "app", "--json").stdout)
        self.assertEqual([token["id"] for token in listed], list(range(2, 1502)))
