-- The highest scores above zero, each with any change to its rating.
WITH highest AS (
    SELECT "user", item, expected, score, "row"
    FROM scores
    WHERE score > 0
    ORDER BY score DESC, "row"
    LIMIT $most
)

SELECT highest.*, original, corrected, reason
FROM highest
LEFT JOIN changes USING ("user", item)
ORDER BY score DESC, highest."row"
