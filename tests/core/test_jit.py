import importlib
import sys

import numba

from bayesbandit.core import jit


def test_a_kept_kernel_is_compiled_again_when_a_file_that_it_imports_changes(tmp_path, monkeypatch):
    monkeypatch.setattr(jit, "_PACKAGE", tmp_path)
    monkeypatch.syspath_prepend(tmp_path)
    (tmp_path / "core").mkdir()
    (tmp_path / "caller.py").write_text(
        "from bayesbandit.core.jit import kernel\n\n@kernel\ndef one():\n    return 1\n"
    )

    def was_loaded(imported_text):
        (tmp_path / "core/jit.py").write_text(imported_text)
        jit.source_digest.cache_clear()
        one = importlib.import_module("caller").one
        assert one() == 1
        del sys.modules["caller"]
        return bool(one.stats.cache_hits)

    assert [was_loaded(text) for text in ("old", "old", "new")] == [False, True, False]


def test_generated_functions_of_other_libraries_still_compile():
    """PyTensor's belong to no module."""
    exec("def one():\n    return 1", names := {})
    names["one"].__module__ = None
    assert numba.njit(names["one"])() == 1
