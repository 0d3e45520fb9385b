"""Small tools that know nothing of models: errors, storage, spilling, threads, wording, arrays and spellings."""
