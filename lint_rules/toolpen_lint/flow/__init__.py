"""What a tool reaches, and where its arguments go, worked out by running its `ast` on abstract values."""
