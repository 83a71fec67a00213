-- Each user's and each item's shares of low, medium and high ratings, and its class.
-- `counts` has a row for each of them. Classes are 0 (low), 1 and 2 (high).
-- A class must beat its rival by $margin: the other two together, or else the larger of them.
SELECT
    ratings,
    low / ratings AS low,
    medium / ratings AS medium,
    high / ratings AS high,
    CASE
        WHEN low - if($against_both, medium + high, greatest(medium, high)) >= $margin THEN 0
        WHEN medium - if($against_both, low + high, greatest(low, high)) >= $margin THEN 1
        WHEN high - if($against_both, low + medium, greatest(low, medium)) >= $margin THEN 2
    END::TINYINT AS class
FROM counts
