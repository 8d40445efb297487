"""Arrays and summaries in, solutions out. One solver to a file."""
