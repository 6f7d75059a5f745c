"""Users, teams, tokens and sign-in links."""
