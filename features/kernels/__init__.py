"""The compiled loops that turn one request into one row of features."""
