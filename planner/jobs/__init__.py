"""Background jobs. The queue is a database table, and a broker's message only tells a worker to check it."""
