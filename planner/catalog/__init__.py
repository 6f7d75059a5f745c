"""The hardware, price and model tables as one catalog, with its edits, imports and exports."""
