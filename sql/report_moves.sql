-- How many changes went from each level to each other one. The levels are $count bins of $width
-- from $start on. A removed rating has no corrected level.
WITH levels AS (
    SELECT
        floor((original - $start) / $width)::INTEGER AS original,
        floor((corrected - $start) / $width)::INTEGER AS corrected,
        count(*) AS ratings
    FROM changes
    GROUP BY 1, 2
)

SELECT
    least(greatest(original, 0), $count - 1) AS original,
    if(corrected IS NULL, NULL, least(greatest(corrected, 0), $count - 1)) AS corrected,
    sum(ratings)::BIGINT AS ratings
FROM levels
GROUP BY 1, 2
ORDER BY 1, 2
