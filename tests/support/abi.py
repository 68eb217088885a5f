"""Describes libtbl's binary interface, as lines of text. Run it to print them."""

import re
import subprocess
import tempfile
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
HEADER = ROOT / "engine" / "include" / "tbl.h"
SHARED_LIBRARY = ROOT / "build" / "libtbl.so.1"


def output_of(*command, **options):
    words = [str(word) for word in command]
    return subprocess.run(words, stdout=subprocess.PIPE, text=True, check=True, **options).stdout


def struct_fields(code):
    """For each struct, the name and the declaration of each field."""
    structs = re.findall(r"typedef struct \w* ?\{(.*?)\} (\w+);", code, re.DOTALL)
    for body, struct in structs:
        declarations = [" ".join(text.split()) for text in body.split(";")[:-1]]
        names = [re.search(r"(\w+)(\)|\[|$)", text)[1] for text in declarations]
        yield struct, list(zip(names, declarations))


def probe_statements(code):
    for struct, fields in struct_fields(code):
        yield f'printf("struct {struct} %zu\\n", sizeof({struct}));'
        for name, declaration in fields:
            yield f'printf("field {struct} %zu {declaration}\\n", offsetof({struct}, {name}));'
    for constant in re.findall(r"(TBL_\w+) = \d", code):
        yield f'printf("constant {constant} %d\\n", {constant});'


def header_lines(header=HEADER):
    code = re.sub(r"/\*.*?\*/", "", header.read_text(), flags=re.DOTALL)
    body = "\n".join(probe_statements(code))
    with tempfile.TemporaryDirectory() as folder:
        probe = f'#include "{header}"\n#include <stdio.h>\nint main(void) {{ {body} }}'
        output_of("gcc", "-aux-info", "types", "-x", "c", "-", input=probe, cwd=folder)
        prototypes = re.findall(r"extern (.*\btbl_.*);", (Path(folder) / "types").read_text())
        layout = output_of(Path(folder) / "a.out").splitlines()
    callbacks = [" ".join(text.split()) for text in re.findall(r"typedef \w+ \(\*[^;]*", code)]
    return layout + callbacks + [f"function {prototype}" for prototype in prototypes]


def symbols(*nm_arguments):
    listing = output_of("nm", "--defined-only", "--extern-only", "-j", *nm_arguments)
    return [name for name in listing.split() if not re.fullmatch(r"TBL_[\d.]+", name)]


def interface_lines():
    return header_lines() + [f"symbol {name}" for name in symbols("-D", SHARED_LIBRARY)]


def incompatibilities(released, current):
    """What was released must stay. An option struct may grow, past its old size and padding."""
    growing = {line.split()[1] for line in released if line.endswith(" 0 size_t struct_size")}
    sizes = {line.split()[1]: int(line.split()[2]) for line in released if line[:7] == "struct "}
    gone = [
        f"changed or gone: {line}"
        for line in released
        if line not in current and not (line.startswith("struct ") and line.split()[1] in growing)
    ]
    added_fields = [line for line in current if line.startswith("field ") and line not in released]
    return gone + [
        f"inside the old struct: {line}"
        for line in added_fields
        if int(line.split()[2]) < sizes.get(line.split()[1], 0)
    ]


if __name__ == "__main__":
    print("\n".join(interface_lines()))
