"""Where a pretrained network's ONNX file is: on disk, or on Hugging Face if its name says so."""

import os
import re
from pathlib import Path

from sre.core.errors import SreError, examples
from sre.core.job import note_inputs

HUB = "hf:"  # nothing is downloaded without it, so that a mistyped path stays a missing file
NOTES = "#"  # after the name, what the file does not say of itself
LARGEST = 1 << 31  # bytes; no ONNX file can hold more
# The version and a second field's key. The zeros would be those of a safetensors file's length.
_START = re.compile(rb"\x08[\x01-\x3f][\x12\x1a\x22\x28\x32\x3a\x42\x72].(?!\0{4})", re.DOTALL)
_LFS_POINTER = b"version https://git-lfs"
_REPOSITORY = re.compile(r"\w[\w.-]*/\w[\w.-]*")


def split_notes(name: str) -> tuple[str, str]:
    """`a.onnx#nemo` as `a.onnx` and `nemo`. A path that has the sign in it is left whole."""
    file, sign, notes = name.rpartition(NOTES)
    if not sign or os.path.exists(name) or re.search(r"[/\\]|\.\w{3,}$", notes):
        return name, ""
    return file, notes


def names_network(name: str | Path) -> bool:
    """Whether this is meant as an ONNX file. Its content decides, where there is a file."""
    file = split_notes(str(name))[0]
    if not (os.path.isfile(file) and os.access(file, os.R_OK)):
        return file.startswith(HUB) or file.lower().endswith(".onnx")
    with open(file, "rb") as stream:
        head = stream.read(len(_LFS_POINTER))
    return bool(_START.match(head)) or (file.lower().endswith(".onnx") and head[:2] != b"PK")


def hub_hint(name: str | Path) -> str:
    """To end a message about a missing file whose name could be a repository's."""
    name = Path(name).as_posix()
    if not _REPOSITORY.match(name) or name.endswith(".sre") or os.path.exists(name.split("/")[0]):
        return ""
    return f"; to download a network from Hugging Face, write {HUB}{name}"


def read_network(name: str) -> bytes:
    """The bytes of a file, or of `hf:OWNER/REPOSITORY` with perhaps `/FILE` after it."""
    path = _download(name) if name.startswith(HUB) else Path(name)
    note_inputs([path])
    if not path.is_file():
        raise SreError(f"{name}: no such network file{hub_hint(name)}")
    if path.stat().st_size >= LARGEST:
        raise SreError(f"{name} is too large to be an ONNX file: name another")
    try:
        content = path.read_bytes()
    except OSError as error:
        raise SreError(f"cannot read {name}: {error.strerror}") from error
    if content.startswith(_LFS_POINTER):
        raise SreError(f"{name} only points to the network: fetch that with `git lfs pull`")
    if not _START.match(content):
        raise SreError(f"{name} is not an ONNX file: export the network as one")
    return content


def _download(name: str) -> Path:
    """Into the client's own cache, which also serves a machine that is offline."""
    place = name.removeprefix(HUB).replace(os.sep, "/").strip("/")
    if not (found := _REPOSITORY.match(place)) or place[found.end() :][:1] not in ("", "/"):
        raise SreError(f"{name}: write {HUB}OWNER/REPOSITORY, or {HUB}OWNER/REPOSITORY/FILE.onnx")
    try:
        import huggingface_hub as hub
    except ImportError:
        raise SreError(
            f"{name} needs the hub extra: run `pip install huggingface_hub`, or download the file "
            "and give its path"
        ) from None
    repository, file = found[0], place[found.end() + 1 :]
    try:
        return Path(hub.hf_hub_download(repository, file or _only_network(repository)))
    except SreError:
        raise
    except Exception as error:  # its errors and its HTTP library's share no narrower base
        cause = next(iter(str(error).strip().splitlines()), type(error).__name__)
        raise SreError(
            f"cannot get {name} from Hugging Face ({cause}): check the name, or download the file "
            "and give its path"
        ) from error


def _only_network(repository: str) -> str:
    import huggingface_hub as hub

    try:
        files = hub.list_repo_files(repository)
    except Exception as error:
        try:
            cached = Path(hub.snapshot_download(repository, local_files_only=True))
        except Exception:
            raise error from None
        files = [it.relative_to(cached).as_posix() for it in cached.rglob("*")]
    networks = sorted(it for it in files if it.lower().endswith(".onnx"))
    if not networks:
        raise SreError(f"{HUB}{repository} has no ONNX file: name a repository that has one")
    if len(networks) > 1:
        raise SreError(
            f"{HUB}{repository} has several networks ({examples(networks, 30)}): name one, as in "
            f"{HUB}{repository}/{networks[0]}"
        )
    return networks[0]
