"""A table as labelled figures: dimensions, hierarchies, subtotals and limits. No algebra."""
