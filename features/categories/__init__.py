"""Taxonomies, the text classifier and the Category Match Score (Cha, Cho, Yuan and Yan)."""
