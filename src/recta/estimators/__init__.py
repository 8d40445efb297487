"""The methods, one to a file. Each imports its solver when it fits, so that `--help` is instant."""
