"""The experiments of both papers, on graded judgments."""
