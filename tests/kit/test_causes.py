import pytest

from any2a.adapter import Rejected, unwrap, unwrapped, was_refused


def test_an_error_that_is_its_own_cause_is_read_to_its_end():
    error = RuntimeError()
    error.__cause__ = error

    assert not was_refused(error)
    assert unwrap(error, lambda outer: True) is error
    with pytest.raises(RuntimeError), unwrapped(RuntimeError):
        raise error


def wrapped(kind, cause):
    error = kind()
    error.__cause__ = cause
    return error


@pytest.mark.parametrize(
    ("cause", "raised"),
    [
        (Rejected(), Rejected),
        (ExceptionGroup("", [wrapped(KeyError, Rejected())]), Rejected),
        (ValueError(), KeyError),
        (wrapped(ValueError, Rejected()), KeyError),
    ],
)
def test_only_what_is_meant_for_the_caller_is_let_out_of_its_wrappers(cause, raised):
    with pytest.raises(raised), unwrapped(KeyError, ExceptionGroup):
        raise KeyError from cause
