SELECT coalesce(sum(pg_total_relation_size(part)), 0)::bigint
FROM relation, LATERAL (SELECT oid UNION SELECT relid::oid FROM pg_partition_tree(oid)) p (part)
