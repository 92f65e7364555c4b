"""Code that every layer uses: errors, limits, deadlines, dates, geo points and file writes."""
