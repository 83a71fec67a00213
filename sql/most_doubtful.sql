-- The $top ratings with the highest scores. `row` is in ratings.parquet, and null for a removed one.
WITH published AS (
    SELECT "row", "user", item, expected, score
    FROM scores
    WHERE score > 0
    ORDER BY score DESC, "row"
    LIMIT $top
),

-- Format 1 stored no score beside a change, so its removed ratings come last.
scored_changes AS (
    FROM changes
    UNION ALL BY NAME
    SELECT NULL::DOUBLE AS expected, NULL::DOUBLE AS score WHERE false
)

SELECT published."row", changes."row" AS change, published.expected, published.score
FROM published
LEFT JOIN changes USING ("user", item)
UNION ALL
SELECT NULL, "row", expected, score
FROM scored_changes
WHERE corrected IS NULL
ORDER BY score DESC NULLS LAST, 1, 2
LIMIT $top
