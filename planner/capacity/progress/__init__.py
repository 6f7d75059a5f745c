"""Whether a booked run is on track.

A report or a trainer's log (`logs`) is set against the plan on the booked GPUs (`projection`, `causes`), and kept
(`reports`).
"""
