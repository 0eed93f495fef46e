"""Gives the plugin's folder, as a package, to a process that the plugin has spawned."""

from hermes._plugin.folder import inherit_folder

inherit_folder()
