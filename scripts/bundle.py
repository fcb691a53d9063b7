"""Gives a shared library private copies of the libraries that it needs, other than the system's C and C++ ones.

TensorFlow and JAX export their own Protocol Buffers, RE2 and ICU, and the dynamic linker binds a name to the first
definition that it has seen. So the copies get new symbol names as well as new file names. Linking them statically is no
way out, since Debian does not compile its archives for use in a shared library.
"""

import argparse
import mmap
import re
import shutil
import struct
import subprocess
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

SYSTEM = re.compile(r"ld-linux|lib(c|m|dl|rt|pthread|gcc_s|stdc\+\+)\.so")
# The GNU hash of this text is that of the empty one, so a symbol keeps its place in the hash table.
PREFIX = b"tensmith.HNBQAMA."

# The facts of 64-bit, little-endian ELF that are needed here.
SEGMENT, SECTION, SYMBOL, ENTRY = map(struct.Struct, ("<IIQQQQQQ", "<IIQQQQIIQQ", "<IBBHQQ", "<qQ"))
PT_LOAD, PT_NOTE, PT_PHDR, PF_R = 1, 4, 6, 4
SHT_DYNAMIC, SHT_DYNSYM, SHT_GNU_HASH, SHT_GNU_VERNEED = 6, 11, 0x6FFFFFF6, 0x6FFFFFFE
DT_NULL, DT_NEEDED, DT_STRTAB, DT_STRSZ, DT_SONAME, DT_RPATH, DT_RUNPATH = 0, 1, 5, 10, 14, 15, 29
LARGEST_PAGE = 1 << 16


class Section(NamedTuple):
    name: int
    kind: int
    flags: int
    address: int
    offset: int
    size: int
    link: int
    info: int
    alignment: int
    entry_size: int


def round_up(value: int, multiple: int) -> int:
    return -(-value // multiple) * multiple


class Library:
    """The dynamic tables of a shared library."""

    def __init__(self, path: Path, writable: bool = False) -> None:
        self.path = path
        with path.open("r+b" if writable else "rb") as file:
            self.data = mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_WRITE if writable else mmap.ACCESS_READ)
        self.segments_at, self.sections_at = struct.unpack_from("<QQ", self.data, 32)
        self.segment_count, _, count = struct.unpack_from("<HHH", self.data, 56)
        self.sections = [Section(*row) for _, row in self.rows(SECTION, self.sections_at, count * SECTION.size)]
        self.by_kind = {section.kind: section for section in self.sections}
        if self.data[:6] != b"\x7fELF\2\1" or SHT_GNU_HASH not in self.by_kind:
            raise SystemExit(f"error: cannot bundle {path}; configure with -DTENSMITH_SELF_CONTAINED=OFF")
        table = self.sections[self.by_kind[SHT_DYNSYM].link]
        self.strings = bytearray(self.data[table.offset : table.offset + table.size])

    def rows(self, layout: struct.Struct, offset: int, size: int) -> Iterator[tuple[int, tuple[int, ...]]]:
        """Each row of a table, with its place in the file."""
        places = range(offset, offset + size, layout.size)
        return zip(places, layout.iter_unpack(self.data[offset : offset + size]), strict=True)

    def table(self, kind: int, layout: struct.Struct) -> Iterator[tuple[int, tuple[int, ...]]]:
        return self.rows(layout, self.by_kind[kind].offset, self.by_kind[kind].size)

    def string(self, index: int) -> bytes:
        return bytes(self.strings[index : self.strings.index(0, index)])

    def add_string(self, text: bytes) -> int:
        index = len(self.strings)
        self.strings += text + b"\0"
        return index

    def definitions(self) -> set[bytes]:
        rows = self.table(SHT_DYNSYM, SYMBOL)
        return {self.string(name) for _, (name, _, _, section, *_) in rows if name and section}

    def name_fields(self) -> Iterator[int]:
        """The place of each 32-bit index of a symbol's name or a library's."""
        yield from (place for place, _ in self.table(SHT_DYNSYM, SYMBOL))
        yield from (place + 8 for place, (tag, _) in self.table(SHT_DYNAMIC, ENTRY) if tag in (DT_NEEDED, DT_SONAME))
        if versions := self.by_kind.get(SHT_GNU_VERNEED):
            place = versions.offset
            for _ in range(versions.info):
                yield place + 4
                place += struct.unpack_from("<I", self.data, place + 12)[0]

    def rename(self, names: dict[bytes, bytes]) -> None:
        for place in self.name_fields():
            if name := names.get(self.string(*struct.unpack_from("<I", self.data, place))):
                struct.pack_into("<I", self.data, place, self.add_string(name))

    def search_own_folder(self) -> None:
        """Takes the entry of a search path, or one of the spare entries that GNU ld leaves at the table's end."""
        entries = list(self.table(SHT_DYNAMIC, ENTRY))[:-1]
        place = next((place for place, (tag, _) in entries if tag in (DT_RPATH, DT_RUNPATH, DT_NULL)), None)
        if place is None:
            raise SystemExit(f"error: {self.path} has no room for a path; configure with -DTENSMITH_SELF_CONTAINED=OFF")
        ENTRY.pack_into(self.data, place, DT_RUNPATH, self.add_string(b"$ORIGIN"))

    def save(self) -> None:
        """Appends the longer string table as a segment, in place of one that the loader does without."""
        segments = [row for _, row in self.rows(SEGMENT, self.segments_at, self.segment_count * SEGMENT.size)]
        segments.remove(next(row for kind in (PT_PHDR, PT_NOTE) for row in segments if row[0] == kind))
        end = max(address + size for kind, _, _, address, _, _, size, _ in segments if kind == PT_LOAD)
        offset, address, size = round_up(len(self.data), LARGEST_PAGE), round_up(end, LARGEST_PAGE), len(self.strings)
        segments.append((PT_LOAD, PF_R, offset, address, address, size, size, LARGEST_PAGE))
        for index, row in enumerate(segments):
            SEGMENT.pack_into(self.data, self.segments_at + index * SEGMENT.size, *row)

        index = self.by_kind[SHT_DYNSYM].link
        moved = self.sections[index]._replace(address=address, offset=offset, size=size)
        SECTION.pack_into(self.data, self.sections_at + index * SECTION.size, *moved)
        for place, (tag, value) in self.table(SHT_DYNAMIC, ENTRY):
            ENTRY.pack_into(self.data, place, tag, {DT_STRTAB: address, DT_STRSZ: size}.get(tag, value))
        self.data.close()
        with self.path.open("r+b") as file:
            file.seek(offset)
            file.write(self.strings)


def needed_by(library: Path) -> dict[str, Path]:
    """The libraries to bundle, those needed indirectly included, by their sonames."""
    listing = subprocess.run(["ldd", library], capture_output=True, text=True, check=True).stdout
    found = dict(re.findall(r"^\t(\S+) => (.*?)(?: \(0x\w+\))?$", listing, re.MULTILINE))
    if missing := [name for name, path in found.items() if path == "not found"]:
        raise SystemExit(f"error: cannot find {', '.join(missing)}, which {library} needs; set LD_LIBRARY_PATH")
    return {name: Path(path) for name, path in found.items() if not SYSTEM.match(name)}


def bundle(library: Path, folder: Path) -> None:
    originals = needed_by(library)
    copies = {name: folder / name.replace("lib", "libtensmith-", 1) for name in originals}
    names = {symbol: PREFIX + symbol for path in originals.values() for symbol in Library(path).definitions()}
    names |= {name.encode(): copy.name.encode() for name, copy in copies.items()}

    folder.mkdir(exist_ok=True)
    for stale in set(folder.iterdir()) - set(copies.values()):
        stale.unlink()
    for name, path in copies.items():
        # A package manager sets a file's time of modification back, but not that of its last change of status.
        changed = max(source.stat().st_ctime for source in (originals[name], Path(__file__)))
        if path.exists() and path.stat().st_mtime > changed:
            continue
        copy = Library(Path(shutil.copyfile(originals[name], folder / "unfinished")), writable=True)
        copy.rename(names)
        copy.search_own_folder()
        copy.save()
        copy.path.replace(path)

    user = Library(library, writable=True)
    user.rename(names)
    user.save()


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("library", type=Path, help="freshly linked; it is changed in place")
    parser.add_argument("folder", type=Path, help="for the copies alone; the library's search path must have it")
    options = parser.parse_args()
    bundle(options.library, options.folder)
