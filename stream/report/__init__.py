"""What a backtest found, as JSON, on the console and as a page."""
