"""The compile cache, and the private parts of wasmtime that the host relies on."""

import builtins
import ctypes
import io
import os
import platform
import shutil

import platformdirs
import pytest
import wasmtime

from amla_runner import SandboxError
from amla_runner._guest import cache, wasm
from tests.runner.helpers import ENV, amla, python, sandbox

SMALL = f'(module (memory 1) (data (i32.const 0) "{"some data " * 9}") (func (export "f")))'


class TestCache:
    @pytest.fixture(autouse=True)
    def small_guest(self, tmp_path, monkeypatch):
        self.guest, self.folder, self.compiles = tmp_path / "guest.wasm", tmp_path / "cache", []
        self.guest.write_bytes(wasmtime.wat2wasm(SMALL))
        monkeypatch.setenv("AMLA_CACHE_DIR", str(self.folder))
        monkeypatch.setattr(cache, "GUEST", self.guest)
        monkeypatch.setattr(cache, "_module", None)
        compile_module = wasm.compile_module
        monkeypatch.setattr(wasm, "compile_module", lambda code: self.compiles.append(1) or compile_module(code))
        self.path = cache.precompile(self.guest)

    def start(self):
        """Does what a new process does."""
        cache._module = None
        assert [each.name for each in cache.module().exports] == ["f"]

    @pytest.mark.filterwarnings("error")
    def test_it_is_used_even_on_a_processor_with_other_unused_flags(self, monkeypatch):
        def other_processor(path, *rest, real=open, **options):
            return io.StringIO("flags : rdpid\n") if path == "/proc/cpuinfo" else real(path, *rest, **options)

        monkeypatch.setattr(builtins, "open", other_processor)
        monkeypatch.setattr(platform, "processor", lambda: "another")
        self.start()
        assert len(self.compiles) == 1

    @pytest.mark.parametrize("mend", [start, lambda self: cache.precompile(self.guest)])
    @pytest.mark.parametrize(
        ("spoil", "cause"),
        [
            (lambda path: path.write_bytes(b"junk"), "is damaged"),
            (lambda path: path.write_bytes(b""), "is damaged"),
            (lambda path: path.write_bytes(path.read_bytes().replace(b"some data", b"some date", 1)), "is damaged"),
            (lambda path: path.chmod(0o666), "other users"),
        ],
    )
    def test_a_damaged_file_or_one_that_others_can_write_is_replaced(self, spoil, cause, mend):
        spoil(self.path)
        with pytest.warns(UserWarning, match=cause):
            mend(self)
        self.start()
        assert (len(self.compiles), list(self.folder.iterdir())) == (2, [self.path])

    def test_a_folder_that_others_can_write_is_not_trusted(self):
        self.folder.chmod(0o777)
        with pytest.warns(UserWarning, match="other users"):
            self.start()
        assert len(self.compiles) == 2

    def test_code_for_another_machine_is_named_and_left_for_that_machine(self, recwarn):
        """wasmtime refuses code with other settings in the same way as code that needs a missing instruction."""
        self.path.unlink()
        theirs = cache._save(wasmtime.Module(wasmtime.Engine(), SMALL), self.guest)
        self.start()
        self.start()
        (warning,) = recwarn
        assert "does not suit this machine" in str(warning.message)
        assert "epoch" in str(warning.message)
        assert (len(self.compiles), {*self.folder.iterdir()}) == (2, {theirs, self.path})

    def test_a_noexec_mount_is_named_and_costs_no_compile(self, monkeypatch):
        def refuse(engine, path):
            raise wasmtime.WasmtimeError("unable to make memory executable: Permission denied (os error 13)")

        monkeypatch.setattr(wasmtime.Module, "deserialize_file", refuse)
        with pytest.warns(UserWarning, match="noexec"):
            self.start()
        assert len(self.compiles) == 1

    def test_the_draft_of_a_killed_compile_is_removed(self):
        draft = self.path.rename(self.path.with_suffix(".0123.draft"))
        os.utime(draft, (draft.stat().st_atime - 7200,) * 2)
        self.start()
        assert list(self.folder.iterdir()) == [self.path]

    def test_a_child_that_is_forked_during_the_first_compile_runs(self):
        program = """
            import os, pathlib, signal, sys, threading, time
            from amla_runner._guest import cache, wasm

            def compile_slowly(code, real=wasm.compile_module):
                begun.set()
                time.sleep(0.3)
                return real(code)

            begun, cache.GUEST, wasm.compile_module = threading.Event(), pathlib.Path(sys.argv[1]), compile_slowly
            threading.Thread(target=cache.module).start()
            begun.wait()
            if not (child := os.fork()):
                signal.alarm(10)
                os._exit(len(cache.module().exports) - 1)
            print(os.waitpid(child, 0)[1])
        """
        self.path.unlink()
        env = {**ENV, "AMLA_CACHE_DIR": str(self.folder), "PYTHONWARNINGS": "ignore::DeprecationWarning"}
        assert python(program, self.guest, env=env) == "0"


def test_the_folder_is_the_users_cache_folder_before_and_after_it_is_made(tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path))
    for variable in ("AMLA_CACHE_DIR", "XDG_CACHE_HOME"):
        monkeypatch.delenv(variable, raising=False)
    cache.folder().mkdir(parents=True)
    assert cache.folder() == platformdirs.user_cache_path("amla")
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "other"))
    assert cache.folder() == tmp_path / "other" / "amla"


@pytest.mark.full
def test_the_real_guest_runs_after_a_mebibyte_of_its_cache_was_zeroed(tmp_path):
    with open(shutil.copy(cache.precompile(), tmp_path), "r+b") as file:
        file.seek(4 << 20)
        file.write(bytes(1 << 20))
    (tmp_path / "script.js").write_text("console.log(6 * 7)")
    done = amla("run", tmp_path / "script.js", env={**ENV, "AMLA_CACHE_DIR": str(tmp_path)})
    assert (done.returncode, done.stdout) == (0, "42\n")
    assert "is damaged" in done.stderr


def with_one_more_argument(declared):
    return ctypes.CFUNCTYPE(declared._restype_, *declared._argtypes_, ctypes.c_int)


@pytest.mark.parametrize(
    ("name", "place"), [("_wasmtime_func_new_unchecked", 2), ("_wasmtime_store_epoch_deadline_callback", 1)]
)
def test_a_wasmtime_whose_callbacks_have_changed_is_refused(monkeypatch, name, place):
    function = getattr(wasmtime._bindings, name)
    declared = [*function.argtypes]
    declared[place] = with_one_more_argument(declared[place])
    monkeypatch.setattr(function, "argtypes", declared)
    with pytest.raises(SandboxError, match=r"cannot use wasmtime \d+"):
        sandbox().execute("return 1")


def test_a_wasmtime_that_lacks_a_function_is_refused(monkeypatch):
    monkeypatch.delattr(wasmtime._ffi, "wasmtime_func_call_unchecked")
    with pytest.raises(SandboxError, match=r"cannot use wasmtime \d+.*wasmtime_func_call_unchecked"):
        sandbox().execute("return 1")


@pytest.mark.parametrize(
    ("language", "slowed", "function", "place"),
    [
        ("shell", "wasmtime.FuncType", "wasmtime_func_new_unchecked", 1),
        ("python", "wasmtime._ffi.wasmtime_async_continuation_t", "wasmtime_linker_define_async_func", 6),
    ],
)
def test_threads_that_start_together_give_wasmtime_the_one_object_that_is_kept(language, slowed, function, place):
    """Any other would be freed while wasmtime points to it."""
    cache.precompile(cache.PYTHON)
    program = f"""
    import ctypes, threading, wasmtime
    from concurrent.futures import ThreadPoolExecutor
    from amla_runner import Sandbox

    both, addresses, real, make = threading.Barrier(2), [], wasmtime._ffi.{function}, {slowed}.__init__

    def make_together(*arguments):
        make(*arguments)
        both.wait(60)

    def note(*arguments):
        addresses.append(ctypes.cast(arguments[{place}], ctypes.c_void_p).value)
        return real(*arguments)

    {slowed}.__init__, wasmtime._ffi.{function} = make_together, note
    with ThreadPoolExecutor(2) as threads:
        results = list(threads.map(lambda _: Sandbox(capabilities=[]).execute("", "{language}").ok, range(2)))
    print(results, len(addresses), len(set(addresses)))
    """
    assert python(program) == "[True, True] 2 1"
