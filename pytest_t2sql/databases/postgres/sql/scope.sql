-- What the other queries here start with: the user's own objects that this login can reach.
WITH member AS (
    SELECT objid FROM pg_depend WHERE deptype = 'e'
), namespace AS (
    SELECT oid, nspname FROM pg_namespace
    WHERE nspname !~ '^pg_' AND nspname <> 'information_schema'
        AND has_schema_privilege(oid, 'USAGE') AND oid NOT IN (TABLE member)
), relation AS (
    SELECT c.oid, n.nspname, c.relname, c.relkind, c.relkind IN ('v', 'm') AS is_view,
        c.relowner, c.relrowsecurity, c.relforcerowsecurity, c.relnamespace,
        format('%I.%I', n.nspname, c.relname) AS name,
        CASE c.relkind WHEN 'v' THEN 'VIEW' WHEN 'm' THEN 'MATERIALIZED VIEW' ELSE 'TABLE' END AS kind
    FROM pg_class c JOIN namespace n ON n.oid = c.relnamespace
    WHERE c.relkind IN ('r', 'p', 'f', 'v', 'm') AND NOT c.relispartition
        AND c.oid NOT IN (TABLE member) AND has_any_column_privilege(c.oid, 'SELECT')
), attribute AS (
    SELECT a.*, format_type(a.atttypid, a.atttypmod) AS type FROM pg_attribute a
    WHERE a.attnum > 0 AND NOT a.attisdropped
), routine AS (
    SELECT p.*, l.lanname FROM pg_proc p JOIN pg_language l ON l.oid = p.prolang
    WHERE p.pronamespace IN (SELECT oid FROM namespace) AND p.oid NOT IN (TABLE member)
)
