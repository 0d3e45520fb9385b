"""Reports are drawn from a `Result` alone."""
