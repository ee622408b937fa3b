-- What `tollgate check` runs. The first is for both databases, the second for state.db, and the rest for policy.db.
-- `dangling`, `faults` and `warnings` give a row for each finding: what is wrong, and what to do about it.

-- name: lacks_wal
SELECT journal_mode <> 'wal' FROM pragma_journal_mode;

-- name: last_token_called
SELECT max(token_id) FROM calls;

-- name: last_token_made
SELECT seq FROM sqlite_sequence WHERE name = 'tokens';

-- name: columns
SELECT tables.name, columns.name, ifnull(dflt_value, 'NULL'),
       EXISTS (SELECT 1 FROM pragma_table_info(tables.name) WHERE name = 'name')
FROM sqlite_schema AS tables, pragma_table_info(tables.name) AS columns WHERE tables.type = 'table';

-- name: lacks_column
SELECT NOT max(name = ?2) FROM pragma_table_info(?1);

-- name: dangling
SELECT format('%s names %Q, which is not in `%s` (rows: %d)', place, name, parent, count(*)) AS problem,
       format('add it to `%s`, or change those rows', parent) AS remedy
FROM (SELECT 'users.tier' AS place, tier AS name, 'tiers' AS parent FROM users
      WHERE tier NOT IN (SELECT name FROM tiers)
      UNION ALL SELECT 'users.team', team, 'teams' FROM users WHERE team NOT IN (SELECT name FROM teams)
      UNION ALL SELECT 'tokens.user', user, 'users' FROM tokens WHERE user NOT IN (SELECT name FROM users)
      UNION ALL SELECT 'tokens.end_user_tier', end_user_tier, 'tiers' FROM tokens
      WHERE end_user_tier NOT IN (SELECT name FROM tiers)
      UNION ALL SELECT 'end_users.owner', owner, 'users' FROM end_users WHERE owner NOT IN (SELECT name FROM users)
      UNION ALL SELECT 'end_users.tier', tier, 'tiers' FROM end_users WHERE tier NOT IN (SELECT name FROM tiers)
      UNION ALL SELECT 'credits.user', user, 'users' FROM credits WHERE user NOT IN (SELECT name FROM users)
      UNION ALL SELECT 'budgets.tier', tier, 'tiers' FROM budgets WHERE tier NOT IN (SELECT name FROM tiers)
      UNION ALL SELECT 'budgets.user', user, 'users' FROM budgets WHERE user NOT IN (SELECT name FROM users)
      UNION ALL SELECT 'budgets.team', team, 'teams' FROM budgets WHERE team NOT IN (SELECT name FROM teams)
      UNION ALL SELECT 'budgets.upstream', upstream, 'upstreams' FROM budgets
      WHERE upstream NOT IN (SELECT name FROM upstreams)
      UNION ALL SELECT 'models.upstream', upstream, 'upstreams' FROM models
      WHERE upstream NOT IN (SELECT name FROM upstreams)
      UNION ALL SELECT 'guards.upstream', upstream, 'upstreams' FROM guards
      WHERE upstream NOT IN (SELECT name FROM upstreams)
      UNION ALL SELECT 'settings.anonymous_tier', anonymous_tier, 'tiers' FROM settings
      WHERE anonymous_tier NOT IN (SELECT name FROM tiers)
      UNION ALL SELECT 'settings.signup_tier', signup_tier, 'tiers' FROM settings
      WHERE signup_tier NOT IN (SELECT name FROM tiers))
WHERE name NOT NULL GROUP BY place, name LIMIT 100;

-- name: note_tiers_in_use
-- `in_dollars`: some caller on the tier is under a dollar budget, whoever's it is.
CREATE TEMP TABLE used_tiers AS
WITH for_all AS (
  SELECT tier, user, team FROM budgets WHERE usd NOT NULL AND models IS NULL AND upstream IS NULL
), payers AS (
  SELECT users.name, users.tier,
         tiers.prepaid OR coalesce(users.daily_usd, users.monthly_usd, tiers.daily_usd, tiers.monthly_usd,
                                   teams.daily_usd, teams.monthly_usd) NOT NULL
         OR users.name IN (SELECT user FROM for_all WHERE user NOT NULL)
         OR ifnull(users.team IN (SELECT team FROM for_all WHERE team NOT NULL), false) AS in_dollars
  FROM users JOIN tiers ON tiers.name = users.tier LEFT JOIN teams ON teams.name = users.team
  WHERE NOT users.disabled AND NOT ifnull(teams.disabled, 0)
), uses AS (
  SELECT tier, in_dollars FROM payers
  UNION SELECT end_user_tier, in_dollars FROM tokens JOIN payers ON payers.name = user WHERE NOT revoked
  UNION SELECT json_each.value, true
  FROM tokens JOIN payers ON payers.name = user, json_each(json_array(payers.tier, end_user_tier))
  WHERE NOT revoked AND coalesce(max_daily_usd, max_total_usd) NOT NULL
  UNION SELECT end_users.tier, in_dollars OR coalesce(daily_usd, monthly_usd) NOT NULL
  FROM end_users JOIN payers ON payers.name = owner WHERE NOT disabled
  UNION SELECT anonymous_tier, (SELECT coalesce(daily_usd, monthly_usd) FROM teams WHERE name = 'anonymous') NOT NULL FROM settings
  UNION SELECT signup_tier, false FROM settings
)
SELECT name, max_requests, concurrent, daily_tokens, tokens_per_minute, daily_usd, monthly_usd, spam_repeats, fuzz_run,
       wait_seconds, share, max(in_dollars) OR prepaid
  OR EXISTS (SELECT 1 FROM for_all WHERE coalesce(user, team) IS NULL AND ifnull(for_all.tier = name, true))
  OR coalesce(daily_usd, monthly_usd, (SELECT coalesce(daily_usd, monthly_usd) FROM settings)) NOT NULL AS in_dollars
FROM tiers JOIN uses ON uses.tier = name GROUP BY name;

-- name: tiers_in_use
SELECT name, in_dollars FROM used_tiers;

-- name: model_lists
SELECT format('the team %Q', name) AS whose, models FROM teams WHERE models NOT NULL
UNION ALL
SELECT format('the budget %d', min(id)), models FROM budgets WHERE models NOT NULL GROUP BY models;

-- name: faults
SELECT format('pinned tokens are refused because their end users have no tier (tokens: %d, first %d)', count(*), min(id))
       AS problem, 'set tokens.end_user_tier' AS remedy
FROM tokens
WHERE pinned_end_user NOT NULL AND end_user_tier IS NULL AND NOT revoked AND ifnull(unixepoch(expires_at) > unixepoch(), true)
  AND NOT EXISTS (SELECT 1 FROM end_users WHERE owner = tokens.user AND name = tokens.pinned_end_user AND tier NOT NULL)
HAVING count(*) > 0
UNION ALL
SELECT format('the tier %Q has spam_repeats %d, which can never fire: only the previous 5 prompts are compared',
              name, spam_repeats),
       'set it to 5 or less, or to NULL to turn the signal off'
FROM used_tiers WHERE spam_repeats > 5
UNION ALL
SELECT format('the tier %Q has fuzz_run %d, which can never fire: only 100 prompts are remembered', name, fuzz_run),
       'set it to 100 or less, or to NULL to turn the signal off'
FROM used_tiers WHERE fuzz_run > 100
UNION ALL
SELECT format('the guard %Q has the api ''chat'' and no model', name), 'set its model, as the upstream names it'
FROM guards WHERE api = 'chat' AND trim(ifnull(model, '')) = ''
UNION ALL
SELECT 'settings.signup_tier is set, and nobody can sign up because single_sign_on is 0',
       'have the web server pass TOLLGATE_LOGIN, and then set single_sign_on to 1'
FROM settings WHERE signup_tier NOT NULL AND NOT single_sign_on
UNION ALL
SELECT format('settings.mount_prefix is %Q, which no request''s path can start with', mount_prefix),
       'give the path alone, such as ''/llm'''
FROM settings WHERE trim(mount_prefix) GLOB '*[ ?#]*' OR mount_prefix LIKE '%://%';

-- name: dearer_models
-- Than ?3 and ?4 nano-dollars for input and output; the dearest first.
SELECT name, format('$%g for input and $%g for output', input_usd_per_mtok, ifnull(output_usd_per_mtok, 0)) AS prices
FROM listed_prices
WHERE upstream = ?1 AND name GLOB ?2 AND coalesce(image_usd, usd_per_mchar, usd_per_minute, call_usd) IS NULL
  AND (round(input_usd_per_mtok * 1e9) > ?3 OR round(output_usd_per_mtok * 1e9) > ?4)
ORDER BY output_usd_per_mtok DESC, input_usd_per_mtok DESC, name;

-- name: old_lists
SELECT upstream, url, (?2 - unixepoch(imported_at)) / 86400 AS days FROM price_lists
WHERE ifnull(upstream = ?1, true) AND days >= ?3 ORDER BY upstream;

-- name: media_prices
WITH named AS (SELECT format('the model ''%s'' at ''%s'' ', name, upstream) AS model, name, input_usd_per_mtok, image_usd,
                      image_output_usd_per_mtok, call_usd FROM models)
SELECT model || 'prices pictures by tokens, and draws none without image_usd' AS problem,
       'set image_usd, to 0 if you do not know the price of a picture' AS remedy
FROM named WHERE image_output_usd_per_mtok NOT NULL AND image_usd IS NULL
UNION ALL
SELECT model || 'prices pictures by tokens, and its prompts and uploads are free', 'set input_usd_per_mtok; 0 is a price'
FROM named WHERE image_output_usd_per_mtok NOT NULL AND image_usd NOT NULL AND input_usd_per_mtok IS NULL
UNION ALL
SELECT model || 'serves no /v1/rerank without call_usd', 'set call_usd to 0, and it is charged by its tokens'
FROM named WHERE name LIKE '%rerank%' AND input_usd_per_mtok NOT NULL AND call_usd IS NULL;

-- name: warnings
SELECT 'there are no models, so every call is refused' AS problem,
       'run `tollgate provider add`, or add a row to `upstreams` and one to `models`' AS remedy
WHERE NOT EXISTS (SELECT 1 FROM models)
UNION ALL
SELECT 'nobody can call: no token works, and settings.anonymous_tier is NULL', 'run `tollgate token add USER`'
FROM settings WHERE anonymous_tier IS NULL AND signup_tier IS NULL AND NOT EXISTS (
  SELECT 1 FROM tokens JOIN users ON users.name = tokens.user LEFT JOIN teams ON teams.name = users.team
  WHERE NOT tokens.revoked AND NOT users.disabled AND NOT ifnull(teams.disabled, 0)
    AND (tokens.expires_at IS NULL OR unixepoch(tokens.expires_at) > unixepoch()))
UNION ALL
SELECT format('people cannot make their own tokens, since theirs were ended or limited (users: %d, first %Q)', count(*), min(name)),
       'if that is over for one of them, set users.self_service to 1'
FROM users WHERE (SELECT signup_tier FROM settings) NOT NULL AND NOT self_service AND NOT disabled
  AND NOT EXISTS (SELECT 1 FROM tokens WHERE user = users.name AND end_user_tier NOT NULL)
HAVING count(*) > 0
UNION ALL
SELECT * FROM (
  SELECT format('the users %s have one name in different spellings, and each has limits of its own', group_concat(quote(name), ' and ')),
         'if they are one person, disable all but one'
  FROM users WHERE NOT disabled GROUP BY name_key(name) HAVING count(*) > 1 LIMIT 100)
UNION ALL
SELECT 'the service as a whole has no budget', 'cap the bill with, say, UPDATE settings SET monthly_usd = 100'
FROM settings WHERE coalesce(daily_tokens, daily_usd, monthly_usd) IS NULL AND NOT EXISTS (
  SELECT 1 FROM budgets WHERE coalesce(tier, user, team, upstream, models) IS NULL AND period IS NOT 'session')
UNION ALL
SELECT 'callers without a token share no budget, so each new address adds to the bill',
       'give the team ''anonymous'' a daily_tokens, daily_usd or monthly_usd'
FROM settings WHERE anonymous_tier NOT NULL AND NOT EXISTS (
  SELECT 1 FROM teams WHERE name = 'anonymous' AND coalesce(daily_tokens, daily_usd, monthly_usd) NOT NULL
  UNION ALL SELECT 1 FROM budgets WHERE team = 'anonymous' AND models IS NULL AND period IS NOT 'session')
UNION ALL
SELECT format('settings.anonymous_tier is the prepaid tier %Q, and callers without a token cannot have credit', name),
       'name a tier that is not prepaid'
FROM tiers WHERE name = (SELECT anonymous_tier FROM settings) AND prepaid
UNION ALL
SELECT format('the ladder is out of order: throttle_score %s, ban_score %s, long_ban_score %s',
              quote(throttle_score), quote(ban_score), quote(long_ban_score)),
       'make each higher than the one before, or NULL to leave that step out'
FROM settings WHERE throttle_score >= ban_score OR ban_score >= long_ban_score OR throttle_score >= long_ban_score
UNION ALL
SELECT format('the long ban of %d s is shorter than the ban of %d s', long_ban_seconds, ban_seconds),
       'raise settings.long_ban_seconds'
FROM settings WHERE long_ban_seconds < ban_seconds AND ban_score NOT NULL AND long_ban_score NOT NULL
UNION ALL
SELECT format('the tier %Q has a limit of 0, which refuses its calls', name), 'write NULL for no limit'
FROM used_tiers WHERE 0 IN (max_requests, concurrent, daily_tokens, tokens_per_minute)
UNION ALL
SELECT format('the tier %Q has a share, which counts only where calls wait for an upstream''s limits', name),
       'give an upstream wait_seconds, and concurrent, max_requests or tokens_per_minute'
FROM used_tiers WHERE share <> 1 AND NOT EXISTS (
  SELECT 1 FROM upstreams WHERE wait_seconds > 0 AND coalesce(concurrent, max_requests, tokens_per_minute) NOT NULL)
UNION ALL
SELECT format('%s has wait_seconds %g, and clients give up after about 600 seconds in all', whose, wait_seconds),
       'set it to 300 or less'
FROM (SELECT format('the tier %Q', name) AS whose, wait_seconds FROM used_tiers
      UNION ALL SELECT format('the upstream %Q', name), wait_seconds FROM upstreams)
WHERE wait_seconds > 300
UNION ALL
SELECT format('the upstream %Q has tokens_per_minute %d, which is too little for one prompt of a coding agent', name,
              tokens_per_minute),
       'raise it to 32768 or more, if the provider allows that'
FROM upstreams WHERE tokens_per_minute < 32768 AND 'agent' IN (SELECT name FROM used_tiers)
UNION ALL
SELECT format('%s has a daily_usd above its monthly_usd', whose), 'see whether the two were swapped'
FROM (SELECT format('the tier %Q', name) AS whose, daily_usd, monthly_usd FROM used_tiers
      UNION ALL SELECT format('the team %Q', name), daily_usd, monthly_usd FROM teams
      UNION ALL SELECT 'the service', daily_usd, monthly_usd FROM settings)
WHERE daily_usd > monthly_usd
UNION ALL
SELECT format('credits go unused because their users have no budget of their own to top up (users: %d, first %Q)',
              count(*), min(paid.user)),
       'give each a budget, or a tier with prepaid = 1'
FROM (SELECT user FROM credits WHERE end_user IS NULL GROUP BY user HAVING sum(usd) > 0) AS paid
JOIN users ON users.name = paid.user JOIN tiers ON tiers.name = users.tier
WHERE NOT tiers.prepaid
  AND coalesce(users.daily_tokens, users.daily_usd, users.monthly_usd, tiers.daily_tokens, tiers.daily_usd, tiers.monthly_usd) IS NULL
  AND NOT EXISTS (SELECT 1 FROM budgets WHERE end_user IS NULL AND period IS NOT 'session'
                  AND (user = paid.user OR user IS NULL AND tier = users.tier))
HAVING count(*) > 0
UNION ALL
SELECT format('credits or budgets of end users of %Q do nothing: none of its tokens has an end_user_tier', user),
       'set tokens.end_user_tier on the app''s token'
FROM (SELECT user FROM credits WHERE end_user NOT NULL UNION SELECT user FROM budgets WHERE end_user NOT NULL) AS owners
WHERE NOT EXISTS (SELECT 1 FROM tokens WHERE user = owners.user AND coalesce(end_user_tier, pinned_end_user) NOT NULL)
UNION ALL
SELECT format('the rows of `end_users` for %Q do nothing: none of its tokens has an end_user_tier', owner),
       'set tokens.end_user_tier on the app''s token'
FROM (SELECT DISTINCT owner FROM end_users) AS owners
WHERE NOT EXISTS (SELECT 1 FROM tokens WHERE user = owners.owner AND coalesce(end_user_tier, pinned_end_user) NOT NULL)
UNION ALL
SELECT format('settings.cors_origins has %Q, which no browser sends as its origin', value),
       'give scheme, host and any port, such as ''https://app.example'', without a path or a wildcard'
FROM (SELECT cors_origins FROM settings),
     json_each('[' || replace(json_quote(replace(replace(cors_origins, ' ', ','), char(10), ',')), ',', '","') || ']')
WHERE value NOT IN ('', '*') AND (value NOT GLOB '?*://?*' OR value GLOB '*://*/?*' OR value GLOB '*[*?#]*')
UNION ALL
SELECT format('the upstream %Q is never called: no row of `models` names it', name), 'add its models, or delete it'
FROM upstreams WHERE name NOT IN (SELECT upstream FROM models UNION SELECT upstream FROM guards)
  AND EXISTS (SELECT 1 FROM models)
UNION ALL
SELECT format('the guard %Q has %d ms for an answer, which looks like seconds', name, timeout_ms),
       'timeout_ms is in milliseconds'
FROM guards WHERE timeout_ms <= 10
UNION ALL
SELECT format('the guard %Q has a safe_label, which the api ''moderations'' does not use', name),
       'set it to NULL, or see whether the api is right'
FROM guards WHERE api = 'moderations' AND safe_label NOT NULL
UNION ALL
SELECT format('the guard %Q has the name of a rule, so strikes and the log cannot tell them apart', name), 'rename one'
FROM guards WHERE name IN (SELECT name FROM rules)
UNION ALL
SELECT format('the rule %Q is for the tier %Q, which does not exist', min(rules.name), trim(value)),
       'correct rules.tiers; see SELECT name FROM tiers'
FROM (SELECT name, tiers, action FROM rules) AS rules, json_each('[' || replace(json_quote(tiers), ',', '","') || ']')
WHERE tiers NOT NULL AND action <> 'off' AND trim(value) <> '' AND trim(value) NOT IN (SELECT name FROM tiers)
GROUP BY trim(value)
UNION ALL
SELECT format('the rule %Q has a score, but a hit in an answer never scores', min(name)), 'set its score to 0'
FROM rules WHERE scope = 'answer' AND score > 0 AND action <> 'off' GROUP BY NULL
UNION ALL
SELECT format('the rule %Q raises alerts, but nobody gets them', min(name)), 'set settings.alert_url'
FROM rules WHERE alert AND action <> 'off' AND (SELECT ifnull(trim(alert_url), '') FROM settings) = '' GROUP BY NULL
UNION ALL
SELECT format('the model %Q has the same row for %Q %d times, so a failed call is sent there again',
              name, upstream, count(*)),
       'delete the extra rows; change a price with UPDATE'
FROM models GROUP BY name, upstream, upstream_model HAVING count(*) > 1
UNION ALL
SELECT format('the model %Q costs under $0.001 for a million tokens, which looks like the price of one', name),
       'prices are in dollars for a million tokens'
FROM models WHERE output_usd_per_mtok > 0 AND output_usd_per_mtok < 0.001;
