"""The numerical tolerances of the linear layers, each with its reason."""

# Ranges. None of these can make a range miss the truth; they decide what is called tight.

# An end is tight if a feasible table comes this near it, relative to the sums that it is in.
# It is some 50,000 units of roundoff: what a factorisation may lose on a well-scaled table.
TIGHT_RELATIVE = 1e-11
# However large those sums, the table must also come this near in absolute terms, so that a
# whole number is never taken for its neighbour.
TIGHT_ABSOLUTE = 2.0**-12
# Where the data carry floating-point error, this many times that error is their precision: a
# bound and its witness each pass through a few sums.
ROUNDOFF_FACTOR = 8.0
