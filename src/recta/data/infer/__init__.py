"""From cells as people spell them to numbers, dates, booleans and text."""
