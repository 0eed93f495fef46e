"""A package, so that its `conftest` and other modules never clash with those of other test folders."""
