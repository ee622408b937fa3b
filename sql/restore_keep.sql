-- Carries what must outlast a restore from `today` into `main`, the backup's policy, and reports it. Triggers are off.
-- A table that could not be read is empty in `today`. That a row is missing there never proves a deletion by itself,
-- since today's policy may be one that `init` has just made.

-- The admin's tables are in `today` too, so our own names there have a prefix.
CREATE INDEX today."restore:tokens_by_id" ON tokens(id);
CREATE INDEX today."restore:tokens_by_hash" ON tokens(hash);
CREATE INDEX today."restore:accounts_by_id" ON token_accounts(token_id);
CREATE INDEX today."restore:credits_by_id" ON credits(id);
CREATE INDEX today."restore:users_by_name" ON users(name);

CREATE TEMP VIEW was_read AS SELECT name FROM tables WHERE was_read;

-- The last id that each policy has handed out.
CREATE TEMP TABLE last_ids AS
SELECT name, ifnull((SELECT max(seq) FROM main.sqlite_sequence AS ours WHERE ours.name = tables.name), 0) AS backup,
       ifnull((SELECT max(seq) FROM today."restore:sequences" AS theirs WHERE theirs.name = tables.name), 0) AS today
FROM tables;

-- Ids under which the two have different secrets. Either the hash was changed, which leaves the account's name as it
-- was, or the id was handed out twice.
CREATE TEMP TABLE other_secrets AS
SELECT id, theirs.hash,
       (SELECT account FROM main.token_accounts WHERE token_id = id)
         IS (SELECT account FROM today.token_accounts WHERE token_id = id) AS was_changed
FROM main.tokens AS ours JOIN today.tokens AS theirs USING (id) WHERE ours.hash <> theirs.hash;

UPDATE plan SET is_related = EXISTS (SELECT 1 FROM main.tokens JOIN today.tokens USING (hash))
                             OR NOT (state_is_foreign OR EXISTS (SELECT 1 FROM other_secrets WHERE NOT was_changed));
UPDATE plan SET is_later = is_related AND NOT EXISTS (SELECT 1 FROM last_ids WHERE name IN ('tokens', 'credits') AND today < backup);

-- Deleted users. One that has been made again is another user, so nothing revives the first. One that a restore has
-- taken away comes back with a backup that has it, as long as its name is unused.

CREATE TEMP TABLE taken_users AS
SELECT name, times FROM today.deleted_users, plan
WHERE is_related AND times = taken_by_restore AND name NOT IN (SELECT name FROM today.users);

CREATE TEMP TABLE deletions AS
SELECT name, max(times) AS times
FROM (SELECT name, times - (name IN (SELECT name FROM taken_users)) AS times, false AS has_successor
      FROM today.deleted_users, plan WHERE is_related
      UNION ALL SELECT name, times, true FROM generations) AS since
WHERE times > ifnull((SELECT times FROM main.deleted_users AS ours WHERE ours.name = since.name), 0)
GROUP BY name
HAVING NOT (SELECT revives FROM plan) OR max(has_successor) OR name IN (SELECT name FROM today.users)
       OR name NOT IN (SELECT name FROM main.users);

INSERT INTO report SELECT 'kept', 'users', 'deleted since the backup, and still so', name
  FROM main.users WHERE name IN (SELECT name FROM deletions);
DELETE FROM main.token_accounts WHERE token_id IN (SELECT id FROM main.tokens WHERE user IN (SELECT name FROM deletions));
DELETE FROM main.tokens WHERE user IN (SELECT name FROM deletions);
DELETE FROM main.end_users WHERE owner IN (SELECT name FROM deletions);
DELETE FROM main.credits WHERE user IN (SELECT name FROM deletions);
DELETE FROM main.budgets WHERE user IN (SELECT name FROM deletions);
DELETE FROM main.users WHERE name IN (SELECT name FROM deletions);
INSERT OR REPLACE INTO main.deleted_users(name, times) SELECT name, times FROM deletions;

-- Deleted tokens. Deleting one deletes its row of token_accounts. A restore that takes one away leaves that row, so
-- that a later backup can bring the token back.

CREATE TEMP TABLE deleted_tokens AS
SELECT id, user FROM main.tokens, plan
WHERE is_related AND NOT plan.revives AND 'tokens' IN was_read AND id <= (SELECT today FROM last_ids WHERE name = 'tokens')
  AND id NOT IN (SELECT id FROM today.tokens) AND hash NOT IN (SELECT hash FROM today.tokens)
  AND id NOT IN (SELECT token_id FROM today.token_accounts);

INSERT INTO report SELECT 'kept', 'tokens', 'deleted since the backup, and still so', id || ' of ' || user FROM deleted_tokens;
DELETE FROM main.token_accounts WHERE token_id IN (SELECT id FROM deleted_tokens);
DELETE FROM main.tokens WHERE id IN (SELECT id FROM deleted_tokens);

-- Revoked tokens. If today's cannot tell, `changes` has those that a command or the API revoked. A change that may be
-- older than the token counts only if no restore has taken that token away unrevoked.

CREATE TEMP TABLE revocations AS
SELECT id, user FROM main.tokens, plan
WHERE NOT revoked AND NOT plan.revives AND (
  hash IN (SELECT hash FROM today.tokens WHERE revoked)
  OR hash NOT IN (SELECT hash FROM today.tokens)
     AND (format('revoke token %d of %s', id, user) IN (SELECT what FROM later_changes)
          OR 'revoke all tokens of ' || user IN (SELECT what FROM later_changes)
             AND (is_dated OR id NOT IN (SELECT token_id FROM today.token_accounts))));

INSERT INTO report SELECT 'kept', 'tokens', 'revoked since the backup, and still so', id || ' of ' || user FROM revocations;
UPDATE main.tokens SET revoked = 1 WHERE id IN (SELECT id FROM revocations);

-- A new hash, and an expiry that was brought forward and has passed, are revocations too.

CREATE TEMP TABLE withdrawals AS
SELECT id, ours.user, theirs.hash, iif(is_cut_short, theirs.expires_at, ours.expires_at) AS expires_at
FROM (SELECT id, unixepoch(theirs.expires_at) < min(unixepoch() + 1, ifnull(unixepoch(ours.expires_at), 1e18)) AS is_cut_short
      FROM main.tokens AS ours JOIN today.tokens AS theirs USING (id))
JOIN main.tokens AS ours USING (id) JOIN today.tokens AS theirs USING (id), plan
WHERE NOT plan.revives AND iif(ours.hash = theirs.hash, is_cut_short,
                          is_later AND id IN (SELECT id FROM other_secrets WHERE was_changed)
                          AND theirs.hash NOT IN (SELECT hash FROM main.tokens));

INSERT INTO report SELECT 'kept', 'tokens', 'given another secret or ended early since the backup, and still so',
                          id || ' of ' || user FROM withdrawals;
UPDATE main.tokens SET hash = new.hash, expires_at = new.expires_at,
                       revoked = revoked OR (SELECT revoked FROM today.tokens AS theirs WHERE theirs.id = new.id)
  FROM withdrawals AS new WHERE new.id = tokens.id;

-- Payments. A row is the same as today's if it has the same ref, or the same id and time.

CREATE TEMP TABLE same_credits AS
SELECT ours.id AS our_id, theirs.id AS their_id
FROM main.credits AS ours JOIN today.credits AS theirs USING (id), plan
WHERE ours.at IS theirs.at AND (is_later OR (ours.user, ours.end_user, ours.usd, ours.ref) IS
                                            (theirs.user, theirs.end_user, theirs.usd, theirs.ref))
UNION SELECT ours.id, theirs.id FROM today.credits AS theirs JOIN main.credits AS ours USING (ref);

-- Or, without a ref, if it says the same: restoring another installation's backup has then given it a new id.
WITH ours AS MATERIALIZED (
  SELECT id, json_array(user, end_user, usd, at, row_number() OVER (PARTITION BY user, end_user, usd, at)) AS payment
  FROM main.credits WHERE ref IS NULL AND id NOT IN (SELECT our_id FROM same_credits)),
theirs AS MATERIALIZED (
  SELECT id, json_array(user, end_user, usd, at, row_number() OVER (PARTITION BY user, end_user, usd, at)) AS payment
  FROM today.credits WHERE ref IS NULL AND id NOT IN (SELECT their_id FROM same_credits))
INSERT INTO same_credits SELECT ours.id, theirs.id FROM ours JOIN theirs USING (payment);

CREATE TEMP TABLE deleted_credits AS
SELECT id, user, usd FROM main.credits, plan
WHERE is_later AND NOT plan.revives AND 'credits' IN was_read
  AND id NOT IN (SELECT id FROM today.credits) AND id NOT IN (SELECT our_id FROM same_credits);

CREATE TEMP TABLE corrections AS
SELECT our_id, their_id
FROM same_credits JOIN main.credits AS ours ON ours.id = our_id JOIN today.credits AS theirs ON theirs.id = their_id, plan
WHERE is_later AND NOT plan.revives AND (ours.user, ours.end_user, ours.usd, ours.ref, ours.note) IS NOT
                                   (theirs.user, theirs.end_user, theirs.usd, theirs.ref, theirs.note);

CREATE TEMP TABLE payments AS
SELECT * FROM today.credits WHERE id NOT IN (SELECT their_id FROM same_credits) OR id IN (SELECT their_id FROM corrections);

INSERT INTO report SELECT 'kept', 'credits', 'deleted since the backup, and still so', format('$%s of %s', usd, user)
  FROM deleted_credits;
INSERT INTO report SELECT 'kept', 'credits', 'paid or corrected since the backup', format('$%s of %s', usd, user) FROM payments;
DELETE FROM main.credits WHERE id IN (SELECT id FROM deleted_credits UNION SELECT our_id FROM corrections);

-- Where the backup has another payment under its id, a payment gets a new one.
CREATE TEMP TABLE new_ids AS
SELECT id, row_number() OVER (ORDER BY id) + (SELECT max(backup, today) FROM last_ids WHERE name = 'credits') AS new_id
FROM payments WHERE id IN (SELECT id FROM main.credits);
UPDATE payments SET id = new_id FROM new_ids WHERE new_ids.id = payments.id;
UPDATE today.credits SET id = new_id FROM new_ids WHERE new_ids.id = credits.id;
INSERT INTO main.credits SELECT * FROM payments;

-- Disabled users and end users.

CREATE TEMP TABLE disabled_users AS
SELECT name FROM today.users, plan WHERE disabled AND NOT plan.revives AND name NOT IN (SELECT name FROM main.users WHERE disabled);

CREATE TEMP TABLE disabled_end_users AS
SELECT owner, name FROM today.end_users, plan WHERE disabled AND NOT plan.revives
EXCEPT SELECT owner, name FROM main.end_users WHERE disabled;

INSERT INTO report SELECT 'kept', 'users', 'disabled since the backup, and still so', name FROM disabled_users;
INSERT INTO report SELECT 'kept', 'end_users', 'disabled since the backup, and still so', name || ' of ' || owner
  FROM disabled_end_users;
UPDATE main.users SET disabled = 1 WHERE name IN disabled_users;
UPDATE main.end_users SET disabled = 1 WHERE (owner, name) IN disabled_end_users;

-- People who may no longer make their own tokens. Without their row they could sign up again.

CREATE TEMP TABLE barred_users AS
SELECT name FROM today.users, plan
WHERE NOT self_service AND NOT plan.revives AND is_related AND name NOT IN (SELECT name FROM main.users WHERE NOT self_service)
  AND (name IN (SELECT name FROM main.users) OR (SELECT signup_tier NOT NULL FROM today.settings));

-- Those who have only revoked tokens of their own still have the flag today.
UPDATE main.users SET self_service = 0
WHERE name IN barred_users OR name IN (SELECT user FROM revocations EXCEPT SELECT name FROM today.users WHERE self_service);

-- The rows that all those and the payments need, where the backup lacks them.

CREATE TEMP TABLE needed_end_users AS
SELECT * FROM today.end_users
WHERE (owner, name) IN (SELECT user, end_user FROM payments WHERE end_user NOT NULL UNION SELECT owner, name FROM disabled_end_users
                        EXCEPT SELECT owner, name FROM main.end_users);

CREATE TEMP TABLE needed_users AS
SELECT user AS name FROM payments UNION SELECT name FROM disabled_users UNION SELECT name FROM barred_users
UNION SELECT owner FROM needed_end_users
EXCEPT SELECT name FROM main.users;

INSERT INTO report SELECT 'kept', 'users', 'made since the backup, and needed for a payment or a disabling', name FROM needed_users;
INSERT INTO main.end_users SELECT * FROM needed_end_users;
INSERT INTO main.users SELECT * FROM today.users WHERE name IN needed_users;

CREATE TEMP TABLE needed_tiers AS
SELECT tier AS name FROM main.users WHERE name IN needed_users UNION SELECT tier FROM needed_end_users WHERE tier NOT NULL
EXCEPT SELECT name FROM main.tiers;

CREATE TEMP TABLE needed_teams AS
SELECT team AS name FROM main.users WHERE name IN needed_users AND team NOT NULL EXCEPT SELECT name FROM main.teams;

-- A team's users stay shut out, also those who have joined it since.
CREATE TEMP TABLE disabled_teams AS
SELECT name FROM today.teams, plan WHERE disabled AND NOT plan.revives AND name IN (SELECT name FROM main.teams WHERE NOT disabled);

CREATE TEMP TABLE shut_members AS
SELECT ours.name FROM plan, today.users AS theirs JOIN main.users AS ours USING (name)
WHERE NOT plan.revives AND theirs.team IN (SELECT name FROM today.teams WHERE disabled) AND ours.team IS NOT theirs.team AND NOT ours.disabled;

INSERT INTO report SELECT 'kept', 'teams', 'disabled since the backup, and still so', name FROM disabled_teams;
INSERT INTO report SELECT 'kept', 'users', 'joined a team that is disabled, and so are disabled themselves', name FROM shut_members;
UPDATE main.teams SET disabled = 1 WHERE name IN disabled_teams;
UPDATE main.users SET disabled = 1 WHERE name IN shut_members;

INSERT INTO report SELECT 'kept', 'tiers', 'made since the backup, and needed for a user that is kept', name FROM needed_tiers;
INSERT INTO report SELECT 'kept', 'teams', 'made since the backup, and needed for a user that is kept', name FROM needed_teams;
INSERT INTO main.tiers SELECT * FROM today.tiers WHERE name IN needed_tiers;
INSERT INTO main.teams SELECT * FROM today.teams WHERE name IN needed_teams;

-- Where such a row cannot be read, what takes its place allows nothing.
INSERT INTO report SELECT 'lost', 'users', 'have paid, but cannot be read, so they are disabled; set their tier and enable them', name
  FROM needed_users WHERE name NOT IN (SELECT name FROM main.users);
INSERT INTO main.users(name, tier, disabled) SELECT name, (SELECT min(name) FROM main.tiers), 1
  FROM needed_users WHERE name NOT IN (SELECT name FROM main.users);
INSERT INTO main.tiers(name, max_requests) SELECT name, 0 FROM needed_tiers WHERE name NOT IN (SELECT name FROM main.tiers);
INSERT INTO main.teams(name, daily_tokens) SELECT name, 0 FROM needed_teams WHERE name NOT IN (SELECT name FROM main.teams);

-- Users that are taken away count as deleted, so that the next of that name gets none of their stored responses. That
-- forgives spent credit too, so it is done only where they are known to have no payments.

INSERT INTO taken_users
SELECT name, 1 + ifnull((SELECT times FROM today.deleted_users AS earlier WHERE earlier.name = theirs.name), 0)
FROM today.users AS theirs, plan WHERE is_related AND 'credits' IN was_read;

INSERT INTO main.deleted_users(name, times, taken_by_restore)
SELECT name, times, times FROM taken_users WHERE name NOT IN (SELECT name FROM main.users)
ON CONFLICT DO UPDATE SET times = excluded.times, taken_by_restore = excluded.times WHERE excluded.times > times;

-- The spend stays in the store that has it.

CREATE TEMP TABLE store AS
SELECT theirs.redis_url FROM today.settings AS theirs, main.settings AS ours, plan
WHERE keeps_state AND is_later AND NOT plan.revives AND theirs.redis_url IS NOT ours.redis_url;
INSERT INTO report SELECT 'kept', 'settings', 'as it is today, since it says where the spend is', 'redis_url' FROM store;
UPDATE main.settings SET redis_url = store.redis_url FROM store;

INSERT INTO report SELECT 'note', 'settings', 'timezone, durability or redis_url changes, so reload a service that is running', NULL
  FROM today.settings AS theirs, main.settings AS ours
  WHERE (theirs.timezone, theirs.durability, theirs.redis_url) IS NOT (ours.timezone, ours.durability, ours.redis_url);

-- Tokens that are taken away without having been revoked or deleted: see "Deleted tokens". They include the ids that only
-- the ledger knows to have been handed out.

DELETE FROM main.token_accounts
WHERE token_id NOT IN (SELECT id FROM main.tokens) AND token_id <= (SELECT today FROM last_ids, plan WHERE name = 'tokens' AND is_later);

WITH unknown(id) AS (
  SELECT 1 + max(backup, iif(is_related AND 'tokens' IN was_read, today, 0)) FROM last_ids, plan WHERE name = 'tokens'
  UNION ALL SELECT id + 1 FROM unknown, plan, last_ids WHERE name = 'tokens' AND id < max(last_token, today) LIMIT 1000000
), taken(id) AS (
  SELECT id FROM unknown, plan, last_ids WHERE name = 'tokens' AND id <= max(last_token, today)
  UNION SELECT token_id FROM today.token_accounts UNION SELECT id FROM today.tokens
  EXCEPT SELECT id FROM today.tokens, plan WHERE revoked AND is_related
  EXCEPT SELECT id FROM main.tokens
)
INSERT OR IGNORE INTO main.token_accounts(token_id, account) SELECT id, id FROM taken;

-- No id is handed out again, in the admin's own tables either.

UPDATE last_ids SET today = max(today, last_token, (SELECT ifnull(max(id), 0) FROM today.tokens)) FROM plan WHERE name = 'tokens';
INSERT INTO main.sqlite_sequence SELECT name, 0 FROM last_ids WHERE today > 0 AND name NOT IN (SELECT name FROM main.sqlite_sequence);
UPDATE main.sqlite_sequence SET seq = today FROM last_ids WHERE last_ids.name = sqlite_sequence.name AND today > seq;

-- What could not be kept.

INSERT INTO report
SELECT 'lost', name, 'today''s cannot be read, so ' || CASE name
  WHEN 'tokens' THEN 'tokens that were revoked or deleted since the backup may work again; revoke them again'
  WHEN 'credits' THEN 'payments since the backup are missing; enter them again'
  WHEN 'users' THEN 'users that were disabled since the backup can call again; disable them again'
  WHEN 'end_users' THEN 'end users that were disabled since the backup can call again; disable them again'
  ELSE 'users that were deleted since the backup may be back; delete them again' END, NULL
FROM tables WHERE NOT was_read AND name IN ('tokens', 'credits', 'users', 'end_users', 'deleted_users');

INSERT INTO report SELECT 'lost', 'policy.db', 'these tables of today''s cannot be read, so what is undone in them is not known', name
  FROM tables WHERE NOT was_read AND name NOT IN ('sqlite_sequence', 'token_accounts', 'replace_guard', 'models_mark');

INSERT INTO report
SELECT 'lost', 'policy.db', 'today''s does not continue the backup''s, so any revocations, deletions, disabled users and'
                            || ' payments that came in between are not known; repeat them', NULL
FROM plan WHERE NOT is_later AND 'tokens' IN was_read;

INSERT INTO report
SELECT 'note', 'changes', format('made since the backup; SELECT * FROM changes WHERE id >= %d has their details',
                                 (SELECT min(id) FROM later_changes)), what
FROM later_changes, plan WHERE NOT is_later OR EXISTS (SELECT 1 FROM report WHERE outcome = 'lost');

INSERT INTO report SELECT 'note', 'policy.db', 'if a revocation, deletion or disabling that is kept was itself the mistake,'
                                               || ' restore again with --revive', NULL
  FROM plan WHERE NOT plan.revives AND EXISTS (SELECT 1 FROM report WHERE what GLOB '*still so');
