-- How many changes went from each level to each other one, how many of them went up, and what they
-- added to the sum of all ratings. The levels are $count bins of $width from $start on. A removed
-- rating has no corrected level.
WITH levels AS (
    SELECT
        floor((original - $start) / $width)::INTEGER AS original,
        floor((corrected - $start) / $width)::INTEGER AS corrected,
        count(*) AS ratings,
        count_if(changes.corrected > changes.original) AS raised,
        sum(coalesce(changes.corrected, 0) - changes.original) AS added
    FROM changes
    GROUP BY 1, 2
)

SELECT
    least(greatest(original, 0), $count - 1) AS original,
    if(corrected IS NULL, NULL, least(greatest(corrected, 0), $count - 1)) AS corrected,
    sum(ratings)::BIGINT AS ratings,
    coalesce(sum(raised), 0)::BIGINT AS raised,
    sum(added) AS added
FROM levels
GROUP BY 1, 2
ORDER BY 1, 2
