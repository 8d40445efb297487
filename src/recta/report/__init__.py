"""Results for people: sentences, terminal output, charts and pages."""
