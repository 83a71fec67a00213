-- A table's columns, and whether each gets its value from a default, an expression or a sequence.
SELECT attname, format_type(atttypid, atttypmod), atthasdef OR attidentity <> ''
FROM pg_attribute
WHERE attrelid = %s AND attnum > 0 AND NOT attisdropped
