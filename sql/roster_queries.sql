-- What `tollgate user import` runs against policy.db. name_key() is in src/db/spelling_functions.h.

-- name: has_tier
SELECT count(*) FROM tiers WHERE name = ?1;

-- name: has_team
SELECT count(*) FROM teams WHERE name = ?1;

-- name: make_roster
CREATE TEMP TABLE roster (
  row INTEGER PRIMARY KEY, name TEXT, folded TEXT, is_new INTEGER, tier TEXT, team TEXT, other_cells BLOB, problem TEXT,
  standing TEXT);

-- name: make_settings
-- The cells under the other columns of `users`.
CREATE TEMP TABLE roster_settings (row INTEGER, heading TEXT, value NUMERIC, PRIMARY KEY (row, heading)) WITHOUT ROWID;

-- name: add_setting
INSERT INTO roster_settings VALUES (?1, ?2, ?3);

-- name: add_row
-- ?2 is the name with its accents composed. A user who is spelt exactly as the file has it, ?3, comes first.
INSERT INTO roster(row, name, folded, is_new, tier, team, other_cells, problem)
VALUES (?1, ifnull((SELECT name FROM users WHERE name = ?3), ?2), name_key(?2),
        NOT EXISTS (SELECT 1 FROM users WHERE name = ?2 OR name = ?3), ?4, ?5, ?6, ?7);

-- name: index_roster
CREATE INDEX temp.roster_by_name ON roster(folded);

-- name: spell_tiers
-- Letter case is corrected where only one tier fits.
UPDATE roster SET tier = spelt.name
FROM (SELECT name, name_key(name) AS folded FROM tiers GROUP BY 2 HAVING count(*) = 1) AS spelt
WHERE tier NOT IN (SELECT name FROM tiers) AND spelt.folded = name_key(tier);

-- name: spell_teams
UPDATE roster SET team = spelt.name
FROM (SELECT name, name_key(name) AS folded FROM teams GROUP BY 2 HAVING count(*) = 1) AS spelt
WHERE team NOT IN (SELECT name FROM teams) AND spelt.folded = name_key(team);

-- name: note_unknown_choices
UPDATE roster SET problem = CASE
  WHEN tier NOT NULL AND tier NOT IN (SELECT name FROM tiers) THEN format('there is no tier %Q', tier)
  WHEN team NOT NULL AND team NOT IN (SELECT name FROM teams) THEN format('there is no team %Q', team)
  WHEN tier IS NULL AND 'free' NOT IN (SELECT name FROM tiers) AND is_new
    THEN 'the tier is missing' END
WHERE problem IS NULL;

-- name: new_names
SELECT name FROM roster WHERE is_new AND problem IS NULL;

-- name: note_lookalike
-- A second account for one person would have a second budget.
UPDATE roster SET problem = format('there is a user %Q already; spell the name in the same way', ?1)
WHERE folded = name_key(?1) AND is_new AND problem IS NULL;

-- name: note_disagreements
-- Users who exist already are told apart by their exact names.
WITH people AS MATERIALIZED (
  SELECT row, name, iif(is_new, folded, name) AS person, tier, team, other_cells,
         (SELECT group_concat(heading || value) FROM roster_settings WHERE row = roster.row) AS settings
  FROM roster WHERE problem IS NULL),
earliest AS MATERIALIZED (
  SELECT min(row) AS first_row, * FROM people GROUP BY person HAVING count(*) > 1)
UPDATE roster SET problem = later.problem
FROM (SELECT people.row, CASE
        WHEN people.name <> earliest.name THEN format('row %d has this name too, spelt %Q', first_row, earliest.name)
        ELSE format('row %d has this name too, with other cells; delete one row, or if they are two people take the '
                    || 'names from a column that tells them apart', first_row) END AS problem
      FROM people JOIN earliest USING (person)
      WHERE (people.name, people.tier, people.team, people.other_cells, people.settings)
        IS NOT (earliest.name, earliest.tier, earliest.team, earliest.other_cells, earliest.settings)) AS later
WHERE roster.row = later.row;

-- name: note_lockout
UPDATE roster SET problem = CASE
  WHEN (SELECT value FROM roster_settings WHERE row = roster.row AND heading = 'disabled')
    THEN 'this would disable your own user'
  WHEN (SELECT disabled FROM teams WHERE name = roster.team)
    THEN format('this would move your own user into the disabled team %Q, and so lock you out', team)
  ELSE problem END
WHERE name = ?1;

-- name: problems
SELECT row, name, problem FROM roster WHERE problem NOT NULL ORDER BY row;

-- name: count_teams
SELECT count(DISTINCT team) FROM roster;

-- name: find_missing
-- If ?1, the members of the team ?2, or else of the roster's only team, but for the user ?3.
CREATE TEMP TABLE missing AS
SELECT name, tier, team FROM users
WHERE ?1 AND team = ifnull(?2, (SELECT max(team) FROM roster)) AND NOT disabled AND name IS NOT ?3
  AND name NOT IN (SELECT name FROM roster);

-- name: drop_repeats
DELETE FROM roster WHERE row NOT IN (SELECT min(row) FROM roster GROUP BY name);

-- name: changes
SELECT name, change, tier, team, old_tier, old_team, sets FROM (
  SELECT roster.row, name, iif(is_new, 'added', 'updated') AS change, coalesce(roster.tier, users.tier, 'free') AS tier,
         ifnull(roster.team, users.team) AS team, users.tier AS old_tier, users.team AS old_team,
         (SELECT group_concat(heading || '=' || value, ' ') FROM roster_settings WHERE row = roster.row) AS sets
  FROM roster LEFT JOIN users USING (name)
  UNION ALL SELECT NULL, name, 'disabled', tier, team, tier, team, 'disabled=1' FROM missing)
WHERE (tier, team) IS NOT (old_tier, old_team) OR sets NOT NULL ORDER BY row NULLS LAST, name;

-- name: count_missing
SELECT count(*) FROM missing;

-- name: count_all
SELECT count(*) FROM roster;

-- name: count_new
SELECT count(*) FROM roster WHERE is_new;

-- name: move_users
UPDATE users SET tier = ifnull(roster.tier, users.tier), team = ifnull(roster.team, users.team) FROM roster
WHERE roster.name = users.name
  AND (ifnull(roster.tier, users.tier), ifnull(roster.team, users.team)) IS NOT (users.tier, users.team);

-- name: add_users
INSERT INTO users(name, tier, team)
SELECT name, ifnull(tier, 'free'), team FROM roster WHERE is_new;

-- name: disable_missing
UPDATE users SET disabled = 1 WHERE name IN (SELECT name FROM missing);

-- name: note_standings
-- Who is due a token, and why the others are not. With ?1, tokens that have ended are no obstacle.
UPDATE roster SET standing = CASE
  WHEN ifnull((SELECT value FROM roster_settings WHERE row = roster.row AND heading = 'disabled'),
              (SELECT disabled FROM users WHERE name = roster.name)) THEN 'disabled'
  WHEN (SELECT disabled FROM teams WHERE name = ifnull(roster.team, (SELECT team FROM users WHERE name = roster.name))) THEN 'disabled'
  WHEN EXISTS (SELECT 1 FROM tokens
               WHERE user = roster.name AND NOT revoked AND ifnull(julianday(expires_at), 9e9) > julianday()) THEN 'working'
  WHEN NOT ?1 AND EXISTS (SELECT 1 FROM tokens WHERE user = roster.name) THEN 'ended'
  ELSE 'due' END;

-- name: count_standings
SELECT sum(standing = 'working') AS working, sum(standing = 'ended') AS ended, sum(standing = 'disabled') AS disabled
FROM roster;

-- name: users_due_tokens
SELECT name FROM roster WHERE standing = 'due' ORDER BY row;
