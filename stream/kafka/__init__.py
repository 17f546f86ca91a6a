"""The Kafka edge: it drives the stages from topics, and keeps nothing anywhere else."""
