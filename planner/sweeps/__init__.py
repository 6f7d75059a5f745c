"""A scenario varied over a grid."""
