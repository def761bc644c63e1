"""Compile a .cu file with NVIDIA's own libraries into each kind of file that nvcc writes.

usage: cuda_files.py SOURCE ARCHITECTURE
For k.cu it writes k.ptx, k.cubin, k.fatbin, k-lz4.fatbin, and k-bare.fatbin, which has no PTX.
"""

import ctypes
import os
import sys
from pathlib import Path


def library(name: str) -> ctypes.CDLL:
    roots = [os.environ.get("PUPIL_NVRTC"), os.environ.get("CUDA_HOME"), "/usr/local/cuda"]
    found = (path for root in roots if root for path in sorted(Path(root).glob(f"lib*/lib{name}.so*")))
    return ctypes.CDLL(str(next(found)))


def texts(*words: str) -> ctypes.Array[ctypes.c_char_p]:
    return (ctypes.c_char_p * len(words))(*(word.encode() for word in words))


def check(status: int) -> None:
    if status != 0:
        raise SystemExit(f"NVIDIA's library failed with status {status}")


def compile_source(source: Path, architecture: str) -> tuple[bytes, bytes]:
    """The PTX, with the zero that ends it, and the cubin."""
    library("nvrtc-builtins")
    nvrtc = library("nvrtc")
    program = ctypes.c_void_p()
    check(nvrtc.nvrtcCreateProgram(ctypes.byref(program), source.read_bytes(), source.name.encode(), 0, None, None))
    check(nvrtc.nvrtcCompileProgram(program, 1, texts(f"-arch=sm_{architecture}")))

    def output(kind: str) -> bytes:
        size = ctypes.c_size_t()
        check(getattr(nvrtc, f"nvrtcGet{kind}Size")(program, ctypes.byref(size)))
        buffer = ctypes.create_string_buffer(size.value)
        check(getattr(nvrtc, f"nvrtcGet{kind}")(program, buffer))
        return buffer.raw

    return output("PTX"), output("CUBIN")


def fatbin(ptx: bytes | None, cubin: bytes, architecture: str, mode: str) -> bytes:
    packer = library("nvfatbin")
    handle = ctypes.c_void_p()
    options = texts("-compress-all", f"-compress-mode={mode}")
    check(packer.nvFatbinCreate(ctypes.byref(handle), options, ctypes.c_size_t(len(options))))
    check(packer.nvFatbinAddCubin(handle, cubin, ctypes.c_size_t(len(cubin)), architecture.encode(), b"k"))
    if ptx:
        check(packer.nvFatbinAddPTX(handle, ptx, ctypes.c_size_t(len(ptx)), architecture.encode(), b"k", b""))
    size = ctypes.c_size_t()
    check(packer.nvFatbinSize(handle, ctypes.byref(size)))
    buffer = ctypes.create_string_buffer(size.value)
    check(packer.nvFatbinGet(handle, buffer))
    return buffer.raw


def main(source: Path, architecture: str) -> None:
    ptx, cubin = compile_source(source, architecture)
    files = {
        ".ptx": ptx.rstrip(b"\0"),
        ".cubin": cubin,
        ".fatbin": fatbin(ptx, cubin, architecture, "size"),
        "-lz4.fatbin": fatbin(ptx, cubin, architecture, "speed"),
        "-bare.fatbin": fatbin(None, cubin, architecture, "size"),
    }
    for ending, content in files.items():
        source.with_name(source.stem + ending).write_bytes(content)


if __name__ == "__main__":
    main(Path(sys.argv[1]), sys.argv[2])
