-- The comment on the table of this name; null for a view. No row if there is neither.
SELECT comment
FROM (
    SELECT database_name, schema_name, table_name, comment FROM duckdb_tables()
    UNION ALL
    SELECT database_name, schema_name, view_name, NULL FROM duckdb_views()
)
WHERE database_name = current_database()
    AND lower(schema_name) = lower($schema)
    AND lower(table_name) = lower($table)
