-- What each role may do in effect: through its own grants, those of its roles, and PUBLIC's.
SELECT rolname::text, nspname, relname, privilege, whole, columns
FROM pg_roles u, relation r, unnest(ARRAY['SELECT', 'INSERT', 'UPDATE', 'DELETE']) AS privilege,
    has_table_privilege(u.oid, r.oid, privilege) AS whole,
    LATERAL (SELECT ARRAY(
        SELECT attname::text FROM attribute WHERE attrelid = r.oid
            AND CASE WHEN privilege <> 'DELETE' THEN has_column_privilege(u.oid, r.oid, attnum, privilege) END
        ORDER BY attnum)) c (columns)
WHERE rolname !~ '^pg_' AND has_schema_privilege(u.oid, relnamespace, 'USAGE') AND (whole OR columns <> '{}')
ORDER BY rolname, r.oid, privilege
