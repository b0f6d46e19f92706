"""Writing a model to a file, all or nothing, and opening it again."""

import json
import os
import secrets
import shutil
from contextlib import suppress
from typing import Any

from .._base import MALFORMED
from . import layout
from .values import Decoder, Encoder


def save(model: Any, path: str | os.PathLike[str]) -> None:
    """Write a model to a file that `load` opens in this and every later release.

    The model is any ironfit estimator, or a `Pipeline` of them with scikit-learn's scalers and
    `PolynomialFeatures`. A function that only training needs is left out. If anything fails, a
    file already at `path` stays as it was.

    Parameters
    ----------
    model : estimator, fitted or not
    path : str or path

    Examples
    --------
    >>> import tempfile
    >>> from ironfit import GradientBoostingRegressor, load, save
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     save(GradientBoostingRegressor(max_depth=3), f"{folder}/model.ironfit")
    ...     load(f"{folder}/model.ironfit")
    GradientBoostingRegressor(max_depth=3)
    """
    encoder = Encoder()
    document = json.dumps(encoder.encode_model(model)).encode()
    target = os.path.realpath(path) if os.path.islink(path) else os.fspath(path)
    temporary = os.path.join(os.path.dirname(target), f".ironfit-{secrets.token_hex(8)}.tmp")
    try:
        with open(temporary, "xb") as file:
            with suppress(FileNotFoundError):
                shutil.copymode(target, temporary)
            layout.write(file, [document, *encoder.parts])
            file.flush()
            os.fsync(file.fileno())
        os.replace(temporary, target)
    except BaseException as error:
        with suppress(OSError):
            os.unlink(temporary)
        if isinstance(error, OSError):
            raise OSError(error.errno, error.strerror, os.fspath(path)) from None
        raise


def load(path: str | os.PathLike[str]) -> Any:
    """Open a file written by `save`. Nothing in the file is run.

    Parameters
    ----------
    path : str or path

    Examples
    --------
    >>> import tempfile
    >>> from ironfit import LinearRegression, load, save
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     save(LinearRegression().fit([[0], [1]], [1, 3]), f"{folder}/line.ironfit")
    ...     load(f"{folder}/line.ironfit").predict([[2]]).round(6).tolist()
    [5.0]
    """
    with open(path, "rb") as file:
        document, part = layout.read(file, path)
    try:
        return Decoder(part).decode_model(json.loads(document))
    except (*MALFORMED, ValueError) as error:
        raise ValueError(f"{path} is damaged: {error}") from error
