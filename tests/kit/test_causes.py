from any2a.adapter import unwrap, was_refused


def test_an_error_that_is_its_own_cause_is_read_to_its_end():
    error = RuntimeError()
    error.__cause__ = error

    assert not was_refused(error)
    assert unwrap(error, lambda outer: True) is error
