"""What is wrong with a log, said before anyone trusts a number from it."""
