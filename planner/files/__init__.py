"""Reading files as people save them. `text` and `numbers` need no pandas; `tables` is the way in to the rest."""
