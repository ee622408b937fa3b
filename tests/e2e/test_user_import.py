"""`tollgate user import`: sheets as people save them, all or nothing, and the file of tokens."""
import csv
import json
import pathlib
import re

from harness import Case

MANUAL = pathlib.Path(__file__).resolve().parents[2] / "docs/guides/users.md"
CLEAN = re.search(r"```csv\n(name,.*?)```", MANUAL.read_text(), re.S)[1]
IMPORTED = "ada@example.org|premium|research\ngrace@example.org|free|\n"

# Made-up people in each system's layout: the sheet, its users with `disabled`, and the rows that are skipped.
EXPORTS = {
    "Canvas": ("Student,ID,SIS User ID,SIS Login ID,Section,Lab 1 (902),Final Score\n,,,,,Manual Posting,\n"
               '    Points Possible,,,,,20.00,(read only)\n'
               '"Lund, Siv",31,0031,slund,B,18.00,90\n"Oke, Tayo",32,0032,toke,B,,\n'
               f'"Student, Test",77,,{"0a1b" * 10},B,,\n', "slund|0 toke|0", [2, 3, 6]),
    "Classroom": ("Last Name,First Name,Email Address,Lab 1\nDate,,,3 Sep 2030\nPoints,,,20\n"
                  "Lund,Siv,siv@x.example,18\nOke,Tayo,tayo@x.example,\n",
                  "siv@x.example|0 tayo@x.example|0", [2, 3]),
    "Classroom, reordered": ("Email Address,Lab 1,First Name,Last Name\n,20,,Points\nsiv@x.example,18,Siv,Lund\n",
                             "siv@x.example|0", [2]),
    "Brightspace": ("OrgDefinedId,Username,Email,Lab 1 Points Grade <Numeric MaxPoints:20>,End-of-Line Indicator\n"
                    "#0031,#slund,siv@x.example,18,#\n#0032,#toke,tayo@x.example,,#\n", "slund|0 toke|0", []),
    "Brightspace by number": ("OrgDefinedId,End-of-Line Indicator\n#0031,#\n", "0031|0", []),
    "Moodle": ('"First name","Last name","ID number","Email address",Suspended,"Course total (Real)"\n'
               "Siv,Lund,,siv@x.example,,18.00\nTayo,Oke,,tayo@x.example,Yes,-\n",
               "siv@x.example|0 tayo@x.example|1", []),
    "Entra ID": ("\ufeffuserPrincipalName,displayName,mail,accountEnabled\r\n"
                 "siv_y.example#EXT#@x.example,Siv Lund,,True\r\ntayo@x.example,Tayo Oke,,False\r\n",
                 "siv_y.example#EXT#@x.example|0 tayo@x.example|1", []),
    "Entra ID's group": ("Object ID,User principal name,Display name,Member type\n"
                         "1,siv@x.example,Siv,User\n2,,Tutors,Group\n", "siv@x.example|0", [3]),
    "Entra ID's template": ("version:v1.0\nName [displayName] Required,User name [userPrincipalName] Required,"
                            "Block sign in (Yes/No) [accountEnabled] Required\nExample: Al,Example: al@x.example,No\n"
                            "Siv,siv@x.example,No\nTayo,tayo@x.example,Yes\n", "siv@x.example|0 tayo@x.example|1", [3]),
}


class UserImport(Case):
    def prepare(self):
        self.gate.sql("INSERT INTO teams(name) VALUES ('research'), ('Éclair')")
        self.out = pathlib.Path(self.gate.dir, "tokens.csv")

    def load(self, sheet, *options):
        path = pathlib.Path(self.gate.dir, "users.csv")
        path.write_bytes(sheet if isinstance(sheet, bytes) else sheet.encode())
        return self.gate.run("user", "import", str(path), *options, check=False)

    def users(self):
        return self.gate.sql("SELECT name, tier, team FROM users").stdout

    def test_every_way_of_saving_a_sheet_gives_the_same_users(self):
        for sheet in (CLEAN, "\ufeff" + CLEAN.replace("\n", "\r\n\r\n"), CLEAN.replace(",", " ;\u00a0").rstrip("\n"),
                      "Users, 2030\n\n" + CLEAN.replace(",", "\t").replace("prem", "Prem").replace("tier", "TIER"),
                      "sep=|\r" + CLEAN.replace(",", "|").replace("\n", "||\r") + "|||", CLEAN + CLEAN,
                      CLEAN.replace(",", "\t").encode("utf-16"),
                      'Note,Team,Tier,Name\n"a;b;c, ""b""\nc",Research,premium,"ada@example.org"\n'
                      ',"",free,grace@example.org'):
            self.gate.sql("DELETE FROM users")
            self.assertEqual((self.load(sheet).stderr, self.users()), ("", IMPORTED), sheet)

    def test_a_sheet_that_tollgate_wrote_names_the_same_users(self):
        self.load("name\n+4930123\n@bo\n'tis\n", "--tokens", str(self.out))
        self.assertIn("'@bo", self.out.read_text())
        self.assertIn("0 added, 0 updated, 3 unchanged", self.load(self.out.read_text()).stdout)
        self.assertEqual(self.users(), "'tis|free|\n+4930123|free|\n@bo|free|\n")

    def test_each_bad_row_is_named_by_its_number_in_the_sheet(self):
        self.gate.user("Known")
        rows = ["x,gold,", "y,free,blue", ",free,", "z,,", "ADA@example.org,premium,research", "grace@example.org,api,",
                "known,free,", "ip:1,free,", "#N/A,free,", "1.2E+11,free,", "a\u202eb,free,", "n" * 257 + ",free,",
                "Doe, Jo,free,,x", "Total,free,", '"two\nlines",free,']
        sheet = ("\n" + CLEAN + "\n".join(rows)).replace("\n", "\r\n").encode()
        sheet += "\nZoé,free,\nfine,free,".encode("cp1252")
        done = self.load(sheet, "--tokens", str(self.out))
        named = re.findall(r"^row (\d+).*?: (.*)", done.stderr, re.M)
        self.assertEqual([int(row) for row, _ in named], list(range(5, 21)))
        causes = ["tier 'gold'", "team 'blue'", "name is missing", "tier is missing", "row 3", "row 4", "'Known'",
                  "ip:", "an error", "rounded", "invisible", "256", "more cells", "a total", "line break", "UTF-8"]
        for (_, problem), words in zip(named, causes):
            self.assertIn(words, problem)
        self.assertEqual((done.returncode, self.users(), self.out.exists()), (1, "Known|Known-tier|\n", False))

    def test_a_file_that_cannot_be_read_whole_is_refused_with_its_cause(self):
        for sheet, naming in (("a,free\n", "--name-column"), ("", "heading 'name'"), ("name\n\n", "no row below"),
                              (CLEAN.encode("utf-16-le"), "UTF-8"),
                              (CLEAN + '"open,free\nb,free\n', "row 4 has a quote"),
                              ("name,tier,Name\na,free,b", "'name' twice"), ("name\nDoe; Jo\nb", "more cells"),
                              ("name,note\na" + "," * 20000, "row 2 has more than"),
                              ("name\n" + "a\n" * 100001, "more than 100000")):
            done = self.load(sheet)
            self.assertEqual((done.returncode, naming in done.stderr, self.users()), (1, True, ""), done.stderr)
        self.assertIn("no team 'blue'", self.load(CLEAN, "--team", "blue").stderr)

    def test_users_that_exist_are_moved_and_keep_what_the_sheet_leaves_out(self):
        self.gate.sql("INSERT INTO users(name, tier, team, daily_usd)"
                      " VALUES ('a', 'api', 'research', 7), ('b', 'api', NULL, NULL), ('c', 'api', 'research', NULL)")
        sheet = "Name,Écolier,Team\nAl,a,\nBo,b,e\u0301clair\nZ,Zoe\u0308\u00a0M,\n"
        before = self.users()
        planned = json.loads(self.load(sheet, "--name-column", "écolier", "--dry-run", "--json",
                                       "--tokens", str(self.out)).stdout)
        self.assertEqual([planned[count] for count in ("added", "updated", "unchanged", "tokens")], [1, 1, 1, 3])
        self.assertEqual((self.users(), self.out.exists()), (before, False))
        done = json.loads(self.load(sheet, "--name-column", "écolier", "--json").stdout)
        self.assertEqual((done["changes"], self.users()),
                         (planned["changes"], "Zoë M|free|\na|api|research\nb|api|Éclair\nc|api|research\n"))
        self.load("name,tier\na,\nb,free", "--tier", "premium", "--team", "research")
        self.assertEqual(self.gate.sql("SELECT tier, team, daily_usd FROM users WHERE name IN ('a', 'b')").stdout,
                         "premium|research|7.0\nfree|research|\n")
        self.assertEqual([row["what"] for row in self.gate.state("SELECT what FROM changes")],
                         ["import users: 1 added, 1 updated, 0 new tokens",
                          "import users: 0 added, 2 updated, 0 new tokens"])

    def test_tokens_go_to_those_without_one_in_a_file_that_is_never_overwritten(self):
        self.gate.user("revoked")
        self.gate.sql("UPDATE tokens SET revoked = 1; INSERT INTO users(name) VALUES ('bare')")
        sheet = 'name\r\nrevoked\r\nbare\r\n"Doe, ""Jo"""\r\n'
        self.assertIn("nothing was imported", self.load(sheet, "--tokens", f"{self.gate.dir}/none/tokens.csv").stderr)
        self.assertNotIn("tg_", self.load(sheet, "--tokens", str(self.out), "--expires", "2099-01-01").stdout)
        written = self.out.read_bytes()
        self.assertEqual((self.out.stat().st_mode & 0o777, b"\r" in written), (0o600, False))
        self.assertEqual([(row["name"], self.gate.send(row["token"], "/v1/usage").json["user"])
                          for row in csv.DictReader(written.decode().splitlines())],
                         [("bare",) * 2, ('Doe, "Jo"',) * 2])
        self.assertIn("exists already", self.load("name\nlate", "--tokens", str(self.out)).stderr)
        self.assertEqual((self.out.read_bytes(), self.gate.sql("SELECT expires_at FROM tokens").stdout),
                         (written, "\n" + "2099-01-01 00:00:00\n" * 2))

    def test_exports_import_as_they_come(self):
        for system, (sheet, names, skipped) in EXPORTS.items():
            self.gate.sql("DELETE FROM users")
            done = self.load(sheet)
            listed = [int(row) for row in re.findall(r"^Skipped row (\d+)", done.stdout, re.M)]
            self.assertEqual((done.stderr, self.gate.sql("SELECT name, disabled FROM users").stdout.split(), listed),
                             ("", names.split(), skipped), system)
            self.assertIn("The names are from the column", done.stdout)
        done = self.load(EXPORTS["Canvas"][0], "--name-column", "Student", "--dry-run", "--json")
        self.assertEqual([row["name"] for row in json.loads(done.stdout)["changes"]], ["Lund, Siv", "Oke, Tayo"])
        for system, login in ("Canvas", "toke"), ("Classroom", "tayo@x.example"), ("Brightspace", "toke"):
            self.assertIn("the name is missing", self.load(EXPORTS[system][0].replace(login, "")).stderr, system)

    def test_rows_that_may_be_one_person_or_two_are_refused(self):
        self.gate.sql("INSERT INTO users(name) VALUES ('004711')")
        done = self.load("name,email,daily_usd\nBo,1@x,\nBo,2@x,\n4711,,\n07,,\n7,,\n"
                         "Al,,1\nAl,,2\nCy,c,1\n Cy, c ,1.0\n")
        self.assertEqual(re.findall(r"^row (\d+) \((.*?)\): (?:row|there is a user) '?(\d+)", done.stderr, re.M),
                         [("3", "Bo", "2"), ("4", "4711", "004711"), ("6", "7", "5"), ("8", "Al", "7")])
        self.assertEqual(self.users(), "004711|free|\n")

    def test_users_who_differ_only_in_spelling_can_still_be_listed(self):
        names = ["Bo", "bo", "Zoe\u0308", "Zo\u00eb"]
        self.gate.sql("".join(f"INSERT INTO users(name) VALUES ('{name}');" for name in names))
        self.load("name,max_requests\n" + "".join(f"{name},{number}\n" for number, name in enumerate(names)))
        self.assertEqual(self.gate.sql("SELECT name FROM users ORDER BY max_requests NULLS LAST").stdout.split(), names)

    def test_the_other_columns_of_users_are_applied(self):
        self.gate.sql("INSERT INTO users(name, disabled, daily_usd) VALUES ('a', 1, 7), ('b', 0, 7)")
        sheet = "name,Disabled,Daily USD,max_requests\na,no,,5\nb,FALSE,7.00,\nc,yes,0.5,\nTotal,,7.5,5\n"
        planned = json.loads(self.load(sheet, "--dry-run", "--json").stdout)
        self.assertEqual([(row["name"], row["sets"]) for row in planned["changes"]],
                         [("a", "disabled=0 max_requests=5"), ("c", "daily_usd=0.5 disabled=1")])
        self.assertIn("1 got none because they are disabled", self.load(sheet, "--tokens", str(self.out)).stdout)
        self.assertEqual(self.gate.sql("SELECT name, disabled, daily_usd, max_requests FROM users").stdout,
                         "a|0|7.0|5\nb|0|7.0|\nc|1|0.5|\n")
        done = self.load("name,disabled,daily_tokens\na,maybe,\nb,,-1\nc,,1.000\nd,,many\n")
        self.assertEqual(re.findall(r"the cell has '(.*)'", done.stderr), ["maybe", "-1", "1.000", "many"])
        self.load("name;daily_usd\na;$5.00\nb;7,50\nc;0.125\n")
        self.assertEqual(self.gate.sql("SELECT daily_usd FROM users").stdout.split(), ["5.0", "7.5", "0.125"])

    def test_the_missing_members_of_one_team_are_disabled(self):
        self.gate.sql("INSERT INTO users(name, team) VALUES ('stays', 'research'), ('left', 'research'),"
                      " ('other', 'Éclair'), ('alone', NULL)")
        for sheet in "name\nstays", "name,team\nstays,research\nnew,Éclair":
            self.assertIn("add --team", self.load(sheet, "--disable-missing").stderr)
        self.assertIn("1 missing and disabled",
                      self.load("name,team\nstays,research", "--disable-missing", "--dry-run").stdout)
        self.assertEqual(self.gate.sql("SELECT name FROM users WHERE disabled").stdout, "")
        self.load("name\nstays", "--disable-missing", "--team", "research")
        self.assertEqual(self.gate.sql("SELECT name FROM users WHERE disabled").stdout, "left\n")

    def test_tokens_that_have_ended_are_renewed_on_request(self):
        for name in "expired", "revoked", "working":
            self.gate.user(name)
        self.gate.sql("UPDATE tokens SET revoked = user = 'revoked',"
                      " expires_at = iif(user = 'expired', '2020-01-01', NULL)")
        sheet = "name\nexpired\nrevoked\nworking\n"
        self.assertRegex(self.load(sheet, "--tokens", str(self.out), "--dry-run").stdout,
                         "New tokens: 0. 1 got none because they have one .* 2 got none .* expired .* --renew")
        self.assertEqual(self.load(sheet, "--renew").returncode, 2)
        self.load(sheet, "--tokens", str(self.out), "--renew")
        self.assertEqual([self.gate.send(row["token"], "/v1/usage").json["user"]
                          for row in csv.DictReader(self.out.read_text().splitlines())], ["expired", "revoked"])

    def test_a_long_roster_beside_many_users(self):
        """A comparison of each row with each user would not end."""
        self.gate.sql("INSERT INTO users(name) SELECT 'user' || value FROM generate_series(1, 20000)")
        done = self.load("name\n" + "".join(f"User{number}\n" for number in range(10001, 30001)))
        self.assertIn("10000 rows are wrong", done.stderr)
