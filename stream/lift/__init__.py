"""What each policy does to CTR and revenue: constant-size sums, and the figures read from them."""
