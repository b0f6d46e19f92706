"""The layout of a model file: a header, then a compressed JSON document and its binary parts."""

import hashlib
import json
import os
import secrets
import shutil
import struct
import zlib
from pathlib import Path
from typing import Any

from .._base import FORMAT_VERSION, MALFORMED, check_format
from .values import Decoder, Encoder

_MAGIC = b"\x89IRONFIT"
#: The magic, the format version, and the SHA-256 of the version and all that follows the header.
_HEADER = struct.Struct("<8sI32s")


def _checksum(version: int, body: bytes) -> bytes:
    checksum = hashlib.sha256(version.to_bytes(4, "little"))
    checksum.update(body)
    return checksum.digest()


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
    # Compressing floats would take twenty times as long, and save little.
    body = zlib.compress(b"".join([document, b"\n", encoder.binary]), level=0)
    target = Path(path).resolve()
    temporary = target.with_name(f".ironfit-{secrets.token_hex(8)}.tmp")
    try:
        with temporary.open("xb") as file:
            if target.exists():
                shutil.copymode(target, temporary)
            file.write(_HEADER.pack(_MAGIC, FORMAT_VERSION, _checksum(FORMAT_VERSION, body)))
            file.write(body)
            file.flush()
            os.fsync(file.fileno())
        temporary.replace(target)
    except OSError as error:
        raise OSError(error.errno, error.strerror, os.fspath(path)) from None
    finally:
        temporary.unlink(missing_ok=True)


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
        header = file.read(_HEADER.size)
        if len(header) < _HEADER.size or not header.startswith(_MAGIC):
            raise ValueError(f"{path} is not an ironfit model file, or is damaged.")
        body = file.read()
    _, version, checksum = _HEADER.unpack(header)
    if checksum != _checksum(version, body):
        raise ValueError(f"{path} is damaged or incomplete: its checksum does not match.")
    check_format(version)
    try:
        whole = zlib.decompress(body, bufsize=len(body))
        end = whole.index(b"\n") if b"\n" in whole else len(whole)
        return Decoder(memoryview(whole)[end + 1 :]).decode_model(json.loads(whole[:end]))
    except (*MALFORMED, ValueError, zlib.error) as error:
        raise ValueError(f"{path} is damaged: {error}") from error
