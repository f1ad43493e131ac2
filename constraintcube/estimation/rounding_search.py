"""The local search of controlled rounding, compiled by Numba. Importing this takes a while."""

import numpy as np

from ..linear.arrays import Floats, Ints
from ..linear.compiled import compiled

CANDIDATES = 24  # cells of a violated row that are compared in one step
DISTANCE_WEIGHT = 0.1  # of the squared distance from the estimate, against the rows' violations
# While violations fall steadily, the distance counts for more and the noise for less.
GREEDY_WEIGHT, GREEDY_NOISE, GREEDY_PATIENCE = 0.7, 0.2, 200
NOISE = np.random.default_rng(0).gumbel(scale=0.25, size=4096)

type Compressed = tuple[Ints, Ints, Floats]  # pointers, indices and values


@compiled
def repair_rows(
    by_row: Compressed,
    by_column: Compressed,
    rows: Floats,
    columns: Floats,
    point: Floats,
    noise: Floats,
    patience: int,
    seed: int,
) -> float:
    """Move a whole-number ``point`` in place towards meeting the rows; return the violation left.

    Each step draws a violated row, and moves one of its columns by one unit towards meeting it:
    the one that adds least to the summed violations and the weighted squared distance, less Gumbel
    noise. The search ends after ``patience`` steps with no new least violation.

    ``rows`` holds each row's lower limit, upper limit, weight and activity, and ``columns`` each
    column's lower limit, upper limit and estimate.
    """
    (row_start, column_of, row_value), (column_start, row_of, column_value) = by_row, by_column
    low, high, weight, activity = rows[0], rows[1], rows[2], rows[3]
    violation = np.maximum(np.maximum(low - activity, activity - high), 0.0)
    # The violated rows are the first ``count`` of ``listed``, and ``place`` says where.
    listed, place = np.zeros(len(low), np.int64), np.full(len(low), -1)
    count, total = 0, 0.0
    for row in range(len(low)):
        if violation[row] > 0:
            listed[count], place[row] = row, count
            count, total = count + 1, total + weight[row] * violation[row]
    least, stalled, greedy, state = total, 0, True, seed
    while count and stalled < patience:
        state = state * 6364136223846793005 + 1442695040888963407  # Knuth's linear congruence
        row = listed[((state >> 33) & 0x7FFFFFFF) % count]
        state = state * 6364136223846793005 + 1442695040888963407
        draw, length = (state >> 33) & 0x7FFFFFFF, row_start[row + 1] - row_start[row]
        best, chosen, move, tried = np.inf, -1, 0.0, 0
        for at in range(length):
            entry = row_start[row] + (draw + at) % length
            column = column_of[entry]
            step = 1.0 if (activity[row] < low[row]) == (row_value[entry] > 0) else -1.0
            if not columns[0, column] <= point[column] + step <= columns[1, column]:
                continue
            change = 2 * step * (point[column] - columns[2, column]) + 1
            score = change * (GREEDY_WEIGHT if greedy else DISTANCE_WEIGHT)
            score -= noise[((draw >> 12) + at) % len(noise)] * (GREEDY_NOISE if greedy else 1.0)
            for other in range(column_start[column], column_start[column + 1]):
                r = row_of[other]
                after = activity[r] + step * column_value[other]
                score += weight[r] * (max(low[r] - after, after - high[r], 0.0) - violation[r])
            if score < best:
                best, chosen, move = score, column, step
            if (tried := tried + 1) == CANDIDATES:
                break
        if chosen >= 0:
            point[chosen] += move
            for other in range(column_start[chosen], column_start[chosen + 1]):
                r = row_of[other]
                activity[r] += move * column_value[other]
                now = max(low[r] - activity[r], activity[r] - high[r], 0.0)
                total, violation[r] = total + weight[r] * (now - violation[r]), now
                if now > 0 and place[r] < 0:
                    listed[count], place[r], count = r, count, count + 1
                elif now == 0 and place[r] >= 0:
                    count -= 1
                    listed[place[r]], place[listed[count]] = listed[count], place[r]
                    place[r] = -1
        least, stalled = (total, 0) if total < least - 1e-9 else (least, stalled + 1)
        greedy &= stalled < GREEDY_PATIENCE
    return total if count else 0.0
