-- The items with $fewest ratings or more whose average moved most, beside the mean move of all of
-- them. The published ratings are read only if $removes: a removal moves an average by how far the
-- rating lay from what is left.
WITH moves AS (
    SELECT
        item,
        count(*) AS changed,
        coalesce(sum(corrected - original), 0) AS added,
        count(*) - count(corrected) AS removed,
        sum(original) FILTER (corrected IS NULL) AS removed_sum
    FROM changes
    GROUP BY item
),

published AS (
    SELECT item, avg(rating) AS average
    FROM ratings
    WHERE $removes
    GROUP BY item
),

shifts AS (
    SELECT
        items.item,
        items.ratings,
        coalesce(changed, 0) AS changed,
        (coalesce(added, 0) + coalesce(removed * average - removed_sum, 0)) / items.ratings AS shift
    FROM items
    LEFT JOIN moves ON moves.item = items.item
    LEFT JOIN published ON published.item = items.item
    WHERE items.ratings >= $fewest
)

SELECT *, avg(abs(shift)) OVER () AS mean_shift, count(*) OVER () AS items
FROM shifts
ORDER BY abs(shift) DESC, item
LIMIT $most
