"""A project small enough to read, for trying countersign on."""


def greet(name: str) -> str:
    return f"Hello, {name.strip() or 'stranger'}!"
