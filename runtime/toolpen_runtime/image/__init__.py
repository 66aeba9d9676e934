"""Building, storing, reading and publishing images, with no daemon."""
