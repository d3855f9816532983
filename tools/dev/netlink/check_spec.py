# SPDX-License-Identifier: GPL-2.0-only
"""Compare the netlink family's YAML spec with the uapi header and with the module.

Usage: check_spec.py KERNEL_SOURCE, at the top of the tree. The kernel's source supplies
the schema, and ynl's parser, tools/net/ynl/lib/nlspec.py, which must be on PYTHONPATH.

Each of the three is reduced to facts, such as "type of OCM_A_RANK" = "u32". A fact that
only one side of a comparison states is a difference too, so a pattern here that stops
matching the C code fails the check.

Not compared: the limits under "checks", and which reply has which attribute.
"""
import re
import subprocess
import sys
import tempfile
from collections import defaultdict
from pathlib import Path
from typing import Any, Iterable

from nlspec import SpecFamily  # type: ignore[import]

SPEC = Path("Documentation/netlink/oncilla.yaml")
HEADER = Path("uapi/linux/oncilla_netlink.h")
DEVICE_HEADER = Path("uapi/linux/oncilla.h")
FAMILY = Path("kmod/api/netlink/netlink.c")

# The module's names for types, in lower case, where ynl has others.
YNL_TYPES = {
    "nul_string": "string", "text": "string",
    "policy_nested": "nest",
    "policy_exact_len": "binary", "in_addr": "binary", "in6_addr": "binary", "histogram": "binary",
}

Facts = dict[str, str]


def c_name(name: str) -> str:
    return name.upper().replace("-", "_")


def words(names: Iterable[str]) -> str:
    return " ".join(sorted(set(names))) or "none"


def run(command: list[str], text: str = "") -> str:
    return subprocess.run(command, input=text, stdout=subprocess.PIPE, text=True,
                          check=True).stdout


class Spec:
    """A valid spec, as the facts that the header and the module should each state."""

    def __init__(self, path: Path, kernel: Path) -> None:
        schema = kernel / "Documentation/netlink/genetlink-c.yaml"
        self.family = SpecFamily(str(path), str(schema))
        self.attrs = self.family.attr_sets[self.family.name]
        self.header: Facts = {}
        self.module: Facts = {}
        self.add_constants()
        self.add_attributes()
        self.add_operations()

    def attr_name(self, name: str) -> str:
        """Raises KeyError for an attribute that the spec does not define."""
        return c_name(self.attrs.yaml["name-prefix"] + self.attrs[name].name)

    def add_enum(self, enum: str, prefix: str, values: dict[str, int]) -> None:
        for name, value in values.items():
            self.header[f"value of {c_name(prefix + name)}"] = str(value)
            self.header[f"enum of {c_name(prefix + name)}"] = enum.replace("-", "_")

    def add_constants(self) -> None:
        self.header[f"value of {c_name(self.family['c-family-name'])}"] = self.family.name
        # Only the legacy level of the schema allows another version.
        self.header[f"value of {c_name(self.family['c-version-name'])}"] = "1"
        for name, group in self.family.mcast_groups.items():
            self.header[f"value of OCM_GENL_GROUP_{c_name(name)}"] = name
            self.module[f"flags of group {name}"] = words(group.get("flags", []))
        for name, const in self.family.consts.items():
            if const["type"] == "const":
                self.header[f"value of {name}"] = str(const["value"])
            else:
                self.add_enum(const["enum-name"], const["name-prefix"],
                              {key: entry.value for key, entry in const.entries.items()})

    def add_attributes(self) -> None:
        yaml = self.attrs.yaml
        values = {name: attr.value for name, attr in self.attrs.items()}
        self.add_enum(yaml["enum-name"], yaml["name-prefix"],
                      {"unspec": 0, **values, "max": max(values.values())})
        for attr in self.attrs.attrs.values():
            name = self.attr_name(attr.name)
            self.header[f"type of {name}"] = attr.type + (", repeated" if attr.is_multi else "")
            if "enum" in attr:
                enum = self.family.consts[attr["enum"]]["enum-name"]
                self.header[f"enum in {name}"] = enum.replace("-", "_")
            if attr.type != "pad":
                self.module[f"type of {name}"] = attr.type
            if attr.type == "nest":
                nested = self.family.attr_sets[attr["nested-attributes"]]
                self.module[f"policy of {name}"] = words(map(self.attr_name, nested))

    def listed(self, message: Any) -> list[str]:
        return [self.attr_name(name) for name in message.get("attributes", [])]

    def add_operations(self) -> None:
        yaml = self.family["operations"]
        self.add_enum(yaml["enum-name"], yaml["name-prefix"],
                      {"unspec": 0} | {name: op.value for name, op in self.family.msgs.items()})
        for op in self.family.msgs.values():
            name = c_name(yaml["name-prefix"] + op.name)
            sent = self.listed(op.get("event", {}))
            if op.is_async:
                self.module[f"group of {name}"] = op["mcgrp"]
            else:
                self.module[f"modes of {name}"] = words(op.modes)
                self.module[f"flags of {name}"] = words(op.get("flags", []))
                taken: list[str] = []
                for mode in op.modes:
                    taken += self.listed(op[mode].get("request", {}))
                    sent += self.listed(op[mode].get("reply", {}))
                self.module[f"policy of {name}"] = words(taken)
            self.module |= {f"sending of {attr}": "yes" for attr in sent}


def enumerators(source: str) -> Facts:
    """Maps each public enumerator in source to its enum's tag."""
    code = re.sub(r"/\*.*?\*/", "", source, flags=re.S)
    return {name: tag
            for tag, body in re.findall(r"enum (\w*) ?{(.*?)}", code, re.S)
            for name in re.findall(r"(?:^|,)\s*([A-Z]\w*)", body)}


def compiled_values(source: str, names: Iterable[str]) -> Facts:
    """Asks the C compiler for the value of each integer or string constant."""
    program = source + r"""
        int printf(const char *format, ...);
        #define SHOW(x) printf(_Generic(x, char *: "%s %s\n", default: "%s %lld\n"), #x, \
                               _Generic(x, char *: x, default: (long long)(x)));
        int main(void) {""" + "".join(f"SHOW({name})" for name in names) + "}"
    with tempfile.TemporaryDirectory() as scratch:
        run(["cc", "-x", "c", "-o", f"{scratch}/values", "-"], program)
        lines = run([f"{scratch}/values"]).splitlines()
    return {f"value of {name}": value for name, value in (line.split(" ", 1) for line in lines)}


def header_facts(header: str, device_header: str) -> Facts:
    """Types come from the comment after each attribute: /* TYPE[: enum TAG] ... */"""
    facts: Facts = {}
    for name, kind, enum in re.findall(
            r"^\t(OCM_A_\w+)[^,\n]*,\s*/\* (\w+(?:, repeated)?)(?:: enum (\w+))?", header, re.M):
        facts[f"type of {name}"] = kind
        if enum:
            facts[f"enum in {name}"] = enum

    enums = enumerators(header)
    enums |= {name: tag for name, tag in enumerators(device_header).items()
              if tag in facts.values()}
    facts |= {f"enum of {name}": tag for name, tag in enums.items()}
    macros = re.findall(r"^#define ([A-Z]\w*)\s", header, re.M)
    return facts | compiled_values(device_header + header, [*enums, *macros])


def table_facts(code: str) -> Facts:
    """Reads the tables of policies, operations and groups, with their macros expanded."""
    policies = {name: words(re.findall(r"\[(OCM_A_\w+)\]", body)) for name, body in
                re.findall(r"struct nla_policy (\w+)\[[^]]*\] = {(.*?)};", code, re.S)}
    facts = {f"policy of {name}": policies[policy] for name, policy in
             re.findall(r"\[(OCM_A_\w+)\] = NLA_POLICY_NESTED\((\w+)\)", code)}
    for name, fields in re.findall(r"{ \.cmd = (\w+),(.*?)}", code, re.S):
        policy = re.search(r"\.policy = \(?(\w+)", fields)
        facts[f"policy of {name}"] = policies[policy[1]] if policy else "none"
        facts[f"modes of {name}"] = words(re.findall(r"\.(do|dump)it\b", fields))
        facts[f"flags of {name}"] = "admin-perm" if "GENL_ADMIN_PERM" in fields else "none"
    for name, fields in re.findall(r"{ \.name = OCM_GENL_GROUP_(\w+)(.*?)}", code):
        facts[f"flags of group {name.lower()}"] = "admin-perm" if "ADMIN" in fields else "none"
    return facts


def module_facts(family: str, sources: str) -> Facts:
    """family is the file with the tables, and sources is all of the module."""
    tables = run(["cc", "-E", "-P", "-x", "c", "-"], re.sub(r"#include.*", "", family))
    facts = table_facts(tables)

    # Types are stated by policies, by the table of a survey's fields, and by nla_put_*().
    uses = re.findall(r"\[(OCM_A_\w+)\]\s*= [^\n[]*?\b(?:NLA|OCM_SURVEY)_"
                      r"(POLICY_NESTED|POLICY_EXACT_LEN|(?!POLICY)\w+)", sources)
    for kind, name in re.findall(r"put_?(\w*)\([^,()]+, (OCM_A_\w+)", sources):
        facts[f"sending of {name}"] = "yes"
        # ocm_survey_put() takes a number of any size.
        if kind:
            uses.append((name, kind))
    types: dict[str, list[str]] = defaultdict(list)
    for name, kind in uses:
        types[name].append(YNL_TYPES.get(kind.lower(), kind.lower()))
    facts |= {f"type of {name}": words(kinds) for name, kinds in types.items()}

    for group, name in re.findall(r"multicast\(OCM_GROUP_(\w+), (OCM_CMD_\w+)", sources):
        facts[f"group of {name}"] = group.lower()
    return facts


def module_sources() -> str:
    return "".join(path.read_text() for path in Path("kmod").rglob("*.[ch]"))


def differences(spec: Facts, other: Facts, other_name: str) -> list[str]:
    return [f"{fact}: {spec.get(fact, 'absent')} in the spec, "
            f"{other.get(fact, 'absent')} in the {other_name}"
            for fact in sorted(spec | other) if spec.get(fact) != other.get(fact)]


def main() -> int:
    spec = Spec(SPEC, Path(sys.argv[1]))
    header = header_facts(HEADER.read_text(), DEVICE_HEADER.read_text())
    module = module_facts(FAMILY.read_text(), module_sources())
    found = differences(spec.header, header, "header") + differences(spec.module, module, "module")
    for difference in found:
        print(f"{SPEC}: {difference}")
    return 1 if found else 0


if __name__ == "__main__":
    sys.exit(main())
