"""What a finished fit knows: its record, errors, intervals, verdict and saved form."""
