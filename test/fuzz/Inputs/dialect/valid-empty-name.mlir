func.func private @""()
