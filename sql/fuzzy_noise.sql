-- The noisy ratings of Yera, Castro and Martínez (2016), each with its degree from 0 to 1.
-- Being low falls from 1 to 0 over $low_width, up to $low_until. Being high rises over $high_width
-- from $high_from. Medium is the rest.
WITH memberships AS NOT MATERIALIZED (
    SELECT
        *,
        least(greatest(($low_until - rating) / $low_width, 0), 1) AS low,
        least(greatest((rating - $high_from) / $high_width, 0), 1) AS high,
        1 - low - high AS medium
    FROM ratings
),

-- Added up as whole numbers, so that the order of the sums does not matter.
means AS (
    SELECT
        "user",
        item,
        avg((low * 1e12)::BIGINT) / 1e12 AS low,
        avg((high * 1e12)::BIGINT) / 1e12 AS high
    FROM memberships
    GROUP BY GROUPING SETS (("user"), (item))
),

profiles AS MATERIALIZED (
    SELECT
        "user",
        item,
        greatest(means.low - $floor, 0) / (1 - $floor) AS low,
        greatest(1 - means.low - means.high - $floor, 0) / (1 - $floor) AS medium,
        greatest(means.high - $floor, 0) / (1 - $floor) AS high
    FROM means
),

distances AS (
    SELECT
        r."row",
        abs(u.low - i.low) + abs(u.medium - i.medium) + abs(u.high - i.high) AS user_to_item,
        least(
            abs(u.low - r.low) + abs(u.medium - r.medium) + abs(u.high - r.high),
            abs(i.low - r.low) + abs(i.medium - r.medium) + abs(i.high - r.high)
        ) AS to_rating
    FROM memberships AS r
    JOIN profiles AS u ON r."user" = u."user"
    JOIN profiles AS i ON r.item = i.item
    WHERE u.low + u.medium + u.high > $tolerance AND i.low + i.medium + i.high > $tolerance
)

SELECT "row", round(greatest(to_rating - 1, 0), 12) AS degree
FROM distances
WHERE user_to_item < 1 - $tolerance AND to_rating >= 1 - $tolerance
