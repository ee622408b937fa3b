-- What src/cluster runs on policy.db, and on copies of it. All that it adds there is named tollgate_cluster_*.

-- name: make_tables_view
-- Each table that has rows of its own, with the two columns by which the log knows a row. Rows are read and written
-- with their rowid, since their order may matter.
CREATE TEMP VIEW tollgate_cluster_tables AS
SELECT name, NOT wr AS has_rowid,
       iif(wr, (SELECT format('"%w"', name) FROM pragma_table_info(list.name, 'main') WHERE pk = 1), 'rowid') AS first_key,
       iif(wr, (SELECT format('"%w"', name) FROM pragma_table_info(list.name, 'main') WHERE pk = 2), NULL) AS second_key
FROM pragma_table_list AS list
WHERE schema = 'main' AND type = 'table' AND name NOT GLOB 'tollgate_cluster_*'
  AND (name NOT GLOB 'sqlite_*' OR name = 'sqlite_sequence') AND name <> 'replace_guard';

-- name: trigger_script
-- The statements that give it the objects of the role ?1, whose primary is ?2. The log keeps its own size, so that the
-- service never has to write to a policy.db that the shell may be using.
WITH events(event, verb, rows) AS (VALUES ('insert', 'INSERT', '["NEW"]'), ('update', 'UPDATE', '["OLD", "NEW"]'),
                                          ('delete', 'DELETE', '["OLD"]')),
triggers AS (SELECT format('tollgate_cluster_%s_%s', name, event) AS trigger_name, * FROM tollgate_cluster_tables, events
             WHERE name <> 'sqlite_sequence'),
wanted(step, name, sql) AS MATERIALIZED (
  SELECT 1, 'tollgate_cluster_log', 'CREATE TABLE tollgate_cluster_log (id INTEGER PRIMARY KEY, name, first_key, second_key)'
  WHERE ?1 = 1
  UNION ALL
  SELECT 2, 'tollgate_cluster_trim', 'CREATE TRIGGER tollgate_cluster_trim AFTER INSERT ON tollgate_cluster_log ' ||
         'WHEN NEW.id % 1000 = 0 BEGIN DELETE FROM tollgate_cluster_log WHERE id < NEW.id - 40000; END'
  WHERE ?1 = 1
  UNION ALL
  SELECT 2, trigger_name,
         format('CREATE TRIGGER "%w" AFTER %s ON "%w" BEGIN INSERT INTO tollgate_cluster_log VALUES %s; END', trigger_name,
                verb, name, (SELECT group_concat(format('(NULL, %Q, %s.%s, %s)', name, value, first_key,
                                                        ifnull(value || '.' || second_key, 'NULL')), ', ')
                             FROM json_each(rows)))
  FROM triggers WHERE ?1 = 1
  UNION ALL
  SELECT 2, trigger_name,
         format('CREATE TRIGGER "%w" BEFORE %s ON "%w" BEGIN SELECT RAISE(ABORT, %Q); END', trigger_name,
                iif(name = 'settings' AND verb = 'UPDATE',
                    (SELECT 'UPDATE OF ' || group_concat(format('"%w"', columns.name), ', ')
                     FROM pragma_table_info('settings', 'main') AS columns WHERE columns.name <> 'redis_url'),
                    verb),
                name, 'the policy is edited on the primary, ' || ?2 || '; this machine has only a copy')
  FROM triggers WHERE ?1 = 2),
present AS MATERIALIZED (SELECT type, name, sql FROM main.sqlite_schema WHERE name GLOB 'tollgate_cluster_*')
SELECT statement FROM (
  SELECT iif(type = 'table', 0, -1) AS step, format('DROP %s IF EXISTS "%w"', type, name) AS statement FROM present
  WHERE (name, sql) NOT IN (SELECT name, sql FROM wanted)
  UNION ALL SELECT step, sql FROM wanted WHERE (name, sql) NOT IN (SELECT name, sql FROM present))
ORDER BY step;

-- name: table_statements
-- No trigger can watch sqlite_sequence, so all of it goes with each change. redis_url is each machine's own.
SELECT format('SELECT %s%s FROM main."%w" WHERE %s', rowid_first, read, name, condition) AS selection,
       format('DELETE FROM main."%w" WHERE %s', name, condition) AS deletion,
       format('INSERT OR REPLACE INTO main."%w"(%s%s) VALUES (%s%s)', name, rowid_first, written, iif(has_rowid, '?, ', ''), marks)
         AS insertion
FROM (SELECT list.name, has_rowid, iif(has_rowid, 'rowid, ', '') AS rowid_first,
             iif(list.name = 'sqlite_sequence', '?2 IS NULL',
                 format('%s = ?1 AND %s IS ?2', first_key, ifnull(second_key, 'NULL'))) AS condition,
             group_concat(iif((list.name, columns.name) = ('settings', 'redis_url'), 'NULL', format('"%w"', columns.name)))
               AS read,
             group_concat(format('"%w"', columns.name)) AS written, group_concat('?') AS marks
      FROM tollgate_cluster_tables AS list, pragma_table_info(list.name, 'main') AS columns
      WHERE list.name = ?1 GROUP BY 1);

-- name: log_range
SELECT ifnull((SELECT min(id) FROM tollgate_cluster_log), 1) AS first, ifnull((SELECT max(id) FROM tollgate_cluster_log), 0) AS last;

-- name: changed_tables
SELECT name FROM (SELECT DISTINCT name FROM tollgate_cluster_log WHERE id > ?1 UNION ALL SELECT 'sqlite_sequence');

-- name: changed_keys
SELECT DISTINCT first_key, second_key FROM tollgate_cluster_log WHERE name = ?1 AND id > ?2
UNION ALL SELECT NULL, NULL WHERE ?1 = 'sqlite_sequence';

-- name: redis_url
SELECT redis_url FROM settings;

-- name: set_redis_url
UPDATE settings SET redis_url = ?1 WHERE redis_url IS NOT ?1;

-- name: lacked_by_primary
-- What the attached policy `own` has, and this one would undo. A payment without a ref is known by all that it says.
-- One that release 0.1 stored has no time either.
WITH payments AS (
  SELECT user, end_user, usd, ref, at, row_number() OVER (PARTITION BY user, end_user, usd, ifnull(ref, at)) AS repeat
  FROM own.credits),
theirs AS MATERIALIZED (
  SELECT user, end_user, usd, ifnull(ref, at) AS mark, count(*) AS times FROM main.credits GROUP BY 1, 2, 3, 4)
SELECT format('token %d of %s%s%s', mine.id, mine.user, ifnull(' (' || mine.label || ')', ''),
              iif(mine.revoked, ' is revoked here, and works there', '')) AS what
FROM own.tokens AS mine LEFT JOIN main.tokens USING (hash)
WHERE ifnull(julianday(mine.expires_at), 9e9) > julianday() AND iif(mine.revoked, NOT tokens.revoked, tokens.id IS NULL)
UNION ALL
SELECT format('a payment of $%g for %s%s%s', payments.usd, payments.user, ifnull('/' || payments.end_user, ''),
              ifnull(' with the ref ' || ref, ' of ' || at))
FROM payments LEFT JOIN theirs
  ON theirs.user = payments.user AND theirs.end_user IS payments.end_user AND theirs.usd = payments.usd AND mark IS ifnull(ref, at)
WHERE repeat > ifnull(times, 0);
