"""What each team booked, used and owes. Every page, report and budget takes those figures from here."""
