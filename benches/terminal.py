"""A program in a 160x50 terminal, and what it costs. Shared by the benchmarks and the soak."""
import contextlib, fcntl, os, pathlib, pty, select, signal, struct, subprocess, termios, time

PROJECT = pathlib.Path(__file__).resolve().parent.parent
TARGET = pathlib.Path(os.environ.get("CARGO_TARGET_DIR", PROJECT / "target"))


def build_pmtop() -> str:
    """The release build, or the program that PMTOP names."""
    if "PMTOP" not in os.environ:
        subprocess.run(["cargo", "build", "--release", "--locked", "--quiet"], cwd=PROJECT, check=True)
    return os.environ.get("PMTOP", str(TARGET / "release/pmtop"))


def build_load() -> str:
    TARGET.mkdir(exist_ok=True)
    subprocess.run(["cc", "-O2", "-pthread", PROJECT / "tests/workloads/load.c", "-o", TARGET / "load"], check=True)
    return str(TARGET / "load")


@contextlib.contextmanager
def running(*argv: str, **options):
    """A process and all that it starts, ended on leaving."""
    process = subprocess.Popen(argv, start_new_session=True, **options)
    try:
        yield process
    finally:
        with contextlib.suppress(ProcessLookupError):
            os.killpg(process.pid, signal.SIGKILL)
        process.wait()


class Terminal:
    def __init__(self, *argv: str):
        self.argv, self.started = argv, time.monotonic()
        self.pid, self.master = pty.fork()
        if self.pid == 0:
            fcntl.ioctl(0, termios.TIOCSWINSZ, struct.pack("HHHH", 50, 160, 0, 0))
            plain = {"TERM": "xterm-256color", "LANG": "C.UTF-8", "XDG_CONFIG_HOME": str(TARGET / "no-config")}
            os.execvpe(argv[0], argv, {**os.environ, **plain})

    def __enter__(self):
        return self

    def __exit__(self, *_):
        os.kill(self.pid, signal.SIGKILL)
        os.waitpid(self.pid, 0)
        os.close(self.master)

    def drain(self, seconds: float) -> bytes:
        drawn, end = b"", time.monotonic() + seconds
        while (left := end - time.monotonic()) > 0:
            if select.select([self.master], [], [], left)[0]:
                try:
                    drawn += os.read(self.master, 1 << 16)
                except OSError:
                    raise SystemExit(f"{self.argv} has ended, after {drawn[-300:]!r}") from None
        return drawn

    def wait_for(self, text: bytes, patience: float = 10) -> None:
        drawn = b""
        while text not in drawn:
            if not select.select([self.master], [], [], patience)[0]:
                raise TimeoutError(f"{text!r} was not drawn")
            drawn += os.read(self.master, 1 << 16)

    def press(self, keys: str) -> None:
        os.write(self.master, keys.encode())

    def answer_seconds(self, keys: str) -> float:
        """From a key press to the last byte of what it draws."""
        self.drain(0.02)
        pressed = answered = time.monotonic()
        self.press(keys)
        patience = 1.0
        while select.select([self.master], [], [], patience)[0]:
            os.read(self.master, 1 << 16)
            answered, patience = time.monotonic(), 0.002
        return answered - pressed

    def cpu_seconds(self) -> float:
        """Over all its threads, past and present."""
        return time.clock_gettime((~self.pid << 3) | 2)

    def descriptors(self) -> int:
        return len(os.listdir(f"/proc/{self.pid}/fd"))

    def maps_mib(self) -> float:
        """The kernel's memory for the BPF maps that it holds."""
        infos = []
        for path in pathlib.Path(f"/proc/{self.pid}/fdinfo").iterdir():
            with contextlib.suppress(OSError):  # It may have been closed since.
                infos.append(path.read_text())
        return sum(int(info.split("memlock:")[1].split()[0]) for info in infos if "map_id:" in info) / 2**20

    def memory_mib(self) -> tuple[float, float]:
        """Resident memory apart from perf's rings, and the rings."""
        resident, in_ring = [0, 0], False
        for line in open(f"/proc/{self.pid}/smaps"):
            key, *rest = line.split()
            if not key.endswith(":"):
                in_ring = "perf_event" in line
            elif key == ("Size:" if in_ring else "Rss:"):
                resident[in_ring] += int(rest[0]) / 1024
        return resident[0], resident[1]
