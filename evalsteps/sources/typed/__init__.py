"""Sources that know their types: Parquet, Arrow, Delta, and frames in memory."""
