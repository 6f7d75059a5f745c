"""Units, number formats, errors, documents, tables of layouts, the fitted constants and the ranges."""
