"""The one engine: it runs fits, folds batches into summaries, and turns those into estimates with intervals."""
