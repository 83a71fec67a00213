-- The highest scores above zero, each with any change to its rating. They are ranked without their
-- ids, which are then read for these few rows only. A removed rating has its score in changes.
WITH highest AS (
    SELECT "user", item, expected, score, "row"
    FROM scores
    WHERE "row" IN (SELECT "row" FROM scores WHERE score > 0 ORDER BY score DESC, "row" LIMIT $most)
)

SELECT highest.*, original, corrected, reason
FROM highest
LEFT JOIN changes USING ("user", item)
UNION ALL
SELECT "user", item, expected, score, "row", original, corrected, reason
FROM changes
WHERE $removes AND corrected IS NULL
ORDER BY score DESC, "row"
LIMIT $most
