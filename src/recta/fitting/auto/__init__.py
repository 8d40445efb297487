"""Finding a model: the search, and an honest account of its error."""
