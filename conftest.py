pytest_plugins = ["tests.sessions"]
