"""Building the images of packs and of the code cell."""
