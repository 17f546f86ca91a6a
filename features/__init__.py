"""Query and ads in, numbers out: text, categories, corpus statistics and the set features."""
