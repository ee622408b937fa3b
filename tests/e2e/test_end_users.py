"""The people behind one app's token."""
from harness import Case, chat_body, completion


class EndUsers(Case):
    workers = 2

    def test_one_end_user_is_banned_and_the_app_goes_on(self):
        token = self.gate.user("app", max_requests=9)  # the call that earns the ban takes a slot; later ones do not
        self.gate.sql("INSERT INTO tiers(name, spam_repeats) VALUES ('people', 3);"
                      "UPDATE tokens SET end_user_tier = 'people'")
        self.assertEqual([self.gate.chat(token, user="p1").status for _ in range(12)], [200] * 7 + [403] * 5)
        self.assertEqual(self.gate.chat(token, headers={"X-Tollgate-User": "p2"}).verdict, "ok")
        self.assertEqual(self.gate.state("SELECT DISTINCT user, end_user FROM ledger ORDER BY 2"),
                         [{"user": "app", "end_user": "p1"}, {"user": "app", "end_user": "p2"}])

    def test_end_users_spend_inside_the_apps_budget(self):
        token = self.gate.user("app", daily_tokens=2400)
        self.gate.sql("INSERT INTO tiers(name, daily_tokens) VALUES ('people', 1200);"
                      "UPDATE tokens SET end_user_tier = 'people'")
        self.provider.answer = lambda call: call.reply(completion(10, 1000))
        self.assertEqual([self.gate.chat(token, user=p).status for p in ("p1", "p1", "p2", "p3")], [200, 402, 200, 402])

    def test_refused_people_cost_the_app_no_slot(self):
        token = self.gate.user("app", max_requests=2)
        self.gate.sql("INSERT INTO tiers(name, max_requests) VALUES ('people', 1);"
                      "UPDATE tokens SET end_user_tier = 'people';"
                      "INSERT INTO end_users(owner, name, disabled) VALUES ('app', 'gone', 1)")
        self.assertEqual([self.gate.chat(token, user=p).verdict for p in ("p1", "p1", "gone", "p2", "p3")],
                         ["ok", "429 rate_limited", "403 forbidden", "ok", "429 rate_limited"])

    def test_unnamed_calls_are_one_person_who_never_scores(self):
        token = self.gate.user("app", spam_repeats=3)
        self.gate.sql("INSERT INTO tiers(name, max_requests, spam_repeats) VALUES ('people', 10, 3);"
                      "UPDATE tokens SET end_user_tier = 'people'")
        self.assertEqual([self.gate.chat(token).verdict for _ in range(11)], ["ok"] * 10 + ["429 rate_limited"])
        self.assertEqual(self.gate.state("SELECT DISTINCT end_user FROM ledger"), [{"end_user": "-"}])

    def test_a_person_is_named_by_the_device_id_in_json_text(self):
        token = self.gate.user("app")
        self.gate.sql("UPDATE tokens SET end_user_tier = 'free'")
        metadata = {"user_id": '{"device_id": "d1", "session_id": "s1"}'}
        self.gate.send(token, "/v1/messages", chat_body(max_tokens=9, metadata=metadata))
        self.assertEqual(self.gate.state("SELECT end_user FROM ledger"), [{"end_user": "d1"}])

    def test_both_tiers_limit_a_persons_output_and_models(self):
        token = self.gate.user("app", max_output_tokens=700)
        self.gate.sql("INSERT INTO tiers(name, models) VALUES ('people', 'm');"
                      "UPDATE tokens SET end_user_tier = 'people';"
                      "INSERT INTO models(name, upstream) VALUES ('dear', 'main')")
        self.assertEqual([self.gate.chat(token, user="p1", model=model).verdict for model in ("m", "dear")],
                         ["ok", "404 model_not_found"])
        self.assertEqual(self.provider.seen[0].limit, 700)

    def test_a_name_that_cannot_be_kept_is_refused_and_takes_a_slot_of_the_apps(self):
        token = self.gate.user("app", max_requests=2)
        self.gate.sql("UPDATE tokens SET end_user_tier = 'free'")
        answers = [self.gate.chat(token, headers={"X-Tollgate-User": name}) for name in ("x" * 257, "\xff", "p")]
        self.assertEqual([answer.verdict for answer in answers], ["400 invalid_request"] * 2 + ["429 rate_limited"])
