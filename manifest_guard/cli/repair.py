def repair() -> None:
    raise NotImplementedError
