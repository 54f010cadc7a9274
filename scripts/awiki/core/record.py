"""Typed records. They replace `dataclasses`, whose import adds 11 ms to every prompt."""

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterator, Mapping
    from typing import Any, Self, dataclass_transform
else:

    def dataclass_transform():
        return lambda cls: cls


# `annotationlib.Format.VALUE_WITH_FAKE_GLOBALS`. That module imports `ast` and `enum`.
_VALUE_WITH_FAKE_GLOBALS = 2


class _Placeholder:
    """The value of every name in an annotation. Each operator on it returns the placeholder."""

    def _return_self(self, *args: object, **kwargs: object) -> Self:
        return self

    __getattr__ = __getitem__ = __call__ = __or__ = __ror__ = _return_self

    def __iter__(self) -> Iterator[Self]:
        yield self


class _PlaceholderGlobals(dict[str, object]):
    def __missing__(self, name: str) -> _Placeholder:
        return _Placeholder()


def _list_annotated_names(cls: type) -> list[str]:
    """Return the names that the body of `cls` annotates, without evaluating their types.

    Reading `cls.__annotations__` would raise `NameError` for a type that is defined later in the
    module, or imported only under `TYPE_CHECKING`.
    """
    annotate: Any = cls.__annotate__
    if annotate is None:
        # There are no annotations, or they are postponed and therefore stored as strings.
        return list(cls.__annotations__)
    code = annotate.__code__
    # The closure holds the class namespace, where a default value could shadow a type's name, and
    # the variables of an enclosing function, which may still be unbound.
    closure = tuple(
        cell
        if name == "__conditional_annotations__"
        else type(cell)({} if name == "__classdict__" else _Placeholder())
        for name, cell in zip(code.co_freevars, annotate.__closure__ or (), strict=True)
    )
    function = type(annotate)(code, _PlaceholderGlobals(), closure=closure)
    return list(function(_VALUE_WITH_FAKE_GLOBALS))


@dataclass_transform()
class Record:
    """A class whose annotations are its fields. Defaults are shared, so they must be immutable.

    A record that an operation returns lists in `path_fields` the fields that hold a vault-relative
    path or a list of them, and in `log_fields` those that hold a log line, where paths are in
    backticks. With several vaults, the router prefixes these paths with the vault's name.
    """

    # These have type comments, since an annotation would declare a field.
    path_fields = ()  # type: tuple[str, ...]
    log_fields = ()  # type: tuple[str, ...]
    _fields = ()  # type: tuple[str, ...]
    _field_set = frozenset()  # type: frozenset[str]
    _required_fields = frozenset()  # type: frozenset[str]

    def __init_subclass__(cls) -> None:
        cls._fields = tuple(dict.fromkeys((*cls._fields, *_list_annotated_names(cls))))
        cls._field_set = frozenset(cls._fields)
        cls._required_fields = frozenset(name for name in cls._fields if not hasattr(cls, name))
        if unknown := {*cls.path_fields, *cls.log_fields} - cls._field_set:
            raise TypeError(f"{cls.__name__} has no field {', '.join(sorted(unknown))}")

    def __init__(self, /, *args: Any, **kwargs: Any) -> None:
        values = self.__dict__
        values.update(zip(self._fields, args, strict=False), **kwargs)
        if not kwargs and len(args) == len(self._fields):
            return
        if len(values) != len(args) + len(kwargs):
            raise TypeError(
                f"{type(self).__name__}() got too many values, or two values for one field"
            )
        if not self._field_set.issuperset(kwargs):
            unknown = ", ".join(sorted(kwargs.keys() - self._field_set))
            raise TypeError(f"{type(self).__name__}() has no field {unknown}")
        if missing := self._required_fields.difference(values):
            raise TypeError(f"{type(self).__name__}() requires {', '.join(sorted(missing))}")

    @classmethod
    def from_dict(cls, values: Mapping[str, Any]) -> Self:
        """Build a record from stored or received `values`, which another version may have written.

        Unknown keys are ignored. A missing field that has no default raises `TypeError`.
        """
        return cls(**{name: values[name] for name in cls._fields if name in values})

    def as_dict(self) -> dict[str, Any]:
        return {name: getattr(self, name) for name in self._fields}

    def copy_with(self, /, **changes: Any) -> Self:
        """Return a copy in which the fields in `changes` are replaced."""
        return type(self)(**{**self.as_dict(), **changes})

    def __replace__(self, /, **changes: Any) -> Self:
        return self.copy_with(**changes)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, type(self)) and self.as_dict() == other.as_dict()

    def __repr__(self) -> str:
        fields = ", ".join(f"{name}={value!r}" for name, value in self.as_dict().items())
        return f"{type(self).__name__}({fields})"
