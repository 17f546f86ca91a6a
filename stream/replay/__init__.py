"""The backtest: a log in time order through the same stages that workers drive."""
