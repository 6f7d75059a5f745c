"""Shares a pool out among its waiting requests.

`queue` reads them, `schedule` places them with no database, `reasons` says why, and `proposal` offers and approves it.
"""
