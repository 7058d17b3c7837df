"""Checks of a caller's text on its way into C or into MLIR."""


def check_text(name: str, text: object) -> None:
    """Checks that `text` is None or a string that C can take."""
    if text is None:
        return
    if not isinstance(text, str):
        raise TypeError(f"{name} must be a str, not {type(text).__name__}")
    if not text or "\0" in text:
        raise ValueError(f"{text!r} is not a {name}")


def check_schedule(schedule: str | None) -> None:
    """Checks that it stays inside its clause. The compiler parses it there."""
    check_text("schedule", schedule)
    if schedule is not None and any(mark in schedule for mark in '()"/'):
        raise ValueError(
            f"expected a schedule like #fp8gemm.schedule<tile = [128, 256]>, not {schedule!r}"
        )
