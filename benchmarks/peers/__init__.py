"""What `swing` is measured against: the same job, put together from other tools."""
