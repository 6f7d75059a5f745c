"""Fits the cost model to measurements, and scores it against them. No prediction imports this package.

`fit_constants` fits the built-in constants to the published runs, and `fit_cluster` fits a cluster's factors to its own
runs, both through `least_squares`. `score` and `gains` measure how well each does, for `accuracy_page`.
"""
