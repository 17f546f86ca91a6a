"""The stages put together. Replay, worker and server all drive these."""
