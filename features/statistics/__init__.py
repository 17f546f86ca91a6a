"""What is known of all ads, queries and clicks so far, in tables of a fixed size."""
