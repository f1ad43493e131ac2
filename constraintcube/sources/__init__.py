"""Tables that stay in their database: DuckDB relations, Polars LazyFrames and Ibis tables."""
