-- The commonest reasons for which rows were set aside.
SELECT reason, count(*) AS "rows"
FROM rejected
GROUP BY reason
ORDER BY "rows" DESC, reason
LIMIT $most
