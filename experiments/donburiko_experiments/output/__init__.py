"""Results for terminals, spreadsheets, LaTeX and browsers. In each, a user's text stays text."""
