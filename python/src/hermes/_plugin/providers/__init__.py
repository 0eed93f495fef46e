"""One adapter for each thing that a plugin can provide, from the host's calls to the plugin's methods."""
