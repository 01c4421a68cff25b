"""Files on disk: Parquet, JSON and plain arrays. Opening them runs no code from them."""
