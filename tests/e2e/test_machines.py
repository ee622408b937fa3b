"""Several machines as one installation: one policy, one ledger, a new primary, and a Redis that loses data."""
import contextlib
import json
import pathlib
import shutil
import signal
import sqlite3
import subprocess
import time

from cluster import P1, ClusterCase, Redis, used
from harness import CHAT, at_once, chat_body, completion, slow, wait_for

PUBLIC_TABLES = "tiers teams users tokens end_users credits budgets upstreams models rules sqlite_sequence"


class MachinesCase(ClusterCase):
    def await_verdict(self, gate, token, verdict):
        wait_for(lambda: gate.chat(token).verdict == verdict, what=verdict)

    def await_calls(self, gate, count):
        wait_for(lambda: sum(row["requests"] for row in gate.state("SELECT requests FROM usage_daily")) == count,
                 what=f"{count} calls in the ledger")

    def refused(self, gate, words, *arguments):
        done = gate.run(*arguments, check=False)
        self.assertEqual(done.returncode, 1, done.stdout)
        self.assertIn(words, done.stderr)
        return done.stderr

    def serve(self, gate):
        return "serve", "--listen", f"unix:{gate.dir}/other.sock"

    def raw(self, *words, stdin=None):
        """What Redis answers, as bytes."""
        return subprocess.run(["redis-cli", "-p", str(self.redis.port), *words], input=stdin, capture_output=True,
                              check=True).stdout[:-1]

    def go_back_to_the_snapshot(self):
        self.redis.kill()
        self.redis.start()

    @contextlib.contextmanager
    def paused(self, gate):
        gate.workers[0].send_signal(signal.SIGSTOP)
        yield
        gate.workers[0].send_signal(signal.SIGCONT)


def packed(*values):
    """Numbers and texts, as src/limits/records.h writes them."""
    out = b""
    for value in values:
        bits = 2 * (len(value) if isinstance(value, bytes) else value)
        while bits >= 0x80:
            out, bits = out + bytes([bits & 0x7F | 0x80]), bits >> 7
        out += bytes([bits]) + (value if isinstance(value, bytes) else b"")
    return out


class Policy(MachinesCase):
    def await_equal(self, primary, joined, tables=PUBLIC_TABLES):
        query = ".mode quote\n" + "".join(f"SELECT * FROM {table};\n" for table in tables.split())

        def rows(gate):
            return subprocess.run(["sqlite3", "-cmd", ".timeout 5000", f"{gate.data}/policy.db"], input=query.encode(),
                                  capture_output=True).stdout
        wait_for(lambda: rows(joined) == rows(primary), what="the same policy")

    def test_each_kind_of_edit_in_the_shell_arrives_and_moves_only_its_rows(self):
        self.gate.sql("INSERT INTO users(name, tier) SELECT 'u' || value, 'free' FROM generate_series(1, 3000)")
        primary, joined = self.machines(2)
        file = self.redis.ask("GET", "tollgate:policy:file")
        token = primary.user()
        self.await_verdict(joined, token, "ok")
        self.assertLess(len(self.raw("XRANGE", "tollgate:policy:changes", "-", "+")), 2000)
        primary.sql("INSERT INTO models(name, upstream) VALUES ('new', 'main')")
        wait_for(lambda: joined.send(token, "/v1/models/new").status == 200, what="the new model")
        primary.sql("""UPDATE tokens SET revoked = 1; DELETE FROM users WHERE name GLOB 'u1?';
            INSERT INTO end_users(owner, name, daily_usd)
            VALUES ('alice', CAST(x'ff00' AS TEXT), 0.1), ('alice', 'b', 1e-9);
            UPDATE end_users SET name = 'c' WHERE name = 'b'; UPDATE settings SET ban_score = 7;
            INSERT INTO credits(user, usd) VALUES ('alice', 1); DELETE FROM credits""")
        self.await_verdict(joined, token, "401 invalid_token")
        self.await_equal(primary, joined, PUBLIC_TABLES + " settings")
        self.assertEqual(self.redis.ask("GET", "tollgate:policy:file"), file)

        primary.sql("CREATE TABLE notes(a, b, c, PRIMARY KEY (a, b, c)) WITHOUT ROWID; VACUUM")
        wait_for(lambda: "notes_insert" in joined.sql(".schema notes").stdout, what="the new table")
        primary.sql("INSERT INTO notes VALUES (1, 2, 3), (1, 2, 4); DELETE FROM notes WHERE c = 3")
        self.await_equal(primary, joined, "notes")
        primary.sql("INSERT INTO users(name, tier) SELECT 'v' || value, 'free' FROM generate_series(1, 42000)")
        self.await_equal(primary, joined)

    def test_an_edit_on_a_joined_machine_is_refused_or_set_aside(self):
        boss = self.gate.user("boss")
        self.gate.sql("UPDATE tokens SET manage = 1")
        primary, joined = self.machines(2)
        primary.run("promote", "--name", "first")
        wait_for(lambda: "first" in joined.sql("UPDATE users SET disabled = 1", check=False).stderr, what="the refusal")
        for command in (["token", "add", "bo"], ["token", "revoke", "1"], ["user", "disable", "boss"],
                        ["refund", "--since", "1h"]):
            self.refused(joined, "on the primary, first", *command)
        applied = joined.run("apply", "-", stdin=joined.run("export").stdout + "UPDATE settings SET daily_usd = 7;",
                             check=False)
        self.assertRegex(applied.stderr, "^tollgate: the policy is edited on the primary, first")
        for gate in primary, joined:  # a simulation edits only a copy
            result = json.loads(gate.run("simulate", "--json", "UPDATE users SET daily_usd = 1").stdout)
            self.assertEqual(result["changed_rows"], 1)
        answer = joined.send(boss, "/admin/v1/users", {"name": "bo"})
        self.assertEqual((answer.verdict, b"primary, first" in answer.body), ("409 conflict", True))
        joined.sql("DROP TRIGGER tollgate_cluster_users_insert; INSERT INTO users(name, tier) VALUES ('local', 'free')")
        wait_for(lambda: "though it is only a copy" in joined.logged(), what="the edit to be noticed")
        self.await_equal(primary, joined)
        self.assertTrue(any(b"local" in path.read_bytes() for path in pathlib.Path(joined.data).glob("policy-*.db")))

    @slow
    def test_a_copy_that_cannot_be_replaced_is_set_aside_only_once(self):
        primary, joined = self.machines(2)
        joined.kill_workers()
        with contextlib.closing(sqlite3.connect(f"{joined.data}/policy.db", isolation_level=None)) as shell:
            shell.executescript("CREATE TABLE notes(a); BEGIN IMMEDIATE")
            joined.start_workers()
            wait_for(lambda: "cannot write" in joined.logged(), what="the first try")
        wait_for(lambda: "though it is only a copy" in joined.logged(), what="the edit to be undone")
        self.assertEqual(len(list(pathlib.Path(joined.data).glob("policy-*.db"))), 2)  # the first is join's

    def test_a_machine_that_lacks_an_edit_is_not_promoted_over_one_that_has_it(self):
        token = self.gate.user()
        primary, behind, ahead = self.machines(3)
        behind.kill_workers()
        self.redis.ask("SAVE")
        primary.sql("UPDATE tokens SET revoked = 1")
        self.await_verdict(ahead, token, "401 invalid_token")
        primary.kill_workers()
        self.go_back_to_the_snapshot()
        wait_for(lambda: "older policy" in ahead.logged(), what="the loss to be noticed")
        wait_for(lambda: b"gate2" in self.raw("HVALS", "tollgate:machines"), what="its status")
        self.refused(behind, "gate2 has a later policy", "promote", "--key", f"{primary.data}/primary.key")
        ahead.run("promote", "--key", f"{primary.data}/primary.key")
        behind.start_workers()
        self.assertEqual(behind.chat(token).status, 401)

    def test_a_second_primary_must_join_and_loses_nothing_by_that(self):
        shared = self.gate.user()
        self.gate.sql("INSERT INTO credits(user, usd, at) VALUES ('alice', 3, NULL)")  # as release 0.1 left them
        primary, other = self.machines(2, url=False)
        own = other.user("bob")
        other.sql("INSERT INTO credits(user, usd, ref) VALUES ('bob', 5, 'order 7');"
                  "UPDATE tokens SET revoked = user = 'alice'")
        self.assertEqual(other.chat(own).verdict, "ok")
        self.refused(other, "has no policy to join", "join", self.redis.url + "/2")
        for gate in primary, other:
            gate.kill_workers()
            gate.sql(f"UPDATE settings SET redis_url = '{self.redis.url}'")
            gate.run("carry")
        primary.start_workers()
        self.refused(other, "`tollgate join URL`", *self.serve(other))
        self.assertIn("tollgate join", other.run("check", check=False).stdout)
        self.refused(other, "which is another", "join", self.redis.url, "--fingerprint", "00")
        said = self.refused(other, "nothing was changed", "join", self.redis.url)
        for lacked in "token 1 of alice is revoked here", "token 2 of bob", "$5 for bob with the ref order 7":
            self.assertIn(lacked, said)
        self.assertNotIn("for alice", said)
        other.run("join", self.redis.url, "--force")
        other.start_workers()
        self.assertEqual([other.chat(token).status for token in (shared, own)], [200, 401])
        self.await_calls(primary, 2)

    def test_only_a_later_policy_with_the_pinned_key_is_taken(self):
        token = self.gate.user()
        self.gate.env["REDIS_URL"] = self.redis.url
        primary, joined = self.machines(2)
        older = self.raw("GET", "tollgate:policy:head")
        primary.sql("UPDATE tokens SET revoked = 1")
        self.await_verdict(joined, token, "401 invalid_token")
        primary.kill_workers()
        self.raw("-x", "SET", "tollgate:policy:head", stdin=older)
        wait_for(lambda: "older policy" in joined.logged(), what="the older policy to be refused")
        stranger = self.new_gate()
        strangers = stranger.user()
        stranger.sql(f"UPDATE settings SET redis_url = '{self.redis.url}'")
        stranger.run("promote", "--new-key")
        wait_for(lambda: "not signed with the key" in joined.logged(), what="the other key to be refused")
        self.assertEqual([joined.chat(each).status for each in (token, strangers)], [401, 401])
        primary.sql("UPDATE tokens SET revoked = 0")
        primary.start_workers()
        self.await_verdict(joined, token, "ok")
        file = self.raw("HVALS", "tollgate:policy:file:" + self.redis.ask("GET", "tollgate:policy:file"))
        self.assertEqual((b"CREATE TABLE tokens" in file, self.redis.url.encode() in file), (True, False))


class Ledger(MachinesCase):
    def test_the_primary_has_every_machines_rows_once_and_refunds_them(self):
        token, admin = self.gate.user(daily_tokens=10000), self.gate.user("admin")
        self.gate.sql("UPDATE tokens SET admin = 1 WHERE user = 'admin'")
        self.gate.user("other")
        self.gate.rule("odd", action="warn", score=1)
        primary, first, second = gates = self.machines(3)
        for gate in gates:
            gate.chat(token, "odd")
            gate.chat(token, model="none")
        self.provider.answer = lambda call: call.reply({"choices": []})
        first.chat(token, "x" * 400)
        second.run("ban", "other")
        self.await_calls(primary, 4)
        wait_for(lambda: primary.state("SELECT sum(requests) AS n FROM refusal_days") == [{"n": 3}], what="refusals")
        wait_for(lambda: primary.state("SELECT 1 FROM changes WHERE what LIKE 'ban%'"), what="the change")
        self.assertEqual([row["machine"] for row in primary.state(
            "SELECT machine FROM ledger WHERE machine GLOB 'gate?' ORDER BY 1")], ["gate1", "gate1", "gate2"])
        self.assertEqual(len(primary.state("SELECT * FROM strikes")), sum(len(gate.state(
            "SELECT 1 FROM strike_log WHERE machine IS NULL")) for gate in gates))
        self.assertIn(b'tollgate_calls_total{model="m"} 1\n', primary.send(admin, "/metrics").body)

        self.assertEqual(used(second, token), 190)
        for _ in range(2):
            primary.run("refund", "--since", "1h")
        self.assertEqual(used(second, token), 90)
        wait_for(lambda: first.state("SELECT 1 FROM calls WHERE refunded AND machine IS NULL"), what="the refund")

        wait_for(lambda: "gate2" in first.run("usage").stderr, what="the gap to be named")
        self.assertIn("gate2", first.send(admin, "/admin/v1/usage").json["incomplete"])
        self.assertEqual(primary.run("usage").stderr, "")
        self.assertEqual([row["role"] for row in primary.send(admin, "/admin/v1/machines").json["data"]],
                         ["primary", "joined", "joined"])
        self.assertIn(b'tollgate_machine_up{machine="gate2",role="joined"', primary.send(admin, "/metrics").body)
        self.assertIn(b"gate2", primary.send(admin, "/admin").body)

    def test_a_long_ledger_and_a_restored_one_arrive_once(self):
        token = self.gate.user()
        primary, joined = self.machines(2)
        joined.chat(token)
        joined.state("""INSERT INTO calls(request, worker, at, day, user, token_id, generation, route, model,
                listed_model, upstream, input, output, cost, tag)
            SELECT randomblob(12), 1, at + value, day, user, 1, 0, route, model, model, upstream, 1, 1, 1,
                hex(zeroblob(200))
            FROM calls, generate_series(1, 5000);
            INSERT INTO outgoing SELECT 1, id FROM calls WHERE metering = 0;
            UPDATE calls SET metering = 2 WHERE metering = 0""")
        self.await_calls(primary, 5001)
        primary.state("UPDATE machine_list SET taken = 0")
        joined.chat(token)
        self.await_calls(primary, 5002)
        self.assertEqual(primary.state("SELECT count(*) AS n FROM ledger"), [{"n": 5002}])

    def test_another_machine_takes_over_and_the_old_primary_follows_it(self):
        token = self.gate.user()
        old, new, third = gates = self.machines(3)
        for gate in gates:
            gate.chat(token)
        old.run("backup", f"{old.dir}/backup")
        self.await_calls(new, 2)
        old.kill_workers()
        unpublished = old.user("unpublished")
        self.assertEqual(third.chat(token).verdict, "ok")
        self.refused(new, "cannot read the primary's key", "promote")
        new.run("promote", "--key", f"{old.dir}/backup/primary.key")
        late = new.user("late")
        self.await_verdict(third, late, "ok")
        self.await_calls(new, 5)
        old.start_workers()
        self.assertEqual([old.chat(each).status for each in (late, unpublished)], [200, 401])
        self.assertIn("primary, gate1", old.sql("DELETE FROM rules", check=False).stderr)
        self.assertIn("no longer the primary", old.logged())
        self.await_calls(new, 6)
        third.kill_workers()
        wait_for(lambda: new.run("machines", "--forget", "gate2", check=False).returncode == 0, what="its silence")
        machines = json.loads(new.run("machines", "--json").stdout)
        self.assertEqual([row["role"] for row in machines], ["primary", "joined"])

    def test_a_primary_that_is_restored_from_an_old_backup_undoes_no_revocation(self):
        token = self.gate.user()
        primary, joined = self.machines(2)
        primary.run("backup", f"{primary.dir}/backup")
        joined.chat(token)
        primary.sql("UPDATE tokens SET revoked = 1")
        self.await_verdict(joined, token, "401 invalid_token")
        self.refused(joined, "restored on the primary", "restore", "--policy-only", f"{primary.dir}/backup")
        primary.kill_workers()
        shutil.rmtree(primary.data)
        primary.run("restore", f"{primary.dir}/backup")
        primary.start_workers()
        self.assertEqual(primary.chat(token).status, 401)
        self.await_verdict(joined, primary.user("late"), "ok")
        wait_for(lambda: len(primary.charges()) == len(self.provider.seen), what="the other machine's calls")


class LostData(MachinesCase):
    def test_an_empty_redis_gets_its_spend_bans_and_policy_back_and_running_calls_count_once(self):
        token, banned, slow_user = self.app(usd=1), self.gate.user("bob"), self.gate.user()
        self.gate.sql("INSERT INTO budgets(user, period, usd) VALUES ('alice', 'week', 1)")
        primary, joined = gates = self.machines(2)
        joined.run("ban", "bob")
        wait_for(lambda: primary.state("SELECT * FROM bans"), what="the ban in the view")
        release, usual = self.hold_calls(), lambda call: call.reply(completion())
        running = [gate.open(slow_user, CHAT, chat_body(max_tokens=100)) for gate in gates]
        wait_for(lambda: len(self.provider.seen) == 2, what="the calls")
        self.provider.answer = usual
        for gate in primary, joined, joined:
            gate.chat(token, headers=P1)
        self.redis.ask("FLUSHALL")
        self.assertEqual([used(joined, token, name, P1) for name in ("daily_tokens", "credit_usd")], [90, 0.00105])
        self.assertEqual(joined.chat(banned).verdict, "403 banned")
        self.assertGreaterEqual(used(primary, slow_user), 200)
        release.set()
        self.assertEqual([call.getresponse().status for call in running], [200, 200])
        wait_for(lambda: used(primary, slow_user) == 60, what="the real charges")
        self.assertIn('"used":0.0007', joined.send(slow_user, "/v1/usage").body.decode().replace(" ", ""))
        self.new_gate().run("join", self.redis.url)

    def test_no_budget_is_handed_out_twice_under_load(self):
        token = self.gate.user(daily_tokens=6000, strict_budget=1)
        self.gate.sql("UPDATE models SET overhead_tokens = 0")
        gates = self.machines(2)

        def answer(call):
            if len(self.provider.seen) in (15, 35):
                self.redis.ask("FLUSHALL")
            call.reply(completion(10, call.json["max_tokens"]))

        def spend(number):
            while gates[number % 2].chat(token, max_tokens=100).verdict != "402 budget_exhausted":
                pass

        self.provider.answer = answer
        at_once(8, spend)
        spent = sum(10 + seen.limit for seen in self.provider.seen)
        self.assertTrue(5500 < spent <= 6000, spent)
        self.await_calls(gates[0], len(self.provider.seen))
        self.assertEqual(used(gates[1], token), spent)

    def test_writes_that_a_failover_loses_are_made_good(self):
        token = self.gate.user(concurrent=1)
        primary, joined = self.machines(2)
        release = self.hold_calls()
        running = joined.open(token, CHAT, chat_body())
        wait_for(lambda: self.provider.seen, what="the call")
        self.redis.ask("SAVE")
        release.set()
        running.getresponse().read()
        self.await_verdict(primary, token, "ok")
        self.go_back_to_the_snapshot()
        wait_for(lambda: used(joined, token) == 60, what="the spend")
        self.assertEqual(joined.chat(token).verdict, "ok")

    def test_lost_writes_are_noticed_though_another_machine_has_made_as_many_since(self):
        token, other = self.gate.user(), self.gate.user("bob")
        primary, joined = self.machines(2)
        self.await_verdict(joined, other, "ok")
        with self.paused(primary):
            self.redis.ask("SAVE")
            joined.chat(token)
            wait_for(lambda: used(joined, token) == 30, what="the settlement")
            joined.workers[0].send_signal(signal.SIGSTOP)
            self.go_back_to_the_snapshot()
        for _ in range(5):
            self.await_verdict(primary, other, "ok")
        joined.workers[0].send_signal(signal.SIGCONT)
        wait_for(lambda: used(primary, token) == 30, what="the spend")

    def test_a_call_that_runs_through_two_repairs_hides_no_other_calls_charge(self):
        token = self.gate.user()
        primary, = self.machines(1)
        release = self.hold_calls()
        running = primary.open(token, CHAT, chat_body(max_tokens=100))
        wait_for(lambda: self.provider.seen, what="the call")
        self.provider.answer = lambda call: call.reply(completion())
        self.redis.ask("FLUSHALL")
        held = wait_for(lambda: used(primary, token), what="the first repair")
        self.redis.ask("SAVE")
        primary.chat(token)
        wait_for(lambda: used(primary, token) == held + 30, what="the settlement")
        self.go_back_to_the_snapshot()
        wait_for(lambda: used(primary, token) == held + 30, what="the second repair")
        release.set()
        running.getresponse().read()
        wait_for(lambda: used(primary, token) == 60, what="the real charges")

    def test_a_call_whose_end_was_lost_and_whose_process_is_gone_is_charged_once(self):
        token = self.gate.user(concurrent=1)
        primary, = self.machines(1)
        release = self.hold_calls()
        running = primary.open(token, CHAT, chat_body())
        wait_for(lambda: self.provider.seen, what="the call")
        with self.paused(primary):  # the snapshot is to show no sign of its life
            self.redis.ask("EVAL", "redis.call('DEL', unpack(redis.call('KEYS', 'tollgate:W*')))", "0")
            self.redis.ask("SAVE")
        release.set()
        running.getresponse().read()
        primary.stop_workers()
        self.go_back_to_the_snapshot()
        primary.run("carry", "--rebuild")
        primary.start_workers()
        self.check_lease_list_is_empty()
        self.assertEqual(used(primary, token), 30)

    @slow
    def test_a_primary_whose_repair_takes_long_is_not_taken_for_dead(self):
        primary, joined = self.machines(2)
        wait_for(lambda: len(primary.state("SELECT * FROM machines")) == 2, what="the list")
        with contextlib.closing(sqlite3.connect(f"{primary.data}/state.db", isolation_level=None)) as shell:
            shell.execute("BEGIN IMMEDIATE")
            joined.run("carry", "--rebuild")
            time.sleep(4.5)  # the others wait three seconds for a silent primary
            self.assertEqual(self.redis.ask("EXISTS", "tollgate:repaired"), "0")
        wait_for(lambda: "have been rebuilt" in primary.logged(), what="the repair")

    def test_damaged_bytes_neither_keep_redis_closed_nor_crash_a_repair(self):
        token = self.gate.user()
        primary, = self.machines(1)
        primary.chat(token)
        now = int(self.redis.ask("TIME").split()[0]) * 10 ** 6
        call = packed(17, 4, b"r" * 12, 1, 1, 3, b"u" * 5000) + packed(5) * 14
        self.raw("-x", "HSET", "tollgate:machines", "7",
                 stdin=packed(7, 0, 0, 0, 0, 0, now, b"odd", b"0", b"ledger", b"", call, now))
        for count, value in enumerate([packed(now, 0), b"", packed(now, 0) + b"more", packed(2 * now, 0)], 1):
            self.raw("-x", "SET", "tollgate:closed", stdin=value)
            wait_for(lambda: primary.logged().count("have been rebuilt") >= count, what=f"a repair after {value}")
            self.raw("HDEL", "tollgate:machines", "7")
        self.assertEqual(used(primary, token), 30)

    @slow
    def test_a_machine_that_was_away_brings_its_last_calls_and_redis_waits_for_the_primary(self):
        token = self.gate.user()
        primary, joined = self.machines(2)
        wait_for(lambda: len(primary.state("SELECT * FROM machines")) == 2, what="the list")
        primary.kill_workers()
        joined.chat(token)
        self.redis.ask("FLUSHALL")
        self.assertEqual(joined.chat(token).verdict, "503 unavailable")
        joined.kill_workers()
        self.redis.ask("HDEL", "tollgate:machines", *self.redis.ask("HKEYS", "tollgate:machines").split())
        for key in self.redis.ask("KEYS", "tollgate:inbox:*").split():
            self.redis.ask("DEL", key)
        primary.start_workers()
        wait_for(lambda: used(primary, token) == 0, what="the first repair")
        joined.start_workers()
        wait_for(lambda: used(primary, token) == 30, what="the second repair")

    def test_the_machines_move_to_another_redis_with_credit_whose_calls_are_long_gone(self):
        token = self.app(usd=1)
        primary, joined = gates = self.machines(2, url=False)
        joined.chat(token, headers=P1)
        joined.state("UPDATE calls SET at = 1, day = 0")
        wait_for(lambda: not joined.charges(), what="the row to be pruned")
        other = Redis()
        self.addCleanup(other.stop)
        for url in self.redis.url, other.url:
            for gate in gates:
                gate.kill_workers()
                gate.sql(f"UPDATE settings SET redis_url = '{url}'")
            if url == self.redis.url:
                primary.start_workers()
                joined.run("join", url)
                joined.start_workers()
                wait_for(lambda: primary.state("SELECT cost FROM pruned_credit"), what="the totals")
        for gate in gates:
            gate.start_workers()
        wait_for(lambda: used(joined, token, "credit_usd", P1) == 0.00035, what="the credit")
