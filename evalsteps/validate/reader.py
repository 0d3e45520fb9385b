"""Reading a batch's roles in the form that is computed with: classes as their indexes, ids as they are compared."""

from collections.abc import Sequence
from dataclasses import dataclass

from evalsteps.config.roles import Purpose
from evalsteps.validate.classes import Classes
from evalsteps.validate.columns import Columns, Frame, LazyBatch
from evalsteps.validate.hashing import Hashes, as_key, combine, hash_key, hash_numbers


@dataclass(frozen=True)
class RoleReader:
    columns: Columns
    classes: Classes

    def keys_for(self, *purposes: Purpose) -> list[str]:
        return [key for key, role in self.columns.roles.items() if role.purpose in purposes]

    @property
    def ids(self) -> list[str]:
        return self.keys_for("id")

    @property
    def checked(self) -> list[str]:
        """The roles that validation looks at. They are also a row's contents."""
        unchecked = self.keys_for("time", "feature", "derived")
        return [key for key in self.columns.roles if key not in unchecked]

    def read(self, lazy_batch: LazyBatch, keys: Sequence[str]) -> Frame:
        return self.encode(self.columns.read(lazy_batch, keys).frame)

    def encode(self, frame: Frame) -> Frame:
        encoded = dict(frame)
        for key, column in frame.items():
            role = self.columns.roles[key]
            if role.purpose in ("id", "cluster"):
                encoded[key] = as_key(column)
            elif role.holds_classes:
                encoded[key] = self.classes.encode(column, predicted=role.purpose == "prediction")
        return encoded

    def hash_contents(self, frame: Frame, keys: Sequence[str]) -> Hashes:
        names = self.keys_for("id", "cluster", "slice")
        return combine(hash_key(as_key(frame[key])) if key in names else hash_numbers(frame[key]) for key in keys)
