"""From an answer to a status, by bounds, residuals or rays that are computed here."""
