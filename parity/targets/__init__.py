"""The runtimes that are checked. Modules named ``worker`` run inside the runtime's worker."""
