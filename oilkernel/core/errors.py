"""User-facing exceptions. The command line prints them without a traceback."""


class OilkernelError(Exception):
    """Base class of the package's errors, raised directly when a computation fails, such as a non-convergent fit.

    Examples
    --------
    >>> import oilkernel
    >>> issubclass(oilkernel.InputError, oilkernel.OilkernelError)
    True
    """


class InputError(OilkernelError, ValueError):
    """An invalid file, array or setting. The message names the cause. It is also a `ValueError`.

    Examples
    --------
    >>> import oilkernel
    >>> try:
    ...     oilkernel.kernel_regression([1, 2, 3], [1, 2, 3], bandwidth=0)
    ... except oilkernel.InputError as error:
    ...     print(error)
    bandwidth must be one positive number, not 0
    """


class ShortSampleError(InputError):
    """A sample too short for an estimate. A robustness variant that raises it is skipped, and the message recorded."""
