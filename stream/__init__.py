"""The stages that turn impressions and clicks into decisions and lift, and the edges that drive them."""
