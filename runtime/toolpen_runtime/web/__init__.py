"""The bundled web tools. They often run outside any sandbox, so they confine themselves."""
