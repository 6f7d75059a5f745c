"""Reading files as people save them. `text` needs no pandas; `tables` is the way in to the rest."""
