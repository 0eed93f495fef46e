from hermes import Plugin, tool


class MyPlugin(Plugin):
    @tool(read_only=True)
    def my_plugin_greet(self, name: str) -> str:
        """Greet someone.

        Args:
            name: Who to greet.
        """
        return f"{self.config['greeting']}, {name}!"
