"""The fitted constants, the published measurements behind them, and the code that fits and scores them."""
