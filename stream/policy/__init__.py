"""Which ads each policy would show, and the cut-offs that meet the objective."""
