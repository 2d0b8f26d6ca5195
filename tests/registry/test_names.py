import re

import pytest

from admitd.registry.names import exported_name


@pytest.mark.parametrize("name", ["read_file", "_x", "get-Page2", "a" * 64])
def test_a_legal_name_stays(name):
    assert exported_name(name) == name


def test_names_that_clean_alike_stay_apart():
    names = ["doc.get", "doc_get", "doc..get", "3d", "_3d", "-x", ".", "a" * 65, "a" * 128]
    exported = [exported_name(name) for name in names]
    assert len(set(exported)) == len(names)
    assert all(re.fullmatch(r"[A-Za-z_][A-Za-z0-9_-]{0,63}", name) for name in exported)


def test_the_mapping_is_fixed_since_conversations_hold_these_names():
    assert exported_name("doc.get") == "doc_get_fb6aeda56c"
