"""Another spelling of `hermes`, for code that was written against it."""
