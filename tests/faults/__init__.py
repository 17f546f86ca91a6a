"""The fault suite: one long run of traffic through real Kafka, with workers and the broker failing all along."""
