"""The bundled web tools. They usually run on the host, where no cell confines them, so they confine themselves."""
