"""Tagged, segmented and plain text."""
