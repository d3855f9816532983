# SPDX-License-Identifier: GPL-2.0-only
"""Plant one mistake at a time, and see that check_spec.py names it.

Usage: test_check_spec.py KERNEL_SOURCE, as for check_spec.py.
"""
import sys
import tempfile
import unittest
from pathlib import Path

from jsonschema import ValidationError  # type: ignore[import]

import check_spec as check

KERNEL = Path(sys.argv.pop(1))
SPEC = check.Spec(check.SPEC, KERNEL)
SOURCES = check.module_sources()


def edit(text: str, old: str, new: str) -> str:
    if old not in text:
        raise LookupError(f"the text to edit has no {old!r}")
    return text.replace(old, new, 1)


def with_header(old: str, new: str) -> list[str]:
    header = edit(check.HEADER.read_text(), old, new)
    facts = check.header_facts(header, check.DEVICE_HEADER.read_text())
    return check.differences(SPEC.header, facts, "header")


def with_tables(old: str, new: str) -> list[str]:
    facts = check.module_facts(edit(check.FAMILY.read_text(), old, new), SOURCES)
    return check.differences(SPEC.module, facts, "module")


def with_sources(old: str, new: str) -> list[str]:
    facts = check.module_facts(check.FAMILY.read_text(), edit(SOURCES, old, new))
    return check.differences(SPEC.module, facts, "module")


def edited_spec(old: str, new: str) -> check.Spec:
    with tempfile.NamedTemporaryFile("w") as file:
        file.write(edit(check.SPEC.read_text(), old, new))
        file.flush()
        return check.Spec(Path(file.name), KERNEL)


class Mistakes(unittest.TestCase):
    def test_attribute_missing_from_spec(self) -> None:
        self.assertIn("type of OCM_A_NEW: absent in the spec, u8 in the header",
                      with_header("\t__OCM_A_MAX,", "\tOCM_A_NEW, /* u8 */\n\t__OCM_A_MAX,"))

    def test_extra_attribute_in_spec(self) -> None:
        spec = edited_spec("      - name: pad\n",
                           "      - { name: new, type: u8, value: 200 }\n"
                           "      - name: pad\n        value: 1\n")
        header = check.header_facts(check.HEADER.read_text(), check.DEVICE_HEADER.read_text())
        self.assertIn("value of OCM_A_NEW: 200 in the spec, absent in the header",
                      check.differences(spec.header, header, "header"))

    def test_renumbered_attribute(self) -> None:
        self.assertIn("value of OCM_A_RANK: 3 in the spec, 4 in the header",
                      with_header("\tOCM_A_RANK,", "\tOCM_A_RANK = 2 + 2,"))

    def test_renumbered_command(self) -> None:
        self.assertIn("value of OCM_CMD_SET: 2 in the spec, 1 in the header",
                      with_header("\tOCM_CMD_UP,\n\tOCM_CMD_SET,", "\tOCM_CMD_SET,\n\tOCM_CMD_UP,"))

    def test_attribute_retyped_in_header(self) -> None:
        self.assertEqual(["type of OCM_A_TOS: u8 in the spec, u32 in the header"],
                         with_header("/* u8: RoCE", "/* u32: RoCE"))

    def test_attribute_retyped_in_policy(self) -> None:
        self.assertEqual(["type of OCM_A_TOS: u8 in the spec, u16 u8 in the module"],
                         with_sources("{ .type = NLA_U8 }", "{ .type = NLA_U16 }"))

    def test_attribute_retyped_in_reply(self) -> None:
        self.assertEqual(["type of OCM_A_DEVICE_PORT: u32 in the spec, u16 in the module"],
                         with_sources("put_u32(skb, OCM_A_DEVICE_PORT",
                                      "put_u16(skb, OCM_A_DEVICE_PORT"))

    def test_attribute_in_no_reply_of_spec(self) -> None:
        self.assertIn("sending of OCM_A_FORCE: absent in the spec, yes in the module",
                      with_sources("put_flag(skb, OCM_A_SELF", "put_flag(skb, OCM_A_FORCE"))

    def test_other_request(self) -> None:
        self.assertEqual(
            ["policy of OCM_CMD_DOWN: OCM_A_FORCE in the spec, OCM_A_SELF in the module"],
            with_tables("[OCM_A_FORCE]", "[OCM_A_SELF]"))

    def test_other_mode(self) -> None:
        self.assertEqual(["modes of OCM_CMD_UP: do in the spec, dump in the module"],
                         with_tables("OCM_CMD_UP, .doit", "OCM_CMD_UP, .dumpit"))

    def test_unprotected_group(self) -> None:
        self.assertEqual(["flags of group regions: admin-perm in the spec, none in the module"],
                         with_tables(", .flags = OCM_MCAST_ADMIN", ""))

    def test_spec_against_schema(self) -> None:
        with self.assertRaisesRegex(ValidationError, "'u7' is not one of"):
            edited_spec("type: u8", "type: u7")


if __name__ == "__main__":
    # Otherwise jsonschema warns about the "$schema" line in the kernel's file.
    unittest.main(warnings="ignore")
