"""The numerical tolerances of the linear layers, each with its reason."""

# Which figures are read as decimals, and so as exact.

DECIMAL_PLACES = 9
DECIMAL_DIGITS = 15  # the most that a double keeps of every decimal
# The accepted probability that arbitrary reals pass for decimals. Their last bit is then lost.
DECIMAL_BY_CHANCE = 1e-4

# Which ranges are called tight. None of these can make a range miss the truth.

# How near a feasible table must come to an end, relative to the smallest sum that the figure is
# in. It is some 5,000 units of roundoff: what a factorisation may lose on a well-scaled table.
TIGHT_RELATIVE = 1e-12
# However large the sums, it must come this near, so that no whole number passes for the next.
TIGHT_ABSOLUTE = 2.0**-10
# Among whole numbers this is near enough: vertices are fractions with far smaller denominators.
TIGHT_WHOLE = 2.0**-20
# Where the data carry floating-point error, this many times that error is their precision: a
# bound and its witness each pass through a few sums.
ROUNDOFF_FACTOR = 8.0
RATIO_NOISE = 1e-13  # the roundoff of top - r * bottom, relative to its terms
RATIO_MARGIN = 1e-9  # what a ratio whose divisor can be zero is widened by, relative to its scale
# A figure is one value, for an audit, only within this many times the precision of its own sums.
PINNED_FACTOR = 1e4
# How much weights may amplify the data's error, beyond the ratio of the largest to the smallest.
WEIGHTED_FACTOR = 1e3
# Units of roundoff, of all the figures of a block, by which proofs in floating point may widen a
# range. A narrower range is no evidence that its figure can take two values.
OUTWARD_STEPS = 32

# Linear programs for ranges, in the solver's units.

SIMPLEX_ZERO = 1e-13  # an entry of the basis inverse below this is roundoff
SIMPLEX_PIVOT = 1e-9  # one below this is too small to divide by
SIMPLEX_COST = 1e-12  # a reduced cost below this share of the largest coefficient is no gain
LP_UNSEEN = 1e-9  # a hundredth of the solver's feasibility tolerance
LP_DUAL_ZERO = 1e-13  # a dual below this is roundoff, and only lengthens the certificate
LP_DUAL_WHOLE = 1e-9  # a dual this near a whole number is tried as that number
# A reduced cost below this share of its terms is zero but for the solver's roundoff.
LP_COST_ZERO = 1e-11
RECESSION_SLOPE = 1e-4  # the least fall, along a direction of unit size, that counts as unbounded

# Mixed-integer programs.

MILP_GAP = 2e-6  # in the solver's units: twice the gap at which it calls an answer optimal
MILP_UNSEEN = 1e-8  # likewise: a tenth of its feasibility tolerance
MILP_INTEGRALITY = 1e-6  # a count this near an integer is that integer to the solver
MILP_RATIO_MARGIN = 1e-5  # a ratio's allowance for the gap, relative to its size
SUM_ROUNDOFF = 1e-13  # what a sum of some hundreds of terms may lose, relative to their sizes

# Estimates, and the solvers that find them.

# What one round of polishing leaves of the largest residual: well within Newton's reach.
POLISH_ACCURACY = 1e-7
# An estimate within this many residuals of a whole number of last places is taken to be pinned
# there, since it may be pinned through a chain of sums. Never from further than the limit.
SNAP_FACTOR = 64
SNAP_LIMIT = 1e-5
# A solver's answer is accepted if each row holds to this share of the sizes of its terms, and each
# value is this near the one that the duals imply: what general solvers reach on scaled data.
FEASIBLE = 1e-7
OPTIMAL = 1e-5
# In a rough answer, a row counts as active with a dual this large and a relative slack this small.
ACTIVE_DUAL = 1e-6
ACTIVE_SLACK = 1e-4
LP_VIOLATION = 1e-6  # in the solver's units, ten times its tolerance: less is no violation
# A point proves feasibility if it meets each row to both of these, or to roundoff. They are well
# below the least gap between published figures.
WITNESS_RELATIVE = 1e-9
WITNESS_ABSOLUTE = 1e-5
# The native solver accepts this relative residual where it stalls. It aims at a tenth of it, and
# at the absolute one too, since a small cell may be the difference of two large totals.
NEWTON_RELATIVE = 1e-9
NEWTON_ABSOLUTE = 1e-10
WHOLE = 1e-6  # an estimate this near a whole number of units is that number, for rounding

# Conflicts.

MULTIPLIER_ZERO = 1e-9  # of the largest in a Farkas ray; simplex leaves about 1e-12 in the others
REDUCED_COST_ZERO = 1e-6  # of its terms; larger ones fix a column in every optimal solution
# A figure is violated if it is off by more than the lesser of these: ten times Newton's residual,
# and less than any published last place.
VIOLATION_RELATIVE = 1e-8
VIOLATION_ABSOLUTE = 1e-6
