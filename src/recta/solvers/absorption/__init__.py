"""Fixed effects from group sums: which levels meet, and the effects that fit some columns best."""
