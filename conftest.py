"""The parity plugin comes from its entry point. The harness's own tests drive it by pytester."""

pytest_plugins = ["pytester"]
