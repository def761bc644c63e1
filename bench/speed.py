"""The classic network's updates and pictures, in rounds that take turns with the peers."""

from collections.abc import Iterator
from statistics import median

from .product import FULL_HD, STRIPED, TEACHERS, Event, Failure, device, learn, peer, sketch, update_seconds
from .report import Row, duration, faster

ROUNDS = 3
BATCHES = (256, 4096)


def timed_updates(backend: str, batch: int, samples: int, variables: dict[str, str] | None = None) -> Event:
    """A run of `classic` over that many samples. The sample pool has its full size even for a small teacher."""
    source = sketch(TEACHERS / "ripples.frag", (320, 180))
    return learn(source, backend, variables, recipe="classic", batch=batch, steps=max(8, samples // batch))


def portable() -> Iterator[Row]:
    full_hd = sketch(STRIPED, FULL_HD, "slices: 1")
    pictures: list[Event] = []
    slang_pictures: list[float] = []
    for batch in BATCHES:
        ours: list[float] = []
        slang: list[Event] = []
        for _ in range(ROUNDS):
            ours.append(update_seconds(timed_updates("portable", batch, 1_000_000)))
            slang.append(peer("slang", batch))
            if slang[-1]["device"] not in device()["name"]:
                raise Failure(f"Slang ran on {slang[-1]['device']}; choose one driver with VK_ICD_FILENAMES")
            if batch == BATCHES[0]:
                pictures.append(learn(full_hd, recipe="classic", steps=1))
                slang_pictures.append(slang[-1]["image_ms"] / 1e3)
        theirs = median(event["update_us"] for event in slang) / 1e6
        yield faster(f"`portable`, an update of {batch:,}", median(ours), slang[0]["peer"], theirs, 4, 10)
    network, teacher = (median(done[key] for done in pictures) / 1e3 for key in ("network_ms", "teacher_ms"))
    yield faster("`portable`, a 1080p image", network, slang[0]["peer"], median(slang_pictures), 2, 4)
    yield faster("`portable`, a 1080p image", network, "the striped teacher", teacher, 5, 10)
    if "coopmat" in device()["back ends"]:
        for batch in BATCHES:
            seconds = median(update_seconds(timed_updates("coopmat", batch, 50_000)) for _ in range(ROUNDS))
            yield Row(f"`coopmat`, an update of {batch:,}", "", duration(seconds))
        seconds = learn(full_hd, "coopmat", recipe="classic", steps=1)["network_ms"] / 1e3
        yield Row("`coopmat`, a 1080p image", "one run", duration(seconds))


def cpu() -> Iterator[Row]:
    for batch in BATCHES:
        ours: dict[str, list[float]] = {}
        theirs: dict[str, list[float]] = {}
        for _ in range(ROUNDS):
            for capped, name in (("0", "jax"), ("1", "torch")):
                done = timed_updates("cpu", batch, 8_000_000, {"PUPIL_NO_AVX512": capped})
                ours.setdefault(done["simd"], []).append(update_seconds(done))
                event = peer(name, batch)
                theirs.setdefault(event["peer"], []).append(event["seconds"])
        ranked = sorted((median(times), name) for name, times in theirs.items())
        (best_seconds, best_peer), (other_seconds, other_peer) = ranked
        for simd, times in ours.items():
            what = f"`cpu` with {simd}, an update of {batch:,}"
            least = 3 if simd == "avx512" else 2
            peers = f"{other_peer} {duration(other_seconds)}; {best_peer}"
            yield faster(what, median(times), peers, best_seconds, least, 6)
