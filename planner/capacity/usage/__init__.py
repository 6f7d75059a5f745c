"""What the schedulers really ran: reading their exports, keeping each job once, and summing them."""
