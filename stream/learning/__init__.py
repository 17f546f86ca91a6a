"""Online learning: what positions get on average, the two river models, and the watch on the click stream."""
