"""Events: validated once at the edge, then packed into blocks of arrays."""
