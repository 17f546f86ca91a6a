"""Logs as companies have them, in any format and order, turned into events in time order."""
