-- As profiles.sql, but each user and each item has its own cuts: its mean, less and plus its
-- standard deviation. A class needs half of the ratings, and low is tried first.
WITH cuts AS (
    SELECT
        "user",
        item,
        -- Rounded, so that a rating which lies on a cut falls the same way in any order of sums.
        round(stddev_pop(rating), 9) AS deviation,
        round(avg(rating) - stddev_pop(rating), 9) AS medium_from,
        round(avg(rating) + stddev_pop(rating), 9) AS high_from
    FROM ratings
    GROUP BY GROUPING SETS (("user"), (item))
),

placed AS (
    SELECT cuts.*, round(ratings.rating, 9) AS rating
    FROM ratings JOIN cuts ON ratings."user" = cuts."user"
    UNION ALL
    SELECT cuts.*, round(ratings.rating, 9) AS rating
    FROM ratings JOIN cuts ON ratings.item = cuts.item
)

-- Users first, and then items.
SELECT
    count(*) AS ratings,
    count(*) FILTER (rating < medium_from) / count(*) AS low,
    count(*) FILTER (rating >= medium_from AND rating < high_from) / count(*) AS medium,
    count(*) FILTER (rating >= high_from) / count(*) AS high,
    deviation,
    medium_from,
    high_from,
    CASE WHEN low >= 0.5 THEN 0 WHEN medium >= 0.5 THEN 1 WHEN high >= 0.5 THEN 2 END::TINYINT AS class
FROM placed
GROUP BY "user", item, deviation, medium_from, high_from
ORDER BY "user", item
