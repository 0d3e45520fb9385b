"""A mistake in a config, with the place of the setting, so that the error can name the file that has it."""

from dataclasses import dataclass

TODO = "TODO"  # the key under which `init` lists what it could not settle. No config may have it.
Place = tuple[str | int, ...]  # the keys that lead to a setting, and for a table of a list its position from 0


@dataclass(frozen=True)
class Mistake:
    text: str  # what follows the place
    place: Place = ()

    def __str__(self) -> str:
        parts = (f"[{part + 1}]" if isinstance(part, int) else f".{part}" for part in self.place)
        return "".join(parts).lstrip(".") + self.text


def under(place: str | Place, text: str) -> Mistake:
    """A mistake that reads "data.id: TEXT"."""
    return Mistake(f": {text}", _as_place(place))


def about(place: str | Place, text: str) -> Mistake:
    """A mistake whose subject is the setting: "data.id TEXT"."""
    return Mistake(f" {text}", _as_place(place))


def _as_place(place: str | Place) -> Place:
    return tuple(place.split(".")) if isinstance(place, str) else place
