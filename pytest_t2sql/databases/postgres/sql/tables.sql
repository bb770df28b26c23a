SELECT nspname, relname, obj_description(oid, 'pg_class'),
    CASE WHEN is_view THEN btrim(pg_get_viewdef(oid, true), E'; \n') END
FROM relation ORDER BY is_view, oid
