"""Live decisions: `Gate` for Python, and the HTTP server around it."""
