"""Seeded traffic with known truth. Its clicks come from hidden relevance, never from the features that we compute."""
