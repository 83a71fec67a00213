-- The rows that were set aside and whose text matches $pattern, in the source's order.
SELECT file, line, text, reason, count(*) OVER () AS matches
FROM rejected
WHERE regexp_matches(text, $pattern)
ORDER BY "row"
LIMIT $most
